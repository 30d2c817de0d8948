// @ts-check
// Reads, and the first request to a stopped worker.

import { setTimeout as sleep } from 'node:timers/promises';
import { cost, median, speed } from '../report.js';
import { both, fill, ours, warmUp, workbox } from './row.js';

/** @import { Trial } from '../trial.js' */
/** @import { Row, Side } from './row.js' */

/** Records the median of five starts. @param {Trial} trial @param {() => Promise<number>} request */
function afterStops(trial, request) {
  return trial.record('time', async () => {
    const times = [];
    for (let i = 0; i < 5; i++) {
      await trial.stopWorker();
      times.push(await request());
    }
    return median(times);
  });
}

/** @param {{ held?: number, keyPress?: boolean, manager?: boolean }} options @returns {Side['run']} */
function firstWrite({ held = 0, keyPress = false, manager = false } = {}) {
  return async (trial) => {
    await warmUp(trial, { count: 10 });
    await fill(trial, held);
    if (manager) await trial.do('useManager');
    await afterStops(trial, async () => {
      await trial.do('prepare', { count: 1 });
      if (keyPress) await Promise.all([trial.page.keyboard.press('a'), sleep(200)]);
      return trial.do('writeInTurn');
    });
    await (held > 0 ? trial.do('checkHeld', held + 5) : trial.do('checkStored'));
  };
}

const listener = 'empty listener';

/** @param {Side['run']} run @returns {Side[]} */
const readers = (run) => [
  ours(async (trial) => {
    await trial.do('signIn');
    await run(trial);
  }),
  { label: listener, worker: 'listener', run },
];

/** @param {Trial} trial */
async function readWarm(trial) {
  await trial.do('readInTurn', 100);
  await trial.record('time', () => trial.do('readInTurn', 300));
}

/** @type {Row[]} */
export const starting = [
  {
    name: 'read',
    rounds: 5,
    sides: [
      ...readers(readWarm),
      { label: 'skipped listener', worker: 'listener', query: { setup: 'blank' }, run: readWarm },
    ],
    lines: [
      cost('A read, worker warm', { beside: listener, most: 1.15 }),
      cost('The same, beside `() => {}`, which Chromium never calls', { beside: 'skipped listener' }),
    ],
  },
  {
    name: 'read-cold',
    rounds: 2,
    sides: readers(async (trial) => {
      await trial.do('readInTurn', 10);
      await afterStops(trial, () => trial.do('readInTurn', 1));
    }),
    lines: [cost('A read, worker stopped', { beside: listener })],
  },
  {
    name: 'cold',
    rounds: 9,
    sides: both(firstWrite()),
    lines: [cost('First write to a stopped worker', { most: 5 })],
  },
  {
    name: 'cold-input',
    rounds: 5,
    sides: [ours(firstWrite({ keyPress: true, manager: true })), workbox(firstWrite({ keyPress: true }))],
    lines: [speed('The same, 200 ms after a key press on a page that uses `swManager`', { least: 1 })],
  },
  {
    name: 'cold-backlog',
    rounds: 2,
    sides: [ours(firstWrite({ held: 10_000 })), ours(firstWrite(), { label: 'none held' })],
    lines: [cost('First write to a stopped worker that holds 10,000', { beside: 'none held', most: 2 })],
  },
];
