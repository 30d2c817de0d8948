// @ts-check
// A collection as an app uses it: the offline day's writes, with reads between them.

import { alone, cost, speed } from '../report.js';
import { ours, warmUp, workbox } from './row.js';

/** @import { Requester } from '../page/day.js' */
/** @import { Row, Side } from './row.js' */

const collections = { query: { setup: 'collections' } };
const bare = 'bare page';
const sizes = [20, 400];

/** @param {Requester} via @param {{ queues: boolean, reads: boolean }} side @returns {Side['run']} */
const writeAndRead =
  (via, { queues, reads }) =>
  async (trial) => {
    if (queues) await warmUp(trial, { count: 30 }, via);
    await trial.do('beginDay', trial.round, 200);
    let made = 0;
    for (const size of sizes) {
      await trial.record(`store ${size}`, () => trial.do('workDay', size - made, via));
      if (reads) await trial.record(`read ${size}`, () => trial.do('readTasksInTurn', 20, via));
      made = size;
    }
    if (queues) await trial.do('send');
    await trial.do('checkDay');
  };

/** @param {Requester} via @param {string} title @returns {Row} */
const through = (via, title) => ({
  name: `tasks-${via}`,
  rounds: 1,
  sides: [
    ours(writeAndRead(via, { queues: true, reads: true }), collections),
    workbox(writeAndRead(via, { queues: true, reads: false })),
    { label: bare, run: writeAndRead(via, { queues: false, reads: true }) },
  ],
  lines: sizes.flatMap((size) => [
    speed(`${title}: store and answer a collection's write, up to ${size} unsent`, {
      figure: `store ${size}`,
      least: 0.9,
    }),
    cost(`${title}: read a list of 200 with ${size} unsent`, { figure: `read ${size}`, beside: bare }),
  ]),
});

/** @param {boolean} watched @returns {Side['run']} */
const dayOnLongList = (watched) => async (trial) => {
  await warmUp(trial, { count: 30 });
  await trial.do('beginDay', trial.round, 1000);
  await trial.do('useManager');
  if (watched) await trial.do('watchTasks');
  if (watched) await trial.record('first', () => trial.do('editUntilShown', 10));
  await trial.record('store', () => trial.do('workDay', 400));
  if (watched) await trial.record('last', () => trial.do('editUntilShown', 10));
  await trial.record('send', () => trial.do('send'));
  await trial.do('checkDay');
};

const unwatched = 'not watched';

/** @type {Row[]} */
export const tasks = [
  through('fetch', '`fetch`'),
  through('xhr', 'XHR'),
  {
    name: 'watch',
    rounds: 1,
    site: { echoesKeys: false },
    sides: [ours(dayOnLongList(true), collections), ours(dayOnLongList(false), { ...collections, label: unwatched })],
    lines: [
      alone('From an edit until `watch` shows it, in a list of 1,000', { figure: 'first' }),
      alone('The same with 400 unsent', { figure: 'last' }),
      cost('Store a write while that list is watched', { figure: 'store', beside: unwatched }),
      cost('Send the day while it is watched, no latency', { figure: 'send', beside: unwatched }),
    ],
  },
];
