// Notebook when writes collide or fail. The other user is a second client of the API, or a second tab.

import assert from 'node:assert/strict';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { deleted, NotebookPage, picture, synced, waiting } from '../support/notebook-page.js';
import { NotebookServer } from '../support/notebook-server.js';
import { until } from '../support/until.js';

const [profile, server] = await Promise.all([Profile.open('chromium'), NotebookServer.open()]);
after(() => Promise.all([profile.close(), server.close()]));
// A script shown as text runs nothing, so it can leave a database as earlier versions of Notebook did.
const earlier = await profile.browser.newPage();
await earlier.goto(`${server.origin}/sw.js`);
await earlier.evaluate(async () => {
  const request = indexedDB.open('notebook');
  await new Promise((resolve) => request.addEventListener('success', resolve));
  request.result.close();
});
await earlier.close();
const app = await NotebookPage.open({ after }, profile, server, 'home');

const conflict = (mine, theirs) => ({ mark: 'Conflict', mine, theirs });
const texts = async () => (await server.notes()).map(({ text }) => text);
const hold = () => app.outbox('setSettings', { paused: true });

async function release() {
  await server.setFaults({});
  await app.outbox('setSettings', { paused: false });
  await app.outbox('flushQueue');
}

/** Each test starts with one synced note, "water", whose path it is given, and must leave nothing unsent. */
function withNote(name, run) {
  test(name, async (t) => {
    for (const { id } of (await app.outbox('getQueuedRequests')).reverse()) await app.outbox('discardRequest', id);
    for (const { id } of await server.notes()) await server.call('DELETE', `/api/notes/${id}`);
    const { id } = await server.call('POST', '/api/notes', { text: 'water' });
    await app.outbox('setSettings', { retry: { maxRetries: 0 } });
    await release();
    await app.shows(synced('water'));
    await run(`/api/notes/${id}`, t);
    assert.deepEqual(await app.outbox('getQueuedRequests'), []);
    assert.equal(await app.page.$eval('#problem', (alert) => alert.textContent), '');
  });
}

withNote('an edit of a note that another has deleted is a conflict, and Keep mine brings it back', async (path) => {
  await hold();
  await app.edit('water', 'tea');
  await server.call('DELETE', path);
  await release();
  await app.shows(conflict('tea', '(deleted)'));
  await app.press('tea', 'keepMine');
  await app.shows(synced('tea'));
  assert.deepEqual(await texts(), ['tea']);
});

withNote("a second edit does not overwrite another's text that was pulled behind the first", async (path) => {
  await app.outbox('setSettings', { retry: { maxRetries: 5, baseDelayMs: 60_000 } });
  await server.call('PUT', path, { text: 'coffee' });
  await app.press('water', 'edit');
  await server.setFaults({ failing: true });
  await app.finishEdit('tea');
  const { cursor } = await server.call('GET', '/api/changes');
  await app.outbox('flushQueue');
  await until(async () => (await app.outbox('getStatus')).pull.cursor === cursor);
  await app.edit('tea', 'tea and cake');
  await release();
  await app.shows(conflict('tea and cake', 'coffee'));
  assert.deepEqual(await texts(), ['coffee']);
  await app.press('tea and cake', 'keepMine');
  await app.shows(synced('tea and cake'));
  assert.deepEqual(
    (await server.changes('home', cursor)).map(({ text }) => text),
    ['tea and cake'],
  );
});

withNote('Try again after two failed edits syncs the newest', async () => {
  await hold();
  await app.edit('water', 'tea');
  await app.edit('tea', 'coffee');
  await server.setFaults({ failing: true });
  await app.outbox('setSettings', { paused: false });
  await app.shows({ text: 'coffee', mark: 'Not synced' });
  await server.setFaults({});
  await app.press('coffee', 'retry');
  await app.shows(synced('coffee'));
  assert.deepEqual(await texts(), ['coffee']);
});

