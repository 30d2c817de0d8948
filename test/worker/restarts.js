import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { SILENCE, SILENCE_AFTER, STALL } from '../support/site.js';
import {
  assertHas,
  browserName,
  deploy,
  exceptInWebKit,
  inAll,
  inChromium,
  inWebKit,
  inWorker,
  KEYED,
  keyCount,
  NEVER,
  openProfile,
  start,
  takenOver,
  texts,
  tokens,
  topic,
} from '../support/suite.js';
import { until } from '../support/until.js';

/** Takes the lock that the engine needs, so that the next worker starts but cannot open the queue. */
async function stopAndStall(tab) {
  await tab.page.evaluate(() => {
    const hold = () => new Promise((resolve) => (window.unstall = resolve));
    navigator.locks.request(`wasm-outbox:${location.origin}/`, hold);
  });
  await stopWorker(tab.page);
  await until(() => tab.page.evaluate(() => !!window.unstall));
}

/** Runs in the worker, which does nothing more once the browser has taken its answer to a fetch. */
function freezeAfterAnswering() {
  const { respondWith } = FetchEvent.prototype;
  FetchEvent.prototype.respondWith = async function (response) {
    respondWith.call(this, response);
    for (let turns = 0; turns < 10; turns++) await response;
    for (;;);
  };
}

const clearCaches = (tab) =>
  tab.page.evaluate(async () => Promise.all((await caches.keys()).map((name) => caches.delete(name))));

