import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { dump, inDatabase } from '../support/database.js';
import { assertHas, inAll, inChromium, inWorker, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

/** Runs in the worker. Go panics at each of its next `times` reads. */
function breakReads(times) {
  const { objectStore } = IDBTransaction.prototype;
  self.breaks = times;
  IDBTransaction.prototype.objectStore = function (name) {
    if (this.mode === 'readonly' && self.breaks > 0 && self.breaks--) throw new Error('broken on purpose');
    return objectStore.call(this, name);
  };
}

/** Runs in the worker. Go panics as it lists any store, until `self.mend` is called. The glue can still read. */
function breakListing() {
  const { getAllKeys } = IDBObjectStore.prototype;
  self.mend = () => void Object.assign(IDBObjectStore.prototype, { getAllKeys });
  IDBObjectStore.prototype.getAllKeys = () => {
    throw new Error('broken on purpose');
  };
}

/** Runs in the worker. The engine hears that its first write is stored only when `self.release` is called. */
function holdFirstWrite() {
  IDBDatabase.prototype.addEventListener = function (type, listener, options) {
    const hear = (event) => {
      if (self.release || !event.target.objectStoreNames.contains('bodies') || event.target.mode === 'readonly') {
        listener(event);
      } else {
        self.release = () => listener(event);
      }
    };
    EventTarget.prototype.addEventListener.call(this, type, hear, options);
  };
}

/** Leaves 'a', 'b' and 'c' queued and paused, and the worker stopped. */
async function queueAndStop(tab) {
  await tab.pause();
  const ids = [];
  for (const text of 'abc') ids.push(await tab.queue('POST', '/api/notes', text));
  await stopWorker(tab.page);
  return ids;
}

/** Runs in the page. Replaces the value of a store's second record, or of a named one. */
function damage(name, value, key) {
  return window.withStores('readwrite', async (stores) => {
    stores[name].put(value, key ?? (await window.result(stores[name].getAllKeys()))[1]);
  });
}

const deleteDatabase = (tab) =>
  inDatabase(tab, async () => void (await window.result(indexedDB.deleteDatabase(window.databaseName))));

topic('Storage and engine faults', () => {
  inAll('a 202 gives the reason that holds when the commit ends', async (t) => {
    const { tab } = await start(t, { setUp: holdFirstWrite, signIn: false });
    const answer = tab.write('POST', '/api/notes', 'a');
    await until(() => inWorker(tab, () => !!self.release));
    const paused = tab.pause();
    await until(async () => (await tab.tell('GET_STATUS')).paused);
    await inWorker(tab, () => self.release());
    const { json, queued } = await answer;
    assert.deepEqual(json, { queued: true, id: queued, reason: 'offline' });
    await paused;
  });

  inAll('a database that is closed between two writes is reopened', async (t) => {
    const { site, tab } = await start(t, {
      setUp: () => {
        const { transaction } = IDBDatabase.prototype;
        IDBDatabase.prototype.transaction = function (...args) {
          self.connection = this;
          return transaction.apply(this, args);
        };
      },
    });
    site.down = true;
    for (const text of 'ab') {
      await tab.queue('POST', '/api/notes', text);
      await inWorker(tab, () => self.connection.close());
    }
    site.down = false;
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b']);
  });

  inAll('a deleted database is made afresh, and what is queued after that outlasts the worker', async (t) => {
    const { site, tab } = await start(t);
    await tab.write('POST', '/api/notes', 'before');
    await deleteDatabase(tab);
    assert.equal((await tab.write('POST', '/api/notes', 'after')).status, 201);
    await tab.pause();
    await deleteDatabase(tab);
    await tab.queue('POST', '/api/notes', 'queued');
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['before', 'after', 'queued']);
  });

  inChromium('a write whose database was deleted is never sent without its body', async (t) => {
    const { site, tab } = await start(t);
    const [id] = await queueAndStop(tab);
    await tab.list();
    await deleteDatabase(tab);
    await tab.resume();
    await tab.event('REQUEST_SYNC_FAILED', { id, willRetry: false });
    await tab.write('POST', '/api/notes', 'after');
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), ['after']);
  });

  for (const [store, value] of [
    ['writes', '{"seq":'],
    ['writes', { not: 'text' }],
    ['bodies', 7],
  ]) {
    inAll(
      `a record of ${store} that reads ${JSON.stringify(value)} is set aside and reported; the rest go on`,
      async (t) => {
        const { site, tab } = await start(t);
        await queueAndStop(tab);
        await inDatabase(tab, damage, store, value);
        await tab.resume();
        await until(() => site.effects.length === 2);
        const { id } = await tab.event('REQUEST_SYNC_FAILED', { reason: 'unreadable', willRetry: false });
        await stopWorker(tab.page);
        assertHas(await tab.request(id), { state: 'failed', reason: 'unreadable' });
        assert.equal((await tab.outcomes()).filter((outcome) => outcome.id === id).length, 1);
        await tab.tell('DISCARD_REQUEST', { id });
        await tab.drained();
        assert.deepEqual(texts(site.effects), ['a', 'c']);
      },
    );
  }

  inChromium('with its head record damaged, no stored write is overwritten', async (t) => {
    const { site, tab } = await start(t);
    await queueAndStop(tab);
    await inDatabase(tab, damage, 'notes', 'nonsense', 'head');
    await tab.queue('POST', '/api/notes', 'd');
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b', 'c', 'd']);
  });

  inAll('a database from a newer version is left untouched, with a clear error', async (t) => {
    const { site, tab } = await start(t);
    await tab.write('POST', '/api/notes', 'before');
    await stopWorker(tab.page);
    await inDatabase(tab, async () => (await window.result(indexedDB.open(window.databaseName, 1000))).close());
    const before = await dump(tab);
    const { status, json } = await tab.write('POST', '/api/notes', 'd');
    assert.deepEqual([status, json.error], [507, 'storage-failed']);
    assert.match(json.message, /newer version/);
    assert.match((await tab.ask('GET_QUEUED_REQUESTS')).message, /newer version/);
    assert.deepEqual(await dump(tab), before);
    assert.deepEqual(texts(site.arrivals), ['before']);
  });

  inAll('after a Go panic mid-pass the engine restarts, and each write has one effect, in order', async (t) => {
    const { site, tab } = await start(t, { setUp: () => (console.error = (line) => self.seen.push(line)) });
    const expected = Array.from({ length: 120 }, (_, i) => `${i}`);
    await tab.pause();
    await tab.page.evaluate(
      (bodies) => Promise.all(bodies.map((body) => window.write('POST', '/api/notes', body))),
      expected,
    );
    await stopWorker(tab.page);
    const held = site.hold();
    await tab.resume();
    await held.arrived;
    const answer = tab.write('POST', '/api/notes', 'waiting');
    await until(async () => (await tab.tell('GET_STATUS')).totalQueued === 121);
    await inWorker(tab, breakReads, 1);
    held.release();
    assert.ok([201, 202].includes((await answer).status));
    await tab.drained();
    assert.match((await inWorker(tab, () => self.seen)).join(), /Starting it again/);
    assert.deepEqual(texts(site.effects), [...expected, 'waiting']);
  });

  inAll('while Go panics at every start a paused outbox refuses a write, and older ones are kept', async (t) => {
    const { site, tab } = await start(t);
    await queueAndStop(tab);
    await tab.list();
    await inWorker(tab, breakListing);
    assertHas(await tab.ask('GET_OUTCOMES'), { code: 'engine-failed' });
    const { status, json } = await tab.write('POST', '/api/notes', 'refused');
    assert.deepEqual([status, json.error], [503, 'engine-failed']);
    await inWorker(tab, () => self.mend());
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b', 'c']);
  });

  inAll('a write whose commit is aborted goes once, unstored, and the others are stored', async (t) => {
    const { site, tab } = await start(t, {
      setUp: () => {
        const { put } = IDBObjectStore.prototype;
        IDBObjectStore.prototype.put = function (value, key) {
          const request = put.call(this, value, key);
          if (`${value}`.includes('/api/doomed')) this.transaction.abort();
          return request;
        };
      },
    });
    const statuses = await tab.page.evaluate(() =>
      Promise.all(['a', 'doomed', 'b'].map(async (name) => (await window.write('POST', `/api/${name}`, name)).status)),
    );
    await tab.drained();
    assert.deepEqual(statuses, [201, 201, 201]);
    assert.deepEqual(texts(site.arrivals).sort(), ['a', 'b', 'doomed']);
    assert.deepEqual(texts(site.arrivals.filter(({ key }) => key)), ['a', 'b']);
  });
});
