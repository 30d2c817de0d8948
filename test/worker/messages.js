import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { stopWorker } from '../support/browser.js';
import { CUT_AFTER } from '../support/site.js';
import { assertHas, inAll, inChromium, inWorker, keyCount, NEVER, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const UNKNOWN = randomUUID();
const note = (fields) => ({ url: '/api/notes', method: 'POST', ...fields });

/** [type, fields, the error's code, what its message must name] */
const BAD_MESSAGES = [
  ['SET_TOKEN', {}, 'bad-message', 'token'],
  ['SET_TOKEN', { token: 7 }, 'bad-message', 'token'],
  ['SET_TOKEN', { token: '' }, 'bad-message', 'token'],
  ['SET_TOKEN', { token: 'two\nlines' }, 'bad-message', 'token'],
  ['SET_TOKEN', { token: 'ключ' }, 'bad-message', 'token'],
  ['SET_TOKEN', { token: 'T', account: {} }, 'bad-message', 'account'],
  ['SET_TOKEN', { token: 'T', headers: { 'Not a name': 'x' } }, 'bad-message', 'header'],
  ['GET_QUEUED_REQUESTS', { state: 'pending' }, 'bad-message', 'state'],
  ['GET_QUEUED_REQUESTS', { limit: -1 }, 'bad-message', 'limit'],
  ['GET_QUEUED_REQUESTS', { limit: 'ten' }, 'bad-message', 'limit'],
  ['GET_QUEUED_REQUESTS', { after: {} }, 'bad-message', 'after'],
  ['GET_REQUEST', {}, 'bad-message', 'id'],
  ['GET_REQUEST', { id: 7 }, 'bad-message', 'id'],
  ['GET_REQUEST', { id: UNKNOWN }, 'not-found', UNKNOWN],
  ['RETRY_REQUEST', { id: UNKNOWN }, 'not-found', UNKNOWN],
  ['DISCARD_REQUEST', { id: UNKNOWN }, 'not-found', UNKNOWN],
  ['DISCARD_REQUEST', {}, 'bad-message', 'id'],
  ['ENQUEUE', { method: 'POST' }, 'bad-message', 'url'],
  ['ENQUEUE', { url: '/api/notes' }, 'bad-message', 'method'],
  ['ENQUEUE', note({ method: 'GET' }), 'bad-message', 'method'],
  ['ENQUEUE', note({ url: 'http://' }), 'bad-message', 'url'],
  ['ENQUEUE', note({ url: '/elsewhere' }), 'no-route', '/elsewhere'],
  ['ENQUEUE', note({ url: '/api/../elsewhere' }), 'no-route', '/elsewhere'],
  ['ENQUEUE', note({ id: 'note-1' }), 'bad-message', 'UUID'],
  ['ENQUEUE', note({ headers: 'Accept: */*' }), 'bad-message', 'header'],
  ['ENQUEUE', note({ headers: { 'X-Name': 'Привет' } }), 'bad-message', 'header'],
  ['ENQUEUE', note({ body: 7 }), 'bad-message', 'body'],
  ['ENQUEUE', note({ kind: 7 }), 'bad-message', 'kind'],
  ['ENQUEUE', note({ lane: [] }), 'bad-message', 'lane'],
  ['ENQUEUE', note({ priority: 'high' }), 'bad-message', 'priority'],
  ['ENQUEUE', note({ dependsOn: UNKNOWN }), 'bad-message', 'dependsOn'],
  ['ENQUEUE', note({ dependsOn: [UNKNOWN] }), 'bad-dependency', UNKNOWN],
  ['ENQUEUE', note({ id: UNKNOWN, dependsOn: [UNKNOWN] }), 'bad-dependency', UNKNOWN],
  ['GET_OUTCOMES', { limit: 'all' }, 'bad-message', 'limit'],
  ['ACK_OUTCOMES', {}, 'bad-message', 'upTo'],
  ['ACK_OUTCOMES', { upTo: '3' }, 'bad-message', 'upTo'],
  ['SET_SETTINGS', { paused: 'yes' }, 'bad-message', 'paused'],
  ['SET_SETTINGS', { retry: { maxRetries: -1 } }, 'bad-message', 'maxRetries'],
  ['SET_SETTINGS', { retry: { maxRetry: 1 } }, 'bad-message', 'maxRetry'],
  ['WAKE', { online: 'yes' }, 'bad-message', 'online'],
];

topic('Messages', () => {
  inChromium('a bad message gets an ERROR that names the cause, and changes nothing', async (t) => {
    const { site, tab } = await start(t);
    const wrong = [];
    for (const [type, fields, code, cause] of BAD_MESSAGES) {
      const reply = await tab.ask(type, fields);
      if (reply.code !== code || !new RegExp(cause, 'i').test(reply.message))
        wrong.push(JSON.stringify([type, fields, reply]));
    }
    assert.deepEqual(wrong, []);
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
    assert.deepEqual(
      site.arrivals.map(({ headers }) => headers.authorization),
      ['Bearer T1'],
    );
  });

  inChromium('values that JSON cannot hold get an ERROR, not an empty body', async (t) => {
    const { site, tab } = await start(t);
    const codes = await tab.page.evaluate(async () => {
      const loop = {};
      loop.self = loop;
      const fields = [{ body: loop }, { meta: loop }, { body: { n: 1n } }, { meta: 1n }, { body: new Map([['a', 1]]) }];
      const ask = (field) => window.ask({ type: 'ENQUEUE', url: '/api/notes', method: 'POST', ...field });
      return (await Promise.all(fields.map(ask))).map(({ code }) => code);
    });
    assert.deepEqual(codes, Array(5).fill('bad-message'));
    assert.equal(site.arrivals.length, 0);
  });

  inAll('with no port, the reply goes to the sending page alone', async (t) => {
    const { tab, open } = await start(t);
    const other = await open();
    await tab.page.evaluate(() => navigator.serviceWorker.controller.postMessage({ type: 'GET_QUEUED_REQUESTS' }));
    assertHas(await tab.event('QUEUED_REQUESTS'), { requests: [], total: 0 });
    assert.deepEqual(await other.events('QUEUED_REQUESTS'), []);
  });

  inAll('ENQUEUE takes each kind of body, and gives kind and meta back in every event', async (t) => {
    const { site, tab } = await start(t);
    const labels = { kind: 'note.create', meta: { local: 7, text: 'é😀' } };
    site.answer(500);
    const id = await tab.enqueue('POST', 'api/notes', { a: 'é' }, labels);
    for (const type of ['REQUEST_SYNC_FAILED', 'REQUEST_SYNCED']) assertHas(await tab.event(type, { id }), labels);
    assertHas((await tab.outcomes())[0], labels);
    await tab.page.evaluate(async () => {
      const bytes = Uint8Array.of(0, 255, 128, 7);
      for (const body of ['é', new Blob([bytes], { type: 'image/png' }), bytes.buffer, bytes.subarray(1, 3), null]) {
        await window.ask({ type: 'ENQUEUE', method: 'POST', url: '/api/notes', body });
      }
    });
    await tab.drained();
    assert.deepEqual(
      site.effects.map(({ bytes }) => bytes.toString('hex')),
      ['7b2261223a22c3a9227d', 'c3a9', '00ff8007', '00ff8007', 'ff80', ''],
    );
    assert.deepEqual(
      [0, 2].map((i) => site.effects[i].headers['content-type']),
      ['application/json', 'image/png'],
    );
  });

  inChromium('repeating an id adds nothing: at once, in upper case, after a restart or after delivery', async (t) => {
    const { site, tab } = await start(t);
    const id = randomUUID();
    const repeat = (as = id) => tab.enqueue('PUT', '/api/notes/1', 'a', { id: as });
    await tab.pause();
    await Promise.all([repeat(), repeat(), repeat(id.toUpperCase())]);
    await stopWorker(tab.page);
    await repeat();
    await tab.resume();
    await tab.tell('ACK_OUTCOMES', { upTo: (await tab.event('REQUEST_SYNCED')).seq });
    await stopWorker(tab.page);
    assert.equal(await repeat(), id);
    await tab.tell('FLUSH_QUEUE');
    assert.equal(site.arrivals.length, 1);
  });

  inChromium('the listing is oldest first, and can be filtered and paged', async (t) => {
    const { site, tab } = await start(t);
    site.answer(422);
    const failed = await tab.enqueue('POST', '/api/notes', 'failed');
    await tab.reaches(failed, { state: 'failed' });
    await tab.pause();
    const before = Date.now();
    const queued = await tab.queue('PUT', '/api/notes/1', { a: 'é' }, { headers: { 'X-App': 'mine' } });
    const blocked = await tab.queue('DELETE', `/api/notes/${failed}`);
    const ids = async (options) => (await tab.list(options)).map(({ id }) => id);
    assert.deepEqual(await ids(), [failed, queued, blocked]);
    assert.deepEqual(await ids({ state: 'blocked' }), [blocked]);
    assert.deepEqual(await ids({ after: failed, limit: 1 }), [queued]);
    assert.equal((await tab.tell('GET_QUEUED_REQUESTS', { limit: 1 })).total, 3);
    assert.deepEqual(
      (await tab.list({ withBody: true })).map(({ body }) => body),
      ['failed', '{"a":"é"}', null],
    );

    const listed = (await tab.list())[1];
    assertHas(listed, {
      url: `${site.url}/api/notes/1`,
      method: 'PUT',
      retries: 0,
      state: 'queued',
      maybeApplied: false,
    });
    assertHas(listed, { dependsOn: [], lane: site.url, bodySize: 10, body: undefined });
    assertHas(listed.headers, { 'x-app': 'mine', 'content-type': 'application/json' });
    assert.ok(listed.timestamp >= before - 1000 && listed.timestamp <= Date.now() + 1000);
    const status = await tab.tell('GET_STATUS');
    assertHas(status, { totalQueued: 3, isSyncing: false, current: null, paused: true, pull: null });
    assert.deepEqual(status.counts, { queued: 1, blocked: 1, running: 0, failed: 1, conflict: 0 });
  });

  inChromium('a running write shows in the status, and is not discarded if it arrives', async (t) => {
    const { site, tab } = await start(t);
    const held = site.hold();
    const id = await tab.enqueue('POST', '/api/notes', 'a');
    const behind = await tab.enqueue('POST', '/api/notes', 'b');
    await held.arrived;
    assert.equal((await tab.event('QUEUE_STATUS', { isSyncing: true })).current.id, id);
    assertHas(await tab.ask('RETRY_REQUEST', { id }), { code: 'wrong-state' });
    const discarding = tab.ask('DISCARD_REQUEST', { id });
    await tab.tell('DISCARD_REQUEST', { id: behind });
    assertHas(await tab.event('REQUEST_SYNC_FAILED', { id: behind }), { reason: 'discarded', willRetry: false });
    held.release();
    assertHas(await discarding, { code: 'wrong-state' });
    assertHas(await tab.event('SYNC_COMPLETE'), { successCount: 1, remaining: 0 });
    await until(async () => (await tab.events('QUEUE_STATUS')).at(-1).totalQueued === 0);
    assert.deepEqual(texts(site.arrivals), ['a']);
  });

  inChromium('a running write is discarded once its attempt has failed, with all that need it', async (t) => {
    const { site, tab } = await start(t);
    const held = site.hold();
    const id = await tab.enqueue('POST', '/api/notes', 'a');
    const child = await tab.enqueue('POST', `/api/notes/${id}/tags`, 'b');
    const grandchild = await tab.enqueue('PUT', `/api/tags/${child}`, 'c');
    await tab.enqueue('POST', '/api/notes', 'd');
    await held.arrived;
    const discarding = tab.tell('DISCARD_REQUEST', { id, withDependants: true });
    assert.deepEqual((await tab.request(id)).dependants, [child, grandchild]);
    held.release(500);
    await discarding;
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'd']);
  });

  inChromium('RETRY_ALL leaves a write that may have arrived', async (t) => {
    const { site, tab } = await start(t, { honoursKeys: false });
    site.answer(422, 504, 422);
    for (const text of 'abc') await tab.reaches(await tab.enqueue('POST', '/api/notes', text), { state: 'failed' });
    assert.equal((await tab.tell('RETRY_ALL')).count, 2);
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), [...'abcac']);
  });

  inChromium('the user is needed only once the app has had no token to give', async (t) => {
    const refreshToken = () => new Promise((resolve) => self.seen.push(resolve));
    const { site, tab } = await start(t, { config: { refreshToken, retry: NEVER } });
    site.answer(401);
    await tab.queue('POST', '/api/notes', 'a');
    await until(() => inWorker(tab, () => self.seen.length));
    assertHas(await tab.ask('GET_STATUS'), { waitingFor: 'token', needsSignIn: false });
    await inWorker(tab, () => self.seen[0](null));
    await tab.event('QUEUE_STATUS', { waitingFor: 'token', needsSignIn: true });
  });

  inChromium('a retried write keeps its key only if it may have been applied and its body is the same', async (t) => {
    const { site, tab } = await start(t);
    for (const [answers, correction, keys] of [
      [[422], {}, 2],
      [[CUT_AFTER, 422], {}, 1],
      [[CUT_AFTER, 422], { body: 'a' }, 1],
      [[CUT_AFTER, 422], { body: 'b' }, 2],
    ]) {
      site.arrivals = [];
      site.answer(...answers);
      const id = await tab.enqueue('POST', '/api/notes', 'a');
      await tab.reaches(id, { state: 'failed' });
      await tab.tell('RETRY_REQUEST', { id, ...correction });
      await tab.event('REQUEST_SYNCED', { id });
      assert.deepEqual([keyCount(site.arrivals), site.arrivals.at(-1).text], [keys, correction.body ?? 'a']);
    }
  });

  inChromium('a retried write has its old place, its corrections, and real ids in them', async (t) => {
    const { site, tab } = await start(t);
    site.answer(201, 412);
    const parent = await tab.enqueue('POST', '/api/folders');
    const id = await tab.enqueue('PUT', '/api/notes/1', { a: 1 }, { headers: { 'If-Match': '"1"', 'X-Old': 'yes' } });
    await tab.reaches(id, { state: 'conflict' });
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'later');
    await tab.tell('RETRY_REQUEST', { id, body: { folder: parent }, headers: { 'If-Match': '"2"', 'X-Old': null } });
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.effects), ['', '{"folder":1}', 'later']);
    assertHas(site.effects[1].headers, { 'if-match': '"2"', 'x-old': undefined });
  });
});
