// The demo as it ships: web/, web/sw.js and cmd/notebook.

import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import axe from 'axe-core';
import { isMissing, Profile } from '../support/browser.js';
import { openPage } from '../support/client-page.js';
import { recordTexts } from '../support/database.js';
import { deleted, NotebookPage, picture, synced, waiting } from '../support/notebook-page.js';
import { NotebookServer } from '../support/notebook-server.js';
import { until } from '../support/until.js';

const chromium = await Profile.open('chromium');
after(() => chromium.close());

async function start(t, profile = chromium) {
  const server = await NotebookServer.open();
  t.after(() => server.close());
  return { server, app: await NotebookPage.open(t, profile, server, 'home') };
}

const texts = (notes) => notes.map(({ text }) => text);

async function survivesAKill(t, profile) {
  const { server, app } = await start(t, profile);
  await server.kill();
  await app.save('milk');
  await app.shows(waiting('milk'));
  await profile.kill();

  await server.start();
  await server.setFaults({ offline: true });
  await profile.start();
  const again = await NotebookPage.open(t, profile, server);
  await again.shows(waiting('milk'));
  await server.setFaults({ next: ['drop-after'] });
  await again.shows(synced('milk'));
  assert.deepEqual(texts(await server.changes()), ['milk']);
  assert.ok((await server.getFaults()).writes >= 2, 'the first answer was lost, so it was sent again');
}

test('a note saved with the server gone outlasts a killed browser, and arrives once', (t) =>
  survivesAKill(t, chromium));

for (const name of ['firefox', 'webkit']) {
  test(`the same in ${name}`, { skip: isMissing(name) }, async (t) => {
    const other = await Profile.open(name);
    try {
      await survivesAKill(t, other);
    } finally {
      await other.close();
    }
  });
}

test('it is installable, and opens with the server gone', async (t) => {
  const { server, app } = await start(t);
  const session = await app.page.createCDPSession();
  assert.deepEqual((await session.send('Page.getInstallabilityErrors')).installabilityErrors, []);
  await app.save('sent');
  await app.shows(synced('sent'));
  await server.kill();
  await app.page.reload();
  await app.save('unsent');
  await app.shows(waiting('unsent'), synced('sent'));
});

test('markup and a quoted temporary id are shown as text and sent unchanged', async (t) => {
  const { server, app } = await start(t);
  const markup = '<img src=x onerror="document.title=1">';
  await app.flip(server, 'offline');
  await app.save(markup);
  const [{ id }] = await app.outbox('getQueuedRequests');
  const quote = `See "${id}" for more`;
  await app.save(quote);
  await app.flip(server, 'offline');
  await app.shows(synced(quote), synced(markup));
  assert.deepEqual(texts(await server.notes()), [markup, quote]);
  assert.equal(await app.page.$('img[src=x]'), null);
});

test('edits and deletes of unsent notes arrive, with no conflict among them', async (t) => {
  const { server, app } = await start(t);
  await app.flip(server, 'offline');
  await app.save('a');
  await app.edit('a', 'b');
  await app.edit('b', 'c');
  await app.save('draft');
  await app.press('draft', 'remove');
  await app.shows(deleted('draft'), waiting('c'));
  await app.press('draft', 'dismiss');
  await app.press('c', 'edit');
  await server.setFaults({});
  await app.outbox('flushQueue');
  await app.shows(synced('c'));
  await app.finishEdit('d');
  await app.shows(synced('d'));
  assert.deepEqual(await server.notes(), [{ id: 1, rev: 4, account: 'home', text: 'd' }]);
});

