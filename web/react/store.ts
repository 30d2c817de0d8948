/** The one status that all components of a page share, so that mounting twice counts nothing twice. */

import { type QueueStatus, swManager } from '../client/index.js';

export interface SyncStatus {
  /** Every write that is not done, failed and conflicting ones included. */
  totalQueued: number;
  isSyncing: boolean;
  /** Queued writes of this account that were delivered since the page first used the hook. */
  syncedCount: number;
  failedCount: number;
  conflictCount: number;
  /** Sends now. It never rejects: a failure shows in `error`. */
  flushQueue: () => Promise<void>;
  error: string | null;
  /** The worker's whole status. Null until it has answered, when the counts above are not yet known. */
  status: QueueStatus | null;
}

export const initial: SyncStatus = {
  totalQueued: 0,
  isSyncing: false,
  syncedCount: 0,
  failedCount: 0,
  conflictCount: 0,
  flushQueue: () => swManager.flushQueue().then(() => {}, showError),
  error: null,
  status: null,
};

const listeners = new Set<() => void>();
let snapshot = initial;
let watching = false;

export const getSnapshot = (): SyncStatus => snapshot;

export function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  if (!watching) {
    watching = true;
    swManager.onStatus(showStatus);
    swManager.onRequestSynced(() => update({ syncedCount: snapshot.syncedCount + 1 }));
    swManager.getStatus().catch(showError);
  }
  return () => listeners.delete(listener);
}

function update(change: Partial<SyncStatus>): void {
  snapshot = { ...snapshot, ...change };
  for (const listener of listeners) listener();
}

function showError(error: Error): void {
  update({ error: error.message });
}

function showStatus(status: QueueStatus): void {
  const leftAccount = snapshot.status?.account != null && snapshot.status.account !== status.account;
  update({
    status,
    totalQueued: status.totalQueued,
    isSyncing: status.isSyncing,
    syncedCount: leftAccount ? 0 : snapshot.syncedCount,
    failedCount: status.counts.failed,
    conflictCount: status.counts.conflict,
    error: status.lastError,
  });
}
