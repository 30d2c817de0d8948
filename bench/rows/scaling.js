// @ts-check
// The outbox against itself: as it grows, and as its writes depend on each other.

import { alone, cost, evenness } from '../report.js';
import { checkSent, fill, ours, warmUp } from './row.js';

/** @import { Batch } from '../page/writes.js' */
/** @import { Row, Side } from './row.js' */

const sizes = { '1k': 1000, '10k': 10_000, '100k': 100_000 };

/** Times the last 500 writes into an outbox of this size, and the first 500 out. @param {number} size @returns {Side['run']} */
const atSize = (size) => async (trial) => {
  const count = 500;
  // A long warm-up, or the smallest outbox alone would run code that the browser has not yet optimised.
  await warmUp(trial, { count }, 'enqueue');
  await fill(trial, size - count);
  await trial.do('prepare', { count });
  await trial.record('store', async () => (await trial.do('writeTogether')) / count);
  await trial.do('checkHeld', size);
  await trial.do('listPages', size - count);
  await trial.record('list', () => trial.do('listPages', size - count));
  await trial.record('send', async () => (await trial.do('sendFirst', count)) / count);
  trial.figures.memory = (await trial.do('memoryBytes')) / 1e6;
};

/** @param {Batch} batch @returns {Side['run']} */
const storeAndSend = (batch) => async (trial) => {
  await warmUp(trial, { parent: batch.parent }, 'enqueue');
  await trial.do('prepare', batch);
  await trial.record('store', async () => (await trial.do('writeTogether', 'enqueue')) / batch.count);
  await trial.record('send', async () => (await trial.do('send')) / batch.count);
  await checkSent(trial);
};

/** @param {string} name @param {string} work @param {Batch} batch @returns {Row} */
const dependent = (name, work, batch) => ({
  name,
  rounds: 1,
  sides: [
    ours(storeAndSend(batch)),
    ours(storeAndSend({ count: batch.count }), { label: 'independent', sameAs: 'chain' }),
  ],
  lines: ['store', 'send'].map((figure) =>
    cost(`${work}: ${figure}, per write`, { figure, beside: 'independent', most: 2 }),
  ),
});

const even = { sides: Object.keys(sizes), most: 1.5 };

/** @type {Row[]} */
export const scaling = [
  {
    name: 'scale',
    rounds: 1,
    sides: Object.entries(sizes).map(([label, size]) => ours(atSize(size), { label })),
    lines: [
      evenness('Storing, per write, by the size of the outbox', { figure: 'store', ...even }),
      evenness('Sending, per write', { figure: 'send', ...even }),
      evenness('A page of 50 of the listing', { figure: 'list', ...even }),
      alone("Go's memory at 100,000", { figure: 'memory', side: '100k', unit: 'MB', most: 96 }),
    ],
  },
  dependent('chain', 'A chain of 1,000 dependent writes', { count: 1000, parent: 'previous' }),
  dependent('blocked', '1,000 blocked behind one parent', { count: 1000, parent: 'first' }),
];
