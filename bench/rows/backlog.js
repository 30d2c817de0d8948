// @ts-check
// Work on a whole backlog, at two sizes.

import { cost } from '../report.js';
import { ours, warmUp } from './row.js';
import { timeFirstWrite } from './starting.js';

/** @import { Row, Side } from './row.js' */

/** @param {number} count @returns {Side['run']} */
const withBacklog = (count) => async (trial) => {
  await warmUp(trial, { count: 10 });
  await trial.do('prepare', { count, lists: 60, body: 'small' });
  await trial.do('writeTogether', 'enqueue');
  const total = count + (await timeFirstWrite(trial));
  await trial.do('useManager');
  await trial.record('export', async () => (await trial.do('exportAll', total)) / total);
  await trial.do('refuseWrites');
  await trial.do('send');
  await trial.do('setPaused', true);
  await trial.record('retry', async () => (await trial.do('retryAll', total)) / total);
};

const query = { setup: 'lanes' };
const beside = '1,000 held';

/** @type {Row} */
export const backlog = {
  name: 'backlog',
  rounds: 1,
  sides: [ours(withBacklog(10_000), { query }), ours(withBacklog(1000), { query, label: beside })],
  lines: [
    cost('First write to a stopped worker that holds 10,000', { beside, most: 2 }),
    cost('`exportRequests` of 10,000, per write', { figure: 'export', beside, most: 1.5 }),
    cost('`retryAll` of 10,000, per write', { figure: 'retry', beside, most: 1.5 }),
  ],
};
