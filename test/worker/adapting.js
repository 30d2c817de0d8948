// The route keys with which a preset adapts the outbox to a backend.

import assert from 'node:assert/strict';
import { CUT_AFTER } from '../support/site.js';
import { inAll, inChromium, inWorker, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const jwt = (claims) => `Bearer e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
const as = (authorization) => ({ headers: { authorization } });
const get = (tab, url, init) => tab.page.evaluate(async (url, init) => (await fetch(url, init)).json(), url, init);

topic('Adapting', () => {
  inAll('send makes each attempt, a sign-in too, and what it gives is judged', async (t) => {
    const send = async (request, write) => {
      self.seen.push([write?.queued, write?.account]);
      if (write?.body === 'bad')
        return new Response('refused here', { status: 422, headers: { 'Outbox-Error': 'It is bad.' } });
      return fetch(request.url, { method: request.method, body: `${await request.text()}!` });
    };
    const { site, tab } = await start(t, { route: { send }, signIn: { token: 'T1', account: 'Ann' } });
    await tab.write('POST', '/api/notes', 'a');
    await tab.write('POST', '/api/login', 'b');
    const failed = await tab.reaches(await tab.enqueue('POST', '/api/notes', 'bad'), { state: 'failed' });
    assert.deepEqual([failed.response.body, failed.error], ['refused here', 'It is bad.']);
    assert.deepEqual(texts(site.arrivals), ['a!', 'b!']);
    assert.equal(JSON.stringify(await inWorker(tab, () => self.seen)), '[[false,"Ann"],[null,null],[true,"Ann"]]');
  });

  inChromium('repeatable decides whether a write whose answer is lost goes again', async (t) => {
    const { site, tab } = await start(t, { route: { repeatable: ({ body }) => body === 'safe' }, honoursKeys: false });
    site.answer(CUT_AFTER, 201, CUT_AFTER);
    await tab.enqueue('POST', '/api/notes', 'safe');
    await tab.reaches(await tab.enqueue('POST', '/api/notes', 'unsafe'), { reason: 'unconfirmed' });
    assert.deepEqual(texts(site.arrivals), ['safe', 'safe', 'unsafe']);
  });

  inAll('a hook can read a multipart body whose boundary has capitals', async (t) => {
    const queuedResponse = async (write) =>
      Response.json([(await write.formData()).get('a'), write.body.type.split('=')[1]]);
    const { tab } = await start(t, { route: { queuedResponse } });
    await tab.pause();
    const body = '--AbC\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--AbC--\r\n';
    const headers = { 'Content-Type': 'multipart/form-data; boundary=AbC' };
    assert.deepEqual((await tab.write('POST', '/api/notes', body, { headers })).json, ['1', 'AbC']);
  });

  inChromium('changes shows a batch and a filtered edit in reads, before and after delivery', async (t) => {
    const route = {
      collections: [{ path: ':table', matches: ({ done }, url) => !url.search || url.search === `?done=${done}` }],
      changes: ({ body }) => JSON.parse(body).map((change) => ({ ...change, url: location.origin + change.url })),
      queuedResponse: (_, records) => Response.json(records),
      read: async (request, next) => Response.json((await (await next(request)).json()).map(({ id, n }) => id + n)),
    };
    const { site, tab } = await start(t, { route });
    const rows = [
      { id: 'a', done: true, n: 0 },
      { id: 'b', done: false, n: 0 },
      { id: 'c', done: false, n: 0 },
    ];
    site.rule = ({ method }) => (method === 'GET' ? { json: rows } : undefined);
    assert.deepEqual(await get(tab, '/api/notes'), ['a0', 'b0', 'c0']);
    await tab.pause();
    const { json } = await tab.write('POST', '/api/run/batch', [
      { method: 'POST', url: '/api/notes', record: { id: 'd', done: false, n: 0 } },
      { method: 'DELETE', url: '/api/notes/c' },
    ]);
    assert.deepEqual(json, [{ id: 'd', done: false, n: 0 }, rows[2]]);
    const edit = [{ method: 'PATCH', url: '/api/notes?done=false', record: { n: 1 } }];
    const edited = ['b', 'd'].map((id) => ({ id, done: false, n: 1 }));
    assert.deepEqual((await tab.write('POST', '/api/run/edit', edit)).json, edited);
    assert.deepEqual(await get(tab, '/api/notes'), ['a0', 'b1', 'd1']);

    await tab.resume();
    await tab.drained();
    site.down = true;
    assert.deepEqual(await get(tab, '/api/notes'), ['a0', 'b1', 'd1']);
  });

  inChromium('a batch keeps its place among the writes to its records', async (t) => {
    const changes = ({ url, body }) =>
      url.endsWith('/batch')
        ? [{ method: 'PATCH', url: `${location.origin}/api/notes/${body}`, record: {} }]
        : undefined;
    const { site, tab } = await start(t, { route: { collections: ['notes'], changes } });
    site.answer(422, 422);
    await tab.pause();
    await tab.write('POST', '/api/batch', 'a');
    await tab.write('PATCH', '/api/notes/a', { n: 1 });
    await tab.write('PATCH', '/api/notes/b', { n: 1 });
    await tab.write('POST', '/api/batch', 'b');
    const last = await tab.enqueue('DELETE', '/api/notes/c');
    await tab.resume();
    await tab.reaches(last, { state: 'done' });
    assert.deepEqual(
      site.arrivals.map(({ path }) => path),
      ['/api/batch', '/api/notes/b', '/api/notes/c'],
    );
  });

  inChromium('updates whose records changes has named go side by side, each record in order', async (t) => {
    const changes = ({ url }) => [{ method: 'PATCH', url: url.replace('?id=', '/').split('&')[0], record: {} }];
    const { site, tab } = await start(t, { route: { collections: ['notes'], changes } });
    await tab.pause();
    for (const [i, id] of [1, 1, 2].entries()) await tab.queue('PATCH', `/api/notes?id=${id}&n=${i}`, `${i}`);
    const held = [site.hold(), site.hold()];
    await tab.resume();
    assert.deepEqual(texts(await Promise.all(held.map(({ arrived }) => arrived))).sort(), ['0', '2']);
    for (const { release } of held) release();
    await tab.drained();
  });

  inChromium("a DELETE with a body leaves another's failure in place", async (t) => {
    const { site, tab } = await start(t);
    site.answer(422);
    const failed = await tab.enqueue('DELETE', '/api/files', { names: ['a'] });
    await tab.reaches(await tab.enqueue('DELETE', '/api/files', { names: ['b'] }), { state: 'done' });
    assert.equal((await tab.request(failed)).state, 'failed');
  });

  inChromium('a token that any read shows frees the writes of its author, unless the read signs in', async (t) => {
    const { site, tab } = await start(t, { signIn: null });
    const [old, oneStep, renewed] = [1, 2, 3].map((n) => jwt({ sub: 'ann', n }));
    site.rule = ({ headers }) => (headers.authorization === old ? 401 : undefined);
    await tab.queue('POST', '/api/notes', 'a', as(old));
    await get(tab, '/api/auth/step', as(oneStep));
    await get(tab, '/api/me', as(renewed));
    assert.equal((await until(() => site.effects[0])).headers.authorization, renewed);
  });

  inChromium('what watch has read with no token is given to a plain read', async (t) => {
    const { site, tab } = await start(t, { route: { collections: ['notes'] }, signIn: null });
    site.rule = () => ({ json: [{ id: 1 }] });
    await tab.tell('READ_COLLECTION', { url: '/api/notes', fresh: true });
    site.down = true;
    assert.deepEqual(await get(tab, '/api/notes'), [{ id: 1 }]);
  });

  inChromium("a read with a public key is shown none of the user's work, and leaves it kept", async (t) => {
    const { site, tab } = await start(t, { route: { collections: ['notes'] }, signIn: null });
    const ann = as(jwt({ sub: 'ann' }));
    site.rule = ({ method }) => (method === 'GET' ? { json: [] } : 503);
    await get(tab, '/api/notes', ann);
    await tab.write('POST', '/api/notes', { id: 'a' }, ann);
    assert.deepEqual(await get(tab, '/api/notes', as(jwt({ role: 'anon' }))), []);
    site.down = true;
    assert.deepEqual(await get(tab, '/api/notes', ann), [{ id: 'a' }]);
  });
});
