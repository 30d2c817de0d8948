// @ts-check
// Reads of collections.

import { alone, cost } from '../report.js';
import { ours } from './row.js';

/** @import { Trial } from '../trial.js' */
/** @import { Row, Side } from './row.js' */

const collections = { query: { setup: 'collections' } };
const forwarding = 'forwarding worker';
const bare = 'bare page';

/** @param {Trial} trial */
async function readRecords(trial) {
  await trial.do('readInTurn', 200);
  await trial.record('time', () => trial.do('readInTurn', 300));
}

/** @param {number} records @param {number} changes @returns {Side['run']} */
const readList = (records, changes) => async (trial) => {
  const times = records > 10_000 ? 3 : 20;
  if (changes > 0) {
    await trial.do('signIn');
    await trial.do('setPaused', true);
    await trial.do('readList', records, 0, 1);
    await trial.do('changeList', records, changes);
  }
  await trial.do('readList', records, changes, times);
  await trial.record('time', () => trial.do('readList', records, changes, times));
  if (changes > 0) await trial.record('watch', () => trial.do('watchList', records, changes, 3));
};

/** @param {string} name @param {number} records @param {string} work @returns {Row} */
const listRow = (name, records, work) => ({
  name,
  rounds: records > 10_000 ? 1 : 2,
  sides: [
    ours(readList(records, records / 10), collections),
    ours(readList(records, records / 10), { ...collections, label: 'changing', site: { listsChange: true } }),
    { label: bare, run: readList(records, 0) },
  ],
  lines: [
    cost(work, { beside: bare, most: 3 }),
    cost('The same, where the list has changed on the server at every read', {
      side: 'changing',
      beside: bare,
      most: 3,
    }),
    alone('The same through `watch`, on a change', { figure: 'watch' }),
  ],
});

/** @type {Row[]} */
export const reading = [
  {
    name: 'collection',
    rounds: 2,
    sides: [ours(readRecords, collections), { label: forwarding, worker: 'forward', run: readRecords }],
    lines: [cost("An online read of a collection's record, nothing unsent", { beside: forwarding, most: 1.3 })],
  },
  {
    name: 'collection-list',
    rounds: 2,
    sides: [ours(readList(5000, 0), collections), { label: forwarding, worker: 'forward', run: readList(5000, 0) }],
    lines: [cost('The same for a list of 5,000', { beside: forwarding, most: 1.3 })],
  },
  listRow('view', 5000, 'A list of 5,000 with 500 unsent writes'),
  listRow('view-large', 50_000, 'A list of 50,000 with 5,000 unsent writes'),
];