topic('Stops, kills and updates', () => {
  inAll("stopped while the server holds A's connection: A again with its key, then B", async (t) => {
    const { site, tab } = await start(t, { route: { ...KEYED, respondWithinMs: 0 } });
    const held = site.hold();
    const a = await tab.queue('POST', '/api/notes', 'A');
    await tab.queue('POST', '/api/notes', 'B');
    await held.arrived;
    await stopWorker(tab.page);
    const again = site.hold();
    await tab.tell('WAKE');
    await again.arrived;
    assertHas(await tab.request(a), { maybeApplied: true, retries: 0 });
    again.release();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['A', 'A', 'B']);
    assert.equal(site.arrivals[0].key, site.arrivals[1].key);
  });

  exceptInWebKit(
    'WebKit sends the request to the network itself, as the next test shows.',
    'stopped while a caller waits: one key and one effect, though Chromium dispatches the fetch again',
    async (t) => {
      const { site, tab } = await start(t, { route: KEYED });
      site.answer(SILENCE_AFTER);
      const answer = tab.write('POST', '/api/notes', 'a').catch(() => 'failed');
      await until(() => site.effects.length === 1);
      await stopWorker(tab.page);
      const { status } = await answer;
      await tab.drained();
      assert.deepEqual([keyCount(site.arrivals), site.effects.length], [1, 1]);
      const outcomes = await tab.outcomes();
      assert.equal(outcomes.length, status === 201 ? 0 : 1, 'either the caller or the outbox has the answer');
    },
  );

  inWebKit(
    "killed while a caller waits: WebKit sends the page's request too, so only the app's key makes it one effect",
    async (t) => {
      const { site, tab } = await start(t);
      site.answer(SILENCE_AFTER);
      const answer = tab.write('POST', '/api/notes', 'a', { headers: { 'Idempotency-Key': 'k1' } });
      await until(() => site.effects.length === 1);
      await stopWorker(tab.page);
      assert.equal((await answer).status, 201);
      await tab.drained();
      assert.deepEqual(tokens(site.arrivals).sort(), ['Bearer T1', 'Bearer T1', undefined]);
      assert.deepEqual([keyCount(site.arrivals), site.effects.length], [1, 1]);
    },
  );

  inChromium('stopped while two identical POSTs wait: two keys and two effects', async (t) => {
    const { site, tab } = await start(t, { route: KEYED });
    site.answer(SILENCE, SILENCE);
    const answers = tab.page.evaluate(() => Promise.all([1, 2].map(() => window.write('POST', '/api/notes', 'a'))));
    await until(() => site.arrivals.length === 2);
    await stopWorker(tab.page);
    await answers;
    await tab.drained();
    assert.deepEqual([keyCount(site.arrivals), site.effects.length], [2, 2]);
  });

  for (const [when, prepare] of Object.entries({
    'made during the commit': ({ tab }) => tab.pause(),
    'made after an attempt': ({ site }) => site.answer(500),
  })) {
    inChromium(`a stop does not cut off the body of a 202 ${when}`, async (t) => {
      const { site, tab } = await start(t, { config: { retry: NEVER }, setUp: freezeAfterAnswering });
      await prepare({ site, tab });
      const response = await tab.page.evaluateHandle(() => fetch('/api/notes', { method: 'POST', body: 'a' }));
      await stopWorker(tab.page);
      assertHas(await response.evaluate((answer) => answer.json()), { queued: true });
    });
  }

  inAll('two identical POSTs on purpose, with a stop between them, have two effects', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER } });
    for (const [i, prepare] of [() => {}, () => site.answer(500), () => tab.pause()].entries()) {
      await prepare();
      await tab.write('POST', '/api/likes', 'a');
      await stopWorker(tab.page);
      await tab.write('POST', '/api/likes', 'a');
      await tab.resume();
      await tab.tell('FLUSH_QUEUE');
      assert.equal(site.effects.length, 2 * (i + 1), `${prepare}`);
    }
  });

  inAll('a write to a worker that is still starting is sent with the token, and reads do not wait', async (t) => {
    const { site, tab } = await start(t);
    await stopAndStall(tab);
    const answer = tab.write('POST', '/api/notes', 'a');
    assert.equal((await tab.write('GET', '/api/notes')).status, 200);
    assert.equal((await tab.write('POST', '/elsewhere', 'b')).status, 201);
    assert.deepEqual(texts(site.arrivals), ['b']);
    await tab.page.evaluate(() => window.unstall());
    assert.equal((await answer).status, 201);
    assert.deepEqual(tokens(site.arrivals), [undefined, 'Bearer T1']);
  });

  inAll('the module starts from its cache with no network', async (t) => {
    const { site, tab } = await start(t);
    site.down = 'all';
    await stopWorker(tab.page);
    const id = await tab.queue('POST', '/api/notes', 'a');
    site.down = false;
    await tab.event('REQUEST_SYNCED', { id });
    assert.equal(site.served.filter((path) => path.includes('.wasm')).length, 1);
  });

  inAll('with the module gone from the cache, a write is refused offline and works again online', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'older');
    await clearCaches(tab);
    site.down = 'all';
    await stopWorker(tab.page);
    const refusal = await tab.write('POST', '/api/notes', 'refused');
    assert.deepEqual([refusal.status, refusal.json.error], [503, 'engine-failed']);
    assert.match(refusal.json.message, /outbox\.wasm/);
    assertHas(await tab.ask('GET_STATUS'), { type: 'ERROR', code: 'engine-failed' });

    site.down = false;
    await until(async () => (await tab.ask('SET_SETTINGS', { paused: false })).type === 'OK');
    await tab.write('POST', '/api/notes', 'newer');
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['older', 'newer']);
  });

  inAll('a new release with writes waiting and the old worker alive: all survive, in order', async (t) => {
    const { site, tab, open } = await start(t);
    site.down = true;
    for (const text of 'ab') await tab.queue('POST', '/api/notes', text);
    await deploy(site, tab, 'self.release = 2;');
    await tab.queue('POST', '/api/notes', 'c');
    assert.equal(await inWorker(tab, () => self.release), undefined);
    await tab.pause();
    await tab.close();
    const next = await until(async () => {
      const candidate = await open();
      return (await inWorker(candidate, () => self.release)) ? candidate : candidate.close();
    });
    await next.queue('POST', '/api/notes', 'd');
    site.down = false;
    await next.resume();
    await next.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b', 'c', 'd']);
  });

  inAll('three tabs flush across an update that skips waiting: each write once, in order', async (t) => {
    const { site, tab, open } = await start(t, { route: { respondWithinMs: 0 } });
    const tabs = [tab, await open(), await open()];
    const held = site.hold();
    const expected = Array.from({ length: 30 }, (_, i) => `${i}`);
    for (const text of expected.slice(0, 20)) await tab.queue('POST', '/api/notes', text);
    await held.arrived;
    await deploy(site, tab, 'self.release = 2; self.skipWaiting();');
    const flushes = tabs.map((each) => each.tell('FLUSH_QUEUE'));
    await Promise.all(tabs.map((each) => each.tell('GET_STATUS'))); // so the flushes have reached the old worker
    held.release();
    // Firefox lets a fetch past the worker in the instant that another takes over.
    if (browserName === 'firefox') await takenOver(tab);
    for (const text of expected.slice(20)) await tab.queue('POST', '/api/notes', text);
    await Promise.all(flushes);
    await takenOver(tab);
    assert.equal(await inWorker(tab, () => self.release), 2);
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), expected);
  });

  inChromium('a reply has left before its event ends, since an update can end the worker then', async (t) => {
    const setUp = () => {
      const { matchAll } = Clients.prototype;
      Clients.prototype.matchAll = function (options) {
        return new Promise((resolve) => setTimeout(resolve, 100)).then(() => matchAll.call(this, options));
      };
      self.addEventListener('message', (event) => {
        if (event.data.type !== 'FLUSH_QUEUE') return;
        const [port] = event.ports;
        const [post, waitUntil] = [port.postMessage.bind(port), event.waitUntil.bind(event)];
        port.postMessage = (reply) => self.seen.push('reply') && post(reply);
        event.waitUntil = (rest) => waitUntil(rest.then(() => self.seen.push('end')));
      });
    };
    const { tab } = await start(t, { setUp });
    await tab.tell('FLUSH_QUEUE');
    await until(() => inWorker(tab, () => self.seen.length === 2));
    assert.deepEqual(await inWorker(tab, () => self.seen), ['reply', 'end']);
  });

  inChromium('an update that skips waiting takes over from a worker that is backing off', async (t) => {
    const { site, tab } = await start(t);
    site.down = true;
    await tab.queue('POST', '/api/notes', 'a');
    await deploy(site, tab, 'self.release = 2; self.skipWaiting();');
    await takenOver(tab);
    await tab.queue('POST', '/api/notes', 'b');
    site.down = false;
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b']);
  });

  inAll('a killed browser loses nothing, and repeats the write in flight with its key', async (t) => {
    const profile = await openProfile();
    t.after(() => profile.close());
    const { site, tab, open } = await start(t, { profile, route: { ...KEYED, respondWithinMs: 0 } });
    site.answer(SILENCE_AFTER);
    for (const text of 'abc') await tab.queue('POST', '/api/notes', text);
    await until(() => site.effects.length === 1);
    await profile.kill();
    await profile.start();
    await (await open()).drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'a', 'b', 'c']);
    assert.deepEqual(texts(site.effects), ['a', 'b', 'c']);
    assert.deepEqual(tokens(site.effects), Array(3).fill('Bearer T1'));
  });

  inChromium('an answer that a stop cuts off fails to be read, and its write is not repeated', async (t) => {
    const { site, tab } = await start(t);
    site.answer(STALL);
    const response = await tab.page.evaluateHandle(() => fetch('/api/notes', { method: 'POST' }));
    await tab.drained();
    await tab.pause(); // its reply shows that all before it has been committed
    await stopWorker(tab.page);
    assert.equal(await response.evaluate((answer) => answer.text().catch(({ name }) => name)), 'TypeError');
    await tab.resume();
    assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 0 });
    assert.equal(site.arrivals.length, 1);
  });

  inChromium('stopped while queuedResponse runs: one key and one effect', async (t) => {
    const queuedResponse = async () => {
      await fetch('/api/template');
      return Response.json({});
    };
    const { site, tab } = await start(t, { route: { queuedResponse } });
    site.rule = () => (site.reads.length === 1 ? SILENCE : undefined);
    await tab.pause();
    const answer = tab.write('POST', '/api/notes', 'a');
    await until(() => site.reads.length === 1);
    await tab.pause(); // its reply shows that all before it has been committed
    await stopWorker(tab.page);
    await answer;
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a']);
  });
});
