// @ts-check
// Reads, and the first request to a stopped worker.

import { setTimeout as sleep } from 'node:timers/promises';
import { cost, median, speed } from '../report.js';
import { both, ours, warmUp, workbox } from './row.js';

/** @import { Trial } from '../trial.js' */
/** @import { Row, Side } from './row.js' */

const STARTS = 5;

/** Records the median of several starts. @param {Trial} trial @param {() => Promise<number>} request */
function afterStops(trial, request) {
  return trial.record('time', async () => {
    const times = [];
    for (let i = 0; i < STARTS; i++) {
      await trial.stopWorker();
      times.push(await request());
    }
    return median(times);
  });
}

/** Resolves with how many writes it has made. @param {Trial} trial */
export async function timeFirstWrite(trial, keyPress = false) {
  await afterStops(trial, async () => {
    await trial.do('prepare', { count: 1 });
    if (keyPress) await Promise.all([trial.page.keyboard.press('a'), sleep(200)]);
    return trial.do('writeInTurn');
  });
  return STARTS;
}

/** @param {{ keyPress?: boolean, manager?: boolean }} options @returns {Side['run']} */
export function firstWrite({ keyPress = false, manager = false } = {}) {
  return async (trial) => {
    await warmUp(trial, { count: 10 });
    if (manager) await trial.do('useManager');
    await timeFirstWrite(trial, keyPress);
    await trial.do('checkStored');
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

/** @type {Row} */
export const cold = {
  name: 'cold',
  rounds: 5,
  sides: both(firstWrite()),
  lines: [cost('First write to a stopped worker', { most: 4 })],
};

/** @type {Row[]} */
export const starting = [
  {
    name: 'cold-input',
    rounds: 2,
    sides: [ours(firstWrite({ keyPress: true, manager: true })), workbox(firstWrite({ keyPress: true }))],
    lines: [
      speed('First write to a stopped worker, 200 ms after a key press on a page that uses `swManager`', { least: 1 }),
    ],
  },
  {
    name: 'read',
    rounds: 3,
    sides: readers(readWarm),
    lines: [cost('A read, worker warm', { beside: listener, most: 1.15 })],
  },
  {
    name: 'read-cold',
    rounds: 1,
    sides: readers(async (trial) => {
      await trial.do('readInTurn', 10);
      await afterStops(trial, () => trial.do('readInTurn', 1));
    }),
    lines: [cost('A read, worker stopped', { beside: listener })],
  },
];
