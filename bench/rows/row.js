// @ts-check
// What a row is, and the steps that rows share.

/** @import { Trial } from '../trial.js' */
/** @import { Batch } from '../page/writes.js' */
/** @import { Via } from '../page/actions.js' */

/**
 * @typedef {{ latencyMs?: number, http2?: boolean, tus?: boolean, echoesKeys?: boolean, listsChange?: boolean }} SiteOptions
 *
 * @typedef {object} Side
 * @property {string} label
 * @property {keyof typeof import('../trial.js').scripts} [worker] None for a bare page.
 * @property {Record<string, string>} [query] For the worker's script.
 * @property {number} [rounds] Fewer than the row's, for a side whose time is long and set by the server's latency.
 * @property {string} [sameAs] An earlier row whose side of this label does the same work. If that has run, its figures serve.
 * @property {SiteOptions} [site] In place of the row's own.
 * @property {(trial: Trial) => Promise<void>} run
 *
 * @typedef {object} Row
 * @property {string} name
 * @property {number} rounds
 * @property {import('../lab.js').BrowserName} [browser] Default 'chromium'.
 * @property {SiteOptions} [site]
 * @property {number} [slowdown] How many times slower the browser runs in each timed part.
 * @property {Side[]} sides
 * @property {import('../report.js').Line[]} lines
 */

/** @param {Side['run']} run @param {Partial<Side>} [more] @returns {Side} */
export const ours = (run, more) => ({ label: 'ours', worker: 'ours', run, ...more });

/** @param {Side['run']} run @param {Partial<Side>} [more] @returns {Side} */
export const workbox = (run, more) => ({ label: 'Workbox', worker: 'workbox', run, ...more });

/** @param {Side['run']} run */
export const both = (run) => [ours(run), workbox(run)];

/**
 * Stores and sends some writes off the clock, and leaves the queue empty and paused.
 * @param {Trial} trial
 * @param {Partial<Batch>} [batch]
 * @param {Via} [via]
 */
export async function warmUp(trial, batch = {}, via = 'fetch') {
  await trial.do('signIn');
  await trial.do('setPaused', true);
  await trial.do('prepare', { count: 50, ...batch });
  await trial.do('writeInTurn', via);
  await trial.do('send');
  await checkSent(trial);
  await trial.do('setPaused', true);
}

/** Stores writes off the clock, the quickest way. @param {Trial} trial @param {number} count */
export async function fill(trial, count) {
  await trial.do('prepare', { count });
  await trial.do('writeTogether', 'enqueue');
}

/** @param {Trial} trial */
export async function checkSent(trial) {
  await trial.do('checkHeld', 0);
  return trial.do('checkArrived');
}
