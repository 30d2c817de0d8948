// @ts-check
// Seeded numbers and text, so that every side gets the same bytes.

const words = `about after agenda before budget café call change client coffee deadline deliver design draft estimate
  feedback Friday garden groceries invoice kitchen launch meeting Monday move naïve notes number order paint parcel
  photos plan price question receipt release remember repair review schedule send shelf should supplier team the
  ticket to train travel update visit week with Zürich 12 3.5 €40 "urgent"`.split(/\s+/);

let state = 1;

/** @param {number} round From 0. */
export function seed(round) {
  state = Math.imul(round + 1, 0x9e3779b1);
}

/** A whole number below `limit`, by xorshift. @param {number} limit */
export function random(limit) {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return (state >>> 0) % limit;
}

/** @template T @param {T[]} items */
export const pick = (items) => /** @type {T} */ (items[random(items.length)]);
/** @template T @param {number} length @param {() => T} make */
export const times = (length, make) => Array.from({ length }, make);
/** @param {number} length */
export const phrase = (length) => times(length, () => pick(words)).join(' ');
export const uuid = () => 'xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx'.replace(/x/g, () => random(16).toString(16));
