import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { call, openClient, openSignedIn, SLOW_RETRY } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { watchTimers } from '../support/timers.js';
import { until } from '../support/until.js';

const profile = await Profile.open(browserName);
after(() => profile.close());

/** Stopping one worker in WebKit stops them all. */
const sideBySide = (count) => (browserName === 'webkit' ? 1 : count);

const tokens = (site) => site.arrivals.map(({ headers }) => headers.authorization);

describe('calls', { concurrency: sideBySide(3) }, () => {
  test('made before register wait for it, in order', async (t) => {
    const site = await Site.start(t);
    const page = await openClient(t, profile, site.url);
    const listed = await page.evaluate(async () => {
      swManager.setSettings({ paused: true });
      swManager.setToken('T1', 'Home');
      const body = { text: 'first' };
      swManager.enqueue({ url: '/api/notes', method: 'POST', body });
      body.text = 'second';
      swManager.enqueue({ url: '/api/notes', method: 'POST', body });
      const list = swManager.getQueuedRequests({ withBody: true });
      await swManager.register('/sw.js');
      return (await list).map((write) => JSON.parse(write.body).text);
    });
    assert.deepEqual(listed, ['first', 'second']);
    assert.equal((await call(page, 'getStatus')).account, 'Home');
  });

  test('reach each message, and listeners hear each event until they unsubscribe', async (t) => {
    const site = await Site.start(t);
    const page = await openSignedIn(t, profile, site);
    await page.evaluate(() => {
      window.heard = { removed: [] };
      for (const name of ['onSyncComplete', 'onRequestSynced', 'onRequestSyncFailed', 'onStatus']) {
        heard[name] = [];
        swManager[name]((event) => heard[name].push(event));
        swManager[name]((event) => heard.removed.push(event))();
      }
      history.pushState(null, '', '/api/notes/');
    });
    site.rule = ({ text }) => (text === 'bad' ? 422 : undefined);
    const fixable = await call(page, 'enqueue', { url: '1', method: 'PUT', body: 'bad', kind: 'note' });
    const hopeless = await call(page, 'enqueue', { url: '2', method: 'PUT', body: 'bad' });
    assert.equal((await call(page, 'flushQueue')).type, 'SYNC_COMPLETE');
    assert.equal(site.arrivals[0].path, '/api/notes/1');
    assert.equal((await call(page, 'getQueuedRequests', { state: 'failed' })).length, 2);
    assert.equal((await call(page, 'getRequest', fixable)).response.status, 422);

    await call(page, 'discardRequest', hopeless);
    await call(page, 'retryRequest', fixable, { body: 'good' });
    await until(() => page.evaluate(() => heard.onRequestSynced.length && heard.onStatus.at(-1).totalQueued === 0));
    const heard = await page.evaluate(() => window.heard);
    assert.deepEqual([heard.onRequestSynced[0].id, heard.onRequestSynced[0].kind], [fixable, 'note']);
    assert.equal(heard.onRequestSyncFailed[0].reason, 'rejected');
    assert.equal(heard.onSyncComplete[0].type, 'SYNC_COMPLETE');
    assert.deepEqual(heard.removed, []);
    assert.equal((await call(page, 'getStats')).attempts, 3);

    const [first, ...others] = await call(page, 'getOutcomes', 1);
    assert.deepEqual([first.id, others], [fixable, []]);
    await call(page, 'ackOutcomes', first.seq);
    assert.equal((await call(page, 'getOutcomes'))[0].id, hopeless);
    assert.equal(await call(page, 'persist'), await page.evaluate(() => navigator.storage.persisted()));
  });

  test("that are refused reject with the worker's code, and later ones go on", async (t) => {
    const site = await Site.start(t);
    const page = await openSignedIn(t, profile, site);
    assert.equal((await call(page, 'enqueue', { url: '/elsewhere', method: 'POST' })).code, 'no-route');
    assert.equal((await call(page, 'enqueue', { method: 'POST' })).code, 'bad-message');
    assert.equal((await call(page, 'getRequest', crypto.randomUUID())).code, 'not-found');
    assert.equal((await call(page, 'getStatus')).totalQueued, 0);
  });

  test('are repeated when the worker is stopped before it answers', async (t) => {
    const site = await Site.start(t, { config: SLOW_RETRY });
    const page = await openSignedIn(t, profile, site);
    const held = site.hold();
    await call(page, 'enqueue', { url: '/api/notes/1', method: 'PUT' });
    await held.arrived;
    const flushed = call(page, 'flushQueue');
    await until(() => page.evaluate(() => sent.some(({ about }) => about)));
    await stopWorker(page);
    assert.equal((await flushed).remaining, 0);
    const repeats = await page.evaluate(() => sent.filter(({ type }) => type === 'FLUSH_QUEUE').map((m) => !!m.repeat));
    assert.deepEqual(repeats, [false, true]);
  });

  // The outbox never sees these, just as if the worker had died on them.
  const loseFirstCopy = `addEventListener('message', (event) => {
    const { token, body, repeat } = event.data;
    if ((token ?? body) === 'lost' && !repeat) event.stopImmediatePropagation();
  });`;

  test('that are repeated never land after later ones', async (t) => {
    const site = await Site.start(t, { script: loseFirstCopy });
    const page = await openSignedIn(t, profile, site);
    await page.evaluate(() =>
      Promise.all([
        swManager.setToken('lost', 'Home'),
        swManager.setToken('T2', 'Home'),
        swManager.enqueue({ url: '/api/notes/1', method: 'PUT', body: 'lost' }),
        swManager.enqueue({ url: '/api/notes/1', method: 'PUT', body: 'later' }),
        swManager.flushQueue(),
      ]),
    );
    assert.equal(site.arrivals.map(({ text }) => text).join(), 'lost,later');
    assert.deepEqual(tokens(site), ['Bearer T2', 'Bearer T2']);
  });

  test("that are repeated never undo another tab's sign-out", async (t) => {
    const site = await Site.start(t, { script: loseFirstCopy });
    const [one, two] = [await openSignedIn(t, profile, site), await openSignedIn(t, profile, site)];
    const old = call(one, 'setToken', 'lost', 'Home');
    await until(() => one.evaluate(() => sent.some(({ token }) => token === 'lost')));
    await Promise.all([call(two, 'setToken', null), old]);
    assert.equal((await call(two, 'getStatus')).account, null);
  });
});

