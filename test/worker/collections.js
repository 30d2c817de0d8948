// What only a browser shows of collections. The view itself is tested in Go, and unchanged-app.js has the whole story.

import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { call, loadClient } from '../support/client-page.js';
import { recordTexts } from '../support/database.js';
import { SILENCE, Site } from '../support/site.js';
import { assertHas, inAll, inChromium, inWorker, lines, NEVER, start, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const NOTES = '/api/notes';
const route = { collections: ['notes'] };
const ONE = { id: 1, text: 'one' };

const get = (tab, url, init) => tab.write('GET', url, null, init);

/** Answers from a table, which the test may change later: a GET by its path, and a write by its method. */
function serve(site, answers) {
  site.rule = ({ method, path }) => (method === 'GET' ? (answers[path] ?? 404) : answers[method]);
  return answers;
}

/** Runs in the page. */
function byXhr(method, url, body) {
  return new Promise((resolve) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, url);
    xhr.setRequestHeader('Content-Type', 'application/json');
    xhr.onloadend = () =>
      resolve({ status: xhr.status, text: xhr.responseText, queued: xhr.getResponseHeader('Outbox-Queued') });
    xhr.send(body && JSON.stringify(body));
  });
}

/** Runs in the worker. */
function recordWarnings() {
  console.warn = (...parts) => self.seen.push(parts.join(' '));
}

/** Watches the notes, and gives a function that waits until the last view has those texts and states. */
async function watchNotes({ page }) {
  await loadClient(page);
  await call(page, 'register', '/sw.js');
  await page.evaluate((url) => {
    window.views = [];
    window.stopWatching = swManager.watch(url, (view) => window.views.push(view));
  }, NOTES);
  return async (wanted) => {
    let view;
    const check = async () => {
      // As text, since Firefox's driver drops an object that is there twice, as a record is.
      view = JSON.parse(await page.evaluate(() => JSON.stringify(window.views.at(-1) ?? null)));
      return view?.records.map(({ record, state }) => `${record.text} ${state}`).join(', ') === wanted;
    };
    check.toString = () => `${wanted} in ${JSON.stringify(view)}`;
    await until(check);
    return view;
  };
}

