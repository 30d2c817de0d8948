// Follows docs/tutorial.md with the files that it gives. test/package/package.test.js runs this, to share its install.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdir, readFile, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { checkout, openPage } from '../support/client-page.js';
import { run, startVite, writeFiles } from '../support/package.js';
import { until } from '../support/until.js';

const FOLDER = 'tutorial';
const LONG_TITLE = 'Write down absolutely everything I own';

const sections = (await readFile(join(checkout, 'docs/tutorial.md'), 'utf8')).split(/^## /m);

/** A block is a file when the sentence before it ends with the file's name and a colon. */
function filesOfStep(step) {
  const blocks = sections[step].matchAll(/`([\w./]+)`:\n\n```\w+\n(.*?)```/gs);
  return Object.fromEntries([...blocks].map(([, name, code]) => [name, code]));
}

/** Runs the tutorial's API in this process. While it is stopped it cuts every connection, so that it keeps its port. */
async function startApi(t, folder) {
  const { 'api.js': code, 'db.json': data } = filesOfStep(1);
  await writeFiles(folder, {
    'db.json': data,
    'api.js': code
      .replace("'db.json'", JSON.stringify(join(folder, 'db.json')))
      .replace('api.listen(3000', 'export default api.listen(0'),
  });
  await mkdir(join(folder, 'node_modules'));
  await symlink(join(checkout, 'node_modules/json-server'), join(folder, 'node_modules/json-server'));
  const { default: server } = await import(pathToFileURL(join(folder, 'api.js')));
  if (!server.listening) await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());

  let stopped = false;
  server.on('connection', (socket) => stopped && socket.destroy());
  return {
    port: server.address().port,
    start: () => (stopped = false),
    stop() {
      stopped = true;
      server.closeAllConnections();
    },
    saved: async () => JSON.parse(await readFile(join(folder, 'db.json'), 'utf8')).todos.map(describe),
  };
}

const describe = ({ title, done }) => (done ? `[x] ${title}` : title);

/** Waits for `read` to give the expected value, and shows the difference if it never does. */
async function settles(read, expected) {
  await until(async () => isDeepStrictEqual(await read(), expected)).catch(async () =>
    assert.deepEqual(await read(), expected),
  );
}

/** What the reader does in the page. */
async function openApp(t, profile, url) {
  const page = await openPage(t, profile, url);
  const rows = () =>
    page.$$eval('li', (items) =>
      items.map((item) => ({
        title: item.querySelector('span').textContent,
        done: item.querySelector('input').checked,
      })),
    );
  const state = () => page.$eval('sync-queue-indicator', (indicator) => indicator.getAttribute('state'));
  const ask = (message) =>
    page.evaluate((message) => {
      const { port1, port2 } = new MessageChannel();
      navigator.serviceWorker.controller.postMessage(message, [port2]);
      return new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(data)));
    }, message);
  return {
    page,
    ask,
    shows: (...expected) => settles(async () => (await rows()).map(describe), expected),
    indicates: (expected) => settles(state, expected),
    /** Also waits for the list to be redrawn, so that the app's own reads cannot overtake each other. */
    async click(selector) {
      const control = await page.$(selector);
      await control.evaluate((element) => element.click());
      await until(() => control.evaluate((element) => !element.isConnected));
    },
    add: (title) =>
      page.evaluate((title) => {
        document.forms[0].todo.value = title;
        document.forms[0].requestSubmit();
      }, title),
    /** Does what the Sync button does, until the indicator has the given state. */
    syncUntil: (expected) => settles(() => ask({ type: 'FLUSH_QUEUE' }).then(state), expected),
    /** The outbox stores its copy of a list shortly after the page has had it. */
    hasOfflineList: () => until(() => page.evaluate(async () => (await fetch('/api/todos').catch(() => ({}))).ok)),
  };
}

/** @param app a new Vite app, with the package and vite-plugin-pwa installed */
export async function followTutorial(t, profile, app) {
  const folder = join(app, FOLDER);
  await writeFiles(folder, { 'package.json': await readFile(join(app, 'package.json')) });
  const api = await startApi(t, folder);
  t.after(() => rm(folder, { recursive: true }));

  // Each step starts Vite after its files are written, so that Vite never reloads a page under the test.
  async function writeStep(step) {
    const { 'api.js': _code, 'db.json': _data, ...files } = filesOfStep(step);
    for (const name in files) files[name] = files[name].replace(':3000', `:${api.port}`);
    await writeFiles(folder, files);
  }
  const openInDevServer = async (t) => openApp(t, profile, (await startVite(t, app, FOLDER)).url);

  await t.test("steps 1 and 2: an ordinary app's changes survive a stopped API and a reload", async (t) => {
    await writeStep(1);
    await writeStep(2);
    const reader = await openInDevServer(t);
    await reader.indicates('synced');
    await reader.page.reload();
    await reader.shows('Buy milk');

    api.stop();
    await reader.hasOfflineList();
    await reader.add('Walk the dog');
    await reader.shows('Buy milk', 'Walk the dog');
    await reader.click('li:last-child input');
    await reader.click('li:first-child button');
    await reader.shows('[x] Walk the dog');
    await reader.page.reload();
    await reader.shows('[x] Walk the dog');
    await reader.indicates('waiting');
    assert.equal((await reader.ask({ type: 'GET_STATUS' })).totalQueued, 3);
    assert.deepEqual(await api.saved(), ['Buy milk']);

    api.start();
    await reader.syncUntil('synced');
    await settles(() => api.saved().catch(() => 'being written'), ['[x] Walk the dog']);
  });

  await t.test('steps 3 and 4: unsent and refused work is marked', async (t) => {
    await writeStep(3);
    const reader = await openInDevServer(t);
    await reader.shows('[x] Walk the dog');
    await reader.page.evaluate(() => (window.alert = (message) => (window.alerted = message)));
    await reader.add(LONG_TITLE);
    await settles(() => reader.page.evaluate(() => window.alerted), 'A title can have 30 characters at most.');
    await reader.shows('[x] Walk the dog');

    api.stop();
    await reader.add('Call Ada');
    await reader.shows('[x] Walk the dog', 'Call Ada (not sent)');
    await reader.add(LONG_TITLE);
    await reader.shows('[x] Walk the dog', 'Call Ada (not sent)', `${LONG_TITLE} (not sent)`);
    api.start();
    await reader.syncUntil('attention');
    await reader.shows('[x] Walk the dog', 'Call Ada', `${LONG_TITLE} (failed)`);

    const { requests } = await reader.ask({ type: 'GET_QUEUED_REQUESTS' });
    await reader.ask({ type: 'DISCARD_REQUEST', id: requests[0].id });
    await reader.shows('[x] Walk the dog', 'Call Ada');
    await reader.indicates('synced');
  });

  await t.test('step 5: the built app opens with both servers stopped', async (t) => {
    await writeStep(5);
    await run(app, ['node_modules/.bin/vite', 'build', FOLDER]);
    const preview = await startVite(t, app, 'preview', FOLDER);
    const reader = await openApp(t, profile, preview.url);
    await reader.shows('[x] Walk the dog', 'Call Ada');

    await preview.stop();
    await reader.page.reload();
    await reader.shows('[x] Walk the dog', 'Call Ada');
    await reader.add('Sleep');
    await reader.shows('[x] Walk the dog', 'Call Ada', 'Sleep (not sent)');
  });
}
