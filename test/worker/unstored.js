import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { noise } from '../fixtures/noise.js';
import { fillQuota, startWithQuota } from '../fixtures/quota.js';
import { stopWorker } from '../support/browser.js';
import { CUT_AFTER, SILENCE, STALL } from '../support/site.js';
import { assertHas, inAll, NEVER, start, tokens, topic } from '../support/suite.js';

/** More than the room that a full quota may have left. */
const BODY = Buffer.from(noise(600_000)).toString('base64');

const config = { retry: NEVER };

/** Each of these starts a signed-in site, lets `prepare` use the working outbox, and then breaks it. */
async function withFullQuota(t, prepare) {
  const scene = await startWithQuota(t, { config });
  await prepare?.(scene);
  await fillQuota(scene.tab);
  return scene;
}

const withModuleAnswer = (answer) => async (t, prepare) => {
  const files = { '/module.wasm': readFileSync(new URL('../../dist/outbox.wasm', import.meta.url)) };
  const scene = await start(t, { config: { ...config, wasmUrl: '/module.wasm' }, files });
  await prepare?.(scene);
  await scene.tab.tell('SET_SETTINGS', {}); // answered once all is on disk, so that no delivered write is still there
  delete files['/module.wasm'];
  scene.site.rule = ({ path }) => (path === '/module.wasm' ? answer : undefined);
  await scene.tab.page.evaluate(async () => Promise.all((await caches.keys()).map((name) => caches.delete(name))));
  await stopWorker(scene.tab.page);
  return scene;
};

const withNoModule = withModuleAnswer(404);

function withNoIndexedDB(t) {
  const setUp = () => {
    IDBFactory.prototype.open = () => {
      throw new DOMException('Storage is off', 'SecurityError');
    };
  };
  return start(t, { config, setUp });
}

const FAULTS = {
  'a full quota': withFullQuota,
  'no IndexedDB': withNoIndexedDB,
  'no module': withNoModule,
  'a download of the module that never starts': withModuleAnswer(SILENCE),
  'a download of the module that stops halfway': withModuleAnswer(STALL),
};

const sent = ({ arrivals }) => arrivals.map(({ key, headers, text }) => [key, headers.authorization, text === BODY]);

topic('Writes that go unstored', () => {
  for (const [fault, begin] of Object.entries(FAULTS)) {
    inAll(`with ${fault}, a write goes once with no key, and its caller gets the server's answer`, async (t) => {
      const { site, tab } = await begin(t);
      site.answer({ json: { id: 7 } }, 500);
      assertHas(await tab.write('POST', '/api/notes', BODY), { status: 201, json: { id: 7 }, queued: null });
      const own = { headers: { Authorization: 'Bearer own' } };
      assertHas(await tab.write('POST', '/api/notes', BODY, own), { status: 500 });
      assert.deepEqual(sent(site), [
        [undefined, 'Bearer T1', true],
        [undefined, 'Bearer own', true],
      ]);
    });
  }

  inAll('a no-cors write has the token, with no engine as with one', async (t) => {
    const post = ({ tab }) => tab.write('POST', '/api/notes', BODY, { mode: 'no-cors' });
    const scene = await withNoModule(t, post);
    await post(scene);
    assert.deepEqual(tokens(scene.site.arrivals), ['Bearer T1', 'Bearer T1']);
  });

  inAll('while the engine is down, SET_TOKEN is taken, and so is a sign-out', async (t) => {
    const { site, tab } = await withNoModule(t);
    for (const token of ['T2', null]) {
      assertHas(await tab.ask('SET_TOKEN', { token }), { type: 'OK' });
      assertHas(await tab.write('POST', '/api/notes', BODY), { status: 201 });
    }
    assert.deepEqual(sent(site), [
      [undefined, 'Bearer T2', true],
      [undefined, undefined, true],
    ]);
  });

  inAll('a sign-out while the engine is down outlasts the worker', async (t) => {
    const { site, tab } = await withNoModule(t);
    await tab.tell('SET_TOKEN', { token: null });
    await stopWorker(tab.page);
    await tab.write('POST', '/api/notes', BODY);
    assert.deepEqual(sent(site), [[undefined, undefined, true]]);
  });

  for (const [fault, begin, status, error] of [
    ['a full quota', withFullQuota, 507, 'storage-failed'],
    ['no module', withNoModule, 503, 'engine-failed'],
  ]) {
    const assertRefused = ({ json, ...answer }, maybeApplied) => {
      assert.deepEqual([answer.status, json?.error, json?.maybeApplied], [status, error, maybeApplied]);
    };

    inAll(`with ${fault}, a paused outbox refuses a write and sends nothing`, async (t) => {
      const { site, tab } = await begin(t, ({ tab }) => tab.pause());
      assertRefused(await tab.write('POST', '/api/notes', BODY));
      assert.equal(site.arrivals.length, 0);
    });

    inAll(`with ${fault}, a write may pass a queued one only if their URLs differ`, async (t) => {
      const { site, tab } = await begin(t, ({ site, tab }) => {
        site.answer(500);
        return tab.queue('PUT', '/api/notes/1', 'older');
      });
      assertRefused(await tab.write('PUT', '/api/notes/1', BODY));
      assertHas(await tab.write('PUT', '/api/notes/2', BODY), { status: 200 });
      assert.deepEqual(
        site.arrivals.map(({ path }) => path),
        ['/api/notes/1', '/api/notes/2'],
      );
    });

    inAll(`with ${fault}, a write that gets no answer is refused, and may have been applied`, async (t) => {
      const { site, tab } = await begin(t);
      site.answer(CUT_AFTER);
      assertRefused(await tab.write('POST', '/api/notes', BODY), true);
      assert.deepEqual(sent(site), [[undefined, 'Bearer T1', true]]);
    });
  }
});