describe('onTokenNeeded', { concurrency: 2 }, () => {
  async function assertRefreshed(page, site) {
    site.answer(401);
    await page.evaluate(() => post('/api/notes'));
    await until(() => site.effects.length);
    assert.deepEqual(tokens(site), ['Bearer T1', 'Bearer T2']);
  }

  test('asks one of the tabs that have a handler', async (t) => {
    const site = await Site.start(t);
    const asked = [];
    for (let i = 0; i < 2; i++) {
      const page = await openSignedIn(t, profile, site);
      await page.exposeFunction('refresh', ({ account }) => asked.push(account) && 'T2');
      await page.evaluate(() => void swManager.onTokenNeeded(refresh));
    }
    await assertRefreshed(await openSignedIn(t, profile, site), site);
    assert.deepEqual(asked, ['Home']);
  });

  test('is asked as soon as it is added, if the worker found nobody before', async (t) => {
    const site = await Site.start(t, { config: SLOW_RETRY });
    const page = await openSignedIn(t, profile, site);
    site.answer(401);
    await page.evaluate(() => post('/api/notes'));
    await until(async () => (await call(page, 'getStatus')).nextAttemptAt);
    await page.evaluate(() => void swManager.onTokenNeeded(() => 'T2'));
    await until(() => site.effects.length);
  });

  test('is asked again after it throws', async (t) => {
    const site = await Site.start(t);
    const page = await openSignedIn(t, profile, site);
    await page.evaluate(() => {
      let calls = 0;
      swManager.onTokenNeeded(() => (calls++ ? 'T2' : Promise.reject(new Error('No network'))));
    });
    await assertRefreshed(page, site);
  });
});

