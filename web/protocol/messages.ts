/** What a page may ask of the worker, and what comes back. */

import type { CollectionView, Conflict, Resolution } from './collections.js';
import type { RetryPolicy } from './config.js';
import type { Outcome, QueueStatus, SyncComplete } from './events.js';
import type {
  AttemptOutcome,
  Json,
  ListedWrite,
  RefusalCode,
  ServerId,
  WriteDetail,
  WriteMethod,
  WriteState,
} from './write.js';

/** A plain object or an array is sent as JSON. */
export type MessageBody = string | Blob | ArrayBuffer | ArrayBufferView | Json[] | { [key: string]: Json } | null;

export interface SetToken {
  /** Null signs out. Cookie apps leave it out. */
  token?: string | null;
  account?: string;
  /** Added to each attempt of this account, such as a CSRF value. */
  headers?: Record<string, string>;
}

export interface ListOptions {
  state?: Exclude<WriteState, 'done'>;
  /** The `id` or `position` of the last write of the page before. */
  after?: string | number;
  limit?: number;
  withBody?: boolean;
  /** Gives every body as a Blob, so that text which is not UTF-8 keeps its bytes. */
  asBlob?: boolean;
}

export interface NewWrite {
  /** Relative to the page that sends the message. */
  url: string;
  method: WriteMethod | Lowercase<WriteMethod>;
  headers?: Record<string, string>;
  body?: MessageBody;
  /** As for `fetch`. By default a cookie route on another origin gets cookies if its CORS rules allow them. */
  credentials?: 'include' | 'same-origin' | 'omit';
  /** A UUID. Repeating one adds nothing. */
  id?: string;
  kind?: string;
  meta?: Json;
  dependsOn?: string[];
  lane?: string;
  priority?: number;
}

export interface Correction {
  /** Must be on a route. */
  url?: string;
  /** Laid over the stored headers. Null removes one. */
  headers?: Record<string, string | null>;
  body?: MessageBody;
}

export interface Settings {
  /** Null goes back to the config. */
  retry?: Partial<RetryPolicy> | null;
  paused?: boolean;
}

export interface Ok {
  type: 'OK';
}

export type ErrorCode =
  RefusalCode | 'bad-message' | 'no-route' | 'not-found' | 'wrong-state' | 'bad-dependency' | 'no-answer';

export interface ErrorReply {
  type: 'ERROR';
  code: ErrorCode;
  message: string;
}

export interface Stats {
  type: 'STATS';
  attempts: number;
  outcomes: Record<AttemptOutcome, number>;
  /** By the route's absolute prefix. */
  routes: Record<string, Record<AttemptOutcome, number>>;
  /** From being caught to being delivered. */
  timeToDelivery: { count: number; meanMs: number; maxMs: number };
  bytesHeld: number;
  /** The size of the engine's WebAssembly memory. */
  memoryBytes: number;
}

type NoFields = Record<never, never>;

/** Each message type, with its fields and its reply. Any of them may get an `ErrorReply`. */
export interface Exchanges {
  SET_TOKEN: { fields: SetToken; reply: Ok };
  FLUSH_QUEUE: { fields: NoFields; reply: SyncComplete };
  GET_QUEUED_REQUESTS: {
    fields: ListOptions;
    reply: { type: 'QUEUED_REQUESTS'; requests: ListedWrite[]; total: number };
  };
  GET_REQUEST: { fields: { id: string }; reply: { type: 'REQUEST'; request: WriteDetail } };
  ENQUEUE: { fields: NewWrite; reply: { type: 'ENQUEUED'; id: string } };
  RETRY_REQUEST: { fields: { id: string } & Correction; reply: Ok };
  /** Requeues every failed write but the `unconfirmed`, `auth-failed` and `unreadable` ones. */
  RETRY_ALL: { fields: NoFields; reply: { type: 'RETRIED'; count: number } };
  CONFIRM_REQUEST: { fields: { id: string; serverId?: ServerId }; reply: Ok };
  DISCARD_REQUEST: { fields: { id: string; withDependants?: boolean }; reply: Ok };
  /** With `fresh` the outbox asks the server first. */
  READ_COLLECTION: { fields: { url: string; fresh?: boolean }; reply: { type: 'COLLECTION' } & CollectionView };
  GET_CONFLICT: { fields: { id: string }; reply: { type: 'CONFLICT' } & Conflict };
  RESOLVE_CONFLICT: { fields: { id: string; choice: Resolution }; reply: Ok };
  GET_OUTCOMES: { fields: { limit?: number }; reply: { type: 'OUTCOMES'; outcomes: Outcome[] } };
  ACK_OUTCOMES: { fields: { upTo: number }; reply: Ok };
  GET_STATUS: { fields: NoFields; reply: QueueStatus };
  SET_SETTINGS: { fields: Settings; reply: Ok };
  GET_STATS: { fields: NoFields; reply: Stats };
  WAKE: { fields: { online?: boolean }; reply: Ok };
  /** Makes the worker take control of the pages in its scope. */
  OUTBOX_CLAIM: { fields: NoFields; reply: Ok };
  /** Asks whether this worker got the message with that `messageId`. If not, it died with the last one. */
  OUTBOX_PING: { fields: { about: string }; reply: { type: 'PONG'; known: boolean } };
}

export type MessageType = keyof Exchanges;

/** Optional on every message, for clients that repeat one whose worker died. */
export interface Envelope {
  messageId?: string;
  /** The first copy may have been carried out, so finding it done is no error. */
  repeat?: boolean;
  /** The `messageId` of one that must come first. A worker that has not had it ignores this one too. */
  follows?: string;
}

export type Message<T extends MessageType = MessageType> = {
  [K in T]: { type: K } & Exchanges[K]['fields'] & Envelope;
}[T];

export type Reply<T extends MessageType = MessageType> = Exchanges[T]['reply'];
