/** Makes one request for the engine, with the app's hooks around it, and says what happened. */

import type { AttemptOutcome, Pull, Route } from '../protocol/index.js';
import { copyRequest, headerLines, withBody } from './bodies.js';
import type { Answer, Bytes, Exchanged, Outgoing, Unread } from './bridge.js';
import { isMultiplexed } from './multiplexing.js';
import { askHook, messageOf, parseUrl, timerMs, within } from './platform.js';

const outcomes: AttemptOutcome[] = ['done', 'wait', 'retry', 'auth', 'conflict', 'reject'];

export interface Hooks extends Pick<Route, 'beforeSend' | 'send' | 'classify' | 'changes'> {
  readPage?: Pull['read'];
}

/**
 * Never rejects. The hooks, the wait for the answer and the reading of its body each have `timeoutMs`.
 * An answer that may go to a caller is left unread, so that it streams, and Go asks for what it needs of it.
 */
export async function exchange(
  request: Outgoing,
  body: Bytes | null,
  original: Request | undefined,
  { beforeSend, send, classify, changes, readPage }: Hooks,
  abort: AbortController,
): Promise<Exchanged> {
  const { signal } = abort;
  const { timeoutMs, hookInput } = request;
  let answer: Answer = {};
  let step: 'beforeSend' | 'fetch' | 'classify' | 'pull.read' = 'beforeSend';
  let timer = 0;
  let response: Response | undefined;
  try {
    const write = hookInput && (await withBody(hookInput, body));
    let headers: HeadersInit = request.headers;
    if (write && beforeSend) {
      const changed = new Headers(headers);
      await within(timeoutMs, () => beforeSend(changed, write));
      headers = changed;
    }

    step = 'fetch';
    if (!request.patient) timer = setTimeout(() => abort.abort(), timerMs(timeoutMs));
    const init = { ...request.options, method: request.method, headers, signal };
    // A redirect must not pass for a lost answer. The browser turns it into the network error that the caller asked for.
    if (init.redirect === 'error') init.redirect = 'manual';
    const isOriginal = original?.bodyUsed === false && original.url.split('#')[0] === request.url;
    if (send && (write || request.unstored)) {
      const made = isOriginal ? copyRequest(original, init) : new Request(request.url, { ...init, body });
      response = await sendByHook(() => send(made, write), signal);
    } else {
      response = await (isOriginal ? fetch(copyRequest(original, init)) : fetch(request.url, { ...init, body }));
    }
    clearTimeout(timer);
    answer = describe(response);

    step = 'classify';
    if (write && classify) {
      const copy = response.clone();
      answer.classified = (await within(timeoutMs, () => classify(copy, write))) ?? undefined;
      if (answer.classified && !outcomes.includes(answer.classified)) {
        throw new TypeError(`it must return nothing or one of ${outcomes.join(', ')}`);
      }
    }
    if (write && changes && response.ok && request.method === write.method) {
      const copy = response.clone();
      answer.changes = await askHook('changes', timeoutMs, () => changes(write, copy));
    }
    step = 'pull.read';
    if (readPage && response.ok) {
      const copy = response.clone();
      answer.page = JSON.parse(JSON.stringify((await within(timeoutMs, () => readPage(copy))) ?? null));
    }
  } catch (error) {
    clearTimeout(timer);
    if (step === 'fetch') answer.failure = signal.aborted ? 'timeout' : 'network';
    else answer.failure = step === 'beforeSend' ? step : 'afterSend';
    answer.classified = undefined;
    answer.error = `The ${step} hook failed: ${messageOf(error)}.`;
  }
  if (!response || request.forCaller)
    return [JSON.stringify(answer), undefined, response && unread(response, timeoutMs, abort)];
  const [bytes, cut] = await readUpTo(response, request.readBytes, timeoutMs, abort);
  return [JSON.stringify({ ...answer, cut } satisfies Answer), bytes, undefined];
}

/** An abort ends the wait even if the hook does not pass the request's signal on. */
async function sendByHook(send: () => Response | Promise<Response>, signal: AbortSignal): Promise<Response> {
  const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', reject));
  const response = await Promise.race([send(), aborted]);
  if (response instanceof Response && response.type !== 'error') return response;
  console.error('wasm-outbox: the send hook gave no Response');
  throw new TypeError('no Response');
}

function describe(response: Response): Answer {
  const location = response.headers.get('location');
  return {
    status: response.status,
    headers: headerLines(response.headers),
    multiplexed: isMultiplexed(response.url),
    redirectedTo: response.redirected || response.type === 'opaqueredirect' ? response.url : undefined,
    location: location ? parseUrl(location, response.url || undefined)?.href : undefined,
  };
}

const unread = (response: Response, timeoutMs: number, abort: AbortController): Unread => ({
  response,
  read: (bytes, keep) =>
    keep ? readUpTo(response.clone(), bytes, timeoutMs) : readUpTo(response, bytes, timeoutMs, abort),
});

/**
 * Reads at least that many bytes, or to the end. The body is cut if it breaks off first, or takes too long.
 * If nobody else will read it, the request is aborted too, since Firefox would leave its socket open.
 */
async function readUpTo(
  response: Response,
  enough: number,
  timeoutMs: number,
  abort?: AbortController,
): Promise<[ArrayBuffer, cut: boolean]> {
  const reader = response.body?.getReader();
  const stop = () => {
    reader?.cancel().catch(() => {});
    abort?.abort();
  };
  const parts: Uint8Array[] = [];
  let size = 0;
  let cut = false;
  const timer = setTimeout(() => {
    cut = true;
    stop();
  }, timerMs(timeoutMs));
  try {
    while (reader && size < enough) {
      const { value } = await reader.read();
      if (!value) break;
      parts.push(value);
      size += value.length;
    }
  } catch {
    cut = true;
  }
  clearTimeout(timer);
  if (size >= enough) stop();
  const bytes = new Uint8Array(size);
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return [bytes.buffer, cut];
}
