/** A write that a fetch event brought, and the page that waits for its answer. */

import type { QueuedBody, QueuedReason, RefusalBody, RefusalCode, Route, WriteMethod } from '../protocol/index.js';
import { copyRequest, headerLines, readBody, withBody } from './bodies.js';
import type { CaughtWrite, EngineFailure, HookInput, Inputs, Made, Unread } from './bridge.js';
import { askHook, isWebKit, parseUrl, worker } from './platform.js';
import { isWriteMethod, type Routes } from './routes.js';
import { unstoredHeaders } from './unstored.js';

/** The browser adds these itself. Sent by a script, some would need a CORS preflight. */
const browsersOwn = /^(sec-.*|user-agent|origin|referer|cookie|content-length|accept-encoding|connection|host)$/;

const refusalStatus: Record<RefusalCode, number> = {
  'bad-header': 400,
  'too-large': 413,
  'key-reused': 422,
  'engine-failed': 503,
  'queue-full': 507,
  'storage-failed': 507,
};

/** Undefined for a request that the outbox leaves alone. */
export function catchWrite(event: FetchEvent, routes: Routes): Caught | undefined {
  const { request } = event;
  const method = request.method.toUpperCase();
  if (!isWriteMethod(method)) return undefined;
  const url = new URL(request.url);
  url.hash = '';
  // To another origin, the answer to `no-cors` cannot be read, and `same-origin` can never be sent.
  if (request.mode !== 'cors' && url.origin !== worker.location.origin) return undefined;
  const index = routes.match(url, method, request.headers);
  const route = routes.at(index);
  if (!route || (request.mode === 'navigate' && !(route.navigations && isFromOwnPage(request)))) return undefined;
  return new Caught(
    event,
    route,
    describe(event, url, method, index, routes.lane(index, url, method, request.headers)),
  );
}

/** Sent by the worker, another site's form would get the cookies and the `Origin` that keep it from being trusted. */
const isFromOwnPage = ({ referrer }: Request): boolean => parseUrl(referrer)?.origin === worker.location.origin;

let workerId: string | undefined;

/**
 * After a stop, the engine takes the same request from the same page for a second dispatch. WebKit makes none, so
 * there that would swallow a new write. Each run of its worker gives the page a new name, which matches nothing.
 */
export function pageName(clientId: string): string {
  workerId ??= isWebKit() ? `/${crypto.randomUUID()}` : '';
  return clientId && clientId + workerId;
}

function describe(
  { request, clientId, resultingClientId }: FetchEvent,
  url: URL,
  method: WriteMethod,
  route: number,
  lane: string,
): string {
  const headers = headerLines(request.headers, browsersOwn);
  const page = pageName(clientId || resultingClientId);
  // Every write passes here, and this is cheaper for Go to read than JSON. Only the lane could hold a NUL.
  return [route, method, url.href, headers, JSON.stringify(optionsOf(request)), page, lane].join('\0');
}

function optionsOf({ cache, credentials, integrity, redirect, referrer, referrerPolicy, mode }: Request): RequestInit {
  const rare = {
    ...(mode === 'same-origin' && { mode }),
    ...(cache !== 'default' && { cache }),
    ...(integrity && { integrity }),
  };
  return { credentials, redirect, referrer, referrerPolicy, ...rare };
}

function refusal({ code, message }: EngineFailure, maybeApplied: boolean): Response {
  const body: RefusalBody = maybeApplied
    ? { error: code, message: `${message} It was sent unstored, and got no answer.`, maybeApplied }
    : { error: code, message };
  return new Response(JSON.stringify(body), {
    status: refusalStatus[code],
    headers: { 'content-type': 'application/json' },
  });
}

/** A streamed body would be quicker, but it is cut off if the worker stops. */
const accepted = (id: string, reason: QueuedReason): Response =>
  new Response(JSON.stringify({ queued: true, id, reason } satisfies QueuedBody), {
    status: 202,
    headers: { 'content-type': 'application/json', 'outbox-queued': id },
  });

