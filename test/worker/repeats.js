import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { CUT_AFTER, Site } from '../support/site.js';
import { assertHas, inAll, inChromium, keyCount, lines, NEVER, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';
import { isWrite, queueOffline, sendQueued, startPlain } from './plain-site.js';

const TIMED_OUT = { status: 504, effect: true };
const UNCONFIRMED = { state: 'failed', reason: 'unconfirmed', maybeApplied: true };

topic('Repeats', () => {
  inAll('a POST that gets 504 or is cut, with the server up, is left for the app to settle', async (t) => {
    const { site, tab } = await startPlain(t);
    site.answer(TIMED_OUT, CUT_AFTER);
    assertHas(await tab.write('POST', '/api/direct', 'a'), { status: 504, queued: null });
    const postError = () => window.write('POST', '/api/direct', 'b').catch(({ name }) => name);
    assert.equal(await tab.page.evaluate(postError), 'TypeError');
    await tab.drained();

    const ids = [];
    for (const [answer, cause] of [
      [TIMED_OUT, /504/],
      [{ status: 524, effect: true }, /524/],
      [CUT_AFTER, /connection was cut/],
    ]) {
      site.answer(answer);
      ids.push(await sendQueued(tab, 'POST', '/api/notes', `${ids.length}`));
      const { error } = await tab.reaches(ids.at(-1), UNCONFIRMED);
      assert.match(error, cause);
      assert.match(error, /confirmRequest or retryRequest.*idempotencyHeader/);
      assert.doesNotMatch(error, /CORS/);
    }
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), ['a', 'b', '0', '1', '2']);

    const edit = await tab.queue('PATCH', `/api/notes/${ids[0]}`, 'edit');
    assertHas(await tab.ask('CONFIRM_REQUEST', { id: edit }), { code: 'wrong-state' });
    await tab.tell('CONFIRM_REQUEST', { id: ids[0], serverId: 3 });
    await tab.event('REQUEST_SYNCED', { id: ids[0], status: 0, serverId: 3, maybeRepeated: false });
    await tab.event('REQUEST_SYNCED', { id: edit });
    await tab.tell('CONFIRM_REQUEST', { id: ids[1] });
    await tab.tell('RETRY_REQUEST', { id: ids[2] });
    await tab.event('REQUEST_SYNCED', { id: ids[2], maybeRepeated: true });
    await tab.drained();
    assert.deepEqual(lines(site.arrivals).slice(5), ['PATCH /api/notes/3 edit', 'POST /api/notes 2']);
  });

  inChromium('a write goes again by itself where that is safe, and says if it may have been repeated', async (t) => {
    const { site, tab } = await startPlain(t);
    const repeats = async (answer, maybeRepeated, ...write) => {
      site.answer(answer);
      const synced = await tab.event('REQUEST_SYNCED', { id: await tab.queue(...write) });
      assertHas(synced, { maybeRepeated }, write[1]);
    };
    await repeats(CUT_AFTER, true, 'PUT', '/api/put');
    await repeats(TIMED_OUT, true, 'DELETE', '/api/delete');
    for (const status of [500, 502, 503]) await repeats(status, true, 'POST', `/api/${status}`);
    await repeats(429, false, 'POST', '/api/429');
    await repeats(CUT_AFTER, false, 'POST', '/api/own-key', 'a', { headers: { 'Idempotency-Key': 'k1' } });

    site.answer({ headers: { 'Idempotency-Key': 'another' } }, TIMED_OUT);
    await tab.write('POST', '/api/wrong-echo');
    assertHas(await tab.write('POST', '/api/still-unsafe'), { status: 504 });
    site.answer(({ headers }) => ({ headers: { 'Idempotency-Key': headers['idempotency-key'] } }));
    await tab.write('POST', '/api/echo');
    await repeats(CUT_AFTER, false, 'POST', '/api/after-echo');
    await stopWorker(tab.page);
    await repeats(CUT_AFTER, false, 'POST', '/api/after-restart');
  });

  inChromium('naming idempotencyHeader makes a repeat safe, and quoteKey: false drops the quotes', async (t) => {
    const { site, tab } = await startPlain(t, { route: { idempotencyHeader: 'X-Key', quoteKey: false } });
    site.answer(CUT_AFTER);
    const id = await tab.queue('POST', '/api/notes');
    await tab.event('REQUEST_SYNCED', { id, maybeRepeated: false });
    assert.deepEqual(
      site.arrivals.map(({ headers }) => headers['x-key']),
      [id, id],
    );
  });

  inAll('another origin gets no key by default, so its CORS rules need not allow one', async (t) => {
    const api = await Site.start(t, { honoursKeys: false, cors: { 'Access-Control-Allow-Headers': 'content-type' } });
    const { tab } = await startPlain(t, { route: { prefix: `${api.url}/api/` } });
    assertHas(await tab.write('POST', `${api.url}/api/notes`, { n: 1 }), { status: 201 });
    const id = await queueOffline(api, tab, 'POST', `${api.url}/api/notes`, { n: 2 });
    api.down = false;
    await tab.event('REQUEST_SYNCED', { id });
    api.answer(CUT_AFTER);
    const cut = await sendQueued(tab, 'POST', `${api.url}/api/notes`, { n: 3 });
    assert.match((await tab.reaches(cut, UNCONFIRMED)).error, /connection was cut.*CORS/);
    assert.deepEqual(
      api.arrivals.map(({ key }) => key),
      [undefined, undefined, undefined],
    );
  });

  inAll('a worker stopped with a POST on the wire leaves it unconfirmed, and repeats a PUT', async (t) => {
    const { site, tab } = await startPlain(t);
    const stoppedWhileSending = async (method) => {
      const held = site.hold();
      const id = await tab.enqueue(method, `/api/${method}`);
      await held.arrived;
      await stopWorker(tab.page);
      held.release();
      await tab.tell('WAKE');
      return id;
    };
    const { error } = await tab.reaches(await stoppedWhileSending('POST'), UNCONFIRMED);
    assert.match(error, /stopped the worker.*confirmRequest/);
    await tab.event('REQUEST_SYNCED', { id: await stoppedWhileSending('PUT') });
    assert.deepEqual(lines(site.arrivals), ['POST /api/POST', 'PUT /api/PUT', 'PUT /api/PUT']);
  });

  inChromium('a stopped worker doubts neither a write just queued offline nor one behind the wire', async (t) => {
    const { site, tab } = await startPlain(t);
    for (const body of 'abc') {
      await queueOffline(site, tab, 'POST', '/api/notes', body);
      await stopWorker(tab.page);
    }
    site.down = false;
    await tab.drained();

    await tab.pause();
    const onWire = await tab.queue('POST', '/api/notes', 'd');
    const behind = await tab.queue('POST', '/api/notes', 'e');
    const held = site.hold();
    await tab.resume();
    await held.arrived;
    await stopWorker(tab.page);
    held.release();
    await tab.reaches(onWire, UNCONFIRMED);
    await tab.event('REQUEST_SYNCED', { id: behind });
    assert.deepEqual(texts(site.arrivals), [...'abcde']);
  });

  inChromium('an outage of 521s fails nothing, and the probe finds the way back', async (t) => {
    const { site, tab } = await startPlain(t, { retry: { baseDelayMs: 10, maxDelayMs: 20, maxRetries: 1 } });
    site.rule = () => 521;
    for (const body of 'abc') await tab.queue('POST', '/api/notes', body);
    await until(() => site.reads.length > 24);
    assert.ok(site.arrivals.length < site.reads.length / 2, `${site.arrivals.length} of ${site.reads.length}`);
    site.rule = () => undefined;
    await tab.drained();
    assert.deepEqual(texts(site.effects), [...'abc']);
  });

  inChromium('a server that drops every HEAD does not stall the queue', async (t) => {
    const { site, tab } = await startPlain(t);
    site.rule = (request) => (isWrite(request) ? undefined : { cut: true });
    for (const body of 'ab') await queueOffline(site, tab, 'POST', '/api/notes', body);
    site.down = false;
    await tab.drained();
    assertHas(await tab.write('POST', '/api/notes', 'c'), { status: 201 });
    assert.deepEqual(texts(site.arrivals), [...'abc']);
  });

  inChromium('after an outage, a new write does not sit out the old backoff', async (t) => {
    const { site, tab } = await startPlain(t, { retry: NEVER });
    await tab.reaches(await queueOffline(site, tab, 'POST', '/api/notes', 'a'), { reason: 'network-error' });
    site.down = false;
    await tab.write('POST', '/api/notes', 'b');
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), [...'ab']);
  });

  inChromium('after twelve failed flushes offline, a 500 waits the base delay', async (t) => {
    const MINUTE = 60_000;
    const { site, tab } = await startPlain(t, { retry: { baseDelayMs: MINUTE, maxDelayMs: 60 * MINUTE, jitter: 0 } });
    const id = await queueOffline(site, tab, 'POST', '/api/notes');
    for (let i = 0; i < 12; i++) await tab.tell('FLUSH_QUEUE');
    site.answer(500);
    site.down = false;
    await tab.tell('FLUSH_QUEUE');
    const { nextAttemptAt } = await tab.reaches(id, { reason: 'server-error', state: 'queued' });
    assert.equal(Math.round((nextAttemptAt - site.arrivals[0].at) / MINUTE), 1);
  });

  inChromium('a write that may have been applied gets a new key after a 412 or a change, and only then', async (t) => {
    const { site, tab } = await startPlain(t);
    const id = await queueOffline(site, tab, 'PUT', '/api/notes/1', 'a', { headers: { 'If-Match': '"1"' } });
    site.answer(412, 422);
    site.down = false;
    await tab.reaches(id, { state: 'conflict', maybeApplied: true });
    await tab.tell('RETRY_REQUEST', { id, headers: { 'If-Match': '"2"' } });
    await tab.reaches(id, { state: 'failed' });
    assert.equal(site.arrivals[1].headers['if-match'], '"2"');
    assert.equal(keyCount(site.arrivals), 2);
    await tab.tell('DISCARD_REQUEST', { id });

    for (const [change, keys] of [
      [{}, 1],
      [{ headers: { 'X-Note': 'b' } }, 1],
      [{ body: 'a' }, 1],
      [{ body: 'b' }, 2],
      [{ url: '/api/notes?signature=2' }, 2],
    ]) {
      await tab.pause();
      const doubted = await tab.queue('POST', '/api/notes?signature=1', 'a');
      site.arrivals = [];
      site.answer(TIMED_OUT);
      await tab.resume();
      await tab.reaches(doubted, UNCONFIRMED);
      await tab.tell('RETRY_REQUEST', { id: doubted, ...change });
      await tab.event('REQUEST_SYNCED', { id: doubted });
      assert.equal(keyCount(site.arrivals), keys, JSON.stringify(change));
    }
  });

  inChromium('a retry takes a new URL if it is on a route', async (t) => {
    const { site, tab } = await startPlain(t);
    site.answer(403);
    const id = await sendQueued(tab, 'PUT', '/api/files/1?signature=old', 'a');
    await tab.reaches(id, { state: 'failed' });
    assertHas(await tab.ask('RETRY_REQUEST', { id, url: '/elsewhere/1' }), { type: 'ERROR', code: 'no-route' });
    await tab.tell('RETRY_REQUEST', { id, url: '/api/files/1?signature=new' });
    await tab.event('REQUEST_SYNCED', { id, url: `${site.url}/api/files/1?signature=new` });
    assert.deepEqual(lines(site.effects), ['PUT /api/files/1?signature=new a']);
  });

  inChromium('coalesce merges plain PATCHes, but never one with an operator', async (t) => {
    const { site, tab } = await startPlain(t, { route: { coalesce: true } });
    await tab.pause();
    const operators = [{ 'stock+': 1 }, { '+tags': 'a' }, { $inc: 1 }].flatMap((body) => [body, body]);
    for (const body of operators) await tab.queue('PATCH', '/api/items/1', body);
    for (const stock of [1, 2]) await tab.queue('PATCH', '/api/items/2', { stock });
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals).map(JSON.parse), [...operators, { stock: 2 }]);
  });
});
