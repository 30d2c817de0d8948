// @ts-check
// Makes the writes. Their text is seeded, so every side gets the same bytes.

import { phrase, random, times, uuid } from './random.js';

/**
 * @typedef {object} Batch
 * @property {number} count
 * @property {keyof typeof bodies} [body] Default 'note'.
 * @property {boolean} [form] Sent as FormData, with a 20 KB file beside the JSON.
 * @property {number} [lists] Spread over this many URLs in turn.
 * @property {'previous' | 'first'} [parent] The write whose temporary id each later body holds.
 *
 * @typedef {object} Write
 * @property {number} n Its place among all of this page's writes.
 * @property {string} id
 * @property {'POST'} method
 * @property {string} url
 * @property {string} text
 * @property {string} [file]
 * @property {Write} [parent]
 */

let made = 0;

const note = () => ({
  clientId: uuid(),
  title: phrase(5),
  text: phrase(65 + random(30)),
  tags: times(3, () => phrase(1)),
  pinned: random(4) === 0,
  editedAt: new Date(1.7e12 + random(2e9)).toISOString(),
  place: { lat: random(9e6) / 1e5, lon: random(18e6) / 1e5 },
  checklist: times(4, () => ({ label: phrase(3), done: random(2) === 0 })),
});

const bodies = {
  /** About 1 KB. */
  note,
  /** About 100 bytes. */
  small: () => ({ title: phrase(9), pinned: random(4) === 0, rank: random(1000) }),
  /** About 5 MB. */
  large: () => ({ notes: times(4800, note) }),
  /** About 4 KB. None of the ids is a write's. */
  uuids: () => ({ title: phrase(5), members: times(100, uuid) }),
};

/** @param {Batch} batch */
export function makeWrites({ count, body = 'note', form, lists = 1, parent: link }) {
  /** @type {Write[]} */
  const writes = [];
  for (let i = 0; i < count; i++) {
    const parent = link && writes.at(link === 'first' ? 0 : -1);
    writes.push({
      n: made++,
      id: uuid(),
      method: 'POST',
      url: `/api/lists/${i % lists}/notes`,
      text: JSON.stringify({ ...bodies[body](), parentId: parent?.id }),
      file: form ? phrase(3000) : undefined,
      parent,
    });
  }
  return writes;
}
