// How large bodies are kept in IndexedDB, and let go.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { browserName } from '../support/suite.js';
import { Tab } from '../support/tab.js';
import { until } from '../support/until.js';
import { MB, startUploads } from '../support/uploads.js';

const SIZE = 40 * MB;

const profile = await Profile.open(browserName);
after(() => profile.close());

/** Runs in the browser: the binary parts of a stored value. */
function binaries(value) {
  if (value instanceof Blob || value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(binaries) : [];
}

/** Source for a worker: `hook(store, parts)` runs ahead of each put and add. */
const onStoring = (hook) => `
  for (const name of ['put', 'add']) {
    const original = IDBObjectStore.prototype[name];
    IDBObjectStore.prototype[name] = function (value, key) {
      (${hook})(this, (${binaries})(value));
      return original.call(this, value, key);
    };
  }`;

const KINDS = {
  'takes Blobs': '',
  'throws at a Blob': onStoring((_, parts) => {
    if (parts.some((part) => part instanceof Blob)) throw new DOMException('No Blobs', 'DataCloneError');
  }),
  // Safari's private windows take the Blob, and fail the transaction later.
  'aborts at a Blob': onStoring((store, parts) => {
    if (parts.some((part) => part instanceof Blob)) store.count().onsuccess = () => store.transaction.abort();
  }),
};

/** The transaction that stores the second half of the body never ends. */
const hangHalfway = onStoring((store, parts) => {
  self.stored = parts.reduce((sum, part) => sum + (part.size ?? part.byteLength), self.stored ?? 0);
  if (self.stored < 20_000_000) return;
  const spin = () => store.count().addEventListener('success', spin);
  spin();
  fetch('/halfway');
});

/** The binary bytes in all of the origin's databases, whatever their schema. */
function bytesInDatabases(tab) {
  const measure = async (binaries) => {
    const result = (request) =>
      new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
    const parts = [];
    for (const { name } of await indexedDB.databases()) {
      const database = await result(indexedDB.open(name));
      for (const store of database.objectStoreNames) {
        parts.push(...binaries(await result(database.transaction(store).objectStore(store).getAll())));
      }
      database.close();
    }
    return parts.reduce((sum, part) => sum + (part.size ?? part.byteLength), 0);
  };
  return tab.page.evaluate(`(${measure})(${binaries})`);
}

async function assertFreed(tab) {
  // What remains is the room that the outbox reserves against a full quota.
  await until(async () => (await bytesInDatabases(tab)) < 200_000);
  assert.equal((await tab.ask('GET_STATS')).bytesHeld, 0);
}

for (const [kind, script] of Object.entries(KINDS)) {
  test(`where IndexedDB ${kind}, bodies outlast the worker, and free their space when delivered or discarded`, async (t) => {
    const scene = await startUploads(t, profile, { script, chunkBytes: 7 * MB });
    const { site, tab } = scene;
    const { memoryBytes } = await tab.ask('GET_STATS');
    await tab.ask('SET_SETTINGS', { paused: true });
    const file = await scene.pick(SIZE);
    const [delivered, discarded] = [await scene.send(), await scene.send()];
    assert.ok((await bytesInDatabases(tab)) >= 2 * SIZE);
    assert.ok((await tab.ask('GET_STATS')).memoryBytes - memoryBytes < 16 * MB);

    await stopWorker(tab.page);
    await tab.ask('DISCARD_REQUEST', { id: discarded });
    await tab.ask('SET_SETTINGS', { paused: false });
    const { serverId } = await tab.event('REQUEST_SYNCED', { id: delivered });
    assert.equal((await scene.stored(serverId)).hash, file.hash);
    assert.equal(site.arrivals.filter(({ method }) => method === 'POST').length, 1);
    await assertFreed(tab);
  });
}

for (const kind of ['takes Blobs', 'throws at a Blob']) {
  test(`where IndexedDB ${kind}, a write cut off while being stored leaves nothing behind`, async (t) => {
    const scene = await startUploads(t, profile, { script: hangHalfway + KINDS[kind] });
    const { site } = scene;
    await scene.pick(SIZE);
    const cutOff = assert.rejects(scene.send());
    await until(() => site.reads.some(({ path }) => path === '/halfway'));
    await profile.kill();
    await cutOff;

    await profile.start();
    const tab = await Tab.open(t, profile, site);
    assert.deepEqual(await tab.list(), []);
    await assertFreed(tab);
    assert.deepEqual(site.arrivals, []);
  });
}
