// Two browser profiles edit one note in Notebook while the server is unreachable.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { NotebookPage, synced } from '../support/notebook-page.js';
import { NotebookServer } from '../support/notebook-server.js';

const profiles = await Promise.all([Profile.open('chromium'), Profile.open('chromium')]);
after(() => Promise.all(profiles.map((profile) => profile.close())));

for (const [choice, kept, history] of [
  ['keepMine', 'tea and cake', ['water', 'coffee', 'tea and cake']],
  ['keepTheirs', 'coffee', ['water', 'coffee']],
]) {
  test(`the later profile sees both texts, and ${choice} leaves both equal`, async (t) => {
    const server = await NotebookServer.open();
    t.after(() => server.close());
    await server.call('POST', '/api/notes', { text: 'water' });
    const apps = await Promise.all(profiles.map((profile) => NotebookPage.open(t, profile, server, 'home')));
    const [first, later] = apps;
    for (const app of apps) await app.shows(synced('water'));

    await server.setFaults({ offline: true });
    await first.edit('water', 'coffee');
    await later.edit('water', 'tea');
    await later.edit('tea', 'tea and cake');
    await later.outbox('setSettings', { paused: true });
    await server.setFaults({});
    await first.outbox('flushQueue');
    await first.shows(synced('coffee'));
    await later.outbox('setSettings', { paused: false });
    await later.outbox('flushQueue');
    await later.shows({ mark: 'Conflict', mine: 'tea and cake', theirs: 'coffee' });

    await later.press('tea and cake', choice);
    await later.shows(synced(kept));
    await first.outbox('flushQueue');
    await first.shows(synced(kept));
    assert.deepEqual(
      (await server.changes()).map(({ text }) => text),
      history,
    );
    for (const app of apps) assert.deepEqual(await app.outbox('getQueuedRequests'), []);
  });
}
