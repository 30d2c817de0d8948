import assert from 'node:assert/strict';
import { CUT_AFTER, SILENCE, Site, STALL } from '../support/site.js';
import {
  assertHas,
  BEARER,
  browserName,
  inAll,
  inChromium,
  inWorker,
  KEYED,
  keyCount,
  lines,
  NEVER,
  routeTo,
  start,
  texts,
  topic,
} from '../support/suite.js';
import { until } from '../support/until.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

topic('A caught write', () => {
  inAll("the caller gets the server's answer unchanged, and the outbox forgets the write", async (t) => {
    const { site, tab } = await start(t);
    site.answer({ status: 201, body: 'créé', headers: { 'Content-Type': 'text/x-odd', 'X-Server': 'yes' } });
    site.answer(204, { status: 205, body: '' });
    const answer = await tab.write('POST', '/api/notes?a=1', { text: 'a' }, { headers: { 'X-App': 'mine' } });
    assertHas(answer, { status: 201, text: 'créé', queued: null });
    assertHas(answer.headers, { 'content-type': 'text/x-odd', 'x-server': 'yes' });
    assertHas(site.arrivals[0], { path: '/api/notes?a=1', text: '{"text":"a"}' });
    assertHas(site.arrivals[0].headers, { authorization: 'Bearer T1', 'x-app': 'mine' });
    assert.match(JSON.parse(site.arrivals[0].headers['idempotency-key']), UUID);
    assertHas(await tab.write('DELETE', '/api/notes/1'), { status: 204, text: '' });
    assertHas(await tab.write('PUT', '/api/notes/2', 'a'), { status: 205, text: '' });

    site.answer({ body: 'x'.repeat(300_000) });
    assert.equal((await tab.write('POST', '/api/long')).text.length, 300_000);
    await tab.drained();
    assert.deepEqual(await tab.outcomes(), []);
    assert.deepEqual(await tab.events('REQUEST_SYNCED'), []);
  });

  inAll('with the server unreachable, fetch and XHR get 202, and the writes arrive later in order', async (t) => {
    const { site, tab } = await start(t);
    site.down = true;
    const { status, json, queued } = await tab.write('POST', '/api/notes', 'fetch');
    assert.equal(status, 202);
    assert.match(queued, UUID);
    assert.deepEqual(json, { queued: true, id: queued, reason: 'offline' });
    const byXhr = await tab.page.evaluate(async () => {
      const xhr = new XMLHttpRequest();
      xhr.open('PUT', '/api/notes/1');
      await new Promise((resolve) => {
        xhr.onloadend = resolve;
        xhr.send('xhr');
      });
      return { status: xhr.status, id: xhr.getResponseHeader('Outbox-Queued') };
    });
    assert.equal(byXhr.status, 202);

    site.down = false;
    const synced = await tab.event('REQUEST_SYNCED', { id: queued });
    assertHas(synced, { url: `${site.url}/api/notes`, method: 'POST', status: 201, serverId: 1 });
    assertHas(synced.response, { status: 201, body: '{"id":1}' });
    await tab.event('REQUEST_SYNCED', { id: byXhr.id });
    assert.deepEqual(texts(site.arrivals), ['fetch', 'xhr']);
  });

  inAll('a write is committed with strict durability before it is sent or called queued', async (t) => {
    const { site, tab } = await start(t, {
      setUp: () => {
        const open = indexedDB.open.bind(indexedDB);
        indexedDB.open = (...args) => {
          const request = open(...args);
          const record = ({ target }) => target.mode === 'readwrite' && self.seen.push(target.durability);
          request.addEventListener('success', () => request.result.addEventListener('complete', record, true));
          return request;
        };
        const { fetch } = self;
        self.fetch = (...args) => {
          self.seen.push('sent');
          return fetch(...args);
        };
      },
    });
    const steps = () => inWorker(tab, () => self.seen.splice(0));
    await steps();
    await tab.write('POST', '/api/notes', 'a');
    assert.match((await steps()).join(), /^(\w+,)*strict,sent/);
    await tab.pause();
    await steps();
    await tab.queue('POST', '/api/notes', 'b');
    assert.ok((await steps()).includes('strict'));
    assert.equal(site.arrivals.length, 1);
  });

  inAll('a lower-case method, a fragment, a bare prefix and a pasted token work as the clean form', async (t) => {
    const { site, tab } = await start(t, { signIn: { token: ' Bearer T1\r\n' } });
    await tab.pause();
    await tab.queue('patch', '/api/notes/1#top', 'a');
    await tab.queue('POST', '/api', 'b');
    await tab.enqueue('patch', '/api/notes/2#top', 'c');
    assertHas((await tab.list())[0], { method: 'PATCH', url: `${site.url}/api/notes/1` });
    await tab.resume();
    await tab.drained();
    assert.deepEqual(lines(site.arrivals), ['PATCH /api/notes/1 a', 'POST /api b', 'PATCH /api/notes/2 c']);
    for (const { headers } of site.arrivals) assert.equal(headers.authorization, 'Bearer T1');
  });

  inAll('a server that never answers: 202, and the attempt is aborted and repeated', async (t) => {
    const { site, tab } = await start(t, { route: { ...KEYED, respondWithinMs: 200, timeoutMs: 1500 } });
    site.answer(SILENCE);
    const id = await tab.queue('POST', '/api/notes', 'a');
    await tab.event('REQUEST_SYNCED', { id });
    await until(() => site.arrivals[0].closed);
    assert.deepEqual([site.arrivals.length, keyCount(site.arrivals)], [2, 1]);
    assert.equal(site.effects.length, 1);
  });

  inAll('an answer that stalls mid-body is aborted, and kept as a delivery that was cut', async (t) => {
    const { site, tab } = await start(t, { route: { respondWithinMs: 0, timeoutMs: 1500 } });
    site.answer(STALL);
    const { response } = await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/notes', 'a') });
    assertHas(response, { status: 201, cut: true });
    await until(() => site.arrivals[0].closed);
    assert.equal(site.arrivals.length, 1);
  });

  inAll('a commit and then a cut has one effect; two identical POSTs have two', async (t) => {
    const { site, tab } = await start(t, { route: KEYED });
    site.answer(CUT_AFTER);
    const id = await tab.queue('POST', '/api/notes', 'a');
    assertHas(await tab.event('REQUEST_SYNC_FAILED', { id }), {
      reason: 'network-error',
      willRetry: true,
      maybeApplied: true,
    });
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual([site.arrivals.length, site.effects.length], [2, 1]);

    await tab.page.evaluate(() => Promise.all([1, 2].map(() => window.write('POST', '/api/notes', 'a'))));
    await tab.drained();
    assert.deepEqual([keyCount(site.arrivals), site.effects.length], [3, 3]);
  });

  inAll("the browser's own silent resend on a reused connection has one effect", async (t) => {
    const { site, tab } = await start(t, { keepAlive: true });
    await tab.write('POST', '/api/notes', 'warm');
    site.answer(CUT_AFTER);
    await tab.write('POST', '/api/notes', 'a');
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['warm', 'a', 'a']);
    assert.deepEqual(texts(site.effects), ['warm', 'a']);
  });

  inChromium(
    "the app's own key is kept, repeating it joins the stored write, and other bytes are refused",
    async (t) => {
      const { site, tab } = await start(t);
      const init = { headers: { 'Idempotency-Key': 'order-7' } };
      await tab.pause();
      const id = await tab.queue('POST', '/api/orders', 'a', init);
      assert.equal(await tab.queue('POST', '/api/orders', 'a', init), id);
      assert.equal((await tab.write('POST', '/api/orders', 'b', init)).json.error, 'key-reused');
      await tab.resume();
      await tab.drained();
      assert.deepEqual(
        site.arrivals.map(({ headers, text }) => [headers['idempotency-key'], text]),
        [['order-7', 'a']],
      );
    },
  );

  inAll('a write whose page has gone counts as queued, whatever its answer', async (t) => {
    const { site, tab, open } = await start(t);
    for (const status of [201, 422]) {
      const leaving = await open();
      const held = site.hold();
      await leaving.page.evaluate(() => void window.write('POST', '/api/notes', 'a'));
      await held.arrived;
      await leaving.close();
      await until(() => inWorker(tab, async () => (await clients.matchAll()).length === 1));
      held.release(status);
      await until(async () => (await tab.outcomes()).some((outcome) => outcome.status === status));
    }
    assertHas((await tab.list())[0], { state: 'failed', reason: 'rejected' });
    assert.equal(site.arrivals.length, 2);
  });

  inAll('aborting the fetch does not withdraw the write', async (t) => {
    const { site, tab } = await start(t);
    const held = site.hold();
    await tab.page.evaluate(() => {
      window.aborter = new AbortController();
      window.ended = window
        .write('POST', '/api/notes', 'a', { signal: window.aborter.signal })
        .catch(({ name }) => name);
    });
    await held.arrived;
    assert.equal(await tab.page.evaluate(() => window.aborter.abort() ?? window.ended), 'AbortError');
    held.release(503);
    await tab.event('REQUEST_SYNCED');
    assert.deepEqual(texts(site.effects), ['a']);
  });

  inChromium('each 202 says why', async (t) => {
    const { site, tab } = await start(t, {
      signIn: null,
      config: {
        retry: NEVER,
        routes: [
          { prefix: '/api/later', respondWithinMs: 0 },
          { prefix: '/api/', ...BEARER },
        ],
      },
    });
    const reason = async (url = '/api/notes') => (await tab.write('POST', url, 'a')).json.reason;
    const clear = async (token) => {
      await tab.tell('SET_TOKEN', { token });
      await tab.tell('FLUSH_QUEUE');
      await tab.drained();
    };
    assert.equal(await reason(), 'no-token');
    await clear('T1');
    assert.equal(await reason('/api/later'), 'waiting');
    await clear('T1');
    site.answer(401);
    assert.equal(await reason(), 'auth-failed');
    await clear('T2');
    site.answer(500);
    assert.equal(await reason(), 'server-error');
    assert.match(await reason(), /waiting|server-error/);
    assert.equal(site.effects.length, 3);
  });

  inAll('credentials, the redirect mode and the referrer policy are kept, and keepalive is no limit', async (t) => {
    const { site, tab } = await start(t);
    await tab.page.evaluate(() => Object.assign(document, { cookie: 'kept=yes' }).cookie);
    await tab.pause();
    // Firefox never shows a keepalive fetch to the worker.
    await tab.queue('POST', '/api/plain', 'a', { keepalive: browserName !== 'firefox' });
    await tab.queue('POST', '/api/private', 'b', { credentials: 'omit', referrerPolicy: 'no-referrer' });
    await tab.resume();
    await tab.drained();
    assert.match(site.arrivals[0].headers.cookie, /kept=yes/);
    assertHas(site.arrivals[1].headers, { cookie: undefined, referer: undefined });

    site.answer(
      { status: 303, headers: { Location: '/api/notes/1' } },
      { status: 303, headers: { Location: '/api/notes/2' } },
    );
    assert.equal((await tab.write('POST', '/api/notes', 'c')).status, 200);
    assert.equal((await tab.write('POST', '/api/notes', 'd', { redirect: 'manual' })).status, 0);
    assert.deepEqual(
      site.reads.map(({ path }) => path),
      ['/api/notes/1'],
    );
    await tab.drained();
  });

  inAll('a redirect to another origin does not carry the token there', async (t) => {
    const [api, stranger] = [await Site.start(t, { cors: true }), await Site.start(t, { cors: true })];
    const { tab } = await start(t, { route: routeTo(api) });
    api.answer({ status: 307, headers: { Location: `${stranger.url}/api/notes` } });
    await tab.write('POST', `${api.url}/api/notes`, 'a');
    assert.equal(api.arrivals[0].headers.authorization, 'Bearer T1');
    assert.equal(stranger.arrivals[0].headers.authorization, undefined);
  });
});
