import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { swManager } from 'wasm-outbox';
import { SyncQueueIndicator, useSyncStatus } from 'wasm-outbox/react';
import { start } from 'wasm-outbox/worker';
import { Profile } from '../support/browser.js';
import { bundle, call, openPage, SLOW_RETRY } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

/** Rendered here, as a server would, and hydrated in the browser. */
function App() {
  const { flushQueue, status: _, ...counts } = useSyncStatus();
  return createElement(
    'main',
    null,
    createElement('output', null, JSON.stringify(counts)),
    createElement('button', { type: 'button', onClick: flushQueue }, 'Flush'),
    createElement(SyncQueueIndicator, { className: 'mine', inline: true, strings: { sync: 'Send now' } }),
    createElement(SyncQueueIndicator, { inline: false }),
  );
}

// React's development build, in which StrictMode mounts everything twice and a hydration mismatch is an error.
const script = bundle(`
  import { createElement, StrictMode } from 'react';
  import { hydrateRoot } from 'react-dom/client';
  import { swManager } from 'wasm-outbox';
  import { SyncQueueIndicator, useCollection, useSyncStatus } from 'wasm-outbox/react';
  ${App}
  function List({ url }) {
    const { records, loading } = useCollection(url);
    return <p>{loading ? 'loading' : records.map(({ record, state }) => record.text + ' ' + state).join()}</p>;
  }
  window.showList = (url) => root.render(<StrictMode><List url={url} /></StrictMode>);
  const root = hydrateRoot(document.querySelector('div'), <StrictMode><App /></StrictMode>);
  window.remount = () => root.render(<StrictMode><App key="again" /></StrictMode>);
  window.swManager = swManager;
  window.complaints = [];
  console.error = (message) => complaints.push(message);
`);
const html = renderToString(createElement(App));
const files = { '/': `<!doctype html><div>${html}</div><script src="/app.js"></script>`, '/app.js': script };

const profile = await Profile.open('chromium');
after(() => profile.close());

const counts = (page) => page.$eval('output', (output) => JSON.parse(output.textContent));
const reaches = (page, wanted) =>
  until(async () => {
    const now = await counts(page);
    return Object.entries(wanted).every(([name, value]) => now[name] === value);
  });

test('every entry is harmless on a server', async () => {
  assert.match(html, /totalQueued&quot;:0.*<sync-queue-indicator class="mine" inline="">.*<sync-queue-indicator>/);
  assert.equal(typeof start, 'function');
  swManager.onStatus(assert.fail)();
  swManager.consume(assert.fail)();
  await assert.rejects(swManager.register('/sw.js'), { code: 'unsupported' });
});

test('under StrictMode, each of two tabs counts each write once', async (t) => {
  const site = await Site.start(t, { files, config: SLOW_RETRY });
  const pages = [await openPage(t, profile, site.url), await openPage(t, profile, site.url)];
  for (const page of pages) await call(page, 'register', '/sw.js');
  const [other, page] = pages;
  await call(page, 'setToken', 'T1', 'Home');
  site.answer(503);
  for (const id of [1, 2, 3, 4]) await call(page, 'enqueue', { url: `/api/notes/${id}`, method: 'PUT' });
  await until(async () => /503/.test((await counts(other)).error));
  for (const page of pages) await reaches(page, { totalQueued: 4, isSyncing: false });
  await other.evaluate(() => remount());

  const held = site.hold();
  site.answer(200, 422, 409);
  await page.click('button');
  for (const page of pages) await reaches(page, { isSyncing: true });
  held.release();
  for (const page of pages) {
    await reaches(page, { totalQueued: 2, isSyncing: false, syncedCount: 2, failedCount: 1, conflictCount: 1 });
    await until(() => page.$('sync-queue-indicator.mine[state=attention]'));
    assert.equal(await page.$eval('>>> [part~=sync]', (button) => button.textContent), 'Send now');
    assert.deepEqual([page.errors, await page.evaluate(() => complaints)], [[], []]);
  }

  await call(page, 'setToken', 'T2', 'Work');
  await reaches(other, { totalQueued: 0, syncedCount: 0, failedCount: 0, conflictCount: 0, error: null });
});

test('useCollection shows a list with its unsent writes, and follows its URL', async (t) => {
  const site = await Site.start(t, { files, config: `{ routes: [{ prefix: '/api/', collections: ['notes'] }] }` });
  let release;
  const late = new Promise((resolve) => {
    release = resolve;
  });
  site.rule = ({ path }) => (path === '/api/notes' ? { json: [{ id: 1, text: 'one' }] } : late);
  const page = await openPage(t, profile, site.url);
  const shows = (text) => {
    let shown;
    const check = async () => {
      shown = await page.evaluate(() => document.querySelector('p')?.textContent);
      return shown === text;
    };
    check.toString = () => `${text} in place of ${shown}`;
    return until(check);
  };
  await call(page, 'register', '/sw.js');
  await page.evaluate(() => showList('/api/notes'));
  await shows('one synced');

  await page.evaluate(() => showList('/api/notes?view=other'));
  await shows('loading');
  release({ json: [{ id: 2, text: 'two' }] });
  await shows('two synced');

  await call(page, 'setSettings', { paused: true });
  await call(page, 'enqueue', { url: '/api/notes/2', method: 'PATCH', body: { text: 'edited' } });
  await shows('edited queued');
  assert.deepEqual([page.errors, await page.evaluate(() => complaints)], [[], []]);
});

test('a failed register becomes `error`, and flushQueue does not reject', async (t) => {
  const site = await Site.start(t, { files: { ...files, '/outbox/outbox.wasm': { status: 404 } } });
  const page = await openPage(t, profile, site.url);
  const { message } = await call(page, 'register', '/sw.js');
  await reaches(page, { error: message });
  await page.click('button');
  await call(page, 'getStatus');
  assert.deepEqual(page.errors, []);
});