topic('Collections', () => {
  inAll('a kept answer stands in for none, for a 503 and for silence, but not for a refusal', async (t) => {
    const { site, tab } = await start(t, { route });
    const answers = serve(site, { [NOTES]: { json: [ONE], headers: { 'X-Total-Count': '1' } } });
    assertHas((await get(tab, NOTES)).headers, { 'x-total-count': '1', 'outbox-kept': undefined });
    const assertKept = async (url, json) => {
      const answer = await get(tab, url);
      assertHas(answer, { status: 200, json });
      assert.match(answer.headers['outbox-kept'], /^\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT$/);
    };

    answers[NOTES] = 403;
    assert.equal((await get(tab, NOTES)).status, 403);
    for (const answer of [503, SILENCE]) {
      answers[NOTES] = answer;
      await assertKept(NOTES, [ONE]);
    }

    site.down = true;
    await stopWorker(tab.page);
    await assertKept(NOTES, [ONE]);
    await assertKept(`${NOTES}/1`, ONE);
    await assert.rejects(get(tab, `${NOTES}?never=fetched`));
  });

  inAll('queued writes are answered as the API would, and a temporary id reads before and after', async (t) => {
    const { site, tab } = await start(t, { route });
    const big = '{"id": 9007199254740993, "n": 1.10, "text": "big"}';
    const answers = serve(site, { [NOTES]: { body: `[${big}]` } });
    await get(tab, NOTES);
    await tab.pause();
    site.down = true;

    let id;
    for (const send of [(...write) => tab.write(...write), (...write) => tab.page.evaluate(byXhr, ...write)]) {
      if (id) assertHas(await send('DELETE', `${NOTES}/${id}`), { status: 204, text: '' });
      const created = await send('POST', NOTES, { text: 'new' });
      id = created.queued;
      assert.deepEqual([created.status, JSON.parse(created.text)], [201, { id, text: 'new' }]);
      const edited = await send('PATCH', `${NOTES}/${id}`, { pinned: true });
      assert.deepEqual([edited.status, JSON.parse(edited.text)], [200, { id, text: 'new', pinned: true }]);
      assert.ok(edited.queued);
    }
    assertHas(await tab.page.evaluate(byXhr, 'DELETE', `${NOTES}/5`), { status: 204, text: '' });
    await tab.write('PATCH', `${NOTES}/9007199254740993`, { text: 'huge' });
    const record = { text: 'new', pinned: true };
    assert.deepEqual((await get(tab, `${NOTES}/${id}`)).json, { ...record, id });
    const { text, json } = await get(tab, NOTES);
    assert.ok(text.startsWith(`[${big.replace('big', 'huge')},`), text);
    assert.deepEqual(json.slice(1), [{ ...record, id }]);

    answers.POST = { json: { id: 7, text: 'new' } };
    answers[`${NOTES}/7`] = { json: { ...record, id: 7, by: 'server' } };
    site.down = false;
    await tab.resume();
    await tab.drained();
    assert.deepEqual(lines(site.arrivals).sort(), [
      'DELETE /api/notes/5',
      'PATCH /api/notes/7 {"pinned":true}',
      'PATCH /api/notes/9007199254740993 {"text":"huge"}',
      'POST /api/notes {"text":"new"}',
    ]);
    assert.deepEqual((await get(tab, `${NOTES}/${id}`)).json, { ...record, id: 7, by: 'server' });
    site.down = true;
    assert.deepEqual((await get(tab, `${NOTES}/${id}`)).json, { ...record, id: 7, by: 'server' });
  });

  inChromium('an answer that is not JSON, or of another shape, passes untouched, with one console line', async (t) => {
    const odd = {
      '/api/page': { body: '<p>Hello', headers: { 'Content-Type': 'text/html' } },
      '/api/wrapped': { body: '{"rows": [{"id": 1}]}' },
      '/api/nameless': { body: '[{"key": 1}]' },
      '/api/broken': { body: '[{"id": 1}, {"id"' },
    };
    const paths = Object.keys(odd);
    const collections = paths.map((path) => path.slice('/api/'.length));
    const { site, tab } = await start(t, { route: { collections }, setUp: recordWarnings });
    serve(site, odd);
    await tab.pause();
    for (const path of paths) {
      assertHas(await get(tab, path), { status: 200, text: odd[path].body });
      await tab.write('POST', path, { text: 'unsent' });
      assertHas(await get(tab, path), { status: 200, text: odd[path].body });
    }
    site.down = true;
    for (const path of paths) await assert.rejects(get(tab, path), path);
    const warnings = await inWorker(tab, () => self.seen);
    assert.deepEqual(warnings.map((line) => line.match(/\/api\/\w+(?= .* because )/)?.[0]).sort(), paths.sort());
  });

  inChromium('a stream is not held back, and a redirect is no reason for a kept answer', async (t) => {
    const { site, tab } = await start(t, { route });
    const answers = serve(site, { [NOTES]: { json: [ONE] }, '/moved': { json: [] } });
    await get(tab, NOTES);
    answers[NOTES] = { body: '{"id":1}\n{"id":2}\n', headers: { 'Content-Type': 'application/x-ndjson' }, stall: true };
    const firstLine = async (url) => {
      const reader = (await fetch(url)).body.pipeThrough(new TextDecoderStream()).getReader();
      return (await reader.read().finally(() => reader.cancel())).value;
    };
    assert.equal(await tab.page.evaluate(firstLine, NOTES), '{"id":1}\n');

    answers[NOTES] = { status: 302, headers: { Location: '/moved' } };
    const seen = (url) =>
      Promise.all([
        fetch(url, { redirect: 'manual' }).then(({ type }) => type),
        fetch(url).then(({ redirected }) => redirected),
      ]);
    assert.deepEqual(await tab.page.evaluate(seen, NOTES), ['opaqueredirect', true]);
  });

  inChromium('an answer over the size limit shows unsent writes, and is not kept', async (t) => {
    const { site, tab } = await start(t, { route });
    const answers = serve(site, { [NOTES]: { json: [ONE] } });
    await get(tab, NOTES);
    await tab.pause();
    await tab.write('POST', NOTES, { text: 'new' });
    answers[NOTES] = { json: [{ id: 2, text: 'x'.repeat(25 << 20) }] };
    const lengths = async (url) => (await (await fetch(url)).json()).map(({ text }) => text.length);
    assert.deepEqual(await tab.page.evaluate(lengths, NOTES), [25 << 20, 3]);
    site.down = true;
    await assert.rejects(tab.page.evaluate(lengths, NOTES));
  });

  inAll('another origin, with an envelope, its own id and matches', async (t) => {
    const api = await Site.start(t, { cors: true });
    const matches = (record, url) => record.text.includes(url.searchParams.get('q'));
    const collections = [{ path: 'notes', id: '/key', list: '/rows', total: '/found', matches }];
    const { tab } = await start(t, { route: { prefix: `${api.url}/api/`, collections } });
    const url = api.url + NOTES;
    const json = { found: 1, rows: [{ key: 'a', text: 'a cat' }] };
    serve(api, { [`${NOTES}?q=cat`]: { json } });
    assert.deepEqual((await get(tab, `${url}?q=cat`)).json, json);

    api.down = true;
    const { queued } = await tab.write('POST', url, { text: 'two cats' });
    await tab.write('POST', url, { text: 'a dog' });
    const kept = await get(tab, `${url}?q=cat`);
    assert.deepEqual(kept.json, { found: 2, rows: [...json.rows, { key: queued, text: 'two cats' }] });
    assert.ok(kept.headers['outbox-kept']);
  });

  inChromium('an account sees only its own answers and writes, and the answers go at sign-out', async (t) => {
    const home = { token: 'T1', account: 'Home' };
    const { site, tab } = await start(t, { route, signIn: home });
    const answers = serve(site, { [NOTES]: { json: [{ id: 1, text: 'kept at home' }] } });
    const shown = async () => (await get(tab, NOTES)).json.map(({ text }) => text);
    await shown();
    site.down = true;
    await tab.write('POST', NOTES, { text: 'unsent' });

    await tab.tell('SET_TOKEN', { token: 'T2', account: 'Work' });
    await assert.rejects(shown());
    answers[NOTES] = { json: [{ id: 2, text: 'kept at work' }] };
    site.down = false;
    assert.deepEqual(await shown(), ['kept at work']);
    site.down = true;
    await tab.tell('SET_TOKEN', home);
    assert.deepEqual(await shown(), ['kept at home', 'unsent']);
    assert.match((await recordTexts(tab)).join(), /kept at home/);

    await tab.tell('SET_TOKEN', { token: null });
    await assert.rejects(shown());
    assert.doesNotMatch((await recordTexts(tab)).join(), /kept at/);
  });

  inChromium('an online read with nothing unsent does not wait for Go, and other GETs are left alone', async (t) => {
    const { site, tab, open } = await start(t, {
      config: { routes: [{ prefix: '/api/', ...route }, { prefix: '/plain/' }] },
      setUp: () => {
        const { instantiate } = WebAssembly;
        const released = new Promise((resolve) => {
          self.release = resolve;
        });
        WebAssembly.instantiate = (...args) => released.then(() => instantiate(...args));
        const { respondWith } = FetchEvent.prototype;
        FetchEvent.prototype.respondWith = function (response) {
          self.seen.push(new URL(this.request.url).pathname);
          respondWith.call(this, response);
        };
      },
      register: false,
    });
    await tab.page.evaluate(async () => {
      await navigator.serviceWorker.register('/sw.js');
      await navigator.serviceWorker.ready;
    });
    site.rule = () => ({ json: [ONE] });
    const controlled = await open({ register: false });
    for (const path of ['/plain/notes', '/api/other', `${NOTES}/1/history`, NOTES]) {
      assert.deepEqual((await get(controlled, path)).json, [ONE]);
    }
    assert.deepEqual(await inWorker(tab, () => self.seen), [NOTES]);

    await inWorker(tab, () => self.release());
    site.down = true;
    assert.deepEqual((await get(controlled, NOTES)).json, [ONE]);
  });

  inAll("watch shows another tab's write, and its delivery", async (t) => {
    const { site, tab, open } = await start(t, { route, config: { retry: NEVER } });
    const answers = serve(site, { [NOTES]: { json: [ONE] } });
    const other = await open();
    await other.pause();
    const shows = await watchNotes(tab);
    assert.match((await shows('')).error, /could not be reached/);
    await other.resume();
    assertHas(await shows('one synced'), { data: [ONE], error: null });

    await other.pause();
    const { queued } = await other.write('POST', NOTES, { text: 'two' });
    const { records } = await shows('one synced, two queued');
    assert.deepEqual([records[1].id, records[1].writes.map(({ id }) => id)], [queued, [queued]]);

    const held = site.hold();
    await other.resume();
    await shows('one synced, two running');
    const two = { id: 2, text: 'two' };
    answers[NOTES] = { json: [ONE, two] };
    held.release({ json: two });
    assertHas((await shows('one synced, two synced')).records[1], { id: '2', temporaryId: queued, writes: [] });
    const counts = await tab.page.evaluate(() => window.views.map(({ records }) => records.length).join(''));
    assert.match(counts, /^0+1+2+$/, 'the record was missing or doubled');

    await other.pause();
    await other.write('DELETE', `${NOTES}/1`);
    assertHas((await shows('two synced')).deleted[0], { record: ONE, state: 'queued' });
  });

  inChromium('watch finds the records in an envelope, and shows no data that is not JSON', async (t) => {
    const { site, tab } = await start(t, { route });
    const read = () => tab.tell('READ_COLLECTION', { url: NOTES, fresh: true });
    const body = '{"total":2,"items":[{"id":9007199254740993,"text":"one"},{"id":2,"text":"two"}]}';
    site.rule = () => ({ body: body.replace('"one"', '01') });
    assertHas(await read(), { data: null, error: null });

    site.rule = () => ({ body });
    await read();
    await tab.pause();
    await tab.write('PATCH', `${NOTES}/2`, { text: 'edited' });
    const { data, records } = await read();
    assert.deepEqual(
      records.map(({ id, record, state, writes }) => [id, record.text, state, writes.length]),
      [
        ['9007199254740993', 'one', 'synced', 0],
        ['2', 'edited', 'queued', 1],
      ],
    );
    assert.deepEqual(
      data.items,
      records.map(({ record }) => record),
    );
  });

  inChromium('watch follows the account, and shows what a pull brings', async (t) => {
    const pull = { url: () => '/api/changes', read: (response) => response.json(), collection: 'notes' };
    const { site, tab } = await start(t, { route, config: { pull }, signIn: { token: 'T1', account: 'Home' } });
    let changes = [];
    site.rule = ({ path, headers }) => ({
      json: path === NOTES ? [{ id: 1, text: headers.authorization }] : { changes, cursor: 'c' },
    });
    const shows = await watchNotes(tab);
    await shows('Bearer T1 synced');
    await tab.tell('SET_TOKEN', { token: 'T2', account: 'Work' });
    await shows('Bearer T2 synced');

    const { rule } = site;
    site.rule = (arrival) => (arrival.path === NOTES ? 503 : rule(arrival));
    changes = [
      { id: 1, deleted: true },
      { id: 2, text: 'pulled' },
    ];
    await tab.tell('FLUSH_QUEUE');
    await shows('pulled synced');
    await tab.tell('SET_TOKEN', { token: null });
    await shows('');
  });

  inChromium('getConflict gives the versions, and resolveConflict sends the choice over the one shown', async (t) => {
    const { site, tab } = await start(t, { route });
    const url = `${NOTES}/1`;
    const base = { ...ONE, colour: 'red' };
    const answers = serve(site, { [NOTES]: { json: [base] }, [url]: { json: base, headers: { ETag: '"1"' } } });
    const shows = await watchNotes(tab);
    await get(tab, url);
    await tab.pause();
    const mine = { ...base, text: 'mine' };
    const { queued } = await tab.write('PUT', url, mine, { headers: { 'If-Match': '"1"' } });

    const theirs = { ...base, colour: 'blue' };
    Object.assign(answers, { [NOTES]: { json: [theirs] }, [url]: { json: theirs, headers: { ETag: '"2"' } } });
    site.answer(412);
    await tab.resume();
    await shows('mine conflict');
    const merged = { ...theirs, text: 'mine' };
    assert.deepEqual(await call(tab.page, 'getConflict', queued), { base, mine, theirs, merged, fresh: true });

    await stopWorker(tab.page);
    site.answer(() => {
      answers[NOTES] = { json: [merged] };
      return { json: merged };
    });
    assert.equal(await call(tab.page, 'resolveConflict', queued, merged), undefined);
    assert.deepEqual((await shows('mine synced')).data, [merged]);
    const [, sent, ...more] = site.arrivals;
    assert.deepEqual([sent.method, sent.headers['if-match'], JSON.parse(sent.text), more], ['PUT', '"2"', merged, []]);
  });
});
