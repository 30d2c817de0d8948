// @ts-check
// Work on a whole backlog, beside a smaller one.

import { cost } from '../report.js';
import { fill, ours, warmUp } from './row.js';
import { timeFirstWrite } from './starting.js';

/** @import { Row, Side } from './row.js' */

/** @param {number} count @returns {Side['run']} */
const coldWith = (count) => async (trial) => {
  await warmUp(trial, { count: 10 });
  await fill(trial, count);
  await trial.do('checkHeld', count + (await timeFirstWrite(trial)));
};

/** The writes fail by expiring, which is much quicker than having each refused. @param {number} count @returns {Side['run']} */
const exportAndRetry = (count) => async (trial) => {
  await trial.do('signIn');
  await trial.do('setPaused', true);
  await fill(trial, count);
  await trial.do('send');
  await trial.do('setPaused', true);
  await trial.do('useManager');
  await trial.record('export', async () => (await trial.do('exportAll', count)) / count);
  await trial.record('retry', async () => (await trial.do('retryAll', count)) / count);
};

const query = { setup: 'expiring' };
const beside = '1k held';

/** @type {Row[]} */
export const backlog = [
  {
    name: 'cold-backlog',
    rounds: 1,
    sides: [ours(coldWith(10_000)), ours(coldWith(0), { label: 'none held' })],
    lines: [cost('First write to a stopped worker that holds 10,000', { beside: 'none held', most: 2 })],
  },
  {
    name: 'backlog',
    rounds: 1,
    sides: [ours(exportAndRetry(1000), { query, label: beside }), ours(exportAndRetry(10_000), { query })],
    lines: [
      cost('`exportRequests` of 10,000, per write', { figure: 'export', beside, most: 1.5 }),
      cost('`retryAll` of 10,000, per write', { figure: 'retry', beside, most: 1.5 }),
    ],
  },
];
