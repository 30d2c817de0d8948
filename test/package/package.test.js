import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { followTutorial } from '../docs/tutorial.js';
import { Profile } from '../support/browser.js';
import { checkout, openPage } from '../support/client-page.js';
import { copySources, pack, run, startVite, tempFolder, withoutGo, writeFiles } from '../support/package.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const CREATE_VITE = 'vite@9.4.1';

const read = (...path) => readFile(join(...path), 'utf8');
const copyCommand = (app, ...args) => run(app, [process.execPath, join(checkout, 'bin/wasm-outbox.js'), ...args]);
const runModule = (app, script) => run(app, [process.execPath, '--input-type=module', '-e', script]);

const PAGE = `<!doctype html><sync-queue-indicator inline></sync-queue-indicator><script type="module" src="/main.js"></script>`;
const PAGE_LINES = `
  await swManager.setToken('T1');
  window.response = await fetch('/api/notes', { method: 'POST', body: 'Hello' });`;

const TYPED_APP = `
  /// <reference types="wasm-outbox/global" />
  import { type Config, type Message, type OutboxError, type Reply, swManager } from 'wasm-outbox';
  import 'wasm-outbox/element';
  import { graphql } from 'wasm-outbox/presets';
  import { outbox } from 'wasm-outbox/vite';
  import { start } from 'wasm-outbox/worker';

  const config: Config = { routes: [{ prefix: '/api/', lane: ({ url }) => url.pathname }] };
  start(config);
  outbox({ config: 'src/outbox.js' });
  // @ts-expect-error
  outbox({ route: [] });
  Outbox.start(config);
  start({ routes: [...graphql('/graphql'), ...Outbox.presets.graphql('/other')] });
  // @ts-expect-error
  graphql(1);
  // @ts-expect-error
  graphql('/graphql')[0].path;
  // @ts-expect-error
  start({ routes: [{ prefix: '/api/', auth: 'basic' }] });
  // @ts-expect-error
  Outbox.start({ route: [] });
  // @ts-expect-error
  export const message: Message = { type: 'DISCARD_REQUEST' };
  export const reply: Reply<'GET_STATUS'> = await swManager.getStatus();
  export const code: OutboxError['code'] = 'no-route';
  swManager.consume((outcome) => outcome.type === 'CHANGES_PULLED' && outcome.changes.length);
  // @ts-expect-error
  swManager.onRequestSynced((event) => event.willRetry);
  document.createElement('sync-queue-indicator').strings = { waiting: (count) => count.toFixed() };`;

const CONFIG_FILE = `
  import { graphql } from 'wasm-outbox/presets';
  const beforeSend = (headers) => headers.set('x-base', import.meta.env.BASE_URL);
  export default { routes: [{ prefix: '/api/', auth: 'bearer', beforeSend }, ...graphql('/graphql')] };`;

const OWN_WORKER = `addEventListener('fetch', (event) => {
  if (event.request.url.endsWith('/index.html')) event.respondWith(new Response('Mine'));
});`;

const profile = await Profile.open('chromium');
after(() => profile.close());

/** The page's write is queued while the API is down, and arrives when it is back. */
async function assertQueuedWriteArrives(t, url, api) {
  api.down = true;
  const page = await openPage(t, profile, url);
  assert.equal(await until(() => page.evaluate(() => window.response?.status)), 202);
  await page.waitForSelector('sync-queue-indicator[state=waiting]');
  api.down = false;
  await page.click('>>> [part~=sync]');
  await page.waitForSelector('sync-queue-indicator[state=synced]');
  assert.deepEqual(
    api.effects.map(({ text, headers }) => [text, headers.authorization]),
    [['Hello', 'Bearer T1']],
  );
  return page;
}

/** The same, and the hook and the preset of CONFIG_FILE are in force. */
async function assertConfigFileWorks(t, origin, api) {
  const page = await assertQueuedWriteArrives(t, `${origin}/app/`, api);
  assert.equal(api.effects[0].headers['x-base'], '/app/');
  api.down = true;
  const { data } = await page.evaluate(async () => {
    const body = JSON.stringify({ query: 'mutation { add(text: "Hi") { text } }' });
    return (await fetch('/graphql', { method: 'POST', headers: { 'content-type': 'application/json' }, body })).json();
  });
  assert.deepEqual(data, { add: { text: 'Hi' } });
  return page;
}

async function assertPresetsAndPluginHaveTypes(app) {
  const script = `import { graphql } from 'wasm-outbox/presets'; import { outbox } from 'wasm-outbox/vite';
    console.log(graphql('/graphql')[0].prefix, outbox({ routes: [] }).name);`;
  assert.equal((await runModule(app, script)).stdout, '/graphql wasm-outbox\n');
  await writeFiles(app, { 'typed.mts': TYPED_APP });
  const tsc = join(checkout, 'node_modules/.bin/tsc');
  await run(app, [tsc, '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', 'typed.mts']);
}

