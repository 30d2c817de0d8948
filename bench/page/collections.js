// @ts-check
// Reads of a collection. Times are in milliseconds.

import { expect } from './checks.js';
import { time } from './time.js';
import { ask } from './transports.js';

/** @param {number} records */
const listUrl = (records) => `/api/records?count=${records}`;

/** Queues that many writes to a list: a fifth create, a fifth delete and the rest edit. @param {number} records @param {number} count */
export async function changeList(records, count) {
  /** @type {import('../../web/protocol/index.js').NewWrite[]} */
  const writes = Array.from({ length: count }, (_, i) => {
    const url = `/api/records/${1 + Math.floor((i * records) / count)}`;
    if (i % 5 === 0) return { method: 'POST', url: '/api/records', body: { title: `Changed ${i}` } };
    return i % 5 === 1 ? { method: 'DELETE', url } : { method: 'PATCH', url, body: { title: `Changed ${i}` } };
  });
  await Promise.all(writes.map((write) => ask('ENQUEUE', write)));
}

/** @param {unknown} answer @param {number} records @param {number} changes */
function checkList(answer, records, changes) {
  const list = /** @type {{ title: string }[]} */ (answer);
  expect(list.length, records, 'Records listed');
  expect(list.filter(({ title }) => title.startsWith('Changed')).length, (changes * 4) / 5, 'Records changed');
}

/** The mean time to fetch and parse a list. @param {number} records @param {number} changes @param {number} times */
export async function readList(records, changes, times) {
  let list;
  const total = await time(async () => {
    for (let i = 0; i < times; i++) list = await (await fetch(listUrl(records))).json();
  });
  checkList(list, records, changes);
  return total / times;
}

/** The same for the message that `watch` sends on each change. @param {number} records @param {number} changes @param {number} times */
export async function watchList(records, changes, times) {
  let list;
  const total = await time(async () => {
    for (let i = 0; i < times; i++) list = (await ask('READ_COLLECTION', { url: listUrl(records) })).data;
  });
  checkList(list, records, changes);
  return total / times;
}
