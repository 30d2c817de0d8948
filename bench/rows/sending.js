// @ts-check
// Sending: from the page's trigger until the worker answers that it has finished.

import { cost, speed } from '../report.js';
import { both, checkSent, ours, warmUp, workbox } from './row.js';

/** @import { Batch } from '../page/writes.js' */
/** @import { Row, Side } from './row.js' */

/** @param {Batch} batch @param {{ warm?: number }} options @returns {Side['run']} */
export function send(batch, { warm = 50 } = {}) {
  return async (trial) => {
    await warmUp(trial, { count: warm, lists: batch.lists });
    await trial.do('prepare', batch);
    await trial.do('writeTogether');
    await trial.do('checkStored', trial.reorders);
    await trial.record('time', () => trial.do('send'));
    await checkSent(trial);
  };
}

/**
 * Writes that go straight through, one after another.
 * @param {import('../trial.js').Trial} trial
 * @param {number} count
 * @param {number} per The figure is the time for this many.
 */
async function writeOnline(trial, count, per = 1) {
  await trial.do('prepare', { count: 50 });
  await trial.do('writeInTurn', 'fetch', 201);
  await trial.do('prepare', { count });
  await trial.record('time', async () => per * (await trial.do('writeInTurn', 'fetch', 201)));
  await trial.do('checkArrived');
}

/** Writes that go straight through, all at once. @type {Side['run']} */
async function burst(trial) {
  const count = 50;
  const writeAll = () => trial.do('writeTogether', 'fetch', count, 201);
  await trial.do('prepare', { count });
  await writeAll();
  await trial.do('prepare', { count });
  await trial.record('time', writeAll);
  await trial.do('checkArrivedInAnyOrder');
}

const keysIgnored = 'keys ignored';
const overLanes = send({ count: 300, lists: 60 }, { warm: 10 });

/** @type {Row} */
export const sending = {
  name: 'send',
  rounds: 3,
  sides: [
    ...both(send({ count: 1000 })),
    ours(send({ count: 1000 }), { label: keysIgnored, site: { echoesKeys: false } }),
    { label: 'bare fetch', rounds: 1, run: (trial) => writeOnline(trial, 1000, 1000) },
  ],
  lines: [
    speed('Send 1,000 in one lane, no latency, to a server that honours keys', { least: 1.5 }),
    speed('The same to a server that ignores keys', { side: keysIgnored, least: 1 }),
    cost('The first, beside a page with no worker and no storage', { beside: 'bare fetch' }),
  ],
};

/** @type {Row[]} */
export const online = [
  {
    name: 'lanes',
    rounds: 1,
    site: { latencyMs: 40 },
    sides: [ours(overLanes, { query: { setup: 'lanes' } }), workbox(overLanes)],
    lines: [speed('Send 300 over 60 lanes to a 40 ms server, HTTP/1.1', { least: 5.5 })],
  },
  {
    name: 'online',
    rounds: 3,
    sides: [
      ours(async (trial) => {
        await trial.do('signIn');
        await writeOnline(trial, 150);
      }),
      { label: 'forwarding worker', worker: 'forward', run: (trial) => writeOnline(trial, 150) },
    ],
    lines: [cost('An online write, default config', { beside: 'forwarding worker', most: 2 })],
  },
  {
    name: 'burst',
    rounds: 1,
    site: { latencyMs: 200, echoesKeys: false },
    sides: [ours(burst), { label: 'no worker', run: burst }],
    lines: [cost('50 POSTs at once to a 200 ms server, default config', { beside: 'no worker', most: 1.25 })],
  },
];
