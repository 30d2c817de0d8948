import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { assertHas, inAll, inChromium, inWorker, KEYED, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

/** Runs in the worker. While `self.dying` is set, every engine dies at its next step. */
function setUp() {
  const { _resume } = self.Go.prototype;
  self.Go.prototype._resume = function () {
    if (self.dying) throw new Error('broken on purpose');
    _resume.call(this);
  };
}

/** Runs in the worker. The engine starts dying after it has stored a write, and before it hears so. */
function dieAfterStoring() {
  const { put } = IDBObjectStore.prototype;
  IDBObjectStore.prototype.put = function (value, key) {
    if (this.name === 'writes') {
      IDBObjectStore.prototype.put = put;
      queueMicrotask(() => (self.dying = true));
    }
    return put.call(this, value, key);
  };
}

async function killEngine(tab) {
  await inWorker(tab, () => (self.dying = true));
  assertHas(await tab.ask('GET_STATUS'), { code: 'engine-failed' });
}

async function recover(tab) {
  await inWorker(tab, () => (self.dying = false));
  await until(async () => (await tab.ask('FLUSH_QUEUE')).type !== 'ERROR');
  await tab.drained();
}

topic('An engine that keeps dying', () => {
  inAll('a write that it had stored gets 202 with its id, and is delivered later', async (t) => {
    const { site, tab } = await start(t, { setUp, route: KEYED });
    const held = site.hold();
    const answer = tab.write('POST', '/api/notes', 'a');
    const { key } = await held.arrived;
    await killEngine(tab);
    assertHas(await answer, { status: 202, queued: key });
    await recover(tab);
    assert.deepEqual(texts(site.effects), ['a']);
    assertHas((await tab.outcomes())[0], { type: 'REQUEST_SYNCED', id: key });
  });

  inAll('a write that it had not confirmed gets a network error, and no refusal', async (t) => {
    const { site, tab } = await start(t, { setUp, route: KEYED });
    await inWorker(tab, dieAfterStoring);
    const post = () => window.write('POST', '/api/notes', 'a').catch((error) => error.name);
    assert.equal(await tab.page.evaluate(post), 'TypeError');
    assert.equal(site.arrivals.length, 0);
    await recover(tab);
    assert.deepEqual(texts(site.arrivals), ['a']);
  });

  inAll('an ENQUEUE that it had not confirmed gets no-answer', async (t) => {
    const { site, tab } = await start(t, { setUp, route: KEYED });
    await inWorker(tab, dieAfterStoring);
    const reply = await tab.ask('ENQUEUE', { method: 'POST', url: '/api/notes', body: 'a' });
    assertHas(reply, { type: 'ERROR', code: 'no-answer' });
    await recover(tab);
    assert.deepEqual(texts(site.arrivals), ['a']);
  });

  inAll('a write that no engine had goes unstored, and never again', async (t) => {
    const { site, tab } = await start(t, { setUp });
    await killEngine(tab);
    assertHas(await tab.write('POST', '/api/notes', 'a'), { status: 201 });
    await recover(tab);
    assert.deepEqual(
      site.arrivals.map(({ key, headers }) => [key, headers.authorization]),
      [[undefined, 'Bearer T1']],
    );
  });

  inAll('a request for the lock that is rejected is made again at the next start', async (t) => {
    const rejectOnce = () => {
      const { request } = LockManager.prototype;
      LockManager.prototype.request = () => {
        LockManager.prototype.request = request;
        self.seen.push('rejected');
        return Promise.reject(new DOMException('Not now', 'InvalidStateError'));
      };
    };
    const { site, tab } = await start(t, { setUp: rejectOnce });
    assert.deepEqual(await inWorker(tab, () => self.seen), ['rejected']);
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'a');
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a']);
  });
});

/** Runs in the worker. The first engine panics as it opens its database. What Go prints is kept in `self.seen`. */
function panicOnce() {
  console.log = (text) => self.seen.push(text);
  const opened = () => {
    throw new Error('broken on purpose');
  };
  let glue;
  Object.defineProperty(self, 'wasmOutboxGlue', {
    configurable: true,
    get: () => ({ ...glue, opened }),
    set: (given) => (glue = given),
  });
}

topic('A panic', () => {
  const debugModule = () => readFile(new URL('../../dist/outbox-debug.wasm', import.meta.url));
  const trace = /idbstore\.\(\*Store\)\.open\(.*\n.*idbstore\/connection\.go:[1-9]/;

  async function printed(t, config, files) {
    const { tab } = await start(t, { setUp: panicOnce, config, files });
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
    const text = (await inWorker(tab, () => self.seen)).join('\n');
    assert.match(text, /panic: JavaScript error: broken on purpose/);
    return text;
  }

  inChromium('has a trace with `debug`, if outbox-debug.wasm is beside outbox.wasm', async (t) => {
    assert.match(await printed(t, { debug: true }, { '/outbox/outbox-debug.wasm': await debugModule() }), trace);
  });

  inChromium('has a trace if wasmUrl names the debug module', async (t) => {
    assert.match(await printed(t, { debug: true, wasmUrl: 'a1.wasm' }, { '/a1.wasm': await debugModule() }), trace);
  });

  inChromium('has only its message with `debug`, if only outbox.wasm was deployed', async (t) => {
    const files = { '/outbox/outbox-debug.wasm': { status: 404 } };
    assert.doesNotMatch(await printed(t, { debug: true }, files), trace);
  });

  inChromium('has only its message without `debug`', async (t) => {
    assert.doesNotMatch(await printed(t, {}, { '/outbox/outbox-debug.wasm': await debugModule() }), trace);
  });
});
