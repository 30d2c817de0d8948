// @ts-check
// What the runner can have a page do. Every side runs this same code. Times are in milliseconds.

import { expect, expectCopies } from './checks.js';
import { time } from './time.js';
import { anyToken, ask, loadManager, transports } from './transports.js';
import { makeWrites } from './writes.js';

export * from './backlog.js';
export * from './collections.js';
export * from './day.js';
export * from './upload.js';

/** @import { Batch, Write } from './writes.js' */
/** @import { ListedWrite, Outcome, QueueStatus } from '../../web/protocol/index.js' */
/** @typedef {keyof typeof transports} Via */

/** Made, and not yet handed over. @type {Write[]} */
let ready = [];
/** Handed over, and not yet seen at the server. @type {Write[]} */
const pending = [];

/** @param {Write} write @param {Via} via @param {number} status */
async function handOver(write, via, status) {
  pending.push(write);
  expect(await transports[via](write), status, `The answer to write ${write.n}`);
}

/** @param {string} script */
export async function install(script) {
  const { installing } = await navigator.serviceWorker.register(script, { scope: '/' });
  while (installing?.state !== 'activated') {
    if (!installing || installing.state === 'redundant') throw new Error(`${script} did not install`);
    await new Promise((resolve) => installing.addEventListener('statechange', resolve, { once: true }));
  }
}

export async function uninstall() {
  await (await navigator.serviceWorker.getRegistration())?.unregister();
}

export const signIn = (token = anyToken) => ask('SET_TOKEN', { token });

/** @param {boolean} paused */
export const setPaused = (paused) => ask('SET_SETTINGS', { paused });

export const memoryBytes = async () => (await ask('GET_STATS')).memoryBytes;

/** The time of worker/spin.js's loop. @returns {Promise<number>} */
export function spin() {
  return new Promise((resolve) => {
    navigator.serviceWorker.onmessage = ({ data }) => data.spinMs && resolve(data.spinMs);
    navigator.serviceWorker.controller?.postMessage('spin');
  });
}

/** Makes the next writes, off the clock. @param {Batch} batch */
export function prepare(batch) {
  ready = makeWrites(batch);
}

/** The mean time of a write, each made when the last is answered. @param {Via} via */
export async function writeInTurn(via = 'fetch', status = 202) {
  const writes = ready.splice(0);
  const total = await time(async () => {
    for (const write of writes) await handOver(write, via, status);
  });
  return total / writes.length;
}

/** The time until all are answered, with up to `atOnce` under way. @param {Via} via */
export function writeTogether(via = 'fetch', atOnce = 1500, status = 202) {
  return time(async () => {
    while (ready.length > 0) await Promise.all(ready.splice(0, atOnce).map((write) => handOver(write, via, status)));
  });
}

/** The mean time of a read. @param {number} count */
export async function readInTurn(count) {
  const total = await time(async () => {
    for (let i = 0; i < count; i++) expect((await (await fetch(`/api/notes/${i}`)).json()).id, `note-${i}`, 'A read');
  });
  return total / count;
}

/** The time from the trigger until the worker says that it has finished. */
export function send() {
  return time(async () => {
    await setPaused(false);
    await ask('FLUSH_QUEUE');
  });
}

/** The time from the trigger until the server has `count` writes. The rest stay queued. @param {number} count */
export async function sendFirst(count) {
  const elapsed = await time(async () => {
    const arrived = fetch(`/arrivals?await=${count}`);
    await setPaused(false);
    ask('FLUSH_QUEUE');
    await arrived;
  });
  await setPaused(true);
  expectCopies((await takeArrivals()).slice(0, count), pending.slice(0, count), 'arrived');
  return elapsed;
}

/** @param {boolean} withBody */
async function listAll(withBody) {
  /** @type {ListedWrite[]} */
  const all = [];
  for (;;) {
    const { requests, total } = await ask('GET_QUEUED_REQUESTS', { withBody, after: all.at(-1)?.id });
    all.push(...requests);
    if (all.length >= total || requests.length === 0) return all;
  }
}

/** The time to list every write, without bodies. */
export const list = () => time(async () => expect((await listAll(false)).length, pending.length, 'Writes listed'));

/** The mean time to list 50 writes, at 40 places across an outbox that ENQUEUE began to fill. @param {number} filled */
export async function listPages(filled) {
  const places = Array.from({ length: 40 }, (_, i) => Math.floor((i * (filled - 51)) / 40));
  const total = await time(async () => {
    for (const place of places) {
      const { requests } = await ask('GET_QUEUED_REQUESTS', { after: pending[place]?.id, limit: 50 });
      expect(requests[49]?.id, pending[place + 50]?.id, 'The end of a page');
    }
  });
  return total / places.length;
}

/** @returns {Promise<import('./checks.js').Copy[]>} */
const takeArrivals = async () => (await fetch('/arrivals')).json();

/** @param {number} count */
export async function checkHeld(count) {
  expect((await ask('GET_STATUS')).totalQueued, count, 'Writes held');
}

/**
 * Reads every write back from the worker.
 * @param {boolean} anyOrder They may have been stored in another order, which is then the one due at the server.
 */
export async function checkStored(anyOrder = false) {
  const listed = await listAll(true);
  if (anyOrder) {
    const place = new Map(listed.map(({ headers }, i) => [Number(headers['x-write']), i]));
    pending.sort((a, b) => (place.get(a.n) ?? 0) - (place.get(b.n) ?? 0));
  }
  const copies = listed.map(async ({ headers, body }) => ({
    n: Number(headers['x-write']),
    body: await new Response(body).text(),
  }));
  expectCopies(await Promise.all(copies), pending, 'stored');
  expect((await takeArrivals()).length, 0, 'Writes sent early');
}

export async function checkArrived() {
  expectCopies(await takeArrivals(), pending.splice(0), 'arrived');
}

/** For direct writes, which go side by side. */
export async function checkArrivedInAnyOrder() {
  const arrivals = (await takeArrivals()).sort((a, b) => a.n - b.n);
  expectCopies(arrivals, pending.splice(0), 'arrived');
}

/** Makes this a page that uses swManager, and shows what it hears. */
export async function useManager() {
  const manager = await loadManager();
  await manager.register();
  manager.onStatus((/** @type {QueueStatus} */ status) => {
    document.title = `${status.totalQueued} waiting`;
  });
  manager.onRequestSynced(() => {});
}

export async function dropOutcomes() {
  for (;;) {
    const last = (await ask('GET_OUTCOMES', {})).outcomes.at(-1);
    if (!last) return;
    await ask('ACK_OUTCOMES', { upTo: last.seq });
  }
}

/** The time until `consume` has handed over the outcome of each pending write. */
export async function consume() {
  const manager = await loadManager();
  /** @type {string[]} */
  const ids = [];
  const elapsed = await time(
    () =>
      new Promise((resolve) => {
        manager.consume((/** @type {Outcome} */ outcome) => {
          if (outcome.type === 'REQUEST_SYNCED' && ids.push(outcome.id) === pending.length) resolve(undefined);
        });
      }),
  );
  expect(ids.join() === pending.map(({ id }) => id).join(), true, 'Outcomes in order');
  return elapsed;
}