withNote('Undo delete keeps the failed edit before it', async () => {
  await hold();
  await app.edit('water', 'tea');
  await app.press('tea', 'remove');
  await app.shows({ text: 'tea', mark: 'Waiting to delete' });
  await server.setFaults({ failing: true });
  await app.outbox('setSettings', { paused: false });
  await app.shows({ text: 'tea', mark: 'Not deleted' });
  await app.press('tea', 'undo');
  await app.shows({ text: 'tea', mark: 'Not synced' });
  await server.setFaults({});
  await app.press('tea', 'retry');
  await app.shows(synced('tea'));
  assert.deepEqual(await texts(), ['tea']);
});

withNote('a conflict shows their text as it changes, and Keep theirs gives that text', async (path) => {
  await app.press('water', 'edit');
  await server.call('PUT', path, { text: 'coffee' });
  await app.finishEdit('tea');
  await app.shows(conflict('tea', 'coffee'));
  await server.call('PUT', path, { text: 'cocoa' });
  await app.outbox('flushQueue');
  await app.shows(conflict('tea', 'cocoa'));
  await app.press('tea', 'keepTheirs');
  await app.shows(synced('cocoa'));
  assert.deepEqual(await texts(), ['cocoa']);
});

withNote('a note that both have deleted is gone', async (path) => {
  await hold();
  await app.press('water', 'remove');
  await app.shows({ text: 'water', mark: 'Waiting to delete' });
  await server.call('DELETE', path);
  await release();
  await app.shows(deleted('water'));
  await app.press('water', 'dismiss');
});

withNote('of two offline tabs that edit the same text, the later is told', async (_, t) => {
  await app.press('water', 'edit');
  const other = await NotebookPage.open(t, profile, server);
  await other.shows(synced('water'));
  await server.setFaults({ offline: true });
  await hold();
  await other.edit('water', 'coffee');
  await other.shows(waiting('coffee'));
  await app.page.bringToFront();
  await app.finishEdit('tea');
  await release();
  await app.shows(conflict('tea', 'coffee'));
  assert.deepEqual(await texts(), ['coffee']);
  await app.press('tea', 'keepMine');
  await other.shows(synced('tea'));
});

withNote('a conflict with a 300 KB note shows both versions', async (path) => {
  const long = 'coffee '.repeat(43_000);
  await app.press('water', 'edit');
  await server.call('PUT', path, { text: long });
  await app.finishEdit('tea');
  await app.shows(conflict('tea', long));
  await app.press('tea', 'keepMine');
  await app.shows(synced('tea'));
});

withNote('nothing is sent of a note with a 20 MB photo that is saved and deleted offline', async () => {
  const photo = join(server.data, 'photo.png');
  await writeFile(photo, picture(20_000_000));
  await app.flip(server, 'offline');
  await app.save('view', photo);
  await app.press('view', 'remove');
  await app.press('view', 'dismiss');
  await app.shows(synced('water'));
  await release();
  assert.equal((await server.getFaults()).writes, 0);
  assert.deepEqual(await readdir(join(server.data, 'photos/home')).catch(() => []), []);
});

withNote('edits that all name one revision, as earlier versions queued them, are shown and sent', async (url) => {
  await hold();
  for (const text of ['tea', 'coffee']) {
    await app.outbox('enqueue', { kind: 'Edit', method: 'PUT', url, headers: { 'If-Match': '"1"' }, body: { text } });
  }
  await app.shows(waiting('coffee'));
  await app.edit('coffee', 'cocoa');
  await release();
  await app.shows(synced('cocoa'));
  assert.deepEqual(await texts(), ['cocoa']);
});

withNote("the screen matches the server after the server's data is reset", async () => {
  await server.reset();
  await app.page.reload();
  await app.shows();
  await app.save('milk');
  await app.shows(synced('milk'));
  await server.call('POST', '/api/notes', { text: 'bread' });
  await app.outbox('flushQueue');
  await app.shows(synced('bread'), synced('milk'));
  assert.equal((await app.outbox('getStatus')).pull.cursor, 2);
});

test("an earlier version's copy of the notes is deleted", () =>
  until(() => app.page.evaluate(async () => !(await indexedDB.databases()).some(({ name }) => name === 'notebook'))));
