// @ts-check
// Times each preset through its SDK, beside the same calls made online with no worker. It takes the stacks' names.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { call } from '../../test/support/client-page.js';
import { CUT_BEFORE } from '../../test/support/site.js';
import { phrase, random, seed, times } from '../page/random.js';
import { cost, footnote, speed, tableHead, tableLine } from '../report.js';
import { stacks } from './stacks.js';
import { drain, read, write } from './work.js';

/** @import { Opener, Stack } from './stacks.js' */
/** @import { Note, Step } from './work.js' */

const LATENCY_MS = 10;
const SIZES = [20, 400];
const bare = 'online, no worker';

/** One in five creates and one in 40 deletes. The rest edit, in short runs. @param {number} count @returns {Step[]} */
function stepsOf(count) {
  let place = 0;
  return times(count, () => {
    if (random(3) === 0) place = random(1000);
    return { create: random(5) === 0, remove: random(32) === 0, place, text: phrase(3 + random(20)) };
  });
}

/** @param {string[]} texts @param {Note[]} notes */
const assertNotes = (texts, notes) => assert.deepEqual(texts.toSorted(), notes.map(({ text }) => text).sort());

/** @param {Stack} stack @param {boolean} outbox */
async function measure({ page, api, texts, mostWrites = Infinity }, outbox) {
  /** @type {Record<string, number>} */
  const figures = {};
  const site = Object.assign(/** @type {any} */ (api), { keepAlive: true });
  const { rule } = site;
  // A request may still be waiting when the stack's server is stopped.
  site.rule = (/** @type {unknown} */ arrival) =>
    sleep(LATENCY_MS)
      .then(() => rule(arrival))
      .catch(() => CUT_BEFORE);
  /** @param {boolean} offline */
  const setOffline = async (offline) => {
    site.down = offline;
    if (offline) assert.equal(await call(page, 'setSettings', { paused: true }), undefined);
  };

  seed(0);
  const firstSteps = stepsOf(Math.min(30, mostWrites)).map((step) => ({ ...step, create: true }));
  let { notes } = await page.evaluate(write, firstSteps, []);
  for (const size of SIZES.filter((size) => size <= mostWrites)) {
    await page.evaluate(read);
    if (outbox) await setOffline(true);
    const written = await page.evaluate(write, stepsOf(size), notes);
    notes = written.notes;
    figures[`store ${size}`] = written.time;
    const listed = await page.evaluate(read);
    if (listed) {
      assertNotes(listed.texts, notes);
      figures[`read ${size}`] = listed.time;
    }
    if (outbox) await setOffline(false);
    figures[`send ${size}`] = outbox ? await page.evaluate(drain) : written.time * size;
    assertNotes(await texts(), notes);
    console.error(`${outbox ? 'ours' : bare}: ${size} writes done`);
  }
  return figures;
}

/** @type {Set<string>} */
const browsers = new Set();

/** @param {Opener} open @param {boolean} outbox */
async function runSide(open, outbox) {
  /** @type {(() => unknown)[]} */
  const ends = [];
  try {
    const stack = await open({ after: (end) => ends.push(end) }, outbox);
    browsers.add(await stack.page.browser().version());
    assert.equal(await stack.page.evaluate(() => navigator.serviceWorker.controller !== null), outbox);
    return await measure(stack, outbox);
  } finally {
    for (const end of ends.reverse()) await end();
  }
}

const lines = SIZES.flatMap((size) => [
  speed(`Store ${size} writes offline, per write`, { figure: `store ${size}`, beside: bare }),
  cost(`Read the list offline, with ${size} unsent`, { figure: `read ${size}`, beside: bare }),
  speed(`Send those ${size} to a ${LATENCY_MS} ms server`, { figure: `send ${size}`, beside: bare }),
]);

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(stacks);
const unknown = names.find((name) => !Object.hasOwn(stacks, name));
if (unknown) {
  console.error(`There is no stack "${unknown}". The stacks are: ${Object.keys(stacks).join(' ')}`);
  process.exit(2);
}

console.log(`\n## Presets\n\n${tableHead}`);
for (const name of names) {
  const open = stacks[/** @type {keyof typeof stacks} */ (name)];
  const [ours, other] = [await runSide(open, true), await runSide(open, false)];
  /** @type {import('../report.js').Samples} */
  const samples = (side, figure) => [(side === bare ? other : ours)[figure] ?? []].flat();
  for (const cells of lines.flatMap((line) => line(samples) ?? [])) console.log(tableLine(name, cells));
}
console.log(`\n${footnote(browsers)}`);
