// @ts-check
// Compares what was stored, or what arrived, with what the page wrote. A round that fails gives no figure.

/** @import { Write } from './writes.js' */
/** @typedef {{ n: number, body: string }} Copy */

/** @param {unknown} actual @param {unknown} expected @param {string} what */
export function expect(actual, expected, what) {
  if (actual !== expected) throw new Error(`${what}: expected ${expected}, got ${actual}`);
}

/**
 * Each write has one intact copy, and those to one URL are in order.
 * @param {Copy[]} copies
 * @param {Write[]} writes
 * @param {'stored' | 'arrived'} stage
 */
export function expectCopies(copies, writes, stage) {
  expect(copies.length, writes.length, `Writes ${stage}`);
  const awaited = new Map(writes.map((write, place) => [write.n, { ...write, place }]));
  /** @type {Map<string, number>} */
  const latest = new Map();
  for (const { n, body } of copies) {
    const write = awaited.get(n);
    if (!write) throw new Error(`Write ${n} ${stage} twice, or was not due`);
    awaited.delete(n);
    if (write.place < (latest.get(write.url) ?? 0)) throw new Error(`Write ${n} ${stage} out of order`);
    latest.set(write.url, write.place);
    const { text, file, parent } = write;
    const due = parent && stage === 'arrived' ? text.replace(parent.id, `note-${parent.n}`) : text;
    expect(file ? body.includes(due) && body.includes(file) : body === due, true, `Write ${n} ${stage} intact`);
  }
}
