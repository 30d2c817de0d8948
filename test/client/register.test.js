import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, describe, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { call, loadClient, openClient, openSignedIn } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { until } from '../support/until.js';

const wasm = await readFile(new URL('../../dist/outbox.wasm', import.meta.url));
const BLANK = '<!doctype html><title>Test</title>';

const profile = await Profile.open(browserName, { args: ['--host-resolver-rules=MAP insecure.test 127.0.0.1'] });
await letAnUpdateThrough();
after(() => profile.close());

/** A browser that has just started can hold update checks back, so one goes before tabs open side by side. */
async function letAnUpdateThrough() {
  const site = await Site.start(null, { files: { '/sw.js': '// Nothing.' } });
  const page = await profile.browser.newPage();
  await page.goto(site.url);
  await page.evaluate(async () => {
    await navigator.serviceWorker.register('/sw.js');
    await (await navigator.serviceWorker.ready).update();
  });
  site.close();
}

async function assertProtected(page, site) {
  site.down ||= true;
  assert.equal((await page.evaluate(() => post('/api/notes'))).status, 202);
}

/** A page that is controlled by a worker without the outbox, on a site that now serves one with it. */
async function openWithOldWorker(t, options) {
  const old = `addEventListener('message', ({ ports }) => ports[0]?.postMessage({ type: 'OK' }));`;
  const site = await Site.start(t, { ...options, files: { '/sw.js': old } });
  // A page that is opened afterwards does not depend on events that WebKit can miss.
  const first = await openClient(t, profile, site.url);
  await first.evaluate(async () => {
    await navigator.serviceWorker.register('/sw.js');
    await navigator.serviceWorker.ready;
  });
  const page = await openClient(t, profile, site.url);
  await first.close();
  assert.ok(await page.evaluate(() => !!navigator.serviceWorker.controller));
  site.files = {};
  return { site, page };
}

/** A tab in which the client's five seconds of waiting for `register` pass only when it calls `endPatience()`. */
async function openWithHeldPatience(t, site) {
  const page = await openClient(t, profile, site.url);
  await page.evaluate(() => {
    const { setTimeout } = window;
    const held = [];
    window.setTimeout = (run, delay) => (delay === 5000 ? held.push(run) : setTimeout(run, delay));
    window.endPatience = () => {
      for (const run of held.splice(0)) run();
    };
  });
  return page;
}

