// Runs the code blocks of docs/recipes/ as they are written.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, describe, test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { bundle, call, openClient } from '../support/client-page.js';
import { primaryLimit, SECONDARY_LIMIT, startGitHub } from '../support/github.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const profile = await Profile.open('chromium');
after(() => profile.close());

async function codeBlocks(recipe) {
  const text = await readFile(new URL(`../../docs/recipes/${recipe}.md`, import.meta.url), 'utf8');
  return [...text.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
}

async function openWithWorker(t, worker) {
  const site = await Site.start(t, { files: { '/sw.js': worker } });
  return { site, page: await openClient(t, profile, site.url) };
}

const runIn = (page, code) => page.evaluate(`(async () => { ${code} })()`);
const status = (page) => call(page, 'getStatus');

async function openGitHubApp(t) {
  const github = await startGitHub(t, 'T1');
  const [worker, pageCode, fileCode] = (await codeBlocks('github')).map((code) => {
    assert.ok(code.includes('https://api.github.com'));
    return code.replaceAll('https://api.github.com', github.url);
  });
  const { page } = await openWithWorker(t, worker);
  const fileIssue = () => runIn(page, `const token = 'T1', login = 'home', repo = 'home/notes'; ${pageCode}`);
  const saveFile = (...args) =>
    runIn(page, `const repo = 'home/notes'; ${fileCode}; await saveFile(...${JSON.stringify(args)})`);
  return { github, page, fileIssue, saveFile };
}

describe('recipes', { concurrency: 3 }, () => {
  test('GitHub: an issue, its comment and edits of a file on two branches arrive, paced', async (t) => {
    const { github, page, fileIssue, saveFile } = await openGitHubApp(t);
    github.down = true;
    await fileIssue();
    const branches = ['main', 'dev', 'main'];
    for (const [i, branch] of branches.entries())
      await saveFile('a.txt', branch, { message: 'Edit', content: btoa(i), sha: 'sha0' });
    await until(async () => !(await status(page)).isSyncing);
    github.down = false;
    const backOnline = Date.now();
    await page.evaluate(() => dispatchEvent(new Event('online')));
    await until(async () => (await status(page)).totalQueued === 0);

    const paths = github.arrivals.map(({ path }) => path.replace('/repos/home/notes/', ''));
    assert.deepEqual(paths, [
      'issues',
      'issues/7/comments',
      ...branches.map((branch) => `contents/a.txt?ref=${branch}`),
    ]);
    assert.equal(github.effects.length, 5);
    for (const [index, { at }] of github.arrivals.entries()) assert.ok(at - backOnline >= index * 990);
  });

  const limits = {
    'the primary limit holds writes until its reset': [() => primaryLimit(Math.ceil(Date.now() / 1000) + 1800), 1790],
    'a secondary limit, whose Retry-After CORS hides, holds them for a minute': [() => SECONDARY_LIMIT, 59],
  };
  for (const [name, [limit, seconds]] of Object.entries(limits)) {
    test(`GitHub: ${name}`, async (t) => {
      const { github, page, fileIssue } = await openGitHubApp(t);
      github.answer(limit);
      await fileIssue();
      await call(page, 'wake', true);
      const { nextAttemptAt, waitingFor, totalQueued, counts } = await status(page);
      assert.ok(nextAttemptAt >= github.arrivals[0].at + seconds * 1000);
      assert.deepEqual([waitingFor, totalQueued, counts.failed, github.arrivals.length], ['server', 2, 0, 1]);
    });
  }

  test("an existing worker keeps its reads and messages, and spares the outbox's cache", async (t) => {
    const [lines, pageCode] = await codeBlocks('existing-worker');
    const own = `
      addEventListener('fetch', (event) => event.respondWith(new Response('from the host')));
      addEventListener('message', ({ data, ports }) => data.type === 'VERSION' && ports[0].postMessage(3));`;
    const { site, page } = await openWithWorker(t, lines + own);
    await runIn(page, `navigator.serviceWorker.register('/sw.js'); ${pageCode}`);
    await call(page, 'setToken', 'T1');
    const seen = await page.evaluate(async () => {
      const { port1, port2 } = new MessageChannel();
      navigator.serviceWorker.controller.postMessage({ type: 'VERSION' }, [port2]);
      const { data } = await new Promise((onmessage) => Object.assign(port1, { onmessage }));
      for (const name of await caches.keys()) if (!name.startsWith('wasm-outbox')) await caches.delete(name);
      return [data, await (await fetch('/api/notes')).text()];
    });
    assert.deepEqual(seen, [3, 'from the host']);
    site.down = 'all';
    await stopWorker(page);
    assert.equal((await page.evaluate(() => post('/api/notes'))).status, 202);
  });

  test("from Workbox: the old queue's write and a new one both arrive", async (t) => {
    const [pageCode, worker] = await codeBlocks('from-workbox');
    // Without Background Sync, Workbox replays when its worker starts rather than minutes later.
    const build = (source) => `delete ServiceWorkerRegistration.prototype.sync; skipWaiting(); ${bundle(source)}`;
    const old = `import { Queue } from 'workbox-background-sync';
      const request = new Request('/api/notes', { method: 'POST', body: 'old' });
      const queue = new Queue('my-old-queue', { onSync() {} });
      addEventListener('install', (event) => event.waitUntil(queue.pushRequest({ request })));`;
    const { site, page } = await openWithWorker(t, build(old));
    await runIn(page, `navigator.serviceWorker.register('/sw.js'); await navigator.serviceWorker.ready;`);

    site.files['/sw.js'] = build(worker);
    site.rule = ({ text }) => (text === 'new' ? 503 : undefined);
    await call(page, 'register', '/sw.js');
    await runIn(page, `const body = 'new', showAsUnsent = () => (window.unsent = true); ${pageCode}`);
    assert.equal(await page.evaluate(() => window.unsent), true);
    site.rule = () => undefined;
    await call(page, 'flushQueue');
    await until(() => site.effects.length === 2);
    assert.deepEqual(site.effects.map(({ text }) => text).sort(), ['new', 'old']);
  });

  test('cookie sessions: a write outlasts an expired session, a stale CSRF value and another user', async (t) => {
    const [worker, pageCode, classify] = await codeBlocks('cookie-sessions');
    const { site, page } = await openWithWorker(t, worker.replace("auth: 'cookie'", `$&, ${classify}`));
    site.files['/login'] = '<!doctype html><title>Sign in</title><input type="password">';
    const session = { csrf: 'c1', expired: false };
    site.rule = ({ path, headers }) => {
      if (path === '/api/auth/session') return { json: { user: headers.cookie.replace('user=', '') } };
      if (session.expired) return { status: 302, headers: { Location: '/login' } };
      return headers['x-csrf-token'] === session.csrf ? undefined : { status: 403, body: 'CSRF check failed' };
    };
    const setCookie = (user) => page.evaluate(`document.cookie = 'user=${user}'`);
    const started = (csrf) => runIn(page, `${pageCode}; await sessionStarted('Home', '${csrf}');`);
    await setCookie('Home');
    await call(page, 'register', '/sw.js');
    await started('c1');
    assert.equal((await page.evaluate(() => post('/api/notes'))).status, 201);

    session.expired = true;
    assert.equal((await page.evaluate(() => post('/api/notes'))).status, 202);
    Object.assign(session, { expired: false, csrf: 'c2' });
    await call(page, 'flushQueue');
    assert.equal(site.arrivals.length, 3);
    assert.equal((await call(page, 'getQueuedRequests'))[0].state, 'queued');

    await setCookie('Work');
    await started('c2');
    assert.equal(site.effects.length, 1);

    await setCookie('Home');
    await started('c2');
    assert.deepEqual(
      site.effects.map(({ headers }) => `${headers.cookie} ${headers['x-csrf-token']}`),
      ['user=Home c1', 'user=Home c2'],
    );
  });
});
