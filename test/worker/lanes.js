import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { CUT_AFTER } from '../support/site.js';
import { assertHas, inAll, inChromium, lines, NEVER, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const byFolder = ({ url }) => url.pathname.split('/')[2];
const NOTE = '/api/notes/1';

/** Queues the writes while paused, and lets them all go. Resolves with their ids. */
async function sendTogether(tab, writes) {
  await tab.pause();
  const ids = [];
  for (const write of writes) ids.push(await tab.queue(...write));
  await tab.resume();
  await tab.drained();
  return ids;
}

topic('Lanes and grouping', () => {
  inAll('lanes run side by side up to concurrency, each one write at a time', async (t) => {
    const { site, tab } = await start(t, { route: { lane: byFolder }, config: { concurrency: 3 } });
    const holds = [site.hold(), site.hold(), site.hold()];
    for (const text of ['a1', 'a2', 'b1', 'b2', 'c1', 'd1']) await tab.enqueue('POST', `/api/${text[0]}`, text);
    await Promise.all(holds.map(({ arrived }) => arrived));
    assertHas((await tab.tell('GET_STATUS')).counts, { running: 3, queued: 3 });
    assert.deepEqual(texts(site.arrivals).sort(), ['a1', 'b1', 'c1']);
    holds[2].release();
    await until(() => texts(site.effects).includes('d1'));
    for (const { release } of holds) release();
    await tab.drained();
    assert.deepEqual(
      texts(site.arrivals).filter((text) => text[0] === 'a'),
      ['a1', 'a2'],
    );
  });

  inChromium('a lane in backoff holds up no other', async (t) => {
    const { site, tab } = await start(t, { route: { lane: byFolder }, config: { retry: NEVER, concurrency: 1 } });
    site.answer(500);
    await tab.queue('POST', '/api/a');
    await tab.queue('POST', '/api/a');
    assert.equal((await tab.write('POST', '/api/b')).status, 201);
  });

  inChromium('priority picks among lanes, never within one, and passes to a parent', async (t) => {
    const routes = [
      { prefix: '/api/urgent', lane: 'urgent', priority: 5 },
      { prefix: '/api/', lane: byFolder },
    ];
    const { site, tab } = await start(t, { config: { routes, concurrency: 1 } });
    await tab.pause();
    await tab.enqueue('POST', '/api/a', 'plain');
    await tab.enqueue('POST', '/api/a', 'behind plain', { priority: 3 });
    await tab.enqueue('POST', '/api/a', 'own lane', { lane: 'own', priority: 4 });
    await tab.queue('POST', '/api/urgent', 'urgent');
    const parent = await tab.enqueue('POST', '/api/b', 'parent');
    await tab.enqueue('POST', '/api/c', 'child', { priority: 9, dependsOn: [parent] });
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['parent', 'child', 'urgent', 'own lane', 'plain', 'behind plain']);
  });

  inChromium("coalesce merges unsent writes, and every id gets the survivor's outcome", async (t) => {
    const { site, tab } = await start(t, { route: { coalesce: true } });
    for (const [writes, expected] of [
      [
        [
          ['PUT', NOTE, 'v1'],
          ['PUT', NOTE, 'v2'],
          ['PUT', NOTE, 'v3'],
        ],
        `PUT ${NOTE} v3`,
      ],
      [
        [
          ['PATCH', NOTE, { a: 1, b: 1 }],
          ['PATCH', NOTE, { b: null, c: 'é' }],
        ],
        `PATCH ${NOTE} {"a":1,"b":null,"c":"é"}`,
      ],
      [
        [
          ['PUT', NOTE, 'v1'],
          ['PATCH', NOTE, { a: 1 }],
          ['DELETE', NOTE],
        ],
        `DELETE ${NOTE}`,
      ],
    ]) {
      site.arrivals = [];
      const ids = await sendTogether(tab, writes);
      assert.deepEqual(lines(site.arrivals), [expected]);
      for (const id of ids) assertHas(await tab.event('REQUEST_SYNCED', { id }), { status: 200 });
    }
  });

  inChromium('coalesce leaves alone what a merge could change', async (t) => {
    const { site, tab } = await start(t, {
      config: { routes: [{ prefix: '/api/', coalesce: true }, { prefix: '/plain/' }] },
    });
    const jsonPatch = { headers: { 'Content-Type': 'application/json-patch+json' } };
    for (const writes of [
      [
        ['PUT', '/plain/1', 'v1'],
        ['PUT', '/plain/1', 'v2'],
      ],
      [
        ['POST', NOTE, 'a'],
        ['POST', NOTE, 'a'],
      ],
      [
        ['PUT', `${NOTE}?lang=en`, 'v1'],
        ['PUT', `${NOTE}?lang=fr`, 'v2'],
      ],
      [
        ['PUT', NOTE, 'v1'],
        ['POST', `${NOTE}/publish`],
        ['PUT', NOTE, 'v2'],
      ],
      [
        ['DELETE', NOTE],
        ['PUT', NOTE, 'v1'],
      ],
      [
        ['PATCH', NOTE, { a: { x: 1 } }],
        ['PATCH', NOTE, { a: { y: 1 } }],
      ],
      [
        ['PATCH', NOTE, [{ op: 'remove', path: '/0' }], jsonPatch],
        ['PATCH', NOTE, [{ op: 'remove', path: '/0' }], jsonPatch],
      ],
    ]) {
      site.arrivals = [];
      await sendTogether(tab, writes);
      assert.equal(site.arrivals.length, writes.length, JSON.stringify(writes));
    }
  });

  inChromium('a write that may have reached the server is never merged, even after a stop', async (t) => {
    const { site, tab } = await start(t, { route: { coalesce: true }, config: { retry: NEVER } });
    site.answer(CUT_AFTER);
    await tab.queue('PUT', NOTE, 'v1');
    await tab.pause();
    await stopWorker(tab.page);
    for (const text of ['v2', 'v3']) await tab.queue('PUT', NOTE, text);
    await tab.resume();
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), ['v1', 'v1', 'v3']);
    assert.deepEqual(texts(site.effects), ['v1', 'v3']);
  });

  inAll("chain 'etag' carries each ETag into the writes that had the same old one", async (t) => {
    const { site, tab } = await start(t, { route: { chain: 'etag' } });
    site.rule = () => ({ headers: { ETag: `"${site.arrivals.length + 1}"` } });
    const put = (url, etag) => ['PUT', url, 'a', { headers: { 'If-Match': etag } }];
    await sendTogether(tab, [
      put(NOTE, '"1"'),
      put(NOTE, '"1"'),
      put(NOTE, '"1"'),
      put(NOTE, '"x"'),
      put('/api/notes/2', '"1"'),
    ]);
    assert.deepEqual(
      site.arrivals.map(({ headers }) => headers['if-match']),
      ['"1"', '"2"', '"3"', '"x"', '"1"'],
    );
  });

  inChromium('chain { from, to } does that in the JSON body, and changes no other byte', async (t) => {
    const { site, tab } = await start(t, { route: { chain: { from: '/content/sha', to: '/sha' } } });
    site.rule = () => ({ json: { content: { sha: `s${site.arrivals.length}` } } });
    const body = (sha) => `{ "text": "s0", "sha" : "${sha}", "n": 1.0 }`;
    const put = ['PUT', NOTE, body('s0'), { headers: { 'Content-Type': 'application/json' } }];
    await sendTogether(tab, [put, put, put]);
    assert.deepEqual(texts(site.arrivals), ['s0', 's1', 's2'].map(body));
  });
});
