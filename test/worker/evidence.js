import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import { Site, STALL } from '../support/site.js';
import { assertHas, inAll, inChromium, lines, texts, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';
import { html, isWrite, queueOffline, redirect, sendQueued, startPlain, watchResponses } from './plain-site.js';

const PAGE = '<!DOCTYPE html>\n<html><title>Welcome</title><p>Accept the terms to go online.</html>';
const PASSWORD_PAGE = '<!doctype html><form method="post"><input name="secret" type="password"></form>';

async function fails(tab, id, reason, error) {
  const write = await tab.reaches(id, { state: 'failed' });
  assert.equal(write.reason, reason, write.error);
  assert.match(write.error, error);
  assert.deepEqual(await tab.events('REQUEST_SYNCED', { id }), []);
  return write;
}

topic('Evidence', () => {
  inChromium('twenty writes outlast a portal, and arrive once, in order, by themselves', async (t) => {
    const { site, tab } = await startPlain(t);
    site.rule = () => html(PAGE);
    const first = await tab.write('POST', '/api/notes', { n: 0 });
    assertHas(first.json, { queued: true, reason: 'server-error' });
    for (let n = 1; n < 20; n++) await tab.queue('POST', '/api/notes', { n });
    assert.match((await tab.event('REQUEST_SYNC_FAILED', { id: first.queued })).error, /Wi-Fi portal/);
    await until(() => site.reads.length > 8);
    assert.deepEqual(await tab.events('REQUEST_SYNCED'), []);

    // It ends at the worst time: between its answer to a write, and the probe.
    site.answer(() => {
      site.rule = () => undefined;
      return html(PAGE);
    });
    await tab.drained();
    assert.deepEqual(
      texts(site.effects),
      Array.from({ length: 20 }, (_, n) => `{"n":${n}}`),
    );
  });

  inChromium('a page from the API alone is unconfirmed, but what is merely labelled HTML is a delivery', async (t) => {
    const { site, tab } = await startPlain(t);
    site.answer(html(PAGE));
    assertHas(await tab.write('POST', '/api/direct', { n: 1 }), { status: 200, text: PAGE });

    for (const write of [[{ n: 1 }], ['text', { headers: { Accept: 'application/json' } }]]) {
      site.answer(html(PAGE));
      await fails(tab, await sendQueued(tab, 'POST', '/api/typo', ...write), 'unconfirmed', /web page.*URL/);
    }
    for (const [body, answer] of [
      [{ n: 1 }, 'OK'],
      [{ n: 1 }, '{"id": 7}'],
      [{ n: 1 }, '<li>Saved</li>'],
      ['a=form', PAGE],
    ]) {
      site.answer(html(answer));
      await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'POST', '/api/notes', body) });
    }
    assert.equal(site.arrivals.length, 7);
  });

  inChromium("a redirect to a page is a portal's only if the probe ends on that page too", async (t) => {
    const files = { '/notes/1': PAGE, '/maintenance': PAGE };
    const { site, tab } = await startPlain(t, { files });
    site.rule = (request) => (isWrite(request) ? redirect(303, '/notes/1', true) : html(PAGE));
    assertHas(await tab.write('POST', '/api/notes', { n: 1 }), { status: 200, text: PAGE });
    await fails(tab, await sendQueued(tab, 'POST', '/api/notes', { n: 2 }), 'unconfirmed', /web page/);

    site.rule = ({ path }) => (path.startsWith('/api/') ? redirect(302, `/maintenance?from=${path}`) : html(PAGE));
    const id = await tab.queue('POST', '/api/notes', { n: 3 });
    site.rule = () => undefined;
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(texts(site.effects), ['{"n":1}', '{"n":2}', '{"n":3}']);
  });

  inChromium("a page's URL says sign-in by its words, not by letters that happen to meet", async (t) => {
    const signIns = ['/users/sign_in', '/Account/LogOn', '/wp-login.php', '/userLogin', '/signinPage'];
    const others = ['/blog-info', '/catalog/online', '/design-inbox', '/designing', '/signing'];
    const files = Object.fromEntries([...signIns, ...others].map((path) => [path, PAGE]));
    const { site, tab } = await startPlain(t, { files });
    for (const path of Object.keys(files)) {
      site.answer(redirect(303, path));
      const id = await sendQueued(tab, 'POST', '/api/notes', 'a=form');
      if (signIns.includes(path)) await fails(tab, id, 'unconfirmed', /sign-in page.*loginUrl/);
      else await tab.event('REQUEST_SYNCED', { id });
    }
  });

  inAll("an expired session's redirect holds writes until sign-in, even with loginUrl: false", async (t) => {
    const files = { '/accounts/login/': PASSWORD_PAGE, '/gate': PASSWORD_PAGE, '/settings': PASSWORD_PAGE };
    const { site, tab } = await startPlain(t, { route: { auth: 'cookie', loginUrl: false }, files });
    for (const page of ['/accounts/login/?next=/api/notes', '/gate?return_to=%2F']) {
      site.rule = () => redirect(302, page);
      const { queued, json } = await tab.write('POST', '/api/notes', page);
      assertHas(json, { queued: true, reason: 'auth-failed' });
      assert.match((await tab.reaches(queued, { state: 'queued' })).error, /sign-in page/);
      assertHas(await tab.tell('GET_STATUS'), { waitingFor: 'token' });
      site.rule = () => undefined;
      await tab.tell('SET_TOKEN', { account: 'ann' });
      await tab.event('REQUEST_SYNCED', { id: queued, status: 201 });
    }
    assert.equal(site.effects.length, 2);

    site.answer(redirect(303, '/settings'), redirect(303, '/settings'), redirect(303, '/'));
    assertHas(await tab.write('POST', '/api/profile', 'a'), { status: 200, text: PASSWORD_PAGE });
    await fails(tab, await sendQueued(tab, 'POST', '/api/profile', 'b'), 'unconfirmed', /\/settings.*loginUrl/);
    await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'POST', '/api/profile', 'c') });
  });

  inAll(
    'a POST that a 301 turns into a GET is kept, and one that a 307 or a 303 carries on is delivered',
    async (t) => {
      const { site, tab } = await startPlain(t);
      site.rule = ({ method, path }) => {
        if (path === '/api/notes') return redirect(301, '/api/notes/');
        if (path === '/api/tags' || path === '/api/votes') return redirect(307, `${path}/`);
        if (path === '/api/orders') return redirect(303, '/api/orders/1', true);
        if (method === 'GET') return { json: path.endsWith('/') ? [{ id: 1 }] : { id: 1 } };
        return path === '/api/votes/' ? 200 : undefined;
      };
      const id = await sendQueued(tab, 'POST', '/api/notes', { n: 1 });
      await fails(tab, id, 'rejected', new RegExp(`into a GET.*${site.url}/api/notes/ `));
      for (const path of ['tags', 'votes', 'orders']) {
        await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'POST', `/api/${path}`, { n: 2 }) });
      }

      const { rule } = site;
      for (const interruption of [408, html(PAGE)]) {
        let gets = 0;
        site.rule = (request) => (request.method === 'GET' && ++gets === 2 ? interruption : rule(request));
        await fails(tab, await sendQueued(tab, 'POST', '/api/notes', { n: 3 }), 'unconfirmed', /may have turned/);
      }
      await tab.tell('RETRY_REQUEST', { id, url: '/api/notes/' });
      await tab.event('REQUEST_SYNCED', { id, status: 201 });
      assert.deepEqual(lines(site.effects), [
        'POST /api/tags/ {"n":2}',
        'POST /api/votes/ {"n":2}',
        'POST /api/orders {"n":2}',
        'POST /api/notes/ {"n":1}',
      ]);
    },
  );

  inChromium('GraphQL errors with no result, and a 207, are kept with their answers', async (t) => {
    const { site, tab } = await startPlain(t);
    const mutation = ['POST', '/api/graphql', { query: 'mutation { addNote(text: "a") { id } }' }];
    const errors = [{ message: 'Not allowed' }];
    for (const [status, json, error] of [
      [200, { errors, data: null }, /Not allowed/],
      [200, { errors, data: { addNote: null } }, /Not allowed/],
      [200, [{ data: { addNote: { id: 1 } } }, { errors }], /Not allowed/],
      [207, [{ status: 201 }, { status: 422 }], /207/],
    ]) {
      site.answer({ status, json }, { status, json });
      assertHas(await tab.write(...mutation), { status, json });
      const { response } = await fails(tab, await sendQueued(tab, ...mutation), 'rejected', error);
      assertHas(response, { status, body: JSON.stringify(json) });
    }
    for (const json of [{ errors, data: { addNote: { id: 1 } } }, { errors: [] }, { id: 1, errors }]) {
      site.answer({ status: 200, json });
      await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, ...mutation) });
    }
  });

  inChromium('a 404 to a DELETE is a delivery only after an attempt that probably arrived', async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.tell('SET_TOKEN', { token: 'revoked', account: 'ann' });
    site.rule = (request) => (isWrite(request) && request.headers.authorization !== 'Bearer new' ? 404 : undefined);
    const id = await queueOffline(site, tab, 'DELETE', '/api/notes/1');
    site.down = false;
    await fails(tab, id, 'rejected', /404.*token/);
    await tab.tell('SET_TOKEN', { token: 'new', account: 'ann' });
    await tab.event('REQUEST_SYNCED', { id, status: 200 });
    assert.deepEqual(tokens(site.effects), ['Bearer new']);

    site.answer({ cut: true }, 404, 410);
    await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'DELETE', '/api/notes/2'), status: 404 });
    await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'DELETE', '/api/notes/3'), status: 410 });
  });

  inChromium("an update waits for the refused create of the app's own id, and other records go on", async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.pause();
    const create = await tab.queue('POST', '/api/notes', { id: 'a1' });
    const byPath = await tab.queue('PATCH', '/api/notes/a1', { n: 1 });
    const byQuery = await tab.queue('PATCH', '/api/notes?id=eq.a1', { n: 2 });
    const other = await tab.queue('PATCH', '/api/notes/a10', { n: 3 });
    site.answer(422);
    await tab.resume();
    await tab.event('REQUEST_SYNCED', { id: other });
    for (const id of [byPath, byQuery]) assertHas(await tab.request(id), { state: 'blocked', dependsOn: [create] });
    await tab.tell('RETRY_REQUEST', { id: create });
    await tab.drained();
    assert.deepEqual(texts(site.effects), ['{"n":3}', '{"id":"a1"}', '{"n":1}', '{"n":2}']);
  });

  inChromium("a temporary id in an upload's URL and in a row's column names the same file", async (t) => {
    const { site, tab } = await startPlain(t);
    const id = await queueOffline(site, tab, 'POST', '/api/visits', { n: 1 });
    await tab.queue('PUT', `/api/files/${id}/p.jpg`, 'pixels');
    await tab.queue('POST', '/api/photos', { path: `${id}/p.jpg` });
    site.answer({ json: { id: 42 } });
    site.down = false;
    await tab.drained();
    assert.deepEqual(lines(site.effects).slice(1), [
      'PUT /api/files/42/p.jpg pixels',
      'POST /api/photos {"path":"42/p.jpg"}',
    ]);
  });

  inAll('a 2xx whose body is cut off is done, and is not repeated', async (t) => {
    const { site, tab } = await startPlain(t);
    const responses = watchResponses(site);
    const body = JSON.stringify({ text: 'a'.repeat(4000) });
    const cutAnswer = ({ path }) => {
      setImmediate(() => responses.get(path).socket.end());
      return { ...STALL, status: 200, headers: { 'Content-Length': body.length }, body };
    };
    site.answer(cutAnswer, cutAnswer);
    const status = await tab.page.evaluate(async () => (await fetch('/api/direct', { method: 'POST' })).status);
    assert.equal(status, 200);
    const { response } = await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'POST', '/api/queued') });
    assertHas(response, { status: 200, cut: true });
    await tab.drained();
    assert.deepEqual(lines(site.arrivals), ['POST /api/direct', 'POST /api/queued']);

    const zipped = gzipSync('{}');
    site.answer({ headers: { 'Content-Encoding': 'gzip', 'Content-Length': zipped.length }, body: zipped });
    const whole = await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'POST', '/api/zipped') });
    assertHas(whole.response, { body: '{}', cut: undefined });
  });

  inAll('with loginUrl on another origin, harmless redirects are not taken for it', async (t) => {
    const signIn = await Site.start(t);
    const { site, tab } = await startPlain(t, { route: { auth: 'cookie', loginUrl: `${signIn.url}/login` } });
    site.rule = ({ path }) => (path === '/api/' ? redirect(301, '/api') : undefined);
    site.answer({ cut: true });
    await tab.event('REQUEST_SYNCED', { id: await sendQueued(tab, 'PUT', '/api/notes/1', 'a') });

    site.answer(redirect(303, '/api/notes/2', true));
    const type = await tab.page.evaluate(
      async () => (await fetch('/api/notes', { method: 'POST', redirect: 'manual' })).type,
    );
    assert.equal(type, 'opaqueredirect');
    await tab.drained();
    assert.deepEqual(await tab.events('REQUEST_SYNC_FAILED', { reason: 'auth-failed' }), []);

    site.rule = () => redirect(302, `${signIn.url}/login`);
    const { queued, json } = await tab.write('POST', '/api/notes', 'b');
    assertHas(json, { reason: 'auth-failed' });
    site.rule = () => undefined;
    await tab.tell('FLUSH_QUEUE');
    await tab.event('REQUEST_SYNCED', { id: queued });
  });
});
