import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addNoise, noise } from '../fixtures/noise.js';
import { stopWorker } from '../support/browser.js';
import { inDatabase, restore } from '../support/database.js';
import { assertHas, browserName, inAll, openProfile, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const MB = 1 << 20;

const summary = (bytes) => `${bytes.length} bytes, ${createHash('sha256').update(bytes).digest('hex')}`;

function assertArrived(site, ...bodies) {
  assert.deepEqual(
    site.arrivals.map(({ bytes }) => summary(bytes)),
    bodies.map(summary),
  );
}

/** Picks a file of these bytes in the page's one input, as a user would. */
async function pick(t, tab, bytes) {
  const folder = await mkdtemp(join(tmpdir(), 'outbox-picked-'));
  t.after(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'photo.jpg'), bytes);
  await tab.page.evaluate(() => {
    document.body.innerHTML = '<input type="file">';
  });
  await (await tab.page.$('input')).uploadFile(join(folder, 'photo.jpg'));
}

/** Makes a database of format 1 with one write, whose body is stored as that format stored it: in slices of 4 MiB. */
async function plantSlicedWrite(tab, url, size) {
  const key = '0000000000000001';
  const write = { seq: 1, id: '6a00e1b1-e196-434d-a423-0b0ce8f4f48d', owner: 1, method: 'POST', url, body: 1, size };
  const records = {
    writes: [[key, JSON.stringify({ ...write, lane: new URL(url).origin, created: Date.now(), print: 1 })]],
    notes: [
      ['head', '{"lastSeq":1,"count":1}'],
      ['session', '{"owner":1,"lastOwner":1,"explicit":true,"authorization":"Bearer T1"}'],
    ],
  };
  const store = (name) => ({ name, keyPath: null, indexes: [], records: records[name] ?? [] });
  const stores = ['bodies', 'notes', 'outcomes', 'receipts', 'responses', 'writes'].map(store);
  await restore(tab, { version: 1, stores });
  await addNoise(tab);
  const putSlices = async (key, size, chunk) => {
    const body = await new Response(window.noise(size)).blob();
    await window.withStores('readwrite', ({ bodies }) => {
      for (let i = 0; i * chunk < size; i++) bodies.put(body.slice(i * chunk, (i + 1) * chunk), `${key}/000${i}`);
    });
  };
  await inDatabase(tab, putSlices, key, size, 4 * MB);
}

/** Queues 'abc' and 'next', puts what `make` gives in place of the first stored body, and lets them go. */
async function sendDamaged(t, make) {
  const { site, tab } = await start(t);
  await tab.pause();
  const id = await tab.queue('POST', '/api/notes', 'abc');
  await tab.queue('POST', '/api/notes', 'next');
  await stopWorker(tab.page);
  const replace = (source) =>
    window.withStores('readwrite', async ({ bodies }) => {
      bodies.put(new Function(`return (${source})()`)(), (await window.result(bodies.getAllKeys()))[0]);
    });
  await inDatabase(tab, replace, String(make));
  await tab.resume();
  await until(() => texts(site.arrivals).includes('next'));
  return { site, tab, id };
}

async function assertUnreadable({ site, tab, id }) {
  assert.deepEqual(texts(site.arrivals), ['next']);
  assertHas(await tab.request(id), { state: 'failed', reason: 'unreadable' });
}

topic('The bytes that arrive', () => {
  inAll('a 10 MB Blob that was queued offline arrives the same after the browser restarts', async (t) => {
    const profile = await openProfile();
    t.after(() => profile.close());
    const { site, tab, open } = await start(t, { profile });
    site.down = true;
    await addNoise(tab);
    const post = (size) => window.write('POST', '/api/photos', new Blob([window.noise(size)], { type: 'image/jpeg' }));
    assertHas(await tab.page.evaluate(post, 10 * MB), { status: 202 });
    await profile.kill();
    site.down = false;
    await profile.start();
    const reopened = await open();
    await reopened.tell('FLUSH_QUEUE');
    await reopened.drained();
    assertArrived(site, noise(10 * MB));
  });

  inAll('a slice of a picked file goes out as that slice while its caller waits', async (t) => {
    const { site, tab } = await start(t);
    const file = noise(6 * MB);
    await pick(t, tab, file);
    const ranges = [
      [1000, 2000],
      [1000, 5 * MB],
    ];
    const post = (range) =>
      window.write('POST', '/api/parts', document.querySelector('input').files[0].slice(...range));
    for (const range of ranges) assertHas(await tab.page.evaluate(post, range), { status: 201 });
    assertArrived(site, ...ranges.map((range) => file.subarray(...range)));
  });

  inAll('a queued slice of a Blob arrives as that slice, by fetch and by ENQUEUE', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    await addNoise(tab);
    await tab.page.evaluate(async () => {
      const body = new Blob([window.noise(3000)]).slice(1000, 2000);
      await window.write('POST', '/api/parts', body);
      await window.ask({ type: 'ENQUEUE', method: 'POST', url: '/api/parts', body });
    });
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assertArrived(site, ...Array(2).fill(noise(3000).subarray(1000, 2000)));
  });

  for (const [name, make] of Object.entries({
    'a shorter buffer': () => new ArrayBuffer(2),
    'a longer buffer': () => new ArrayBuffer(4),
    'a shorter Blob': () => new Blob(['ab']),
    'a longer Blob': () => new Blob(['abcd']),
  })) {
    inAll(`a stored body that has become ${name} is kept as unreadable, and not sent`, async (t) => {
      await assertUnreadable(await sendDamaged(t, make));
    });
  }

  inAll('a stored Blob whose size is right is sent only if its real length is too', async (t) => {
    const scene = await sendDamaged(t, () => new Blob(['..abc..']).slice(2, 5));
    // WebKit usually reads a stored slice back as its whole parent.
    if (browserName === 'webkit' && scene.site.arrivals.length === 1) await assertUnreadable(scene);
    else assert.deepEqual(texts(scene.site.arrivals), ['abc', 'next']);
  });

  for (const size of [4 * MB + 1, 8 * MB, 10 * MB]) {
    inAll(`a body of ${size} bytes that format 1 stored as slices of one Blob arrives whole`, async (t) => {
      const { site, tab: blank, open } = await start(t, { register: false });
      await plantSlicedWrite(blank, `${site.url}/api/photos`, size);
      const tab = await open();
      await tab.tell('FLUSH_QUEUE');
      assertArrived(site, noise(size));
      assert.deepEqual(await tab.list(), []);
    });
  }
});
