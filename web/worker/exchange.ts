/** Makes one request for the engine, with the app's hooks around it, and says what happened. */

import type { AttemptOutcome, Pull, Route } from '../protocol/index.js';
import { copyRequest, headerLines, withBody } from './bodies.js';
import type { Answer, Bytes, Exchanged, Outgoing } from './bridge.js';
import { messageOf, parseUrl, timerMs } from './platform.js';

const outcomes: AttemptOutcome[] = ['done', 'wait', 'retry', 'auth', 'conflict', 'reject'];

export interface Hooks extends Pick<Route, 'beforeSend' | 'classify'> {
  read?: Pull['read'];
}

/** Never rejects. One timer covers the hooks, the request and the whole body of the answer. */
export async function exchange(
  request: Outgoing,
  body: Bytes | null,
  original: Request | undefined,
  hooks: Hooks,
  abort: AbortController,
): Promise<Exchanged> {
  const { signal } = abort;
  const timer = setTimeout(
    () => abort.abort(new Error(`no answer within ${request.timeoutMs} ms`)),
    timerMs(request.timeoutMs),
  );
  const call = <T>(hook: () => T | Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      (async () => hook())().then(resolve, reject);
    });

  let answer: Answer = {};
  let step: 'beforeSend' | 'fetch' | 'classify' | 'pull.read' = 'beforeSend';
  let bytes: ArrayBuffer | undefined;
  let forCaller: (() => Response) | undefined;
  try {
    const { beforeSend, classify, read } = hooks;
    const write = request.hookInput && (beforeSend || classify) && (await withBody(request.hookInput, body));
    let headers: HeadersInit = request.headers;
    if (write && beforeSend) {
      const changed = new Headers(headers);
      await call(() => beforeSend(changed, write));
      headers = changed;
    }

    step = 'fetch';
    const init = { ...request.options, method: request.method, headers, signal };
    const isOriginal = original?.bodyUsed === false && original.url.split('#')[0] === request.url;
    const response = await (isOriginal ? fetch(copyRequest(original, init)) : fetch(request.url, { ...init, body }));
    const shared = (request.forCaller && wasRedirected(response)) || (write && classify) || read;
    bytes = await (shared ? response.clone() : response).arrayBuffer();
    answer = describe(response);
    forCaller = copier(response, bytes);

    step = 'classify';
    if (write && classify) {
      answer.classified = (await call(() => classify(response.clone(), write))) ?? undefined;
      if (answer.classified && !outcomes.includes(answer.classified)) {
        throw new TypeError(`it must return nothing or one of ${outcomes.join(', ')}`);
      }
    }
    step = 'pull.read';
    if (read && response.ok) answer.page = JSON.parse(JSON.stringify((await call(() => read(response))) ?? null));
  } catch (error) {
    if (step === 'fetch') answer.failure = signal.aborted ? 'timeout' : 'network';
    else answer.failure = step === 'beforeSend' ? step : 'afterSend';
    answer.classified = undefined;
    answer.error = `The ${step} hook failed: ${messageOf(error)}.`;
  }
  clearTimeout(timer);
  return [JSON.stringify(answer), bytes, forCaller];
}

function describe(response: Response): Answer {
  const location = response.headers.get('location');
  return {
    status: response.status,
    headers: headerLines(response.headers),
    redirectedTo: wasRedirected(response) ? response.url : undefined,
    location: location ? parseUrl(location, response.url)?.href : undefined,
  };
}

/** A response that is read from memory streams out of the worker, and is cut off if that stops. A Blob is not. */
const largestInMemory = 32 << 10;

/** Makes the response for each caller: there are several if writes were joined or merged. */
function copier(response: Response, bytes: ArrayBuffer): () => Response {
  const small = bytes.byteLength <= largestInMemory;
  // Only the response itself can say that it was redirected.
  let original = small && wasRedirected(response);
  return () => {
    if (original || response.status === 0) {
      original = false;
      return response;
    }
    // WebKit passes on a body that a server wrongly sends with 205, but no Response can be made with one.
    const empty = bytes.byteLength === 0 || response.status === 205;
    return new Response(empty ? null : small ? bytes : new Blob([bytes]), response);
  };
}

const wasRedirected = (response: Response): boolean => response.redirected || response.type === 'opaqueredirect';
