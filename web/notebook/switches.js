// The demo's switches. They act on the server, so the outbox meets real faults.

import { swManager } from '/outbox/outbox-client.js';
import { attempt, find } from './dom.js';

const form = find('#switches', HTMLFormElement);
const boxes = [...form.querySelectorAll('input')];

/** @param {RequestInit} [change] */
async function exchange(change) {
  const response = await fetch('/demo/faults', change).catch(() => undefined);
  const faults = response ? await response.json() : { offline: true };
  for (const box of boxes) box.checked = faults[box.name] === true;
  return response;
}

form.addEventListener('change', () =>
  attempt(async () => {
    const body = JSON.stringify(Object.fromEntries(boxes.map(({ name, checked }) => [name, checked])));
    if (!(await exchange({ method: 'PUT', body }))) throw new Error('The server is not running.');
    // The browser sees no change of network, so the page says that it is worth trying now.
    await swManager.flushQueue();
  }),
);

exchange();
