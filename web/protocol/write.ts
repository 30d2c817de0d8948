/** A write as the worker reports it. */

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export type WriteMethod = 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export type WriteState = 'queued' | 'blocked' | 'running' | 'done' | 'failed' | 'conflict';

/** Why a caller got 202 in place of the server's answer. */
export type QueuedReason = 'offline' | 'no-token' | 'auth-failed' | 'server-error' | 'waiting';

export type FailureReason =
  | 'network-error'
  | 'server-error'
  | 'auth-failed'
  | 'max-retries'
  | 'rejected'
  | 'conflict'
  | 'dependency-failed'
  | 'expired'
  | 'discarded'
  | 'unreadable'
  | 'unconfirmed';

/** What one attempt came to. */
export type AttemptOutcome = 'done' | 'wait' | 'retry' | 'auth' | 'conflict' | 'reject';

/** The body of the 202 that stands in for the server's answer. */
export interface QueuedBody {
  queued: true;
  id: string;
  reason: QueuedReason;
}

export type RefusalCode = 'bad-header' | 'too-large' | 'queue-full' | 'storage-failed' | 'engine-failed' | 'key-reused';

/** The body of a refusal: nothing was stored, and nothing was sent unless `maybeApplied`. */
export interface RefusalBody {
  error: RefusalCode;
  message: string;
  /** The write was sent unstored, and got no answer. */
  maybeApplied?: true;
}

/** The id that the server gave. A number that JavaScript cannot hold exactly comes as its digits. */
export type ServerId = string | number;

/** What names a write in every event. */
export interface WriteSummary {
  id: string;
  url: string;
  method: WriteMethod;
  /** The app's own label, from ENQUEUE. */
  kind?: string;
  /** The app's own data, from ENQUEUE. */
  meta?: Json;
}

export interface ListedWrite extends WriteSummary {
  /** Its place in the outbox. Later writes have higher positions. */
  position: number;
  /** Names are lower case. The token is never among them. */
  headers: Record<string, string>;
  /** When it was caught, in milliseconds since the epoch. */
  timestamp: number;
  retries: number;
  state: WriteState;
  /** The last thing that went wrong. */
  reason?: FailureReason;
  /** `reason` in words. */
  error?: string;
  /** An attempt may have reached the server. */
  maybeApplied: boolean;
  /** Ids of the undelivered writes that it needs. */
  dependsOn: string[];
  /** It is to a record of a collection, so `getConflict` works for it. */
  inCollection: boolean;
  lane: string;
  bodySize: number;
  nextAttemptAt?: number;
  /** The bytes of its upload that the server has confirmed, if any. */
  uploaded?: number;
  /** Only where asked for. Text for JSON, form and text types, a Blob for others, null for no body. */
  body?: string | Blob | null;
}

/** A server's answer, as kept. */
export interface KeptResponse {
  status: number;
  headers: Record<string, string>;
  body: string;
  /** The body is not whole: it was over 256 KiB, or is `cut`. */
  truncated?: true;
  /** The connection broke off during the body. */
  cut?: true;
}

export interface WriteDetail extends ListedWrite {
  body: string | Blob | null;
  /** Ids of the undelivered writes that cannot be sent without it, however deep. */
  dependants: string[];
  /** The answer that made it `failed` or `conflict`. */
  response?: KeptResponse;
  serverId?: ServerId;
}
