/** Makes one attempt at a PocketBase write: once only, and never as a guest in place of its author. */

import type { HookWrite, Route } from '../../protocol/config.js';
import { jsonResponse } from '../json.js';
import { isIdTaken, lostAnswer, type Refusal, readRefusal } from './repeat.js';
import { Session } from './session.js';
import { planOf } from './steps.js';

/** After this long, a direct write may have been queued while it was on the wire. */
const slowMs = 5000;

/** What PocketBase says when a rule or a field's validation refuses a write. */
const isRefused = ({ status }: Response): boolean => status === 400 || status === 403 || status === 404;

function withBody(request: Request, body: string | FormData): Request {
  const headers = new Headers(request.headers);
  if (body instanceof FormData) headers.delete('content-type');
  return new Request(request.clone(), { headers, body, referrer: request.referrer });
}

/** A collection may want ids of another form, or have a create rule that forbids them. A rule gives no reason. */
function mayRefuseId(refusal: Refusal): boolean {
  const { step, errors, message } = refusal;
  const isRule = Object.keys(errors).length === 0 && message.startsWith('Failed to create record');
  return step?.hasDerivedId === true && (isRule || ('id' in errors && !isIdTaken(refusal)));
}

/** With no id of ours nothing would stop a second record, so a lost answer must end the write's attempts. */
function sendWithoutIds(request: Request): Promise<Response> {
  const message = 'The answer was lost, and the collection takes no ids from clients. The record may have been saved.';
  return fetch(request).catch(() => {
    const response = jsonResponse({ status: 424, message, data: {} }, 424);
    response.headers.set('outbox-error', message);
    return response;
  });
}

async function sendOnce(request: Request, write: HookWrite): Promise<Response> {
  const plan = await planOf(write, request);
  const hasDerivedIds = plan?.steps.some((step) => step.hasDerivedId);
  const response = await fetch(plan && hasDerivedIds ? withBody(request, plan.bodyWithIds()) : request);
  if (!plan || !isRefused(response)) return response;
  const refusal = await readRefusal(plan, response);
  const lost = await lostAnswer(plan, refusal, request, write);
  return lost ?? (mayRefuseId(refusal) ? sendWithoutIds(request) : response);
}

/** Makes the `send` hook for the API at a URL. */
export function sender(api: string): NonNullable<Route['send']> {
  const session = new Session(api);
  return async (request, write) => {
    if (!write || request.method === 'GET') return fetch(request);
    const token = request.headers.get('authorization');
    const began = Date.now();
    try {
      // A collection that anyone may write to would take the write under no author.
      const obstacle = token && write.queued && (await session.obstacle(token));
      if (obstacle) return obstacle;
      const response = await sendOnce(request, write);
      if (response.ok) return response;
      session.forget();
      // The token may have died since it was checked.
      const mayBeQueued = write.queued || Date.now() - began > slowMs;
      return (token && mayBeQueued && isRefused(response) && (await session.obstacle(token))) || response;
    } catch (error) {
      session.forget();
      throw error;
    }
  };
}
