import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import jsonServer from 'json-server';
import { stopWorker } from '../support/browser.js';
import { assertHas, inAll, inChromium, lines, NEVER, restartLater, start, texts, topic } from '../support/suite.js';

const typed = (type) => ({ headers: { 'Content-Type': type } });
const JSON_TYPE = typed('application/json');
const FORM_TYPE = typed('application/x-www-form-urlencoded');
const BIG = '9007199254740993';
const byPath = ({ url }) => url.pathname;

const multipart = (id, jsonId, tempId) =>
  [
    `--Xy\r\nContent-Disposition: form-data; name="note"\r\n\r\n${id}`,
    `--Xy\r\nContent-Disposition: form-data; name="data"\r\nContent-Type: application/json\r\n\r\n{"note":${jsonId}}`,
    `--Xy\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\nContent-Type: text/plain\r\n\r\n${tempId}`,
    '--Xy--\r\n',
  ].join('\r\n');

/** Each place for an id, as [url, body, init]. `id` is how it reads in text, `json` how it reads in JSON. */
const places = (id, json, tempId) => [
  [`/api/notes/${id}/tags`, ''],
  [`/api/tags?note=eq.${id}&also=${id}`, ''],
  ['/api/tags', `{"note":${json},"all":[${json},{"deep":${json}}],"n":1.0e2}`, JSON_TYPE],
  ['/api/tags', json, JSON_TYPE],
  ['/api/tags', `\ufeff{\r\n\t"note" : ${json}\r\n}\r\n`, JSON_TYPE],
  ['/api/tags', `{"é":"\\u00e9 \\" \\\\","note":${json}}`, typed('application/vnd.api+json; charset=utf-8')],
  ['/api/tags', `{"note":${json}}`],
  ['/api/tags', `{\r"text":"e\u0301\u00a0😀 Привет\\u0000","note":${json}\r}\n\n`, JSON_TYPE],
  ['/api/tags', `// a comment\n{"n":NaN,"note":${json},}`, JSON_TYPE],
  ['/api/tags', `a=%C3%A9+x&note=${id}&text=see+${tempId}`, FORM_TYPE],
  ['/api/tags', multipart(id, json, tempId), typed('multipart/form-data; boundary=Xy')],
  ['/api/tags', `{"note":${json},"text":"see ${tempId}, or \\"${tempId}\\" <img src=x onerror=alert(1)>"}`, JSON_TYPE],
];

