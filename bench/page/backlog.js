// @ts-check
// What an app does with a whole backlog. Times are in milliseconds.

import { expect } from './checks.js';
import { time } from './time.js';
import { loadManager } from './transports.js';

/** @param {number} count */
export async function exportAll(count) {
  const manager = await loadManager();
  let file = new Blob();
  const elapsed = await time(async () => {
    file = await manager.exportRequests();
  });
  expect(JSON.parse(await file.text()).log.entries.length, count, 'Writes exported');
  return elapsed;
}

/** @param {number} count */
export async function retryAll(count) {
  const manager = await loadManager();
  return time(async () => expect(await manager.retryAll(), count, 'Writes retried'));
}
