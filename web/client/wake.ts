/** A stopped worker has no timers and hears of no network, so the page tells it when there is work. */

import { ask } from './connection.js';
import { ignore } from './errors.js';
import { getStatus, on } from './events.js';
import { post } from './post.js';

/** Short, because the worker may be stopped right after a wake. */
const INPUT_THROTTLE_MS = 150;
/** How soon the page notices that the worker was stopped in the middle of an attempt. */
const SENDING_CHECK_MS = 3000;
const LEAST_DELAY_MS = 500;
/** `setTimeout` fires at once when given more than 24 days. */
const MOST_DELAY_MS = 1e9;

let dueTimer: number | undefined;
let statusTimer: number | undefined;
let lastInput = -Infinity;

export async function wake(online?: boolean): Promise<void> {
  await ask('WAKE', online ? { online } : {});
}

function wakeAndLook(online?: boolean): void {
  wake(online).then(getStatus).catch(ignore);
}

/** A write often follows a key press or a tap, and the module can start in between. */
function wakeOnInput({ timeStamp }: Event): void {
  if (timeStamp - lastInput < INPUT_THROTTLE_MS) return;
  lastInput = timeStamp;
  post({ type: 'WAKE' });
}

export function startWaking(): void {
  on('QUEUE_STATUS', ({ nextAttemptAt, isSyncing, pull }) => {
    clearTimeout(dueTimer);
    clearTimeout(statusTimer);
    const now = Date.now();
    const due = Math.min(
      nextAttemptAt ?? Infinity,
      pull?.nextPullAt ?? Infinity,
      isSyncing ? now + SENDING_CHECK_MS : Infinity,
    );
    const delay = Math.min(Math.max(due - now, LEAST_DELAY_MS), MOST_DELAY_MS);
    if (due < Infinity) dueTimer = setTimeout(() => wakeAndLook(), delay);
  });
  // A status with the time of the next attempt follows a moment later, unless the worker is stopped in between.
  on('REQUEST_SYNC_FAILED', ({ willRetry }) => {
    if (!willRetry) return;
    clearTimeout(statusTimer);
    statusTimer = setTimeout(() => wakeAndLook(), SENDING_CHECK_MS);
  });
  addEventListener('online', () => wakeAndLook(true));
  // A page in the background may have slept through `online`, and through events.
  document.addEventListener('visibilitychange', () => document.hidden || wakeAndLook(navigator.onLine));
  navigator.serviceWorker.addEventListener('controllerchange', () => wakeAndLook());
  for (const type of ['keydown', 'pointerdown']) addEventListener(type, wakeOnInput, { capture: true, passive: true });
}
