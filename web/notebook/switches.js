// The demo's switches. They act on the server, so the outbox meets real faults.

import { swManager } from '/outbox/outbox-client.js';
import { attempt, find, say } from './dom.js';

const POLL_MS = 2000;

const form = find('#switches', HTMLFormElement);
const boxes = [...form.querySelectorAll('input')];

/** @type {Promise<Record<string, unknown> | undefined>} */
let latest = Promise.resolve(undefined);

/**
 * Requests go one at a time, and only the newest answer is shown, so an older one never flips a switch back.
 * @param {RequestInit} [change]
 */
async function exchange(change) {
  const request = latest
    .then(() => fetch('/demo/faults', { ...change, signal: AbortSignal.timeout(10_000) }))
    .then((response) => response.json())
    .catch(() => undefined);
  latest = request;
  const faults = await request;
  if (latest !== request) return;
  for (const box of boxes) box.checked = faults?.[box.name] === true;
  say(form, '#no-server', faults ? '' : 'The server cannot be reached, so these switches do nothing.');
}

for (const box of boxes) {
  box.addEventListener('change', () =>
    attempt(async () => {
      await exchange({ method: 'PATCH', body: JSON.stringify({ [box.name]: box.checked }) });
      // The browser sees no change of network, so the page says that it is worth trying now.
      await swManager.flushQueue();
    }),
  );
}

// Another tab may flip a switch, and a restart of the server turns them all off.
async function poll() {
  if (!document.hidden) await exchange();
  setTimeout(poll, POLL_MS);
}

document.addEventListener('visibilitychange', () => document.hidden || exchange());
poll();
