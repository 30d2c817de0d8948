import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import axe from 'axe-core';
import { Profile } from '../support/browser.js';
import { call, openClient, SLOW_RETRY } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { until } from '../support/until.js';

// Every test runs under this policy.
const CSP = "default-src 'none'; script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'";
const PAGE = {
  headers: { 'Content-Security-Policy': `${CSP}; worker-src 'self'; img-src data:` },
  body: `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
    <meta name="color-scheme" content="light dark"><title>Test</title><link rel="icon" href="data:,">
    <main><h1>Notes</h1><sync-queue-indicator></sync-queue-indicator></main>`,
};

const profile = await Profile.open(browserName);
after(() => profile.close());

async function open(t, { config = SLOW_RETRY, files, signIn = true, first = () => {} } = {}) {
  const site = await Site.start(t, { config, files: { '/': PAGE, ...files } });
  const page = await openClient(t, profile, site.url);
  await page.evaluate(first);
  await page.evaluate(async () => {
    window.violations = [];
    addEventListener('securitypolicyviolation', ({ violatedDirective }) => violations.push(violatedDirective));
    await import('/outbox/outbox-element.js');
    window.indicator = document.querySelector('sync-queue-indicator');
    // The page's own Trusted Types policy covers the worker's URL.
    const url = trustedTypes.createPolicy('app', { createScriptURL: String }).createScriptURL('/sw.js');
    window.start = () => swManager.register(url);
  });
  if (signIn) await page.evaluate(() => start().then(() => swManager.setToken('T1', 'Home')));
  return { site, page };
}

// biome-ignore lint/performance/useDomNodeTextContent: only what is shown counts
const text = (page) => page.evaluate(() => indicator.shadowRoot.querySelector('[part=card]').innerText.trim());
const focused = (page) => page.evaluate(() => indicator.shadowRoot.activeElement?.ariaLabel);
const enqueue = (page, path, fields) => call(page, 'enqueue', { url: `/api/${path}`, method: 'PUT', ...fields });

function shows(page, pattern) {
  let last;
  const check = async () => {
    last = await text(page);
    return pattern.test(last);
  };
  check.toString = () => `${pattern} in ${JSON.stringify(last)}`;
  return until(check);
}

/** Leaves a failed write and a conflicting one. */
async function failTwo(page, site, kind = 'Shopping list') {
  site.answer(422, 409);
  await enqueue(page, 'notes/1', { kind });
  await enqueue(page, 'notes/2');
  await shows(page, /2 changes need attention.*Conflict: it.*Failed: the/s);
}

test('counts what waits, says why, and is not synced just because the browser is online', async (t) => {
  const { site, page } = await open(t, { signIn: false });
  assert.match(await text(page), /^Checking/);
  await page.evaluate(() => start().then(() => post('/api/notes')));
  await shows(page, /1 change waiting\s+Waiting for you to sign in/);

  site.down = true;
  await call(page, 'setToken', 'T1', 'Home');
  await page.evaluate(() => post('/api/notes'));
  await shows(page, /2 changes waiting\s+Waiting for a connection/);

  site.down = false;
  site.answer(503);
  assert.equal(await page.evaluate(() => navigator.onLine && dispatchEvent(new Event('online'))), true);
  await shows(page, /2 changes waiting\s+Waiting for the server.*503/s);

  const held = site.hold();
  await page.click('>>> [part~=sync]');
  await shows(page, /Syncing 2 changes.*Sending POST \/api\/notes/s);
  held.release();
  await shows(page, /^All changes synced\s+Sync$/);
  assert.equal(site.effects.length, 2);
  assert.equal(await page.evaluate(() => indicator.getAttribute('state')), 'synced');
});

test('retries and discards by keyboard, and keeps the focus', async (t) => {
  const { site, page } = await open(t);
  await failTwo(page, site);
  for (const _ of ['Sync', 'Details', 'Retry']) await page.keyboard.press('Tab');
  await page.evaluate(() => swManager.getStatus().then(() => swManager.getQueuedRequests()));
  assert.equal(await focused(page), 'Retry: PUT /api/notes/2');
  await page.keyboard.press('Enter');
  await shows(page, /^1 change needs attention(?!.*notes\/2).*Shopping list/s);
  await until(() => site.effects[0]?.path === '/api/notes/2');

  for (const key of ['Tab', 'Tab', 'Space']) await page.keyboard.press(key);
  assert.equal(await focused(page), 'Discard for good: Shopping list');
  assert.equal((await call(page, 'getQueuedRequests', { state: 'failed' })).length, 1);
  await page.keyboard.press('Enter');
  await shows(page, /All changes synced/);
  assert.equal(site.arrivals.length, 3);
  assert.equal(await page.evaluate(() => indicator.shadowRoot.activeElement?.role), 'status');
});

test('offers "It arrived" for an unconfirmed write alone, and that sends nothing', async (t) => {
  const { site, page } = await open(t);
  site.honoursKeys = false;
  site.answer(422, 504);
  await enqueue(page, 'notes/1');
  await enqueue(page, 'notes', { method: 'POST' });
  await shows(page, /refused it\s+Retry\s+Discard\s+POST.*may not have arrived\s+It arrived\s+Retry\s+Discard$/s);
  // The list can be ahead of the lines above it, and a button that is about to move cannot be clicked.
  await shows(page, /^2 changes need attention\s+Sync\s+The server answered 504/);
  const [, { id }] = await call(page, 'getQueuedRequests');
  await page.evaluate(() => void swManager.onRequestSynced((event) => Object.assign(window, { synced: event.id })));

  await page.click('>>> [part~=arrived]:not([hidden])');
  await shows(page, /^1 change needs attention(?!.*It arrived).*notes\/1/s);
  assert.equal(await until(() => page.evaluate(() => window.synced)), id);
  assert.equal(site.arrivals.length, 2);
});