// Some of these wait out the client's patience, so they run side by side.
describe('register', { concurrency: 5 }, () => {
  test('names an older worker that keeps the new one waiting, and works once that has gone', async (t) => {
    const script = `addEventListener('message', ({ data }) => data === 'update' && skipWaiting());`;
    const { site, page } = await openWithOldWorker(t, { script });
    const error = await call(page, 'register', '/sw.js');
    assert.equal(error.code, 'outdated-worker');
    assert.match(error.message, /skipWaiting/);

    await page.evaluate(async () => (await navigator.serviceWorker.ready).waiting.postMessage('update'));
    assert.equal(await call(page, 'register', '/sw.js'), undefined);
    await assertProtected(page, site);
  });

  test('names a worker that never starts the outbox', async (t) => {
    const site = await Site.start(t, { files: { '/sw.js': '// Nothing.' } });
    const error = await call(await openClient(t, profile, site.url), 'register', '/sw.js');
    assert.equal(error.code, 'outdated-worker');
    assert.match(error.message, /Outbox\.start/);
  });

  test('with no URL, says so when the app registers nothing', async (t) => {
    const site = await Site.start(t);
    assert.equal((await call(await openClient(t, profile, site.url), 'register')).code, 'no-registration');
  });

  test('calls with no register reject and name the fix, and all recovers after a late one', async (t) => {
    const config = `{ routes: [{ prefix: '/api/', collections: ['notes'] }] }`;
    const site = await Site.start(t, { config });
    site.rule = ({ method }) => (method === 'GET' ? { json: [{ id: 1 }] } : undefined);
    // The second tab is controlled from the start, so no change of controller helps it to recover.
    await (await openSignedIn(t, profile, site)).close();
    const page = await openWithHeldPatience(t, site);
    await page.evaluate(async () => {
      await import('/outbox/outbox-element.js');
      document.body.append(document.createElement('sync-queue-indicator'));
      swManager.watch('/api/notes', (view) => Object.assign(window, { view }));
      swManager.consume((outcome) => Object.assign(window, { outcome }));
      swManager.onRequestSynced((synced) => Object.assign(window, { synced }));
    });
    const errors = await page.evaluate(async () => {
      const calls = [swManager.setToken('T2', 'Work'), swManager.enqueue({ url: '/api/early', method: 'POST' })];
      endPatience();
      return (await Promise.allSettled(calls)).map(({ reason }) => `${reason.name} ${reason.code} ${reason.message}`);
    });
    for (const error of errors) assert.match(error, /^OutboxError no-registration .*swManager\.register\(/);
    await page.waitForSelector('[state=unavailable]');
    assert.match(await until(() => page.evaluate(() => endPatience() ?? window.view?.error)), /not registered/);

    await page.evaluate(() => Promise.all([swManager.getStatus(), swManager.register('/sw.js'), endPatience()]));
    await until(() => page.evaluate(() => !view.error && view.data?.[0].id === 1));
    await call(page, 'enqueue', { url: '/api/late', method: 'POST' });
    await until(() => page.evaluate(() => !!window.synced && !!window.outcome));
    await page.waitForSelector('[state=synced]');
    assert.deepEqual(
      site.arrivals.map(({ path, headers }) => [path, headers.authorization]),
      [['/api/late', 'Bearer T1']],
    );
    assert.deepEqual(page.errors, []);
  });

  test('calls wait for a register that comes when a slow page has loaded', async (t) => {
    const page = await openWithHeldPatience(t, await Site.start(t));
    const status = await page.evaluate(() => {
      Object.defineProperty(document, 'readyState', { value: 'interactive', configurable: true });
      const status = swManager.getStatus();
      endPatience();
      delete document.readyState;
      dispatchEvent(new Event('load'));
      swManager.register('/sw.js');
      return status;
    });
    assert.equal(status.totalQueued, 0);
  });

  test('replaces an older worker when the new one skips waiting', async (t) => {
    const { site, page } = await openWithOldWorker(t, { script: 'skipWaiting();' });
    assert.equal(await call(page, 'register', '/sw.js'), undefined);
    await assertProtected(page, site);
  });

  test('protects a first visit, a hard reload and a later visit with no network', async (t) => {
    const site = await Site.start(t);
    const page = await openSignedIn(t, profile, site);
    await assertProtected(page, site);

    await page.reload({ ignoreCache: true });
    // Only WebKit leaves the worker in control through a hard reload.
    assert.equal(await page.evaluate(() => !!navigator.serviceWorker.controller), browserName === 'webkit');
    await loadClient(page);
    assert.equal(await call(page, 'register', '/sw.js'), undefined);
    await assertProtected(page, site);

    const later = await openClient(t, profile, site.url);
    site.down = 'all';
    assert.equal(await call(later, 'register', '/sw.js?v=2'), undefined);
    await assertProtected(later, site);
    assert.equal((await call(later, 'getQueuedRequests')).length, 3);
  });

  test("with no URL, waits for the app's own registration", async (t) => {
    const site = await Site.start(t);
    const page = await openClient(t, profile, site.url);
    await page.evaluate(() => {
      // The app registers only after the client has looked once, and found nothing.
      const workers = navigator.serviceWorker;
      workers.getRegistration = () => {
        delete workers.getRegistration;
        return workers.getRegistration().finally(() => void workers.register('/sw.js'));
      };
      return swManager.register();
    });
    await assertProtected(page, site);
  });

  test('says that there is no Service Worker support, and waiting calls hear it too', async (t) => {
    const site = await Site.start(t);
    const page = await openClient(t, profile, site.url);
    const results = await page.evaluate(async () => {
      delete Navigator.prototype.serviceWorker;
      const settled = await Promise.allSettled([swManager.setToken('T1'), swManager.register('/sw.js')]);
      return settled.map(({ reason }) => `${reason instanceof Error} ${reason.code} ${reason.message}`);
    });
    for (const result of results) assert.match(result, /^true unsupported .*Service Worker support/);
    assert.deepEqual(page.errors, []);
  });

  const skip = browserName === 'webkit' && 'WebKitGTK has no option that maps an insecure host name to loopback.';
  test('says that the page is not a secure context', { skip }, async (t) => {
    const site = await Site.start(t);
    const page = await openClient(t, profile, site.url.replace('127.0.0.1', 'insecure.test'));
    const error = await call(page, 'register', '/sw.js');
    assert.equal(error.code, 'unsupported');
    assert.match(error.message, /HTTPS/);
    assert.deepEqual(await call(page, 'enqueue', { url: '/api/notes', method: 'POST' }), error);
  });

  test("says that the page is outside the worker's scope", async (t) => {
    const site = await Site.start(t);
    const error = await call(await openClient(t, profile, site.url), 'register', '/sw.js', { scope: '/app/' });
    assert.equal(error.code, 'out-of-scope');
    assert.ok(error.message.includes(`${site.url}/app/`), error.message);
  });

  test('says that a worker with a narrower scope has the page', async (t) => {
    const site = await Site.start(t, { files: { '/app/': BLANK, '/app/other.js': '// Nothing.' } });
    const page = await openClient(t, profile, `${site.url}/app/`);
    await page.evaluate(async () => void (await navigator.serviceWorker.register('other.js')));
    const error = await call(page, 'register', '/sw.js');
    assert.equal(error.code, 'out-of-scope');
    assert.match(error.message, /Another worker/);
  });

  test('works when the module has the wrong MIME type', async (t) => {
    const files = { '/outbox/outbox.wasm': { body: wasm, headers: { 'Content-Type': 'application/octet-stream' } } };
    const site = await Site.start(t, { files });
    await assertProtected(await openSignedIn(t, profile, site), site);
  });

  test('rejects with the reason when the engine cannot use storage', async (t) => {
    const script = `IDBFactory.prototype.open = () => { throw new DOMException('Storage is off', 'SecurityError'); };`;
    const site = await Site.start(t, { script });
    const error = await call(await openClient(t, profile, site.url), 'register', '/sw.js');
    assert.equal(error.code, 'storage-failed');
    assert.match(error.message, /Storage is off/);
  });

  // An empty custom section makes a valid module with another hash.
  const anotherBuild = Buffer.concat([wasm, Buffer.from([0, 2, 1, 120])]);
  const faults = {
    // These are the browser's own words, and WebKit's leave out the status.
    'a missing worker script': [
      { files: { '/sw.js': { status: 404 } } },
      browserName === 'webkit' ? /sw\.js load failed/ : /404/,
    ],
    'a wrong config key': [{ config: `{ routes: [{ prefix: '/api/', timeout: 1 }] }` }, /timeout/],
    'a wrong path to the module': [{ files: { '/outbox/outbox.wasm': { status: 404 } } }, /outbox\.wasm.*wasmUrl/s],
    "the app's page in place of the module": [
      { files: { '/outbox/outbox.wasm': { body: BLANK, headers: { 'Content-Type': 'text/html' } } } },
      /outbox\.wasm.*wasmUrl/s,
    ],
    "another build's module": [{ files: { '/outbox/outbox.wasm': anotherBuild } }, /build.*copy/is],
    "a CSP without 'wasm-unsafe-eval'": [
      { headers: { 'Content-Security-Policy': "default-src 'self'" } },
      /'wasm-unsafe-eval'/,
    ],
  };
  for (const [name, [options, fix]] of Object.entries(faults)) {
    test(`rejects with the cause for ${name}`, async (t) => {
      const site = await Site.start(t, options);
      const error = await call(await openClient(t, profile, site.url), 'register', '/sw.js');
      assert.equal(error.code, 'install-failed');
      assert.match(error.message, fix);
    });
  }
});

// The run in Chromium lends this one test to Firefox.
const otherName = browserName === 'chromium' ? 'firefox' : browserName;
test(`in ${otherName}, register gives the cause of a failed install; once fixed, a write syncs`, async (t) => {
  const other = await Profile.open(otherName);
  const site = await Site.start(t, { files: { '/outbox/outbox.wasm': { status: 404 } } });
  const page = await openClient(t, other, site.url).finally(() => t.after(() => other.close()));
  assert.match((await call(page, 'register', '/sw.js')).message, /wasmUrl/);
  site.files = {};
  assert.equal(await call(page, 'register', '/sw.js'), undefined);
  await call(page, 'setToken', 'T1');
  await assertProtected(page, site);

  await page.evaluate(async () => {
    await import('/outbox/outbox-element.js');
    document.body.append(document.createElement('sync-queue-indicator'));
    swManager.consume((outcome) => Object.assign(window, { outcome }));
  });
  await page.waitForSelector('[state=waiting]');
  site.down = false;
  await page.waitForSelector('[state=synced]');
  assert.equal(await until(() => page.evaluate(() => window.outcome?.type)), 'REQUEST_SYNCED');
});
