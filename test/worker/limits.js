import assert from 'node:assert/strict';
import { QUOTA, startWithQuota } from '../fixtures/quota.js';
import { stopWorker } from '../support/browser.js';
import { inDatabase } from '../support/database.js';
import { SILENCE } from '../support/site.js';
import { assertHas, inAll, inSoak, start, texts, topic } from '../support/suite.js';

const MB = 1 << 20;

/** Starts a site whose quota leaves about 1 MB free, and queues one write while the server is down. */
async function startNearQuota(t) {
  const { site, tab } = await startWithQuota(t);
  await tab.page.evaluate(async (target) => {
    const { usage } = await navigator.storage.estimate();
    await (await caches.open('app')).put(
      '/ballast',
      new Response(new Uint8Array(target - usage).map(() => Math.random() * 256)),
    );
  }, QUOTA - MB);
  site.down = true;
  await tab.queue('POST', '/api/notes', 'older');
  return { site, tab };
}

/** Runs in the page: a write of that many incompressible bytes, and how long its answer took. */
async function writeNoise(size) {
  const body = new Uint8Array(size).map(() => Math.random() * 256);
  const began = performance.now();
  return { ...(await window.write('POST', '/api/noise', body)), ms: Math.round(performance.now() - began) };
}

/** Runs in the page. Copies the one stored write, which has no body, until there are `count`. */
function multiply(count) {
  return window.withStores('readwrite', async ({ writes, notes }) => {
    const [record, head] = await Promise.all([window.result(writes.getAll()), window.result(notes.get('head'))]);
    const write = JSON.parse(record[0]);
    const lastSeq = write.seq + count - 1;
    for (let seq = write.seq + 1; seq <= lastSeq; seq++) {
      writes.put(JSON.stringify({ ...write, seq, id: crypto.randomUUID() }), `${seq}`.padStart(16, '0'));
    }
    notes.put(JSON.stringify({ ...JSON.parse(head), lastSeq, count }), 'head');
  });
}

topic('Limits', () => {
  inSoak('while paused, a body over 1 GiB gets 413, and nothing is stored or sent', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'older');
    const { refusal, reply, ms } = await tab.page.evaluate(async () => {
      const body = new Blob([...Array(1024).fill(new Blob([new Uint8Array(1 << 20)])), '!']);
      const began = performance.now();
      const refusal = await window.write('POST', '/api/videos', body);
      const ms = Math.round(performance.now() - began);
      return { refusal, ms, reply: await window.ask({ type: 'ENQUEUE', method: 'POST', url: '/api/videos', body }) };
    });
    t.diagnostic(`refused in ${ms} ms`);
    assert.deepEqual([refusal.status, refusal.json.error, reply.code], [413, 'too-large', 'too-large']);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['older']);
  });

  inAll('offline, 5 MB with 1 MB free gets 507; filled to the brim by small writes, all still go', async (t) => {
    const { site, tab } = await startNearQuota(t);
    const large = await tab.page.evaluate(writeNoise, 5 * MB);
    t.diagnostic(`refused in ${large.ms} ms`);
    assert.deepEqual([large.status, large.json.error], [507, 'storage-failed']);
    assert.match(large.json.message, /quota/i);

    const accepted = [];
    for (const size of [50_000, 4000, 100]) {
      const send = () => tab.page.evaluate(writeNoise, size);
      let answer = await send();
      for (; answer.queued; answer = await send()) accepted.push(answer.queued);
      assertHas(answer, { status: 507 });
    }
    t.diagnostic(`${accepted.length} writes filled it`);
    assert.ok(accepted.length > 3);
    await stopWorker(tab.page);
    site.down = false;
    await tab.drained();
    assert.equal(site.effects[0].text, 'older');
    assert.deepEqual(
      site.effects.slice(1).map(({ key }) => key),
      accepted,
    );
  });

  inSoak('write 100,001 gets 507 while paused, is stored once there is room, and else goes unstored', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    const first = await tab.queue('POST', '/api/notes');
    await stopWorker(tab.page);
    await inDatabase(tab, multiply, 99_999);
    const last = await tab.queue('POST', '/api/notes', 'the last that fits');
    for (const moment of ['while the backlog loads', 'once it has loaded']) {
      const refusal = await tab.page.evaluate(writeNoise, 10);
      t.diagnostic(`refused in ${refusal.ms} ms, ${moment}`);
      assert.deepEqual([refusal.status, refusal.json.error], [507, 'queue-full']);
      assertHas(await tab.ask('ENQUEUE', { method: 'POST', url: '/api/notes' }), { code: 'queue-full' });
      assert.equal((await tab.tell('GET_QUEUED_REQUESTS', { limit: 1 })).total, 100_000);
    }
    await tab.tell('DISCARD_REQUEST', { id: first });
    const next = await tab.queue('POST', '/api/notes');
    assert.deepEqual(
      (await tab.list({ after: last })).map(({ id }) => id),
      [next],
    );

    site.rule = ({ path }) => (path === '/api/notes' ? SILENCE : undefined);
    await tab.resume();
    assertHas(await tab.write('POST', '/api/notes', 'would pass the queue'), { status: 507 });
    assertHas(await tab.write('POST', '/api/tags', 'unstored'), { status: 201, queued: null });
    assert.deepEqual(
      site.effects.map(({ text, key, headers }) => [text, key, headers.authorization]),
      [['unstored', undefined, 'Bearer T1']],
    );
  });
});