test('the tarball, with no Go, in a new Vite app', async (t) => {
  const app = await tempFolder(t);
  const create = ['npm', 'create', '--yes', CREATE_VITE, '.', '--', '--template', 'vanilla', '--no-interactive'];
  const [tarball] = await Promise.all([pack(t), run(app, create)]);
  const { packages } = JSON.parse(await read(checkout, 'examples/vite-react/package-lock.json'));
  const pinned = ['vite', 'vite-plugin-pwa'].map((name) => `${name}@${packages[`node_modules/${name}`].version}`);
  await run(app, ['npm', 'install', tarball, ...pinned], await withoutGo(t));

  await t.test("delivers an offline write by the README's steps", async (t) => {
    const blocks = [...(await read(checkout, 'README.md')).matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
    const block = (text) => blocks.find((code) => code.includes(text));
    const api = await Site.start(t);
    await writeFiles(app, {
      'vite.config.js': block("from 'wasm-outbox/vite'"),
      // This stands for the reader's own API.
      'api.config.js': `import config from './vite.config.js';
        export default { ...config, server: { proxy: { '/api': '${api.url}' } } };`,
    });
    const vite = await startVite(t, app, '-c', 'api.config.js');
    const page = await openPage(t, profile, vite.url);
    await until(() => page.evaluate(() => navigator.serviceWorker.controller?.state === 'activated'));

    await vite.stop();
    const answer = await page.evaluate(`(async () => { ${block('await fetch(')}\n return response.status; })()`);
    assert.equal(answer, 202);
    await vite.start();
    await until(() => api.effects.length > 0);
    assert.deepEqual(
      api.effects.map(({ path, text }) => [path, text]),
      [['/api/notes', 'Hello']],
    );
  });

  await t.test('follows the tutorial', (t) => followTutorial(t, profile, app));

  await writeFiles(app, {
    'index.html': PAGE,
    'main.js': `import { swManager } from 'wasm-outbox'; import 'wasm-outbox/element'; ${PAGE_LINES}`,
    'src/outbox.js': CONFIG_FILE,
  });
  const companions = {
    alone: {},
    'beside generateSW': { plugin: 'VitePWA()' },
    // These go last, since their file stays.
    'beside a hand-written worker': { files: { 'public/sw.js': OWN_WORKER } },
    'beside injectManifest': {
      plugin: "VitePWA({ strategies: 'injectManifest' })",
      files: {
        'public/sw.js': `import { precacheAndRoute } from 'workbox-precaching'; precacheAndRoute(self.__WB_MANIFEST);`,
      },
    },
  };
  for (const [name, { plugin = '', files }] of Object.entries(companions)) {
    const api = await Site.start(t);
    await writeFiles(app, {
      ...files,
      'vite.config.js': `${plugin && "import { VitePWA } from 'vite-plugin-pwa';"}
        import { outbox } from 'wasm-outbox/vite';
        export default {
          base: '/app/',
          plugins: [outbox({ config: 'src/outbox.js' }), ${plugin}],
          server: { proxy: { '^/(api|graphql)': '${api.url}' } },
        };`,
    });

    await t.test(`works in the dev server under a sub-path, ${name}`, async (t) => {
      await assertConfigFileWorks(t, (await startVite(t, app)).url, api);
    });

    await t.test(`works in a build under a sub-path, ${name}`, async (t) => {
      await run(app, ['node_modules/.bin/vite', 'build']);
      const files = { '/app/': await read(app, 'dist/index.html') };
      for (const file of await readdir(join(app, 'dist'), { recursive: true })) {
        if (file.includes('.')) files[`/app/${file}`] = await readFile(join(app, 'dist', file));
      }
      const site = await Site.start(t, { files });
      const page = await assertConfigFileWorks(t, site.url, site);
      if (name === 'alone') return;
      site.down = 'all';
      assert.ok(await page.evaluate(async () => (await fetch('index.html')).ok), "The app's own worker still answers");
    });
  }

  await t.test('builds with the debug module in place of the other, and only when asked', async () => {
    for (const [debug, name] of [
      [true, 'outbox-debug.wasm'],
      [undefined, 'outbox.wasm'],
    ]) {
      await writeFiles(app, {
        'vite.config.js': `import { outbox } from 'wasm-outbox/vite';
          export default { publicDir: false, plugins: [outbox({ config: 'src/outbox.js', debug: ${debug} })] };`,
      });
      await run(app, ['node_modules/.bin/vite', 'build']);
      const modules = (await readdir(join(app, 'dist'))).filter((file) => file.endsWith('.wasm'));
      assert.equal(modules.length, 1);
      const { stdout } = await runModule(app, `console.log(import.meta.resolve('wasm-outbox/${name}'))`);
      assert.ok((await readFile(join(app, 'dist', modules[0]))).equals(await readFile(new URL(stdout))));
      assert.equal(/debug:\s*(!0|true)/.test(await read(app, 'dist/sw.js')), !!debug);
    }
  });

  await t.test('refuses a function in inline config', async () => {
    const script = `import { outbox } from 'wasm-outbox/vite'; outbox({ routes: [{ lane() {} }] });`;
    await assert.rejects(runModule(app, script), /"lane" is a function/);
  });

  await t.test('brings neither React nor an install script', async () => {
    assert.equal(existsSync(join(app, 'node_modules/react')), false);
    assert.equal(JSON.parse(await read(app, 'node_modules/wasm-outbox/package.json')).scripts, undefined);
  });

  await t.test('gives the presets and the plugin, and types that refuse mistakes', () =>
    assertPresetsAndPluginHaveTypes(app),
  );

  await t.test('carries the notices of what is linked into the engine, and of nothing else', async () => {
    const notices = await read(app, 'node_modules/wasm-outbox/dist/THIRD-PARTY-NOTICES.txt');
    assert.match(notices, /wasm_exec\.js\n=+\s+Copyright .* The Go Authors/);
    assert.match(notices, /github\.com\/hack-pad\/go-indexeddb v.*\n=+\s+Apache License/);
    assert.doesNotMatch(notices, /esbuild|bbolt|tusd/);
  });
});

test('a git URL, in an app with no bundler', async (t) => {
  const repository = await copySources(t);
  const git = (...args) => run(repository, ['git', '-c', 'user.name=Test', '-c', 'user.email=test@invalid', ...args]);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'Copy');

  const app = await tempFolder(t, { 'package.json': '{}' });
  await run(app, ['npm', 'install', `git+file://${repository}`]);
  await assertPresetsAndPluginHaveTypes(app);
  await run(app, ['npx', '--no', 'wasm-outbox', 'copy']);
  const imports = `import { swManager } from '/outbox/outbox-client.js'; import '/outbox/outbox-element.js';`;
  const files = {
    '/': PAGE,
    '/main.js': `${imports} await swManager.register('/sw.js'); ${PAGE_LINES}`,
    '/sw.js': await read(app, 'public/sw.js'),
  };
  // Named one by one, because the site would serve the checkout's own in place of a missing file.
  for (const name of ['outbox-sw.js', 'outbox.wasm', 'outbox-client.js', 'outbox-element.js']) {
    files[`/outbox/${name}`] = await readFile(join(app, 'public/outbox', name));
  }
  const site = await Site.start(t, { files });
  await assertQueuedWriteArrives(t, site.url, site);
});

