/** What the worker tells every open page. */

import type { FailureReason, Json, KeptResponse, ServerId, WriteState, WriteSummary } from './write.js';

export interface RequestSynced extends WriteSummary {
  type: 'REQUEST_SYNCED';
  /** The number of the stored outcome. */
  seq: number;
  /** When the outcome was stored, in milliseconds since the epoch. */
  at: number;
  status: number;
  response: KeptResponse;
  serverId?: ServerId;
  /** An earlier attempt may have been applied too, and the server is not known to honour idempotency keys. */
  maybeRepeated: boolean;
}

export interface RequestSyncFailed extends WriteSummary {
  type: 'REQUEST_SYNC_FAILED';
  /** The number of the stored outcome. Only when `willRetry` is false. */
  seq?: number;
  /** When the outcome was stored, in milliseconds since the epoch. Only with `seq`. */
  at?: number;
  reason: FailureReason;
  /** `reason` in words. */
  error: string;
  willRetry: boolean;
  maybeApplied: boolean;
  /** An earlier attempt may have been applied too, and the server is not known to honour idempotency keys. */
  maybeRepeated: boolean;
  status?: number;
  response?: KeptResponse;
}

export interface SyncComplete {
  type: 'SYNC_COMPLETE';
  successCount: number;
  failedCount: number;
  totalCount: number;
  remaining: number;
}

export interface PullStatus {
  cursor: Json;
  lastPulledAt: number | null;
  /** When the next pull is due. A stopped worker needs a page to wake it then. */
  nextPullAt: number | null;
  /** Pulled pages that the app has not acknowledged. Pulling waits at 20. */
  unread: number;
  error: string | null;
}

export interface QueueStatus {
  type: 'QUEUE_STATUS';
  /** Whose writes these are: '' for the unnamed account, null while nobody is signed in. */
  account: string | null;
  /** Every write that is not `done`. */
  totalQueued: number;
  counts: Record<Exclude<WriteState, 'done'>, number>;
  isSyncing: boolean;
  /** The oldest write that is being sent. */
  current: WriteSummary | null;
  /** The oldest upload that has begun, with the bytes that the server has confirmed. */
  upload: (WriteSummary & { sent: number; total: number }) | null;
  waitingFor: null | 'network' | 'token' | 'server' | 'resume';
  /** Writes wait for a token that only the user can get. False while one is being refreshed. */
  needsSignIn: boolean;
  nextAttemptAt: number | null;
  lastError: string | null;
  paused: boolean;
  /** Null unless `pull` is configured. */
  pull: PullStatus | null;
}

export interface UploadProgress extends WriteSummary {
  type: 'UPLOAD_PROGRESS';
  /** Bytes that the server has confirmed. */
  sent: number;
  total: number;
}

export interface ChangesPulled {
  type: 'CHANGES_PULLED';
  /** The number of the stored outcome. */
  seq: number;
  /** When the outcome was stored, in milliseconds since the epoch. */
  at: number;
  changes: Json[];
  cursor: Json;
  hasMore: boolean;
}

/** The answer of some collection may have changed. */
export interface CollectionsChanged {
  type: 'COLLECTIONS_CHANGED';
}

export type OutboxEvent =
  CollectionsChanged | RequestSynced | RequestSyncFailed | SyncComplete | QueueStatus | UploadProgress | ChangesPulled;

/** A final event, stored until the app acknowledges it. */
export type Outcome = RequestSynced | (RequestSyncFailed & { seq: number; willRetry: false }) | ChangesPulled;

/**
 * Posted on the BroadcastChannel named 'wasm-outbox' when the config is wrong or the module cannot be
 * installed. Browsers keep a worker's own error from the page that registered it.
 */
export interface InstallFailed {
  type: 'INSTALL_FAILED';
  scope: string;
  message: string;
}

/**
 * Sent to each page with a port. Only one page may refresh, because refresh tokens often work once:
 * each page posts `true` (it has a handler) or `false`; the worker posts `true` back to the first that
 * has one; that page then posts a `TokenAnswer`.
 */
export interface TokenNeeded {
  type: 'TOKEN_NEEDED';
  account: string | null;
}

/** A new token, or null where there is none to be had. */
export type FreshToken =
  string | null | undefined | { token?: string; account?: string; headers?: Record<string, string> };

export type TokenAnswer = { fresh: FreshToken } | { error: string };
