/** Hands the worker's events, and its requests for a token, to the app. */

import type { FreshToken, OutboxEvent, QueueStatus, TokenAnswer, TokenNeeded } from '../protocol/index.js';
import { ask } from './connection.js';
import { ignore } from './errors.js';

export type Unsubscribe = () => void;

export type TokenHandler = (need: TokenNeeded) => FreshToken | Promise<FreshToken>;

type EventOf<T> = Extract<OutboxEvent, { type: T }>;

// An EventTarget reports a listener that throws, and still calls the others.
const bus = new EventTarget();
const tokenHandlers = new Set<{ handler: TokenHandler }>();
let latestStatus: QueueStatus | undefined;

export function on<T extends OutboxEvent['type']>(type: T, listener: (event: EventOf<T>) => void): Unsubscribe {
  const call = (event: Event) => listener((event as CustomEvent<EventOf<T>>).detail);
  bus.addEventListener(type, call);
  return () => bus.removeEventListener(type, call);
}

function emit(event: OutboxEvent): void {
  if (event.type === 'QUEUE_STATUS') latestStatus = event;
  bus.dispatchEvent(new CustomEvent(event.type, { detail: event }));
}

export function onStatus(listener: (status: QueueStatus) => void): Unsubscribe {
  let subscribed = true;
  const stop = on('QUEUE_STATUS', listener);
  queueMicrotask(() => subscribed && latestStatus && listener(latestStatus));
  return () => {
    subscribed = false;
    stop();
  };
}

export async function getStatus(): Promise<QueueStatus> {
  const before = latestStatus;
  const status = await ask('GET_STATUS');
  // Replies and events use separate channels, so a status that came meanwhile may be the newer one.
  if (latestStatus === before) emit(status);
  return status;
}

export function onTokenNeeded(handler: TokenHandler): Unsubscribe {
  const entry = { handler };
  tokenHandlers.add(entry);
  // The worker may have asked already, found nobody, and backed off.
  ask('WAKE', { online: true }).catch(ignore);
  return () => void tokenHandlers.delete(entry);
}

export function receive({ data, ports: [port] }: MessageEvent<OutboxEvent | TokenNeeded | null>): void {
  if (data?.type === 'TOKEN_NEEDED') port && offerToken(data, port);
  else if (data?.type) emit(data);
}

function offerToken(need: TokenNeeded, port: MessagePort): void {
  const handler = [...tokenHandlers].pop()?.handler;
  port.postMessage(!!handler);
  port.onmessage = async ({ data: chosen }) => {
    try {
      if (chosen === true) port.postMessage({ fresh: await handler?.(need) } satisfies TokenAnswer);
    } catch (error) {
      port.postMessage({ error: String(error) } satisfies TokenAnswer);
    }
  };
}