topic('Dependencies and temporary ids', () => {
  for (const [kind, id, json] of [
    ['number', BIG, BIG],
    ['string', 'n-7', '"n-7"'],
  ]) {
    inAll(`a ${kind} id takes the place of the temporary one everywhere, and no other byte changes`, async (t) => {
      const { site, tab } = await start(t);
      await tab.pause();
      const temp = await tab.queue('POST', '/api/notes', { text: 'a' });
      for (const place of places(temp, `"${temp}"`, temp)) await tab.queue('POST', ...place);
      for (const write of (await tab.list()).slice(1))
        assertHas(write, { state: 'blocked', dependsOn: [temp] }, 'listed');
      await stopWorker(tab.page);
      site.answer({ body: `{"id":${json}}` });
      await tab.resume();
      await tab.drained();
      const expected = places(id, json, temp).map(([url, body]) => [url, body]);
      assert.deepEqual(
        site.arrivals.slice(1).map(({ path, text }) => [path, text]),
        expected,
      );
      assert.equal((await tab.request(temp)).serverId, id);
    });
  }

  inChromium('a sentence that quotes a temporary id depends on nothing, and is sent unchanged', async (t) => {
    const { site, tab } = await start(t);
    site.answer(422);
    const temp = await tab.enqueue('POST', '/api/notes', { text: 'a' });
    const note = { text: `<img src=x onerror=alert(1)> about ${temp}.` };
    assert.equal((await tab.write('POST', '/api/notes', note)).status, 201);
    assert.equal(site.effects[0].text, JSON.stringify(note));
  });

  inAll("a browser's own FormData has its fields rewritten, a JSON Blob too, and its files left alone", async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    const temp = await tab.queue('POST', '/api/notes');
    await tab.page.evaluate((id) => {
      const form = new FormData();
      form.append('file', new File([id, new Uint8Array(2e6).fill(200)], 'photo.jpg'));
      form.append('note', id);
      form.append('data', new Blob([JSON.stringify({ id })], { type: 'application/json' }));
      return window.write('POST', '/api/photos', form);
    }, temp);
    await tab.resume();
    await tab.drained();
    const { bytes, headers } = site.arrivals[1];
    const form = await new Response(bytes, typed(headers['content-type'])).formData();
    assert.deepEqual([form.get('note'), await form.get('data').text()], ['1', '{"id":1}']);
    const file = Buffer.from(await form.get('file').arrayBuffer());
    assert.ok(file.equals(Buffer.concat([Buffer.from(temp), Buffer.alloc(2e6, 200)])));
  });

  inChromium("the server's id is found where the route says, and is escaped for its place", async (t) => {
    const routes = [{ prefix: '/api/nested', serverId: '/data/a~1b' }, { prefix: '/api/' }];
    const { site, tab } = await start(t, { config: { routes } });
    for (const [url, answer, inUrl, inJson] of [
      ['/api/nested', { json: { id: 1, data: { 'a/b': 2 } } }, '2', '2'],
      ['/api/notes', { json: [{ id: 3 }] }, '3', '3'],
      ['/api/notes', { body: 'Created', headers: { Location: '/api/notes/n4?fresh=1' } }, 'n4', '"n4"'],
      ['/api/notes', { body: '\ufeff{"id": 5}' }, '5', '5'],
      ['/api/notes', { json: { id: 'a/b?c "é"' } }, 'a%2Fb%3Fc%20%22%C3%A9%22', '"a/b?c \\"é\\""'],
    ]) {
      site.answer(answer);
      const temp = await tab.enqueue('POST', url);
      await tab.event('REQUEST_SYNCED', { id: temp });
      await tab.write('PUT', `/api/notes/${temp}`, { id: temp });
      assertHas(site.arrivals.at(-1), { path: `/api/notes/${inUrl}`, text: `{"id":${inJson}}` });
    }
  });

  inChromium('an id that the POST holds itself is not temporary', async (t) => {
    const { site, tab } = await start(t);
    const id = randomUUID();
    await tab.pause();
    await tab.enqueue('POST', '/api/notes', { id }, { id });
    await tab.queue('PUT', `/api/notes/${id}`, { id });
    await tab.resume();
    await tab.drained();
    assert.deepEqual(lines(site.arrivals), [`POST /api/notes {"id":"${id}"}`, `PUT /api/notes/${id} {"id":"${id}"}`]);
  });

  inChromium('a temporary id still works 29 days after delivery, with its outcome acknowledged', async (t) => {
    const { site, tab } = await start(t);
    const temp = await tab.enqueue('POST', '/api/notes');
    await tab.tell('ACK_OUTCOMES', { upTo: (await tab.event('REQUEST_SYNCED')).seq });
    await restartLater(site, tab, 29);
    await tab.write('DELETE', `/api/notes/${temp}`);
    assert.equal(site.arrivals[1].path, '/api/notes/1');
  });

  inChromium('dependants fail, however deep, if the parent is discarded or its answer has no id', async (t) => {
    const { site, tab } = await start(t);
    for (const discards of [true, false]) {
      await tab.pause();
      const parent = await tab.queue('POST', '/api/notes', 'parent');
      const child = await tab.queue('POST', `/api/notes/${parent}/tags`);
      const grandchild = await tab.queue('PUT', `/api/tags/${child}`);
      if (discards) await tab.tell('DISCARD_REQUEST', { id: parent });
      else site.answer({ body: 'Created' });
      await tab.resume();
      await tab.reaches(child, { state: 'failed', reason: 'dependency-failed' });
      await tab.reaches(grandchild, discards ? { state: 'failed', reason: 'dependency-failed' } : {});
      await tab.write('PUT', `/api/notes/${parent}`, 'made afterwards');
      await tab.ask('RETRY_REQUEST', { id: child });
      await tab.tell('FLUSH_QUEUE');
    }
    assert.deepEqual(lines(site.arrivals), ['POST /api/notes parent']);
  });

  inChromium(
    'dependsOn holds across lanes, needs only success, and waits for a failed parent to be retried',
    async (t) => {
      const { site, tab } = await start(t, { route: { lane: byPath } });
      site.answer(422);
      const parent = await tab.enqueue('PUT', '/api/a', 'parent');
      const child = await tab.enqueue('POST', '/api/b', 'child', { dependsOn: [parent] });
      await tab.reaches(parent, { state: 'failed' });
      assert.equal((await tab.write('POST', '/api/b', 'unrelated')).status, 201);
      assertHas(await tab.request(child), { state: 'blocked', dependsOn: [parent] });
      site.answer(204);
      await tab.tell('RETRY_REQUEST', { id: parent });
      await tab.drained();
      await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/b', 'late', { dependsOn: [parent] }) });
      assert.deepEqual(texts(site.effects), ['unrelated', 'parent', 'child', 'late']);
    },
  );

  inChromium('an unsettled write blocks later ones to its URL and below it, in any lane', async (t) => {
    const { site, tab } = await start(t, { route: { lane: () => crypto.randomUUID() }, config: { retry: NEVER } });
    site.answer(409);
    const first = await tab.enqueue('PUT', '/api/notes/1', 'first');
    await tab.reaches(first, { state: 'conflict' });
    for (const url of ['/api/notes/1', '/api/notes/1/tags']) {
      assertHas(await tab.request(await tab.queue('PATCH', url, url)), { state: 'blocked' });
    }
    assert.equal((await tab.write('PUT', '/api/notes/12', 'sibling')).status, 200);
    await tab.tell('RETRY_REQUEST', { id: first });
    await tab.drained();
    assert.deepEqual(texts(site.effects), ['sibling', 'first', '/api/notes/1', '/api/notes/1/tags']);
  });

  inChromium('a write by temporary id and a later one by the real id keep their order across lanes', async (t) => {
    const { site, tab } = await start(t, { route: { lane: ({ method }) => method } });
    await tab.pause();
    const temp = await tab.queue('POST', '/api/notes');
    await tab.queue('PUT', `/api/notes/${temp}`, 'older');
    site.answer(201);
    const held = site.hold();
    await tab.resume();
    await held.arrived;
    assertHas(await tab.request(await tab.enqueue('DELETE', '/api/notes/1')), { state: 'blocked' });
    held.release();
    await tab.drained();
    assert.deepEqual(lines(site.effects), ['POST /api/notes', 'PUT /api/notes/1 older', 'DELETE /api/notes/1']);
  });

  inChromium('a delivered PUT or DELETE supersedes earlier failed writes to its URL; a PATCH does not', async (t) => {
    const { site, tab } = await start(t);
    for (const [method, left] of [
      ['PUT', 0],
      ['DELETE', 0],
      ['PATCH', 1],
    ]) {
      site.answer(422);
      await tab.reaches(await tab.enqueue('PUT', '/api/notes/1', 'stale'), { state: 'failed' });
      await tab.write(method, '/api/notes/1', method === 'DELETE' ? undefined : 'newer');
      await tab.tell('FLUSH_QUEUE');
      assert.equal((await tab.list()).length, left, method);
    }
  });

  inAll('json-server on another origin: create, update and delete by temporary id', async (t) => {
    const router = jsonServer.router({ notes: [{ id: 41, text: 'old' }], comments: [] });
    const server = jsonServer
      .create()
      .use(jsonServer.defaults({ logger: false }), router)
      .listen(0, '127.0.0.1');
    await once(server, 'listening');
    t.after(() => server.close().closeAllConnections());
    const api = `http://127.0.0.1:${server.address().port}`;
    const { tab } = await start(t, { route: { prefix: api, idempotencyHeader: 'Idempotency-Key' } });

    await tab.pause();
    const kept = await tab.queue('POST', `${api}/notes`, { text: 'draft' });
    const dropped = await tab.queue('POST', `${api}/notes`, { text: 'mistake' });
    await tab.queue('PUT', `${api}/notes/${kept}`, { id: kept, text: 'final' });
    await tab.queue('PATCH', `${api}/notes/${kept}`, { pinned: true });
    await tab.queue('POST', `${api}/comments`, { noteId: kept, text: 'nice' });
    await tab.queue('DELETE', `${api}/notes/${dropped}`);
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(router.db.getState(), {
      notes: [
        { id: 41, text: 'old' },
        { id: 42, text: 'final', pinned: true },
      ],
      comments: [{ id: 1, noteId: 42, text: 'nice' }],
    });
  });
});