test("installing the checkout's own dependencies builds nothing", async (t) => {
  const copy = await copySources(t);
  await run(copy, ['npm', 'ci', '--omit=dev', '--omit=peer'], await withoutGo(t));
  assert.equal(existsSync(join(copy, 'dist')), false);
});

test("the copy command refreshes its own files and never touches an app's worker", async (t) => {
  const app = await tempFolder(t, { 'web root/sw.js': '// Mine.', 'other/service-worker.js': '// Mine.' });
  const { stdout } = await copyCommand(app, 'copy', 'web root/');
  assert.match(stdout, /importScripts\('outbox\/outbox-sw\.js'\)/);
  await writeFile(join(app, 'web root/outbox/outbox-sw.js'), '// Stale.');
  await copyCommand(app, 'copy', 'web root');
  assert.equal(await read(app, 'web root/outbox/outbox-sw.js'), await read(checkout, 'dist/outbox-sw.js'));
  assert.equal(await read(app, 'web root/sw.js'), '// Mine.');

  const debugModule = join(app, 'web root/outbox/outbox-debug.wasm');
  await copyCommand(app, 'copy', 'web root', '--debug');
  assert.ok((await readFile(debugModule)).equals(await readFile(join(checkout, 'dist/outbox-debug.wasm'))));
  await copyCommand(app, 'copy', 'web root');
  assert.equal(existsSync(debugModule), false);

  await copyCommand(app, 'copy', 'other');
  await copyCommand(app, 'copy', '--no-starter');
  assert.deepEqual(await readdir(join(app, 'other')), ['outbox', 'service-worker.js']);
  assert.deepEqual(await readdir(join(app, 'public')), ['outbox']);
  await assert.rejects(copyCommand(app, 'public'), /Usage: wasm-outbox copy/);
  await assert.rejects(copyCommand(app, 'copy', '--force'), /Unknown option '--force'/);
});
