/** Gives the app each stored outcome, in order, in one tab at a time. */

import type { Outcome } from '../protocol/index.js';
import { ask, lockName } from './connection.js';
import { on, onStatus, type Unsubscribe } from './events.js';

const BATCH = 50;
const RETRY_MS = 1000;
const MOST_RETRY_MS = 60_000;

/** Incremented whenever this page must stop applying the outcomes that it has already read. */
let epoch = 0;

export function dropReadOutcomes(): void {
  epoch++;
}

export function consume(apply: (outcome: Outcome) => unknown): Unsubscribe {
  let stopped = false;
  let looking = false;
  let lookAgain = false;
  let failures = 0;
  let timer: number | undefined;
  let account: string | null | undefined;

  async function applyBatch(): Promise<void> {
    const readAt = epoch;
    const { outcomes } = await ask('GET_OUTCOMES', { limit: BATCH });
    for (const outcome of outcomes) {
      lookAgain = true;
      if (stopped || epoch !== readAt) return;
      await apply(outcome);
      await ask('ACK_OUTCOMES', { upTo: outcome.seq });
    }
  }

  /** A frozen tab would hold the lock for as long as it sleeps, so it releases the lock. */
  function applyUntilFrozen(): Promise<void> {
    const done = new AbortController();
    return new Promise<void>((resolve, reject) => {
      const letGo = () => {
        dropReadOutcomes();
        lookAgain = true;
        resolve();
      };
      document.addEventListener('freeze', letGo, { signal: done.signal });
      applyBatch().then(resolve, reject);
    }).finally(() => done.abort());
  }

  async function look(): Promise<void> {
    lookAgain = true;
    if (looking || stopped) return;
    looking = true;
    lookAgain = false;
    clearTimeout(timer);
    let delay = 0;
    try {
      // No tab queues for the lock: it could be granted to one that has frozen since.
      await navigator.locks.request(await lockName('consume'), { ifAvailable: true }, async (lock) => {
        if (lock) await applyUntilFrozen();
        else delay = RETRY_MS;
      });
      failures = 0;
    } catch (error) {
      reportError(error);
      delay = Math.min(RETRY_MS * 2 ** failures++, MOST_RETRY_MS);
    }
    looking = false;
    if (delay || lookAgain) timer = setTimeout(look, delay);
  }

  // Each status triggers a check for outcomes. One arrives at the start, and one when the page is visible again.
  const subscriptions = [
    onStatus((status) => {
      if (status.account !== account) dropReadOutcomes();
      account = status.account;
      look();
    }),
    on('REQUEST_SYNCED', look),
    on('REQUEST_SYNC_FAILED', ({ willRetry }) => willRetry || look()),
    on('CHANGES_PULLED', look),
  ];
  return () => {
    stopped = true;
    for (const unsubscribe of subscriptions) unsubscribe();
  };
}
