import assert from 'node:assert/strict';
import { dispatchSync, stopWorker } from '../support/browser.js';
import { Site } from '../support/site.js';
import {
  assertHas,
  BEARER,
  inAll,
  inChromium,
  inWorker,
  NEVER,
  routeTo,
  skewClock,
  start,
  texts,
  topic,
} from '../support/suite.js';
import { watchTimers } from '../support/timers.js';
import { until } from '../support/until.js';

const gaps = (arrivals) => arrivals.slice(1).map(({ at }, i) => at - arrivals[i].at);
/** Firefox rounds its clocks, so a delay may measure a little short. */
const ROUNDING_MS = 20;

/** Runs in the worker's script. Records each tag, in place of registering it, and how each sync event ends. */
function watchSync() {
  self.registration.sync.register = async (tag) => void self.seen.push(tag);
  const { waitUntil } = ExtendableEvent.prototype;
  SyncEvent.prototype.waitUntil = function (work) {
    self.syncEnded = work.then(
      () => 'resolved',
      () => 'rejected',
    );
    waitUntil.call(this, work);
  };
}

const syncTag = (tab) => until(() => inWorker(tab, () => self.seen[0]));

topic('When it sends', () => {
  inChromium('the delay doubles up to its limit', async (t) => {
    const HOUR = 3_600_000;
    const retry = { baseDelayMs: HOUR, maxDelayMs: 5 * HOUR, jitter: 0 };
    const { site, tab } = await start(t, { config: { retry } });
    site.answer(500, 500, 500, 500, 500);
    const id = await tab.queue('POST', '/api/notes');
    const hours = [];
    for (let retries = 1, skew = 0; retries <= 5; retries++) {
      const { nextAttemptAt } = await tab.reaches(id, { retries, state: 'queued' });
      hours.push(Math.round((nextAttemptAt - Date.now() - skew) / HOUR));
      skew += hours.at(-1) * HOUR;
      await inWorker(tab, skewClock, skew);
      await tab.tell('WAKE');
    }
    assert.deepEqual(hours, [1, 2, 4, 5, 5]);
    await tab.event('REQUEST_SYNCED', { id });
  });

  inAll('the count and the due time outlast the worker, and a flush skips the delay and spends no retry', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER } });
    site.answer(500, 500);
    const id = await tab.queue('POST', '/api/notes', 'a');
    const { nextAttemptAt } = await tab.reaches(id, { retries: 1, state: 'queued' });
    await stopWorker(tab.page);
    await tab.tell('WAKE', { online: true });
    const after = await tab.request(id);
    assertHas(after, { retries: 1, state: 'queued' });
    assert.ok(Math.abs(after.nextAttemptAt - nextAttemptAt) < 1000);
    assertHas(await tab.tell('GET_STATUS'), { waitingFor: 'server', isSyncing: false });

    assertHas(await tab.tell('FLUSH_QUEUE'), { type: 'SYNC_COMPLETE', successCount: 0, remaining: 1 });
    assertHas(await tab.request(id), { retries: 1 });
    assertHas(await tab.tell('FLUSH_QUEUE'), { successCount: 1, failedCount: 0, totalCount: 1, remaining: 0 });
    assert.equal(site.arrivals.length, 3);
  });

  inChromium('WAKE ends a network backoff only when it says online', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER } });
    site.down = true;
    const id = await tab.queue('POST', '/api/notes', 'a');
    await until(async () => (await tab.tell('GET_STATUS')).waitingFor === 'network');
    site.down = false;
    await tab.tell('WAKE');
    assertHas(await tab.tell('GET_STATUS'), { waitingFor: 'network', isSyncing: false });
    assert.equal(site.arrivals.length, 0);
    await tab.tell('WAKE', { online: true });
    await tab.event('REQUEST_SYNCED', { id });
  });

  inAll('PUT v2 waits behind v1 in backoff, and a clock set back an hour adds no delay', async (t) => {
    const retry = { baseDelayMs: 1500, jitter: 0 };
    const { site, tab } = await start(t, { config: { retry } });
    for (const restarts of [false, true]) {
      site.effects = [];
      // A restarted worker has the true time, so for it the clock goes back from an hour ahead.
      await inWorker(tab, skewClock, restarts ? 3_600_000 : 0);
      site.answer(500);
      await tab.reaches(await tab.queue('PUT', '/api/notes/1', 'v1'), { retries: 1 });
      if (restarts) await stopWorker(tab.page);
      else await inWorker(tab, skewClock, -3_600_000);
      await tab.write('PUT', '/api/notes/1', 'v2');
      await tab.drained();
      assert.deepEqual(texts(site.effects), ['v1', 'v2']);
    }
  });

  for (const [form, value, holdsMs] of [
    ['seconds', () => '120', 120_000],
    ['a date', () => new Date(Date.now() + 120_000).toUTCString(), 120_000],
    ['a year, which counts as a day', () => '31536000', 86_400_000],
  ]) {
    (form === 'a date' ? inAll : inChromium)(
      `Retry-After in ${form} holds the whole origin through a restart, online and a flush`,
      async (t) => {
        const other = await Site.start(t, { cors: true });
        const routes = [{ prefix: '/api/', auth: 'bearer', lane: ({ url }) => url.pathname }, routeTo(other)];
        const { site, tab } = await start(t, { config: { routes } });
        site.answer({ status: 429, headers: { 'Retry-After': value() } });
        await tab.event('REQUEST_SYNC_FAILED', { id: await tab.queue('POST', '/api/a') });
        await stopWorker(tab.page);
        await tab.tell('WAKE', { online: true });
        await tab.queue('POST', '/api/another-lane');
        assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 2 });
        assert.equal((await tab.write('POST', `${other.url}/api/b`)).status, 201);
        assert.equal(site.arrivals.length + site.reads.length, 1);
        const { nextAttemptAt } = await tab.tell('GET_STATUS');
        assert.ok(
          Math.abs(nextAttemptAt - site.arrivals[0].at - holdsMs) < holdsMs / 4,
          `${nextAttemptAt - Date.now()}`,
        );
      },
    );
  }

  inChromium('a write goes by itself once Retry-After has passed, and a nonsense value is ignored', async (t) => {
    const { site, tab } = await start(t);
    site.answer(...['1', 'soon', '-5'].map((value) => ({ status: 503, headers: { 'Retry-After': value } })));
    await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/notes') });
    assert.ok(gaps(site.arrivals)[0] >= 1000 - ROUNDING_MS);
  });

  inChromium('minIntervalMs paces sends, across lanes too', async (t) => {
    const { tab } = await start(t, {
      route: {
        minIntervalMs: 400,
        lane: ({ url }) => url.pathname,
        beforeSend: () => void self.seen.push({ at: Date.now() }),
      },
    });
    await tab.pause();
    for (const path of 'aab') await tab.queue('POST', `/api/${path}`);
    const resumedAt = Date.now();
    await tab.resume();
    await tab.drained();
    const sends = await inWorker(tab, () => self.seen);
    assert.deepEqual(
      sends.map(({ at }, i) => at - resumedAt >= i * 400 - ROUNDING_MS),
      [true, true, true],
    );
  });

  inAll('a second origin whose preflight refuses the key: kept, CORS named, and other origins go on', async (t) => {
    const strict = await Site.start(t, { cors: { 'Access-Control-Allow-Headers': 'authorization' } });
    const { tab } = await start(t, { config: { routes: [{ prefix: '/api/', auth: 'bearer' }, routeTo(strict)] } });
    const id = await tab.queue('POST', `${strict.url}/api/notes`, 'a');
    assert.equal((await tab.write('POST', '/api/notes', 'b')).status, 201);
    const kept = await tab.reaches(id, { state: 'failed' });
    assert.match(kept.error, /CORS/);
    assert.equal(kept.body, 'a');
    assert.equal(strict.arrivals.length, 0);
  });

  inChromium('Background Sync rejects while sendable work remains, and resolves once it is sent', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER }, setUp: watchSync });
    site.down = true;
    await tab.queue('POST', '/api/notes', 'a');
    const tag = await syncTag(tab);
    for (const [down, ending] of [
      [true, 'rejected'],
      [false, 'resolved'],
    ]) {
      await stopWorker(tab.page);
      site.down = down;
      await dispatchSync(tab.page, tag);
      assert.equal(await until(() => inWorker(tab, () => self.syncEnded)), ending);
    }
    assert.deepEqual(texts(site.arrivals), ['a']);
  });

  inChromium('Background Sync delivers with no page of the site open', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER }, setUp: watchSync });
    site.down = true;
    await tab.queue('POST', '/api/notes', 'a');
    const tag = await syncTag(tab);
    await stopWorker(tab.page);
    await tab.page.goto('about:blank');
    site.down = false;
    await dispatchSync(tab.page, tag, site.url);
    await until(() => site.effects.length === 1);
  });

  for (const [fault, setUp] of Object.entries({
    'is absent': () => delete ServiceWorkerRegistration.prototype.sync,
    rejects: () =>
      Object.defineProperty(self.registration, 'sync', { value: { register: () => Promise.reject(new Error()) } }),
    'never fires': () => Object.defineProperty(self.registration, 'sync', { value: { register: async () => {} } }),
  })) {
    inAll(`when sync.register ${fault}, a write still goes once the network returns`, async (t) => {
      const { site, tab } = await start(t, { setUp });
      site.down = true;
      await tab.queue('POST', '/api/notes', 'a');
      await until(() => site.dropped.length > 3);
      site.down = false;
      await until(() => site.effects.length === 1);
    });
  }

  inAll('three tabs flush while a token and a sync arrive: each write once, in order', async (t) => {
    const { site, tab, open } = await start(t, { route: BEARER, signIn: null });
    const tabs = [tab, await open(), await open()];
    const expected = Array.from({ length: 120 }, (_, i) => `${i}`);
    await tab.page.evaluate(async (bodies) => {
      for (const body of bodies) await window.write('POST', '/api/notes', body);
    }, expected);
    await Promise.all([
      ...tabs.map((each) => each.tell('SET_TOKEN', { token: 'T1' }).then(() => each.tell('FLUSH_QUEUE'))),
      ...tabs.map((each) => each.tell('WAKE', { online: true })),
      tab.page.evaluate(async () => (await navigator.serviceWorker.ready).sync?.register('wasm-outbox')),
    ]);
    assert.deepEqual(texts(site.arrivals), expected);
    for (const each of tabs) await until(async () => (await each.events('REQUEST_SYNCED')).length === 120);
  });

  inAll('an idle outbox has no timer, and so makes no requests', async (t) => {
    const { site, tab } = await start(t, { setUp: watchTimers });
    site.answer(422);
    await tab.reaches(await tab.enqueue('POST', '/api/notes'), { state: 'failed' });
    await tab.event('SYNC_COMPLETE');
    await until(async () => (await tab.events('QUEUE_STATUS')).at(-1)?.counts.failed === 1);
    await until(() => inWorker(tab, () => self.timers.size === 0));
    assert.deepEqual([site.arrivals.length, site.reads.length], [1, 0]);
  });
});
