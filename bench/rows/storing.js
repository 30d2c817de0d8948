// @ts-check
// Storing: from the page's fetch until it has read the 202.

import { speed } from '../report.js';
import { both, warmUp, workbox } from './row.js';

/** @import { Row, Side } from './row.js' */

/** @param {number} count @param {'writeInTurn' | 'writeTogether'} how @returns {Side['run']} */
export const store = (count, how) => async (trial) => {
  await warmUp(trial);
  await trial.do('prepare', { count });
  await trial.record('time', () => trial.do(how));
  await trial.do('checkStored', trial.reorders);
};

const noSync = 'Workbox without sync';

/** @param {string} name @param {string} work @param {Side['run']} run @param {number} least @param {number} rounds @returns {Row} */
const row = (name, work, run, least, rounds) => ({
  name,
  rounds,
  sides: [...both(run), workbox(run, { label: noSync, rounds: Math.ceil(rounds / 3), query: { setup: 'no-sync' } })],
  lines: [
    speed(work, { least }),
    speed('The same, with Workbox not registering for Background Sync', { beside: noSync }),
  ],
});

export const storing = [
  row('store-one', 'Store one write, worker warm', store(100, 'writeInTurn'), 1, 9),
  row('store-many', 'Store 1,500 at once', store(1500, 'writeTogether'), 2, 3),
];
