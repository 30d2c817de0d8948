// @ts-check
// Slows a whole browser by stopping and continuing its processes, many times a second.
// The DevTools throttle on a page does not reach a worker, and one on the worker would not outlive a stop.

import { once } from 'node:events';
import { isMainThread, Worker, workerData } from 'node:worker_threads';

/** With a shorter period, waking every thread would take much of each run. */
const PERIOD_MS = 20;

/**
 * The function that it returns lets the processes run freely again.
 * @param {number} group The id of their process group.
 * @param {number} share The part of the time for which they run.
 */
export async function throttle(group, share) {
  const ended = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(new URL(import.meta.url), { workerData: { group, share, ended } });
  const exited = once(thread, 'exit');
  await once(thread, 'online');
  return async () => {
    Atomics.store(ended, 0, 1);
    await exited;
  };
}

if (!isMainThread) {
  /** @type {{ group: number, share: number, ended: Int32Array }} */
  const { group, share, ended } = workerData;
  while (Atomics.load(ended, 0) === 0) {
    const start = performance.now();
    Atomics.wait(ended, 0, 0, PERIOD_MS * share);
    process.kill(-group, 'SIGSTOP');
    // This thread may have woken late, so the stop is in proportion to the run that there was.
    Atomics.wait(ended, 0, 0, (performance.now() - start) * (1 / share - 1));
    process.kill(-group, 'SIGCONT');
  }
}
