import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { config } from '../fixtures/database-config.js';
import { dump, restore } from '../support/database.js';
import { assertHas, inAll, inChromium, lines, skewClock, start, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const fixtures = new URL('../fixtures/', import.meta.url);
const kept = readdirSync(fixtures).filter((name) => /^database-v\d+\.json$/.test(name));

/** Puts a kept database on a fresh origin, and opens it a minute after it was written. */
async function openKept(t, name, routes = config.routes) {
  const text = readFileSync(new URL(name, fixtures), 'utf8');
  const { origin, writtenAt } = JSON.parse(text);
  const setUp = `() => (${skewClock})(${writtenAt + 60_000 - Date.now()})`;
  const { site, tab: blank, open } = await start(t, { config: { ...config, routes }, setUp, register: false });
  assert.equal(site.url.length, origin.length, 'records point into their URLs');
  const fixture = JSON.parse(text.replaceAll(origin, site.url));
  await restore(blank, fixture.database);
  return { site, tab: await open(), ...fixture };
}

function answer({ method, path }) {
  if (method === 'GET') return { json: { changes: [], cursor: 'c1' } };
  if (path === '/api/files/half') return { headers: { 'Upload-Offset': method === 'HEAD' ? '4' : '8' } };
  return { json: { id: 8 } };
}

topic('Databases that earlier versions wrote', () => {
  inChromium("one of this version's schema is kept", async (t) => {
    const { tab } = await start(t);
    assert.ok(kept.includes(`database-v${(await dump(tab)).version}.json`), 'run test/fixtures/write-database.js');
  });

  inChromium('writes of format 1 show in reads once their route has collections', async (t) => {
    const routes = config.routes.with(1, { ...config.routes[1], collections: ['notes'] });
    const { site, tab, unsure } = await openKept(t, 'database-v1.json', routes);
    site.rule = (arrival) => (arrival.path === '/api/notes' ? { json: [{ id: 3 }, { id: 4, a: 0 }] } : answer(arrival));
    assert.deepEqual((await tab.write('GET', '/api/notes')).json, [
      { id: 4, a: 1, b: 2 },
      { id: unsure, text: 'é', after: 7 },
    ]);
  });

  inAll("format 2's kept answers are read, and its conflict is resolved over the version shown", async (t) => {
    const { site, tab, shownConflict: id } = await openKept(t, 'database-v2.json');
    site.down = true;
    await tab.tell('SET_TOKEN', { token: 'shop-token', account: 'Shop' });
    const { data, total } = (await tab.write('GET', '/shop/items')).json;
    assert.deepEqual([data.map(({ name }) => name), data[2].price, total], [['cap', 'coat', 'sock'], 1, 3]);
    assert.deepEqual((await tab.write('GET', '/shop/tags')).json, [{ id: 'warm' }]);
    const base = { id: 1, name: 'hat', price: 5 };
    assertHas(await tab.tell('GET_CONFLICT', { id }), { base, theirs: { ...base, price: 6 }, fresh: false });

    await tab.tell('RESOLVE_CONFLICT', { id, choice: 'mine' });
    site.rule = (arrival) => ({ ...answer(arrival), headers: { ETag: '"new"' } });
    site.down = false;
    await tab.resume();
    await tab.tell('FLUSH_QUEUE');
    await tab.drained();
    const sent = site.arrivals.filter(({ path }) => path.startsWith('/shop/'));
    assert.deepEqual(
      lines(sent)
        .map((line, i) => `${line} ${sent[i].headers['if-match'] ?? ''}`.trim())
        .sort(),
      [
        'DELETE /shop/items/2',
        'PATCH /shop/items/8 {"price":1} "new"',
        'POST /shop/items {"name":"sock"}',
        'POST /shop/tags {"id":"warm"}',
        'PUT /shop/items/1 {"id":1,"name":"cap","price":5} "2"',
      ],
    );
  });

  for (const name of kept) {
    inAll(`${name} is opened, and all in it is reported and delivered`, async (t) => {
      const { site, tab, delivered, unsure, conflict } = await openKept(t, name);
      site.rule = answer;
      const status = await tab.tell('GET_STATUS');
      assertHas(status, { account: 'Home', paused: true, lastError: null });
      assertHas(status.counts, { blocked: 3, failed: 1, conflict: 1 });
      assertHas(await tab.request(delivered), { state: 'done', serverId: 7, kind: 'create', meta: { row: 1 } });
      assertHas(await tab.request(unsure), { maybeApplied: true, retries: 1 });
      assertHas((await tab.request(conflict)).response, { status: 412, body: 'theirs' });
      const outcomes = (await tab.outcomes()).map(
        ({ changes, reason, serverId }) => changes?.[0] ?? reason ?? serverId,
      );
      assert.deepEqual([...new Set(outcomes)], ['pulled', 7, 'rejected', 'conflict', 'discarded']);

      await tab.tell('RETRY_REQUEST', { id: conflict });
      await tab.resume();
      await tab.tell('FLUSH_QUEUE');
      const ofLane = (pattern) => site.arrivals.filter(({ path }) => pattern.test(path));
      const ordered = ofLane(/^\/api\/(?!files|notes\/3)/);
      assert.deepEqual(lines(ordered.slice(0, -1)), [
        'PUT /api/notes/2 mine',
        'POST /api/notes {"text":"é","after":7}',
        'PUT /api/tags/8 {"note":8}',
        'PATCH /api/notes/2 behind the conflict',
        'PATCH /api/notes/4 {"a":1,"b":2}',
        'POST /api/refresh',
      ]);
      assert.equal(ordered[1].key, unsure);
      assertHas(ordered.at(-1), { key: 'own-key', bytes: Buffer.from([0, 255, 128]) });
      assert.deepEqual(lines(ofLane(/half|notes\/3/)).sort(), ['DELETE /api/notes/3', 'PATCH /api/files/half done']);
      for (const { headers } of site.arrivals)
        assertHas(headers, { authorization: 'Bearer home-token', 'x-csrf': 'home' });
      assert.deepEqual(
        (await tab.list({ withBody: true })).map(({ body }) => body),
        ['rejected'],
      );
      await until(() => site.reads.some(({ path }) => path === '/api/changes?after=c1'));

      await tab.tell('SET_TOKEN', { token: 'work-token', account: 'Work' });
      await tab.drained();
      assert.deepEqual(tokens(site.arrivals.filter(({ text }) => text === 'for work')), ['Bearer work-token']);
    });
  }
});