test('passes axe in light and dark at phone width, with no CSP violation, and shows text as text', async (t) => {
  const { site, page } = await open(t);
  await page.setViewport({ width: 320, height: 640 });
  await page.evaluate(axe.source);
  const backgrounds = new Set();
  async function check() {
    for (const value of ['light', 'dark']) {
      await page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value }]);
      assert.deepEqual(await page.evaluate(async () => (await axe.run({ preload: false })).violations), []);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
      backgrounds.add(await page.$eval('>>> [part=card]', (card) => getComputedStyle(card).backgroundColor));
    }
  }
  await shows(page, /All changes synced/);
  await check();

  const markup = `<img src=x onerror=alert(1)>${'W'.repeat(80)}`;
  await failTwo(page, site, markup);
  site.hold();
  await enqueue(page, 'notes/3');
  await shows(page, /Sending PUT/);
  await page.click('>>> [part~=discard]');
  await check();
  assert.ok((await text(page)).includes(markup));
  assert.equal(backgrounds.size, 2);
  assert.deepEqual(await page.evaluate(() => violations), []);
});

test('takes CSS variables, and strings set before or after it is defined', async (t) => {
  const first = () => Object.assign(document.querySelector('sync-queue-indicator'), { strings: { synced: 'Fertig' } });
  const { page } = await open(t, { first });
  await shows(page, /^Fertig\s+Sync$/);
  await page.evaluate(() => {
    indicator.strings = { sync: 'Senden', waiting: (count) => `${count} wartet` };
    indicator.style.setProperty('--outbox-accent', 'rgb(1, 2, 3)');
  });
  await call(page, 'setSettings', { paused: true });
  await enqueue(page, 'notes/1');
  await shows(page, /^1 wartet\s+Sync is paused\s+Senden/);
  assert.equal(await page.$eval('>>> [part~=sync]', (button) => getComputedStyle(button).color), 'rgb(1, 2, 3)');
});

test("lists failed writes first, loses none to a double click, and shows no other account's", async (t) => {
  const { site, page } = await open(t);
  await failTwo(page, site);
  // At its left edge, where the confirming button appears.
  await page.click('>>> [part~=discard]', { count: 2, offset: { x: 3, y: 15 } });
  await call(page, 'setSettings', { paused: true });
  for (let i = 0; i < 10; i++) await enqueue(page, `drafts/${i}`);
  await shows(page, /^2 changes need.*10 changes waiting.*Shopping list.*drafts\/5\s+Waiting\s+and 4 more$/s);
  await call(page, 'setToken', null);
  await shows(page, /^Not signed in\s+Sync$/);
  await call(page, 'setToken', 'T2', 'Work');
  await enqueue(page, 'reports/1');
  await shows(page, /^1 change waiting(?!.*(Shopping|drafts)).*reports\/1/s);
});

test('works in an app that has no sign-in', async (t) => {
  const config = `{ routes: [{ prefix: '/api/' }] }`;
  const { page } = await open(t, { config, signIn: false });
  assert.equal((await page.evaluate(() => start().then(() => post('/api/notes')))).status, 201);
  await shows(page, /^All changes synced/);
});

test('says why register failed, and recovers when it works', async (t) => {
  const { site, page } = await open(t, { signIn: false, files: { '/outbox/outbox.wasm': { status: 404 } } });
  await assert.rejects(page.evaluate(() => start()));
  await shows(page, /^Offline saving is unavailable.*outbox\.wasm/s);
  delete site.files['/outbox/outbox.wasm'];
  await page.evaluate(() => start().then(() => swManager.setToken('T1')));
  await shows(page, /^All changes synced\s+Sync$/);
});

test('shows the bytes of an upload that the server has confirmed', async (t) => {
  const config = `{ routes: [{ prefix: '/api/files', upload: { protocol: 'tus', chunkBytes: 1e6 } }] }`;
  const { site, page } = await open(t, { config });
  site.answer({ status: 201, headers: { Location: '/api/files/1' } });
  const chunks = [site.hold(), site.hold(), site.hold()];
  await page.evaluate(() =>
    swManager.enqueue({ url: '/api/files', method: 'POST', kind: 'Photo', body: new Blob([new Uint8Array(2.5e6)]) }),
  );
  for (const [index, offset] of [1e6, 2e6, 2.5e6].entries()) {
    await chunks[index].arrived;
    if (index > 0) {
      await shows(page, new RegExp(`Sending Photo\\s+${index}\\.0 MB of 2\\.5 MB`));
      assert.deepEqual(await page.$eval('>>> progress', ({ value, max }) => [value, max]), [index * 1e6, 2.5e6]);
    }
    chunks[index].release({ status: 204, headers: { 'Upload-Offset': offset } });
  }
  await shows(page, /^All changes synced\s+Sync$/);
});
