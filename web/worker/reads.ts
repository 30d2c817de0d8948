/** A GET of a collection, and the page that waits for its answer. */

import { headerLines } from './bodies.js';
import type { Answer, Bytes, CaughtRead, Inputs } from './bridge.js';
import { pageName } from './caught.js';
import { holdsTemporaryId, storesWrites } from './database.js';
import { tick, within } from './platform.js';
import type { Routes } from './routes.js';
import type { Supervisor } from './supervisor.js';

/** After this long the engine is asked, whatever the server is doing. It gives a kept answer after three seconds. */
const impatientMs = 2500;

/** What came of asking the server. Only a JSON body is read. */
interface Fetched {
  response?: Response;
  bytes?: ArrayBuffer;
  cut?: boolean;
}

/** Undefined for a request that the outbox leaves alone. */
export function catchRead(event: FetchEvent, routes: Routes, supervisor: Supervisor): Promise<Response> | undefined {
  const { request } = event;
  if (!routes.hasCollections || request.method !== 'GET' || request.destination !== '') return undefined;
  const route = routes.matchCollection(new URL(request.url));
  if (route < 0 || request.headers.has('range') || request.headers.get('accept') === 'text/event-stream')
    return undefined;
  const next = (asked: Request) => {
    const read = new Read(asked, pageName(event.clientId), route);
    event.waitUntil(read.run(supervisor));
    return read.response;
  };
  const hook = routes.at(route)?.read;
  return hook ? hook(request, (asked) => next(asked).then(rejectError)) : next(request);
}

function rejectError(response: Response): Response {
  if (response.type === 'error') throw new TypeError('Failed to fetch');
  return response;
}

/** A read as Go takes it. Its age is in milliseconds. */
export const describeRead = (
  request: Request,
  route: number,
  began: { tick: number; age: number },
  answered: boolean,
  page: string,
): string =>
  [route, began.tick, began.age, +answered, page, withoutHash(request.url), request.headers.get('authorization')].join(
    '\0',
  );

const withoutHash = (url: string): string => url.replace(/#.*/s, '');

class Read implements CaughtRead {
  readonly response: Promise<Response>;
  settled = () => {};
  private readonly url: string;
  private readonly tick = tick();
  private readonly began = performance.now();
  private fetched?: Promise<Fetched>;
  private answered = false;
  private resolve: (response: Response) => void = () => {};

  constructor(
    private readonly request: Request,
    private readonly page: string,
    private readonly route: number,
  ) {
    this.url = withoutHash(request.url);
    this.response = new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  async run(supervisor: Supervisor): Promise<void> {
    if (!holdsTemporaryId(this.url)) {
      const pending = fetch(this.request).catch(() => undefined);
      const passing = await passesStraight(pending, supervisor);
      this.fetched = passing ? readJson(passing, true) : pending.then(readJson);
      if (passing) {
        this.end(passing);
        await this.fetched;
        return supervisor.submitLater(`${this.url} ${this.request.headers.get('authorization')}`, this);
      }
    }
    supervisor.submit(this);
    return supervisor.whenIdle();
  }

  deliver(inputs: Inputs): void {
    const age = Math.round(performance.now() - this.began);
    inputs.read(this, describeRead(this.request, this.route, { tick: this.tick, age }, this.answered, this.page));
  }

  private fromServer(url: string): Promise<Fetched> {
    const { request } = this;
    const { cache, credentials, headers, redirect, referrer, referrerPolicy } = request;
    this.fetched ??= (
      url === this.url
        ? fetch(request)
        : fetch(url, { cache, credentials, headers, redirect, referrer, referrerPolicy })
    ).then(readJson, () => ({}));
    return this.fetched;
  }

  async fetch(url: string): Promise<[answer: string, body: ArrayBuffer | undefined]> {
    if (url !== this.url) this.fetched = undefined;
    const { response, bytes, cut } = await this.fromServer(url);
    const answer: Answer = response
      ? { status: response.status, headers: headerLines(response.headers), cut }
      : { failure: 'network' };
    return [JSON.stringify(answer), bytes];
  }

  passOn(): void {
    if (!this.answered) this.fromServer(this.url).then((fetched) => this.end(asItCame(fetched)));
    this.settled();
  }

  respond(status: number, headers: string, body: Bytes | null): void {
    this.end(new Response(body, { status, headers: JSON.parse(headers) }));
    this.settled();
  }

  abandon(): void {
    this.passOn();
  }

  private end(response: Response): void {
    this.answered = true;
    this.resolve(response);
  }
}

/** With nothing unsent, a good answer goes straight to the page, and the engine only keeps it. This gives that answer. */
async function passesStraight(
  pending: Promise<Response | undefined>,
  supervisor: Supervisor,
): Promise<Response | undefined> {
  const { unsent, unsentChanges } = supervisor;
  if (unsent) return undefined;
  const maybeUnsent = unsent === undefined && storesWrites();
  const response = await within(impatientMs, () => pending).catch(() => undefined);
  return response?.ok && !(await maybeUnsent) && supervisor.unsentChanges === unsentChanges ? response : undefined;
}

/** Not the types of streams, such as `application/x-ndjson`, which may never end. */
const isJsonType = (type: string): boolean => /json/i.test(type) && !/ndjson|jsonl|json-seq|stream/i.test(type);

/** A shared response is left for the page to read. */
async function readJson(response: Response | undefined, shared = false): Promise<Fetched> {
  if (response?.status !== 200 || !isJsonType(response.headers.get('content-type') ?? '')) return { response };
  try {
    // Only the response itself can say that it was redirected.
    return { response, bytes: await (shared || response.redirected ? response.clone() : response).arrayBuffer() };
  } catch {
    return { response, cut: true };
  }
}

function asItCame({ response, bytes, cut }: Fetched): Response {
  if (!response || cut) return Response.error();
  return bytes && !response.redirected ? new Response(bytes, response) : response;
}
