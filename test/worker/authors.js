import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { assertHas, inChromium, jwt, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';
import { bearer, isWrite, queueOffline, sendQueued, startPlain } from './plain-site.js';

/** Each write's body, and the token that it came with. */
const authored = (arrivals) => arrivals.map(({ text, headers }) => [text, headers.authorization?.slice(7)]);

const accepting =
  (...good) =>
  (request) =>
    isWrite(request) && !good.includes(request.headers.authorization?.slice(7)) ? 401 : undefined;

topic('Authors', () => {
  inChromium('an API with no sign-in gets its writes, online and after an outage', async (t) => {
    const { site, tab } = await startPlain(t);
    assertHas(await tab.write('POST', '/api/notes', 'a'), { status: 201, json: { id: 1 } });
    await queueOffline(site, tab, 'POST', '/api/notes', 'b');
    site.down = false;
    await tab.drained();
    assert.deepEqual(tokens(site.effects), [undefined, undefined]);
  });

  for (const [route, reason, refusals] of [
    [{}, 'auth-failed', 2],
    [{ auth: 'bearer' }, 'no-token', 1],
  ]) {
    inChromium(`no token or a 401 gives 202, and SET_TOKEN sends it (auth: ${route.auth})`, async (t) => {
      const { site, tab } = await startPlain(t, { route });
      site.rule = accepting('T1');
      const first = await tab.write('POST', '/api/notes', 'a');
      assertHas(first.json, { queued: true, reason });
      await tab.tell('SET_TOKEN', { token: 'T1' });
      await tab.event('REQUEST_SYNCED', { id: first.queued });

      site.rule = accepting('T2');
      const second = await tab.write('POST', '/api/notes', 'b');
      assertHas(second.json, { queued: true, reason: 'auth-failed' });
      await tab.tell('SET_TOKEN', { token: 'T2' });
      await tab.event('REQUEST_SYNCED', { id: second.queued });
      assert.deepEqual(authored(site.effects), [
        ['a', 'T1'],
        ['b', 'T2'],
      ]);
      assert.equal(site.arrivals.length, 2 + refusals);
    });
  }

  inChromium('the first SET_TOKEN requeues a write that was refused with no credential', async (t) => {
    const { site, tab } = await startPlain(t);
    site.answer(403);
    const id = await sendQueued(tab, 'POST', '/api/notes', 'a');
    await tab.reaches(id, { state: 'failed' });
    await tab.tell('SET_TOKEN', { token: 'T1' });
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(tokens(site.arrivals), [undefined, 'Bearer T1']);
  });

  inChromium("when Bob signs in over Ann, her write waits for her, whatever her JWT's claims", async (t) => {
    const { site, tab } = await startPlain(t);
    for (const [ann, bob] of [
      [{ user_id: 1 }, { user_id: 2 }],
      [{ id: 'ann' }, { id: 'bob' }],
      [
        { sub: 'ann', iss: 'https://a.example' },
        { sub: 'ann', iss: 'https://b.example' },
      ],
    ]) {
      site.arrivals = [];
      await tab.tell('SET_TOKEN', { token: jwt(ann) });
      const id = await queueOffline(site, tab, 'POST', '/api/notes', 'ann');
      await tab.tell('SET_TOKEN', { token: jwt(bob) });
      site.down = false;
      await tab.write('POST', '/api/notes', 'bob');
      await tab.tell('FLUSH_QUEUE');
      assert.deepEqual(await tab.list(), []);
      const renewed = jwt({ ...ann, jti: 2 });
      await tab.tell('SET_TOKEN', { token: renewed });
      await tab.event('REQUEST_SYNCED', { id });
      assert.deepEqual(authored(site.arrivals), [
        ['bob', jwt(bob)],
        ['ann', renewed],
      ]);
    }
  });

  inChromium('an issuer that differs between sign-in and refresh only in its path is one issuer', async (t) => {
    const { site, tab } = await startPlain(t);
    const [first, renewed] = ['login', 'refresh'].map((path) => jwt({ sub: 1, iss: `https://a.example/api/${path}` }));
    await tab.tell('SET_TOKEN', { token: first });
    const id = await queueOffline(site, tab, 'POST', '/api/notes', 'a');
    await tab.tell('SET_TOKEN', { token: renewed });
    assert.equal((await tab.list()).length, 1);
    site.down = false;
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(authored(site.arrivals), [['a', renewed]]);
  });

  inChromium("when Bob's opaque token is set over Ann's, her write goes with hers", async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.tell('SET_TOKEN', { token: 'ann-1' });
    await queueOffline(site, tab, 'POST', '/api/notes', 'ann');
    await tab.tell('SET_TOKEN', { token: 'bob-1' });
    await tab.queue('POST', '/api/notes', 'bob');
    await stopWorker(tab.page);
    site.down = false;
    await tab.drained();
    assert.deepEqual(authored(site.arrivals), [
      ['ann', 'ann-1'],
      ['bob', 'bob-1'],
    ]);
  });

  inChromium('with no page code, each write goes with its own header, or with none', async (t) => {
    const { site, tab } = await startPlain(t);
    const expected = [
      ['ann', 'ann-1'],
      ['bob', 'bob-1'],
      ['guest', undefined],
    ];
    for (const down of [false, true]) {
      Object.assign(site, { down, arrivals: [] });
      for (const [body, token] of expected)
        await tab.write('DELETE', `/api/notes/${body}`, body, token && bearer(token));
      await stopWorker(tab.page);
      site.down = false;
      await tab.drained();
      assert.deepEqual(authored(site.arrivals), expected);
    }
    await tab.write('POST', '/api/notes', 'ann', bearer(jwt({ sub: 'ann' })));
    await tab.write('DELETE', '/api/notes/1', 'guest');
    assert.deepEqual(authored(site.arrivals).at(-1), ['guest', undefined]);
  });

  inChromium("with no page code, a refused JWT's write takes its author's next token", async (t) => {
    const { site, tab } = await startPlain(t);
    const [old, bob, renewed] = [{ sub: 'ann' }, { sub: 'bob' }, { sub: 'ann', jti: 2 }].map(jwt);
    site.rule = accepting(bob, renewed);
    await tab.queue('POST', '/api/notes', 'a', bearer(old));
    assertHas(await tab.write('POST', '/api/notes', 'b', bearer(bob)), { status: 201 });
    await tab.write('POST', '/api/notes', 'c', bearer(renewed));
    await tab.drained();
    assert.deepEqual(authored(site.effects), [
      ['b', bob],
      ['a', renewed],
      ['c', renewed],
    ]);
  });

  inChromium("a refused opaque token's write takes one from SET_TOKEN, never from another request", async (t) => {
    const { site, tab } = await startPlain(t);
    site.rule = accepting('bob-1', 'ann-2');
    const id = await tab.queue('POST', '/api/notes', 'ann', bearer('ann-1'));
    await tab.write('POST', '/api/notes', 'bob', bearer('bob-1'));
    await until(() => site.effects.length === 1);
    assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 1 });
    await tab.tell('SET_TOKEN', { token: 'ann-2' });
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(authored(site.effects), [
      ['bob', 'bob-1'],
      ['ann', 'ann-2'],
    ]);

    const left = await queueOffline(site, tab, 'POST', '/api/notes', 'bob', bearer('bob-1'));
    await tab.tell('SET_TOKEN', { token: null });
    await tab.event('REQUEST_SYNC_FAILED', { id: left, reason: 'auth-failed', willRetry: false });
  });

  inChromium("after setToken(ann), a write keeps Bob's header and its own CSRF value", async (t) => {
    const { site, tab } = await startPlain(t);
    for (const [ann, bob] of [
      ['ann-1', 'bob-1'],
      [jwt({ sub: 'ann' }), jwt({ sub: 'bob' })],
    ]) {
      site.arrivals = [];
      await tab.tell('SET_TOKEN', { token: ann, headers: { 'X-CSRF': 'set' } });
      assertHas(await tab.write('POST', '/api/notes', 'bob', bearer(bob)), { status: 201 });
      await tab.write('POST', '/api/notes', 'ann', { headers: { 'X-CSRF': 'own' } });
      assert.deepEqual(authored(site.arrivals), [
        ['bob', bob],
        ['ann', ann],
      ]);
      assert.equal(site.arrivals[1].headers['x-csrf'], 'own');
    }
  });
});