// One at a time: a tab that opens or closes changes which is visible, and that is a reason to wake.
describe('the page wakes the worker', () => {
  // Background Sync would wake it too.
  const script = 'delete ServiceWorkerRegistration.prototype.sync;';
  const statusHas = (page, field) =>
    page.evaluate((field) => new Promise((done) => swManager.onStatus((status) => status[field] && done())), field);

  test('when a retry is due', async (t) => {
    const config = `{ routes: [{ prefix: '/api/' }], retry: { baseDelayMs: 1500 } }`;
    const site = await Site.start(t, { config, script });
    const page = await openSignedIn(t, profile, site);
    site.answer(503);
    await page.evaluate(() => post('/api/notes'));
    await statusHas(page, 'nextAttemptAt');
    await stopWorker(page);
    await until(() => site.effects.length === 1);
  });

  test('when a pull is due', async (t) => {
    const pull = `{ url: () => '/api/changes', read: () => ({ changes: [], cursor: 1 }), intervalMs: 1000 }`;
    const site = await Site.start(t, { config: `{ routes: [{ prefix: '/api/' }], pull: ${pull} }`, script });
    const page = await openSignedIn(t, profile, site);
    await until(async () => (await call(page, 'getStatus')).pull.lastPulledAt);
    await stopWorker(page);
    const pulls = site.reads.length;
    await until(() => site.reads.length > pulls);
  });

  test('when it was stopped in the middle of an attempt', async (t) => {
    const site = await Site.start(t, { script });
    const page = await openSignedIn(t, profile, site);
    const held = site.hold();
    await call(page, 'enqueue', { url: '/api/notes/1', method: 'PUT' });
    await held.arrived;
    await statusHas(page, 'isSyncing');
    await stopWorker(page);
    await until(() => site.effects.length === 1);
  });

  test('when the browser goes online, and when the page is visible again', async (t) => {
    const site = await Site.start(t, { config: SLOW_RETRY, script });
    const page = await openSignedIn(t, profile, site);
    await openClient(t, profile, site.url);
    const triggers = [() => page.evaluate(() => dispatchEvent(new Event('online'))), () => page.bringToFront()];
    for (const [index, trigger] of triggers.entries()) {
      site.down = true;
      await page.evaluate(() => post('/api/notes'));
      await until(async () => (await call(page, 'getStatus')).nextAttemptAt);
      site.down = false;
      await trigger();
      await until(() => site.effects.length === index + 1);
    }
  });

  for (const [name, input] of Object.entries({
    'a key press': (page) => page.keyboard.press('a'),
    'a tap': (page) => page.mouse.click(5, 5),
  })) {
    test(`on ${name}, and never while idle`, async (t) => {
      const site = await Site.start(t, { script: `new BroadcastChannel('starts').postMessage(1);` });
      const page = await openClient(t, profile, site.url);
      await page.evaluate(watchTimers);
      await call(page, 'register', '/sw.js');
      await call(page, 'setToken', 'T1');
      await call(page, 'getStatus');
      await until(() => page.evaluate(() => timers.size === 0));
      await page.evaluate(() => {
        sent.length = window.starts = 0;
        window.channel = Object.assign(new BroadcastChannel('starts'), { onmessage: () => starts++ });
      });
      await stopWorker(page);
      assert.deepEqual(await page.evaluate(() => [starts, sent, timers.size]), [0, [], 0]);
      await input(page);
      await until(() => page.evaluate(() => starts > 0));
    });
  }

  test('once for each burst of key presses', async (t) => {
    const page = await openSignedIn(t, profile, await Site.start(t));
    const wakes = await page.evaluate(() => {
      sent.length = 0;
      for (const value of [1000, 1010, 1100, 2000, 2010]) {
        dispatchEvent(Object.defineProperty(new KeyboardEvent('keydown'), 'timeStamp', { value }));
      }
      return sent;
    });
    assert.deepEqual(wakes, [{ type: 'WAKE' }, { type: 'WAKE' }]);
  });
});
