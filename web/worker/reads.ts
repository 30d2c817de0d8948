/** A GET of a collection, and the page that waits for its answer. */

import { headerLines } from './bodies.js';
import type { Answer, Bytes, CaughtRead, Inputs } from './bridge.js';
import { pageName } from './caught.js';
import { holdsTemporaryId, storesWrites } from './database.js';
import { tick } from './platform.js';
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
export function catchRead(event: FetchEvent, routes: Routes): Read | undefined {
  const { request } = event;
  if (!routes.hasCollections || request.method !== 'GET' || request.destination !== '') return undefined;
  const url = new URL(request.url);
  url.hash = '';
  const route = routes.matchCollection(url);
  const streams = request.headers.has('range') || request.headers.get('accept') === 'text/event-stream';
  return route < 0 || streams ? undefined : new Read(event, url.href, route);
}

export class Read implements CaughtRead {
  readonly response: Promise<Response>;
  settled = () => {};
  private readonly request: Request;
  private readonly page: string;
  private readonly tick = tick();
  private readonly began = performance.now();
  private fetched?: Promise<Fetched>;
  private answered = false;
  private resolve: (response: Response) => void = () => {};

  constructor(
    event: FetchEvent,
    private readonly url: string,
    private readonly route: number,
  ) {
    this.request = event.request;
    this.page = pageName(event.clientId);
    this.response = new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  /** With nothing unsent, a good answer goes straight to the page, and the engine only keeps it. */
  async run(supervisor: Supervisor): Promise<void> {
    const { unsent, unsentChanges } = supervisor;
    if (!unsent && !holdsTemporaryId(this.url)) {
      const maybeUnsent = unsent === undefined && storesWrites();
      let timer = 0;
      const late = new Promise<Fetched>((resolve) => {
        timer = setTimeout(resolve, impatientMs, {});
      });
      const fetched = await Promise.race([this.fromServer(this.url), late]);
      clearTimeout(timer);
      if (fetched.response?.ok && !fetched.cut && !(await maybeUnsent) && supervisor.unsentChanges === unsentChanges) {
        this.end(asItCame(fetched));
        return supervisor.submitLater(`${this.url} ${this.request.headers.get('authorization')}`, this);
      }
    } else if (!holdsTemporaryId(this.url)) {
      this.fromServer(this.url);
    }
    supervisor.submit(this);
    await supervisor.whenIdle();
  }

  deliver(inputs: Inputs): void {
    const age = Math.round(performance.now() - this.began);
    const authorization = this.request.headers.get('authorization') ?? '';
    inputs.read(this, [this.route, this.tick, age, +this.answered, this.page, this.url, authorization].join('\0'));
  }

  private fromServer(url: string): Promise<Fetched> {
    const { request } = this;
    const { cache, credentials, headers, redirect, referrer, referrerPolicy } = request;
    this.fetched ??= readJson(
      url === this.url
        ? fetch(request)
        : fetch(url, { cache, credentials, headers, redirect, referrer, referrerPolicy }),
    );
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

/** Not the types of streams, such as `application/x-ndjson`, which may never end. */
const isJsonType = (type: string): boolean => /json/i.test(type) && !/ndjson|jsonl|json-seq|stream/i.test(type);

async function readJson(pending: Promise<Response>): Promise<Fetched> {
  const response = await pending.catch(() => undefined);
  if (response?.status !== 200 || !isJsonType(response.headers.get('content-type') ?? '')) return { response };
  try {
    // Only the response itself can say that it was redirected.
    return { response, bytes: await (response.redirected ? response.clone() : response).arrayBuffer() };
  } catch {
    return { response, cut: true };
  }
}

function asItCame({ response, bytes, cut }: Fetched): Response {
  if (!response || cut) return Response.error();
  return bytes && !response.redirected ? new Response(bytes, response) : response;
}