const madeResponse = ([status, headers, body]: Made, id: string): Response =>
  new Response(body, { status, headers: { ...JSON.parse(headers), 'outbox-queued': id } });

export class Caught implements CaughtWrite {
  readonly response: Promise<Response>;
  body: CaughtWrite['body'];
  readonly whole: Promise<void>;
  original?: Request;
  settled = () => {};
  private storedAs?: string;
  private bodyRead?: Awaited<CaughtWrite['body']>;
  private resolve: (response: Response | Promise<Response>) => void = () => {};

  constructor(
    private event: FetchEvent | undefined,
    private readonly route: Route,
    private readonly description: string,
  ) {
    const { request } = event as FetchEvent;
    // In WebKit, reading a slice of a picked file gives the whole file. Only the request itself has the right bytes,
    // and it loses them too if its `body` is so much as looked at.
    if (isWebKit()) this.original = request;
    this.body = readBody(this.original ? request.clone() : request);
    this.whole = this.body.then(
      (body) => {
        this.bodyRead = body;
      },
      () => {}, // Go gets the error through `body`
    );
    this.response = new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  deliver(inputs: Inputs): void {
    inputs.write(this, this.description, this.bodyRead);
  }

  async present(): Promise<boolean> {
    if (!this.event) return false;
    const { request, clientId } = this.event;
    if (request.mode === 'navigate') return !request.signal.aborted; // its page does not exist until it is answered
    // Nobody reads the answer to a sendBeacon. Firefox does not mark one as keepalive.
    const isBeacon = request.mode === 'no-cors' && request.credentials === 'include';
    return !isBeacon && !request.signal.aborted && (await worker.clients.get(clientId)) !== undefined;
  }

  answer(unread: Unread | undefined, shared: boolean): void {
    this.end((shared ? unread?.response.clone() : unread?.response) ?? Response.error());
  }

  queued(id: string, reason: QueuedReason, hookInput: string, made?: Made, records?: string): void {
    const { queuedResponse } = this.route;
    const plain = () => (made?.[0] ? madeResponse(made, id) : accepted(id, reason));
    if (!queuedResponse || !hookInput) {
      this.end(plain());
      return;
    }
    const { body } = this;
    const input: HookInput = JSON.parse(hookInput);
    const custom = askHook('queuedResponse', input.timeoutMs, async () => {
      const given = await queuedResponse(await withBody(input, await body), JSON.parse(records ?? '[]'));
      if (given === undefined) return undefined;
      if (!(given instanceof Response)) throw new TypeError('it gave no Response');
      const response = new Response(given.body, given);
      response.headers.set('outbox-queued', id);
      return response;
    });
    this.end(custom.then((response) => response ?? plain()));
  }

  refuse(error: RefusalCode, message: string, maybeApplied: boolean): void {
    this.end(refusal({ code: error, message }, maybeApplied));
  }

  stored(id: string): void {
    this.storedAs = id;
  }

  abandon(failure: EngineFailure, delivered: boolean): void {
    if (this.storedAs) this.queued(this.storedAs, 'waiting', '');
    else if (delivered)
      this.end(Response.error()); // it may have been stored, so a refusal could be false
    else this.end(this.sendUnstored(failure));
  }

  private async sendUnstored(failure: EngineFailure): Promise<Response> {
    const { original, route } = this;
    const { request } = this.event as FetchEvent;
    let sent = false;
    try {
      const body = await this.body;
      const headers = await unstoredHeaders(request, body, route);
      if (!headers) return refusal(failure, false);
      sent = true;
      const init = { ...optionsOf(request), headers, body: original ? undefined : body };
      return await fetch(copyRequest(request, init));
    } catch {
      return refusal(failure, sent);
    }
  }

  /** Go may keep this object until its next garbage collection, so this drops the large values. */
  private end(response: Response | Promise<Response>): void {
    this.resolve(response);
    this.event = this.original = undefined;
    this.bodyRead = null;
    this.body = Promise.resolve(null);
    this.settled();
  }
}
