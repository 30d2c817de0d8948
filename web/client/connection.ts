/** Carries calls to the worker: after `register`, in order, and again if the worker dies on one. */

import type { Exchanges, Message, MessageType, Reply } from '../protocol/index.js';
import { ignore, outboxError } from './errors.js';
import { post } from './post.js';

const PING_MS = 1000;
const MOST_UNANSWERED_PINGS = 30;
const REGISTER_WITHIN_MS = 5000;
const NOT_REGISTERED =
  "The outbox is not registered. Call swManager.register('/sw.js') at start-up, or use the plugin in wasm-outbox/vite.";

/**
 * Later calls wait for the reply to one of these. Were they to pass it, and it had to be repeated, an old
 * token or edit would land after a newer one, or a write under the next account.
 */
const ORDERED: MessageType[] = ['SET_TOKEN', 'SET_SETTINGS', 'ENQUEUE'];

/** The worker's scope, once the latest `register` has resolved. Undefined until one has been called. */
let connection: Promise<string> | undefined;

/** What calls wait for until then. */
let early: { scope: Promise<string>; settle: (scope: Promise<string>) => void } | undefined;

/** A message that has been asked for. Its id is there until its reply has come. */
interface Ticket {
  messageId?: string;
}

let lastOrdered: Promise<unknown> | undefined;

/** The latest ordered call, if it is an ENQUEUE that the worker stores in one step, and what that waits for. */
let burst: { ticket: Ticket; turn: Promise<unknown> } | undefined;

const isSmall = (body: unknown): boolean =>
  typeof body === 'string' ? body.length < 1e6 : !body || Array.isArray(body) || body.constructor === Object;

export function connect(scope: Promise<string>): void {
  early?.settle(scope);
  early = undefined;
  connection = scope;
}

/** Rejects if `register` is not called in time. A call that is made after that waits afresh. */
function connected(): Promise<string> {
  if (connection) return connection;
  if (early) return early.scope;
  let settle: (scope: Promise<string>) => void = ignore;
  const scope = new Promise<string>((resolve, reject) => {
    settle = resolve;
    const giveUp = () => {
      if (connection) return;
      early = burst = undefined;
      reject(outboxError('no-registration', NOT_REGISTERED));
    };
    // Many apps register only once the page has loaded, however long that takes.
    const wait = () => setTimeout(giveUp, REGISTER_WITHIN_MS);
    if (globalThis.document && document.readyState !== 'complete') addEventListener('load', wait);
    else wait();
  });
  early = { scope, settle };
  return scope;
}

/** The name of a Web Lock that the pages of this worker share. */
export async function lockName(purpose: string): Promise<string> {
  return `wasm-outbox-${purpose}:${await connected()}`;
}

export async function ask<T extends MessageType>(type: T, fields?: Exchanges[T]['fields']): Promise<Reply<T>> {
  // A copy, since the caller may change its objects while the message waits.
  const message = structuredClone({ ...fields, type }) as Message<T> & { type: T };
  const ticket: Ticket = { messageId: crypto.randomUUID?.() };
  // ENQUEUEs that come together go together, and share a commit. `follows` keeps their order.
  const earlier = type === 'ENQUEUE' ? burst : undefined;
  const turn = earlier?.turn ?? Promise.all([connected(), lastOrdered]);
  const send = () => deliver(message, ticket, earlier?.ticket);
  // The lock keeps that order among tabs too.
  const reply = turn.then(async () =>
    type === 'SET_TOKEN' ? navigator.locks.request(await lockName('token'), send) : send(),
  );
  if (ORDERED.includes(type)) {
    lastOrdered = Promise.allSettled([lastOrdered, reply]).then(() => {
      if (burst?.ticket === ticket) burst = undefined;
    });
    burst = type === 'ENQUEUE' && isSmall((message as { body?: unknown }).body) ? { ticket, turn } : undefined;
  }
  return reply;
}

/**
 * The messages that have no reply yet, oldest first. Only the oldest is asked about, or a burst of calls would bury
 * the worker in pings. If one proves lost, all are.
 */
const pending = new Set<Ticket>();
const heard = { known: 0, lost: 0 };

function deliver<T extends MessageType>(
  message: Message<T> & { type: T },
  ticket: Ticket,
  earlier?: Ticket,
): Promise<Reply<T>> {
  const messageId = ticket.messageId as string;
  let timer: number;
  return new Promise<Reply<T>>((resolve, reject) => {
    let copies = 0;
    let unanswered = 0;
    let seen = { ...heard };
    pending.add(ticket);
    const send = async () => {
      const reply = await post<T>({
        ...message,
        messageId,
        follows: earlier?.messageId,
        repeat: copies++ > 0 || undefined,
      });
      heard.known++;
      if (reply.type === 'ERROR') reject(outboxError(reply.code, reply.message));
      else resolve(reply);
    };
    timer = setInterval(async () => {
      const [oldest] = pending;
      const asks = oldest === ticket || heard.lost > seen.lost;
      if (!asks && heard.known > seen.known) unanswered = 0;
      seen = { ...heard };
      if (++unanswered > MOST_UNANSWERED_PINGS) reject(outboxError('no-answer', 'The worker does not answer.'));
      if (!asks) return;
      const copiesBefore = copies;
      const pong = await post({ type: 'OUTBOX_PING', about: messageId });
      if (pong?.type !== 'PONG') return;
      heard[pong.known ? 'known' : 'lost']++;
      if (pong.known) unanswered = 0;
      // The answer may be out of date: the call has ended, or an earlier ping has caused a repeat.
      else if (timer && copies === copiesBefore) send();
    }, PING_MS);
    send();
  }).finally(() => {
    clearInterval(timer);
    timer = 0;
    pending.delete(ticket);
    ticket.messageId = undefined;
  });
}
