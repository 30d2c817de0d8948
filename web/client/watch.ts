/** Gives a collection's answer now and on every change. */

import type { CollectionView, QueueStatus, WatchedRecord } from '../protocol/index.js';
import { ask } from './connection.js';
import { on, onStatus, type Unsubscribe } from './events.js';

const MOST_REST_MS = 500;

export function watch<T>(url: string | URL, listener: (view: CollectionView<T>) => void): Unsubscribe {
  const href = new URL(url, document.baseURI).href;
  let watching = true;
  let last = '';
  let status: QueueStatus | undefined;
  let problem: string | null = null;
  let problemAt = 0;

  /** Only these reads reach the listener. They go one at a time, so that none overtakes another. */
  const show = oneAtATime(async () => {
    const { type: _, ...view } = await read(false);
    if (view.keptAt !== null && view.keptAt > problemAt) problem = null; // the server has answered since
    view.error = problem ?? (view.data === null && !refreshed ? null : view.error);
    const text = JSON.stringify({ ...view, records: view.data === null ? view.records : view.records.map(brief) });
    // The view shows my side of a conflict, so it stays the same when their side changes.
    const isNews = text !== last || view.records.some(({ state }) => state === 'conflict');
    if (!watching || !isNews || (!refreshed && view.data === null && view.records.length === 0)) return;
    last = text;
    listener(view as CollectionView<T>);
  }, MOST_REST_MS);

  let refreshed = false;
  /** Asks the server. The worker keeps its answer, so `show` then finds it. */
  const refresh = oneAtATime(async () => {
    problem = (await read(true)).error;
    problemAt = Date.now();
    refreshed = true;
    show();
  });

  const read = (fresh: boolean) =>
    ask('READ_COLLECTION', { url: href, fresh }).catch(({ message }: Error) => ({ ...nothing, error: message }));
  const refreshIfSeen = () => void (document.hidden || refresh());

  const subscriptions = [
    on('COLLECTIONS_CHANGED', show),
    on('SYNC_COMPLETE', refresh),
    onStatus((now) => {
      // The first status follows `register`, for want of which a read may have failed.
      if (status ? now.account !== status.account || (status.paused && !now.paused) : problem) refresh();
      status = now;
    }),
  ];
  addEventListener('online', refresh);
  navigator.serviceWorker?.addEventListener('controllerchange', refresh);
  document.addEventListener('visibilitychange', refreshIfSeen);
  show();
  refresh();
  return () => {
    watching = false;
    for (const unsubscribe of subscriptions) unsubscribe();
    removeEventListener('online', refresh);
    navigator.serviceWorker?.removeEventListener('controllerchange', refresh);
    document.removeEventListener('visibilitychange', refreshIfSeen);
  };
}

/** All that `data` does not say of a record. */
const brief = (entry: WatchedRecord) => (entry.writes.length > 0 || entry.etag || entry.temporaryId ? entry : entry.id);

const nothing = { type: 'COLLECTION', data: null, records: [], deleted: [], keptAt: null };

/**
 * Calls that come while the work is under way share one more run of it. Between runs it may rest for twice as long
 * as the last one took, so that reading a long list leaves the worker time for the writes that change it.
 */
function oneAtATime(work: () => Promise<void>, mostRestMs = 0): () => void {
  let running = Promise.resolve();
  let due = false;
  let restsUntil = 0;
  return () => {
    if (due) return;
    due = true;
    running = running
      .then(async () => {
        const rest = restsUntil - performance.now();
        if (rest > 0) await new Promise((resolve) => setTimeout(resolve, rest));
        due = false;
        const began = performance.now();
        await work();
        const ended = performance.now();
        restsUntil = ended + Math.min(2 * (ended - began), mostRestMs);
      })
      .catch(reportError);
  };
}
