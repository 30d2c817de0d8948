import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { Site } from '../support/site.js';
import { inAll, inChromium, inWorker, routeTo, source, start, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const withRoute = (keys) => ({ routes: [{ prefix: '/api/', ...keys }] });
const withKeys = (keys) => ({ ...withRoute(), ...keys });
const ELSEWHERE = 'https://api.example/';

/** Each wrong config, and the key that its error must name. */
const WRONG_CONFIGS = [
  [undefined, 'argument'],
  [{}, 'routes'],
  [{ routes: [] }, 'routes'],
  [{ routes: '/api/' }, 'routes'],
  [{ routes: [null] }, 'routes'],
  [{ routes: [{}] }, 'prefix'],
  [withKeys({ rutes: [] }), 'rutes'],
  [withKeys({ wasmUrl: 7 }), 'wasmUrl'],
  [withKeys({ concurrency: 0 }), 'concurrency'],
  [withKeys({ concurrency: 1.5 }), 'concurrency'],
  [withKeys({ debug: 'yes' }), 'debug'],
  [withKeys({ refreshToken: '/api/refresh' }), 'refreshToken'],
  [withKeys({ currentAccount: 'Home' }), 'currentAccount'],
  [withKeys({ retry: { maxRetry: 3 } }), 'maxRetry'],
  [withKeys({ retry: { maxRetries: -1 } }), 'maxRetries'],
  [withKeys({ retry: { baseDelayMs: '1000' } }), 'baseDelayMs'],
  [withKeys({ retry: { jitter: 2 } }), 'jitter'],
  [withKeys({ pull: { url: () => '/api/changes' } }), 'read'],
  [withKeys({ pull: { url: '/api/changes', read: () => ({}) } }), 'url'],
  [withRoute({ prefx: '/api/' }), 'prefx'],
  [withRoute({ prefix: 7 }), 'prefix'],
  [withRoute({ exclude: '/api/auth/' }), 'exclude'],
  [withRoute({ auth: 'basic' }), 'auth'],
  [withRoute({ loginUrl: 7 }), 'loginUrl'],
  [withRoute({ idempotencyHeader: true }), 'idempotencyHeader'],
  [withRoute({ idempotencyHeader: 'Not a name' }), 'idempotencyHeader'],
  [withRoute({ quoteKey: 'no' }), 'quoteKey'],
  [{ routes: [{ prefix: '/api/' }, { prefix: ELSEWHERE }] }, 'auth'],
  [withRoute({ respondWithinMs: -1 }), 'respondWithinMs'],
  [withRoute({ timeoutMs: 0 }), 'timeoutMs'],
  [withRoute({ minIntervalMs: '1s' }), 'minIntervalMs'],
  [withRoute({ maxAgeMs: -5 }), 'maxAgeMs'],
  [withRoute({ lane: 3 }), 'lane'],
  [withRoute({ priority: 'high' }), 'priority'],
  [withRoute({ serverId: 'id' }), 'serverId'],
  [withRoute({ coalesce: 'yes' }), 'coalesce'],
  [withRoute({ chain: 'ETag!' }), 'chain'],
  [withRoute({ chain: { from: '/sha' } }), 'chain'],
  [withRoute({ upload: { protocol: 's3' } }), 'protocol'],
  [withRoute({ beforeSend: {} }), 'beforeSend'],
  [withRoute({ classify: 'done' }), 'classify'],
  [withRoute({ queuedResponse: 202 }), 'queuedResponse'],
  [withRoute({ collections: 'notes' }), 'collections must'],
  ...[7, '', 'notes/:id', 'notes/*', '/api/notes', 'tags/'].map((entry) => [
    withRoute({ collections: ['tags', entry] }),
    /collections\[1\] /,
  ]),
  [withRoute({ collections: [{}] }), /collections\[0\]\.path/],
  ...['id', 'list', 'total', 'record', 'ids', 'matches', 'unknown'].map((key) => [
    withRoute({ collections: [{ path: 'notes', [key]: 'wrong' }] }),
    `collections.0..${key} `,
  ]),
  ...['tags', 'sites/:site/visits'].map((collection) => [
    { ...withRoute({ collections: ['sites/:site/visits'] }), pull: { url: () => '', read: () => ({}), collection } },
    'pull.collection',
  ]),
];

/** Registers a worker that must fail to install, and resolves with what it broadcast. */
function installFailure(tab) {
  return tab.page.evaluate(async () => {
    const told = new Promise((resolve) => {
      new BroadcastChannel('wasm-outbox').onmessage = ({ data }) => resolve(data);
    });
    const { installing } = await navigator.serviceWorker.register('/sw.js');
    await new Promise((resolve) => {
      installing.onstatechange = resolve;
    });
    return { state: installing.state, ...(await told) };
  });
}

topic('Config and routes', () => {
  inChromium('a wrong or unknown key throws at once, naming it', async (t) => {
    const tries = WRONG_CONFIGS.map(([config]) => source(config) ?? 'undefined');
    const { tab } = await start(t, {
      setUp: `() => { for (const config of [${tries}]) try { Outbox.start(config); seen.push('accepted'); }
        catch (error) { seen.push(error.message); } }`,
    });
    const messages = await inWorker(tab, () => self.seen);
    const unnamed = WRONG_CONFIGS.flatMap(([, key], i) =>
      messages[i].match(key) ? [] : `${tries[i]}: ${messages[i]}`,
    );
    assert.deepEqual(unnamed, []);
  });

  inAll('install fails, naming the cause, when the module is missing or from another build', async (t) => {
    const module = await readFile(new URL('../../dist/outbox.wasm', import.meta.url));
    const customSection = Buffer.from([0, 2, 1, 120]);
    const { site, tab } = await start(t, { register: false });
    for (const [file, cause] of [
      [{ status: 404 }, /404/],
      [{ headers: { 'Content-Type': 'text/html' }, body: '<!doctype html>' }, /HTML/i],
      [Buffer.concat([module, customSection]), /build/],
    ]) {
      site.files['/outbox/outbox.wasm'] = file;
      const { state, message } = await installFailure(tab);
      assert.equal(state, 'redundant');
      assert.match(message, cause);
      assert.match(message, /outbox\.wasm/);
      await until(() => tab.page.evaluate(async () => !(await navigator.serviceWorker.getRegistration())));
    }
  });

  inChromium('wasmUrl moves the module, whatever type it is served with', async (t) => {
    const body = await readFile(new URL('../../dist/outbox.wasm', import.meta.url));
    const { tab } = await start(t, {
      config: { wasmUrl: 'assets/engine.bin' },
      files: { '/assets/engine.bin': { body, headers: { 'Content-Type': 'text/plain' } }, '/outbox/outbox.wasm': '' },
    });
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
  });

  inAll('a route matches its origin and whole segments, and the first match wins', async (t) => {
    const other = await Site.start(t, { cors: true });
    const routes = [
      { prefix: '/api/first', idempotencyHeader: 'X-First' },
      { prefix: '/api/', exclude: ['/api/live/'] },
      { prefix: '/rpc', exclude: ({ url, method }) => method === 'POST' && url.searchParams.has('read') },
    ];
    const { site, tab } = await start(t, { config: { routes } });
    for (const [method, url, isCaught] of [
      ['POST', '/api/notes', true],
      ['PUT', '/api/notes/1?a=b', true],
      ['DELETE', '/api/notes/1', true],
      ['POST', '/api', true],
      ['POST', '/api?a=b', true],
      ['POST', '/apiary', false],
      ['POST', '/v2/api/notes', false],
      ['POST', '/api/../outside', false],
      ['POST', '/api/live', false],
      ['POST', '/api/live/cursor', false],
      ['POST', '/api/lively', true],
      ['POST', '/rpc/save', true],
      ['POST', '/rpc/find?read', false],
      ['PUT', '/rpc/find?read', true],
      ['POST', '/rpcs', false],
      ['POST', `${other.url}/api/notes`, false],
    ]) {
      await tab.write(method, url, 'a');
      const { key, headers } = (url.startsWith('/') ? site : other).arrivals.pop();
      assert.deepEqual([!!key, !!headers.authorization], [isCaught, isCaught], `${method} ${url}`);
    }
    await tab.write('POST', '/api/first/1', 'a');
    assert.ok(site.arrivals[0].headers['x-first']);
    assert.equal(site.arrivals[0].key, undefined);
  });

  inAll('reads, form navigations and cross-origin no-cors writes are left alone', async (t) => {
    const other = await Site.start(t, { cors: true });
    const { site, tab } = await start(t, { config: { routes: [{ prefix: '/api/', auth: 'bearer' }, routeTo(other)] } });
    await tab.pause();
    for (const method of ['GET', 'HEAD', 'OPTIONS']) assert.equal((await tab.write(method, '/api/notes')).status, 200);
    await tab.write('POST', `${other.url}/api/beacon`, 'a', { mode: 'no-cors' });
    await tab.page.evaluate(() => {
      document.body.innerHTML = '<iframe name="frame"></iframe><form method="post" action="/api/form" target="frame">';
      document.forms[0].submit();
    });
    await until(() => site.arrivals.length === 1);
    assert.deepEqual(tokens([...site.reads, ...site.arrivals, ...other.arrivals]), Array(5).fill(undefined));
    assert.deepEqual(await tab.list(), []);
  });

  inAll("a host worker keeps its own fetches and messages, and may delete the outbox's cache", async (t) => {
    const { site, tab } = await start(t, {
      setUp: () => {
        self.addEventListener('fetch', (event) => {
          if (event.request.url.endsWith('/host')) event.respondWith(new Response('from the host'));
        });
        self.addEventListener('activate', (event) => {
          event.waitUntil(caches.keys().then((names) => Promise.all(names.map((name) => caches.delete(name)))));
        });
      },
    });
    assert.equal((await tab.write('POST', '/host')).text, 'from the host');
    await tab.page.evaluate(() => {
      for (const message of [null, 'text', 7, [], { type: 'SKIP_WAITING' }, { type: 'toString' }, { type: 3 }]) {
        navigator.serviceWorker.controller.postMessage(message);
      }
    });
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
    assert.deepEqual(await tab.events('ERROR'), []);
    assert.equal(site.effects.length, 1);
  });
});
