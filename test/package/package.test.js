import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { checkout, openPage } from '../support/client-page.js';
import { copySources, pack, run, startVite, tempFolder, withoutGo } from '../support/package.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const read = (...path) => readFile(join(...path), 'utf8');
const copyCommand = (app, ...args) => run(app, [process.execPath, join(checkout, 'bin/wasm-outbox.js'), ...args]);

const PAGE = `<!doctype html><sync-queue-indicator></sync-queue-indicator><script type="module" src="/main.js"></script>`;
const PAGE_LINES = `
  await swManager.setToken('T1');
  window.response = await fetch('/api/notes', { method: 'POST', body: 'Hello' });`;

const TYPED_APP = `
  /// <reference types="wasm-outbox/global" />
  import { type Config, type Message, type OutboxError, type Reply, swManager } from 'wasm-outbox';
  import 'wasm-outbox/element';
  import { outbox } from 'wasm-outbox/vite';
  import { start } from 'wasm-outbox/worker';

  const config: Config = { routes: [{ prefix: '/api/', lane: ({ url }) => url.pathname }] };
  start(config);
  outbox({ config: 'src/outbox.js' });
  // @ts-expect-error
  outbox({ route: [] });
  Outbox.start(config);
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
}

test('the tarball, with no Go, in an empty Vite app', async (t) => {
  const api = await Site.start(t);
  const app = await tempFolder(t, {
    'package.json': '{ "type": "module" }',
    'vite.config.js': `import { outbox } from 'wasm-outbox/vite';
      const plugins = [outbox({ routes: [{ prefix: '/api/', auth: 'bearer' }] })];
      export default { plugins, server: { proxy: { '/api': '${api.url}' } } };`,
    'index.html': PAGE,
    'main.js': `import { swManager } from 'wasm-outbox'; import 'wasm-outbox/element'; ${PAGE_LINES}`,
    'src/outbox.js': `export default { routes: [{ prefix: '/api/', auth: 'bearer', lane: () => 'all' }] };`,
    'src/sw.js': `import { precacheAndRoute } from 'workbox-precaching'; precacheAndRoute(self.__WB_MANIFEST);`,
    'typed.ts': TYPED_APP,
  });
  const { packages } = JSON.parse(await read(checkout, 'examples/vite-react/package-lock.json'));
  const noGo = await withoutGo(t);
  await run(
    app,
    [
      'npm',
      'install',
      await pack(t),
      `vite@${packages['node_modules/vite'].version}`,
      `vite-plugin-pwa@${packages['node_modules/vite-plugin-pwa'].version}`,
    ],
    noGo,
  );

  await t.test('works in the dev server', async (t) => {
    await assertQueuedWriteArrives(t, (await startVite(t, app)).url, api);
  });

  const companions = {
    alone: '',
    'beside generateSW': 'VitePWA()',
    'beside injectManifest': "VitePWA({ strategies: 'injectManifest', srcDir: 'src' })",
  };
  for (const [name, companion] of Object.entries(companions)) {
    await t.test(`works in a build under a sub-path, ${name}`, async (t) => {
      await writeFile(
        join(app, 'build.config.js'),
        `import { VitePWA } from 'vite-plugin-pwa';
        import { outbox } from 'wasm-outbox/vite';
        export default { base: '/app/', plugins: [outbox({ config: 'src/outbox.js' }), ${companion}] };`,
      );
      await run(app, ['npx', '--no', '--', 'vite', 'build', '-c', 'build.config.js']);
      const files = { '/app/': await read(app, 'dist/index.html') };
      for (const file of await readdir(join(app, 'dist'), { recursive: true })) {
        if (file.includes('.')) files[`/app/${file}`] = await readFile(join(app, 'dist', file));
      }
      const site = await Site.start(t, { files });
      await assertQueuedWriteArrives(t, new URL('/app/', site.url).href, site);
    });
  }

  await t.test('refuses a function in inline config', async () => {
    const script = `import { outbox } from 'wasm-outbox/vite'; outbox({ routes: [{ lane() {} }] });`;
    await assert.rejects(run(app, [process.execPath, '--input-type=module', '-e', script]), /"lane" is a function/);
  });

  await t.test('brings neither React nor an install script', async () => {
    assert.equal(existsSync(join(app, 'node_modules/react')), false);
    assert.equal(JSON.parse(await read(app, 'node_modules/wasm-outbox/package.json')).scripts, undefined);
  });

  await t.test('has types that refuse a wrong config, message or event', async () => {
    const tsc = join(checkout, 'node_modules/.bin/tsc');
    await run(app, [tsc, '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', 'typed.ts']);
  });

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

  await copyCommand(app, 'copy', 'other');
  await copyCommand(app, 'copy', '--no-starter');
  assert.deepEqual(await readdir(join(app, 'other')), ['outbox', 'service-worker.js']);
  assert.deepEqual(await readdir(join(app, 'public')), ['outbox']);
  await assert.rejects(copyCommand(app, 'public'), /Usage: wasm-outbox copy/);
  await assert.rejects(copyCommand(app, 'copy', '--force'), /Unknown option '--force'/);
});
