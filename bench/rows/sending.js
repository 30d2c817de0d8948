// @ts-check
// Sending: from the page's trigger until the worker answers that it has finished.

import { cost, speed } from '../report.js';
import { both, checkSent, ours, warmUp, workbox } from './row.js';

/** @import { Batch } from '../page/writes.js' */
/** @import { Row, Side } from './row.js' */

/** @param {Batch} batch @param {{ warm?: number, merged?: boolean }} options @returns {Side['run']} */
export function send(batch, { warm = 50, merged = false } = {}) {
  return async (trial) => {
    await warmUp(trial, { count: warm, lists: batch.lists });
    await trial.do('prepare', batch);
    await trial.do('writeTogether');
    if (!merged) await trial.do('checkStored', trial.reorders);
    await trial.record('time', () => trial.do('send'));
    const requests = await checkSent(trial, merged);
    if (merged) trial.figures.requests = requests;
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

/**
 * Workbox has no option like `setup`, and sends every write in turn.
 * @param {{ name: string, work: string, setup: string, batch: Batch, least: number, http2?: boolean }} options
 * @returns {Row}
 */
function slowServer({ name, work, setup, batch, least, http2 }) {
  const warm = 20;
  return {
    name,
    rounds: 5,
    site: { latencyMs: 40, http2 },
    sides: [
      ours(send(batch, { warm, merged: setup === 'coalesce' }), { query: { setup } }),
      workbox(send(batch, { warm }), { rounds: 1 }),
    ],
    lines: [speed(work, { least })],
  };
}

const keysIgnored = 'keys ignored';
const overLanes = { count: 300, lists: 60 };

/** @type {Row[]} */
export const sending = [
  {
    name: 'send',
    rounds: 5,
    sides: [
      ...both(send({ count: 1000 })),
      ours(send({ count: 1000 }), { label: keysIgnored, site: { echoesKeys: false } }),
      { label: 'bare fetch', run: (trial) => writeOnline(trial, 1000, 1000) },
    ],
    lines: [
      speed('Send 1,000 in one lane, no latency', { least: 1.5 }),
      cost('The same, beside a page with no worker and no storage', { beside: 'bare fetch' }),
      speed('Send 1,000 to a server that ignores keys', { side: keysIgnored }),
    ],
  },
  slowServer({
    name: 'lanes',
    work: 'Send 300 over 60 lanes to a 40 ms server, HTTP/1.1',
    setup: 'lanes',
    batch: overLanes,
    least: 5.5,
  }),
  slowServer({
    name: 'lanes-h2',
    work: 'The same over HTTP/2, `concurrency: 32`',
    setup: 'lanes32',
    batch: overLanes,
    least: 15,
    http2: true,
  }),
  slowServer({
    name: 'coalesce',
    work: 'Send 1,000 autosaves of 20 notes, `coalesce`, 40 ms server',
    setup: 'coalesce',
    batch: { count: 1000, autosaves: 20 },
    least: 30,
  }),
  {
    name: 'online',
    rounds: 5,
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
    rounds: 5,
    site: { latencyMs: 200, echoesKeys: false },
    sides: [ours(burst), { label: 'no worker', run: burst }],
    lines: [cost('50 POSTs at once to a 200 ms server, default config', { beside: 'no worker', most: 1.25 })],
  },
];
