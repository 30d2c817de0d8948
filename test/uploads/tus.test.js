// Resumable uploads, against the real tusd.

import assert from 'node:assert/strict';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { loadClient } from '../support/client-page.js';
import { forward, forwardPart } from '../support/forward.js';
import { CUT_BEFORE, Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { Tab } from '../support/tab.js';
import { until } from '../support/until.js';
import { MB, offsetOf, startUploads } from '../support/uploads.js';

const profile = await Profile.open(browserName);
after(() => profile.close());

const CUTS = { dropConnection: 0.3, stopWorker: 0.6, killBrowser: 0.9 };

/** Cuts the upload in the middle of a chunk at each share, and checks that it arrives whole for little more. */
async function uploadThroughCuts(t, profile, { size, chunkBytes }) {
  const scene = await startUploads(t, profile, { chunkBytes });
  const { server, site, pass } = scene;
  let { tab } = scene;
  const memory = [];
  const sampleMemory = async () => memory.push((await tab.ask('GET_STATS')).memoryBytes);
  await sampleMemory();

  const ahead = Object.entries(CUTS).map(([how, share]) => ({ how, at: share * size }));
  site.rule = async (arrival) => {
    const cut = ahead.find(({ reached }) => !reached);
    if (arrival.method !== 'PATCH' || !cut || offsetOf(arrival) + arrival.bytes.length < cut.at) return pass(arrival);
    await forwardPart(server, arrival, Math.floor(arrival.bytes.length / 2));
    return new Promise((answer) => Object.assign(cut, { reached: true, answer }));
  };

  const file = await scene.pick(size);
  const photo = await scene.send();
  await rm(file.path);
  assert.equal((await tab.write('POST', '/api/notes', { text: 'film', photo })).status, 202);

  for (const cut of ahead) {
    await until(() => cut.reached, 60_000);
    await sampleMemory();
    if (cut.how === 'dropConnection') {
      cut.answer(CUT_BEFORE);
    } else if (cut.how === 'stopWorker') {
      await stopWorker(tab.page);
      await tab.ask('WAKE');
    } else {
      await profile.kill();
      await profile.start();
      tab = await Tab.open(t, profile, site);
    }
  }
  await tab.drained();
  await sampleMemory();

  const [note, ...others] = await server.notes();
  assert.deepEqual(others, []);
  assert.equal((await scene.stored(note.photo)).hash, file.hash);
  assert.equal((await tab.ask('GET_REQUEST', { id: photo })).request.serverId, note.photo);

  const sizes = scene.chunks().map(({ bytes }) => bytes.length);
  const chunk = Math.max(...sizes);
  const again = sizes.reduce((sum, bytes) => sum + bytes) - size;
  const growth = Math.max(...memory) - memory[0];
  t.diagnostic(`chunks of ${chunk} bytes; ${again} bytes sent again; Go's memory grew by ${growth} from ${memory[0]}`);
  assert.ok(again <= chunk * ahead.length, 'at most one chunk again for each cut');
  assert.ok(growth < 16 * MB);
}

// One browser with a very large file is enough.
const megabytes = browserName === 'chromium' ? 200 : 20;
test(`${megabytes} MB arrives through a dropped connection, a stopped worker and a killed browser`, (t) =>
  uploadThroughCuts(t, profile, {
    size: megabytes * MB,
    chunkBytes: null,
  }));

test('in Firefox, 20 MB arrives through the same', {
  skip: browserName !== 'chromium' && 'The main run has it.',
}, async (t) => {
  const firefox = await Profile.open('firefox');
  try {
    await uploadThroughCuts(t, firefox, { size: 20 * MB });
  } finally {
    await firefox.close();
  }
});

/** Waits for the upload's outcome, and checks its bytes. */
async function arrived({ tab, stored }, id, file) {
  const upload = await stored((await tab.event('REQUEST_SYNCED', { id })).serverId);
  assert.equal(upload.hash, file.hash);
  return upload;
}

test("the file's type and the app's metadata arrive, and progress counts confirmed bytes", async (t) => {
  const scene = await startUploads(t, profile);
  const file = await scene.pick(2.5 * MB);
  scene.site.answer(scene.pass, scene.pass);
  const held = scene.site.hold();
  const id = await scene.send({ headers: { 'Upload-Metadata': `filename ${btoa('view.jpg')}` } });
  const second = await held.arrived;
  await scene.tab.event('UPLOAD_PROGRESS', { id, sent: MB, total: 2.5 * MB });
  held.release(scene.pass(second));

  assert.deepEqual((await arrived(scene, id, file)).metadata, { filename: 'view.jpg', filetype: 'image/jpeg' });
  const sent = (await scene.tab.events('UPLOAD_PROGRESS')).map((progress) => progress.sent);
  assert.deepEqual(sent.filter(Boolean), [MB, 2 * MB, 2.5 * MB]);
});

test('an empty file arrives', async (t) => {
  const scene = await startUploads(t, profile);
  if (browserName === 'webkit') {
    // WebKit's worker cannot read an empty picked file, so it takes the copy that the client makes.
    await loadClient(scene.tab.page);
    await scene.tab.page.evaluate(() => swManager.register());
  }
  const file = await scene.pick(0);
  await arrived(scene, await scene.send(), file);
});

test('an upload that the server has dropped starts afresh', async (t) => {
  const scene = await startUploads(t, profile);
  const { server, site, pass } = scene;
  const file = await scene.pick(3 * MB);
  site.answer(pass, pass, async (arrival) => {
    await rm(join(server.data, 'photos/home'), { recursive: true });
    return pass(arrival);
  });
  await arrived(scene, await scene.send(), file);
  const statuses = site.arrivals.map(({ status }) => status);
  assert.deepEqual(statuses, [201, 204, 404, 201, 204, 204, 204]);
});

test('a token that expires halfway is refreshed, and the upload goes on from there', async (t) => {
  const more = `refreshToken: async () =>
    (await (await fetch('/api/auth/token', { method: 'POST', body: '{"account":"home"}' })).json()).token`;
  const scene = await startUploads(t, profile, { more });
  const { server, site, pass } = scene;
  const file = await scene.pick(3 * MB);
  site.answer(pass, pass, async (arrival) => {
    await server.setFaults({ expired: true });
    await server.setFaults({});
    // tusd is asked with no body, because a server may close on one that it refuses.
    return pass({ ...arrival, bytes: '', headers: { ...arrival.headers, 'content-length': 0 } });
  });
  await arrived(scene, await scene.send(), file);
  assert.deepEqual(scene.chunks().map(offsetOf), [0, MB, MB, 2 * MB]);
  const [first, , third] = scene.chunks();
  assert.notEqual(third.headers.authorization, first.headers.authorization);
});

test('an upload URL on another origin gets no token', async (t) => {
  const scene = await startUploads(t, profile);
  const { server, site, pass } = scene;
  // As storage behind a signed URL does, the second origin lets the upload in by itself.
  const storage = await Site.start(t);
  const authorization = `Bearer ${await server.token()}`;
  storage.rule = async (arrival) => {
    const answer = await forward(server, { ...arrival, headers: { ...arrival.headers, authorization } });
    // Any header is allowed, so that CORS cannot be what holds the token back.
    answer.headers['access-control-allow-headers'] = arrival.headers['access-control-request-headers'] ?? '';
    return answer;
  };
  storage.answer(storage.rule, CUT_BEFORE);
  site.answer((arrival) => pass({ ...arrival, headers: { ...arrival.headers, host: new URL(storage.url).host } }));

  const file = await scene.pick(3 * MB);
  await arrived(scene, await scene.send(), file);
  const requests = [...storage.arrivals, ...storage.reads];
  assert.deepEqual(new Set(requests.map(({ method }) => method)), new Set(['OPTIONS', 'PATCH', 'HEAD']));
  const token = site.arrivals[0].headers.authorization.replace('Bearer ', '');
  for (const { path, headers } of requests) assert.ok(!JSON.stringify([path, headers]).includes(token));
});

test('discarding an unfinished upload makes the server drop it', async (t) => {
  const scene = await startUploads(t, profile);
  const { server, site, tab, pass } = scene;
  await scene.pick(3 * MB);
  site.answer(pass, pass, 413);
  const id = await scene.send();
  await tab.event('REQUEST_SYNC_FAILED', { id, willRetry: false });
  const files = () => readdir(join(server.data, 'photos/home'));
  assert.equal((await files()).length, 2);

  assert.equal((await tab.ask('DISCARD_REQUEST', { id })).type, 'OK');
  await until(async () => (await files()).length === 0);
  assert.equal(site.arrivals.at(-1).method, 'DELETE');
});

test('an upload that is under way can be discarded', async (t) => {
  const scene = await startUploads(t, profile);
  const { server, site, tab, pass } = scene;
  await scene.pick(3 * MB);
  site.answer(pass, pass);
  const held = site.hold();
  const id = await scene.send();
  await held.arrived;
  await tab.tell('DISCARD_REQUEST', { id });
  await until(async () => (await readdir(join(server.data, 'photos/home'))).length === 0);
  assert.deepEqual([scene.chunks().length, await tab.list()], [2, []]);
});

test("an upload's count is true after a stop, and after the server has dropped it", async (t) => {
  const scene = await startUploads(t, profile);
  const { site, tab, pass } = scene;
  await scene.pick(3 * MB);
  site.answer(pass, pass, pass);
  const held = site.hold();
  const id = await scene.send();
  await held.arrived;
  await tab.pause();
  await stopWorker(tab.page);
  const sent = async () => (await tab.ask('GET_STATUS')).upload.sent;
  assert.deepEqual([await sent(), (await tab.request(id)).uploaded], [2 * MB, 2 * MB]);

  site.rule = ({ path }) => (path === '/api/photos' ? 503 : 404);
  await tab.resume();
  await until(async () => (await sent()) === 0);
});

test('small writes pass an upload, but for one that depends on it', async (t) => {
  const scene = await startUploads(t, profile);
  const { server, site, tab, pass } = scene;
  await scene.pick(MB);
  site.answer(pass);
  const held = site.hold();
  const photo = await scene.send();
  const chunk = await held.arrived;
  assert.equal((await tab.write('POST', '/api/notes', { text: 'with the photo', photo })).status, 202);
  assert.equal((await tab.write('POST', '/api/notes', { text: 'small' })).status, 201);

  held.release(pass(chunk));
  await tab.drained();
  assert.deepEqual(
    (await server.notes()).map(({ text }) => text),
    ['small', 'with the photo'],
  );
});