test('a photo shows its progress in bytes, and comes back from the server', async (t) => {
  const { server, app } = await start(t);
  const path = join(server.data, 'photo.png');
  const photo = picture(2_500_000);
  await writeFile(path, photo);
  await app.outbox('setSettings', { retry: { baseDelayMs: 60_000 } });
  await app.flip(server, 'offline');
  await app.save('view', path);
  await app.shows({ ...waiting('view'), bytes: '0 of 2,500,000 bytes', photoWidth: 40 });

  await server.setFaults({ next: ['none', 'none', '503'] });
  await app.outbox('flushQueue');
  await app.shows({ ...waiting('view'), bytes: '1,048,576 of 2,500,000 bytes' });
  await app.outbox('setSettings', { paused: true });
  await app.page.reload();
  await app.shows({ ...waiting('view'), bytes: '1,048,576 of 2,500,000 bytes', photoWidth: 40 });
  await app.outbox('setSettings', { paused: false });
  await app.outbox('flushQueue');
  await app.shows(synced('view'));
  const [note] = await server.notes();
  assert.ok(photo.equals(await readFile(join(server.data, 'photos/home', note.photo))));
  await app.page.evaluate(() => caches.delete('notebook-photos-home'));
  await app.page.reload();
  await app.shows({ ...synced('view'), photoWidth: 40 });
});

test("an expired token holds a note, which the other account never sees, until its author's return", async (t) => {
  const { server, app } = await start(t);
  await app.flip(server, 'expired');
  await app.save('private');
  await app.shows(waiting('private'));
  await app.signOut({ warned: true });
  await app.flip(server, 'expired');
  await app.signIn('work');
  await app.save('agenda');
  await app.shows(synced('agenda'));
  assert.deepEqual(await server.notes('home'), []);

  await app.signOut();
  await app.signIn('home');
  await app.shows(synced('private'));
  assert.deepEqual(texts(await server.notes('work')), ['agenda']);
});

test('an expired token is refreshed once the switch is off', async (t) => {
  const { server, app } = await start(t);
  await app.flip(server, 'expired');
  await app.save('held');
  await until(async () => (await app.outbox('getStatus')).waitingFor === 'token');
  await app.flip(server, 'expired');
  await app.shows(synced('held'));
});

test('a delete that fails for good while no page is open can be undone', async (t) => {
  const { server, app } = await start(t);
  await app.save('keep');
  await app.shows(synced('keep'));
  await app.outbox('setSettings', { retry: { maxRetries: 1, baseDelayMs: 40, maxDelayMs: 200 } });
  await app.flip(server, 'offline');
  await app.press('keep', 'remove');
  await app.shows({ text: 'keep', mark: 'Waiting to delete' });
  await app.page.close();
  await server.setFaults({ failing: true });
  // An attempt that was cut just as the server came back has spent the retry, so there may be one 500 or two.
  await until(async () => (await server.getFaults()).spoiled >= 1);
  // A script shown as text runs nothing, but can read the origin's database.
  const page = await openPage(t, chromium, `${server.origin}/sw.js`);
  await until(async () => (await recordTexts({ page })).some((text) => text.includes('max-retries')));
  await page.close();

  const next = await NotebookPage.open(t, chromium, server);
  await next.shows({ text: 'keep', mark: 'Not deleted' });
  await next.press('keep', 'undo');
  await next.shows(synced('keep'));
  assert.deepEqual(texts(await server.changes()), ['keep']);
});

test('a failed note is tried again; axe finds nothing in any state, light or dark, at phone width', async (t) => {
  const { server, app } = await start(t);
  await app.page.setViewport({ width: 360, height: 740 });
  await app.page.evaluate(axe.source);
  const audit = async () => {
    for (const value of ['light', 'dark']) {
      await app.page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value }]);
      const { violations } = await app.page.evaluate(() => window.axe.run());
      assert.deepEqual(
        violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
        [],
      );
    }
    assert.equal(await app.page.evaluate(() => document.documentElement.scrollWidth), 360);
  };
  const long = 'w'.repeat(60);
  await app.save(long);
  await app.save('shared');
  await app.shows(synced('shared'), synced(long));
  await app.press('shared', 'edit');
  await audit();
  await server.call('PUT', '/api/notes/2', { text: 'theirs' });
  await app.finishEdit('mine');
  await app.shows({ theirs: 'theirs' }, synced(long));
  await app.outbox('setSettings', { retry: { maxRetries: 0 } });
  await server.setFaults({ failing: true });
  await app.save('unlucky');
  await app.shows({ text: 'unlucky', mark: 'Not synced' }, { theirs: 'theirs' }, synced(long));
  await audit();

  await server.setFaults({});
  await app.press('unlucky', 'retry');
  await app.shows(synced('unlucky'), { theirs: 'theirs' }, synced(long));
  await app.signOut({ warned: true });
  await audit();
});
