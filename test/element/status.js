// What the indicator says of the outbox as a whole.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stopWorker } from '../support/browser.js';
import { call } from '../support/client-page.js';
import { CUT_BEFORE } from '../support/site.js';
import { becomes, click, enqueue, lists, open, pause, shows, text, texts } from './page.js';

test('counts what waits, says why, and asks for a sign-in only when the user must act', async (t) => {
  const { site, page } = await open(t, { signIn: false });
  assert.match(await text(page), /^Checking/);
  await page.evaluate(() => start().then(() => post('/api/notes')));
  await shows(page, /^1 change waiting.*Waiting for you to sign in/s);

  site.down = true;
  await call(page, 'setToken', 'T1', 'Home');
  await page.evaluate(() => post('/api/notes'));
  await shows(page, /^2 changes waiting.*Waiting for a connection/s);

  site.down = false;
  site.answer(503);
  assert.equal(await page.evaluate(() => navigator.onLine && dispatchEvent(new Event('online'))), true);
  await shows(page, /^2 changes waiting.*Waiting for the server.*will be sent again\.\s+Technical details$/s);
  await click(page, 'cause-toggle', { within: 'activity' });
  await shows(page, /Technical details\s+The server answered 503/);

  await page.evaluate(() => {
    swManager.onTokenNeeded(() => new Promise((resolve) => Object.assign(window, { giveToken: resolve })));
  });
  site.answer(401);
  const held = site.hold();
  await click(page, 'sync');
  await page.evaluate(async () => {
    while (!window.giveToken) await swManager.getStatus();
  });
  await becomes(() => texts(page, 'notes'), ['Reconnecting']);
  await page.evaluate(() => giveToken('T2'));
  await shows(page, /^Syncing 2 changes.*Sending: New note/s);
  held.release();
  await shows(page, /^All changes synced\s+Sync$/);
  assert.equal(site.effects.length, 2);
  assert.equal(await page.evaluate(() => indicator.getAttribute('state')), 'synced');
});

test('does not say "synced" beside an error, when Sync is pressed offline with nothing queued', async (t) => {
  const pull = `{ url: () => '/api/changes', read: (response) => response.json() }`;
  const config = `{ routes: [{ prefix: '/api/' }], pull: ${pull} }`;
  const { site, page } = await open(t, { config, signIn: false });
  site.rule = () => ({ json: { changes: [], cursor: 1, hasMore: false } });
  await page.evaluate(() => start().then(() => post('/api/notes')));
  await call(page, 'flushQueue');
  await shows(page, /^All changes synced\s+Sync$/);
  site.down = true;
  await click(page, 'sync');
  await shows(page, /^Nothing to send\s+Sync\s+Updates from the server could not be fetched\.\s+Technical details$/);
  site.down = false;
  await click(page, 'sync');
  await shows(page, /^All changes synced\s+Sync$/);
});

test("recovers from a failed register, takes strings and styles, and shows no other account's writes", async (t) => {
  const first = () => Object.assign(document.querySelector('sync-queue-indicator'), { strings: { synced: 'Fertig' } });
  const files = { '/outbox/outbox.wasm': { status: 404 } };
  const { site, page } = await open(t, { first, files, signIn: false, attributes: 'inline' });
  await assert.rejects(page.evaluate(() => start()));
  await shows(page, /^Offline saving is unavailable.*may be lost\.\s+Technical details$/s);
  await page.evaluate(() => {
    indicator.strings = { ...indicator.strings, error: (message) => `Fehler: ${message}` };
  });
  await shows(page, /^Offline saving is unavailable\s+Fehler: .*outbox\.wasm/s);
  delete site.files['/outbox/outbox.wasm'];
  await page.evaluate(() => start().then(() => swManager.setToken('T1', 'Home')));
  await shows(page, /^Fertig\s+Sync$/);

  await page.evaluate(() => {
    document.documentElement.lang = 'de';
    indicator.strings = { sync: 'Senden', waiting: (count) => `${count} wartet`, describe: ({ meta }) => meta };
    indicator.style.setProperty('--outbox-accent', 'rgb(1, 2, 3)');
  });
  await pause(page);
  await page.evaluate(() =>
    swManager.enqueue({ url: '/api/files', method: 'POST', meta: 'Foto', body: new Blob([new Uint8Array(1500)]) }),
  );
  await shows(page, /^1 wartet\s+Senden\s+Sync is paused\s+Details$/);
  await click(page, 'toggle');
  await shows(page, /Foto\s+\d+\. \S+ \d+:\d\d\s+1,5\skB/);
  assert.equal(await page.$eval('>>> [part~=sync]', (button) => getComputedStyle(button).color), 'rgb(1, 2, 3)');

  await call(page, 'setToken', null);
  await shows(page, /^Not signed in\s+Senden$/);
  await call(page, 'setToken', 'T2', 'Work');
  await enqueue(page, 'reports/1', 'Report', { meta: 'Bericht' });
  await lists(page, ['Report']);
});

test("shows an upload's true count, in a fresh element offline too, and discards it under way", async (t) => {
  const upload = `{ prefix: '/api/files', upload: { protocol: 'tus', chunkBytes: 1e6 } }`;
  const config = `{ routes: [${upload}], retry: { baseDelayMs: 600000, maxDelayMs: 600000 } }`;
  const { site, page } = await open(t, { config });
  const created = { status: 201, headers: { Location: '/api/files/1' } };
  const bar = () => page.evaluate(() => parts('progress').map(({ value, max }) => [value, max]));
  site.answer(created, { status: 204, headers: { 'Upload-Offset': 1e6 } });
  const second = site.hold();
  await page.evaluate(() =>
    swManager.enqueue({ url: '/api/files', method: 'POST', kind: 'Photo', body: new Blob([new Uint8Array(2.5e6)]) }),
  );
  await second.arrived;
  await shows(page, /Sending: Photo\s+1\.0\sMB of 2\.5\sMB/);
  site.down = true;
  second.release(CUT_BEFORE);
  await shows(page, /^1 change waiting/);

  await stopWorker(page);
  await call(page, 'getStatus');
  await page.evaluate(() => {
    const old = indicator;
    window.indicator = old.cloneNode();
    old.replaceWith(indicator);
  });
  await becomes(bar, [[1e6, 2.5e6]]);

  // The server has dropped the upload, so it starts again.
  site.rule = ({ method }) => (method === 'HEAD' ? 404 : undefined);
  site.down = false;
  await call(page, 'flushQueue');
  await becomes(async () => (await bar()).filter(([sent]) => sent > 0), []);
  site.answer(created);
  const again = site.hold();
  await click(page, 'sync');
  await again.arrived;
  await click(page, 'discard');
  await click(page, 'confirm');
  await shows(page, /^All changes synced\s+Sync$/);
});
