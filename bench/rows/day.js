// @ts-check
// The sync after an offline day, to a server that takes 30 ms and ignores idempotency keys.

import { speed } from '../report.js';
import { ours, warmUp, workbox } from './row.js';

/** @import { Row, Side } from './row.js' */

/** The day's 20 new tasks bring the 30 that the server had to 50. @param {boolean} merged @returns {Side['run']} */
const syncDay = (merged) => async (trial) => {
  await warmUp(trial, { count: 5 });
  await trial.do('beginDay', trial.round, 30);
  await trial.do('workDay', 400);
  await trial.record('time', () => trial.do('send'));
  await trial.do('checkHeld', 0);
  trial.figures.requests = await trial.do('checkDay', merged);
};

/**
 * @param {string} name
 * @param {string} work
 * @param {{ least: number, merged?: boolean, http2?: boolean }} options
 * @returns {Row}
 */
const row = (name, work, { least, merged = false, http2 }) => ({
  name,
  rounds: 3,
  site: { latencyMs: 30, echoesKeys: false, http2 },
  sides: [
    ours(syncDay(merged), { query: { setup: merged ? 'mergedCollections' : 'collections' } }),
    workbox(syncDay(false), { rounds: 1, sameAs: merged ? 'day' : undefined }),
  ],
  lines: [speed(work, { least })],
});

export const day = row('day', 'Sync an offline day of 400 writes, 30 ms server, HTTP/1.1, only `collections` set', {
  least: 4,
});

export const days = [
  { ...day, rounds: 5 },
  row('day-coalesce', 'The same with `coalesce`', { least: 10, merged: true }),
  row('day-h2', 'The same over HTTP/2, with only `collections` set', { least: 8, http2: true }),
];
