// With no network, a user adds an item with a photo, edits it, puts it in an outfit, deletes a draft and an older
// item, and asks for a refresh. Items and outfits are notes on the demo's server; the site itself runs the job.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { forward } from '../support/forward.js';
import { NotebookServer } from '../support/notebook-server.js';
import { QUICK_RETRY, SILENCE, Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { Tab } from '../support/tab.js';
import { until } from '../support/until.js';

const config = `{
  routes: [
    { prefix: '/api/photos', upload: { protocol: 'tus' } },
    { prefix: '/api/refresh', lane: 'jobs', idempotencyHeader: 'Idempotency-Key' },
    { prefix: '/api/', idempotencyHeader: 'Idempotency-Key' },
  ],
  ${QUICK_RETRY},
}`;

/** Each step's write, from the temporary ids of the steps before it. */
const STORY = {
  photo: () => ['POST', '/api/photos', 'the bytes of a photo'],
  item: (ids) => ['POST', '/api/notes', { text: 'coat', photo: ids.photo }],
  edit: (ids) => ['PUT', `/api/notes/${ids.item}`, { text: 'blue coat', photo: ids.photo }],
  outfit: (ids) => ['POST', '/api/notes', { text: 'winter', links: [ids.item] }],
  draft: () => ['POST', '/api/notes', { text: 'draft' }],
  'delete of the draft': (ids) => ['DELETE', `/api/notes/${ids.draft}`],
  'delete of the old item': () => ['DELETE', '/api/notes/1'],
  job: () => ['POST', '/api/refresh', {}],
};
/** The photo takes two: its creation and its one chunk. */
const REQUESTS = Object.keys(STORY).length + 1;

const profile = await Profile.open(browserName);
after(() => profile.close());

async function start(t) {
  const server = await NotebookServer.open();
  t.after(() => server.close());
  await server.call('POST', '/api/notes', { text: 'old hat' });
  const site = await Site.start(t, { config });
  site.rule = (arrival) => (arrival.path === '/api/refresh' ? 201 : forward(server, arrival));
  const tab = await Tab.open(t, profile, site);
  await tab.ask('SET_TOKEN', { token: await server.token() });
  site.down = true;
  return { server, site, tab };
}

async function makeWrites(tab, stopAfter) {
  const ids = {};
  for (const [step, write] of Object.entries(STORY)) {
    const { status, queued } = await tab.write(...write(ids));
    assert.equal(status, 202, step);
    ids[step] = queued;
    if (step === stopAfter) await stopWorker(tab.page);
  }
  return ids;
}

async function assertTheEnding({ server, site, tab }, ids) {
  await tab.drained();
  const notes = await server.notes();
  const [item, outfit] = notes;
  assert.deepEqual(notes, [
    { id: item.id, rev: 2, account: 'home', text: 'blue coat', photo: item.photo },
    { id: outfit.id, rev: 1, account: 'home', text: 'winter', links: [item.id] },
  ]);
  assert.equal(await readFile(join(server.data, 'photos/home', item.photo), 'utf8'), 'the bytes of a photo');
  const effects = (await server.changes()).map(({ text, deleted }) => (deleted ? 'deleted' : text));
  assert.deepEqual(effects.sort(), ['blue coat', 'coat', 'deleted', 'deleted', 'draft', 'old hat', 'winter']);
  assert.deepEqual(
    site.effects.map(({ path }) => path),
    ['/api/refresh'],
  );

  for (const { path, text } of site.arrivals) {
    for (const id of Object.values(ids)) assert.ok(!(path + text).includes(id), `a temporary id in ${path} ${text}`);
  }

  const { outcomes } = await tab.ask('GET_OUTCOMES');
  assert.deepEqual(
    outcomes.map(({ type, id }) => `${type} ${id}`).sort(),
    Object.values(ids)
      .map((id) => `REQUEST_SYNCED ${id}`)
      .sort(),
  );
  const serverIdOf = (step) => outcomes.find(({ id }) => id === ids[step]).serverId;
  assert.deepEqual(['photo', 'item', 'outfit'].map(serverIdOf), [item.photo, item.id, outfit.id]);
}

test('the story arrives after its tab has closed, and the next tab learns the ids', async (t) => {
  const { server, site, tab } = await start(t);
  const ids = await makeWrites(tab);
  await tab.close();
  site.down = false;
  await until(() => site.arrivals.length >= REQUESTS);
  await assertTheEnding({ server, site, tab: await Tab.open(t, profile, site) }, ids);
  assert.equal(site.arrivals.length, REQUESTS);
});

for (const step of Object.keys(STORY)) {
  test(`the worker is stopped after the ${step} is made`, async (t) => {
    const scene = await start(t);
    const ids = await makeWrites(scene.tab, step);
    scene.site.down = false;
    await assertTheEnding(scene, ids);
  });
}

for (let nth = 1; nth <= REQUESTS; nth++) {
  for (const moment of ['before', 'after']) {
    test(`the worker is stopped ${moment} the server commits request ${nth}`, async (t) => {
      const scene = await start(t);
      const { site, tab } = scene;
      const ids = await makeWrites(tab);
      let reached = false;
      site.answer(...Array(nth - 1).fill(site.rule), async (arrival) => {
        if (moment === 'after') await site.rule(arrival);
        reached = true;
        return SILENCE;
      });
      site.down = false;
      await until(() => reached);
      await stopWorker(tab.page);
      await assertTheEnding(scene, ids);
    });
  }
}

test('a delete fails for good while no page is open, and the next page reads what to undo', async (t) => {
  const { server, site, tab } = await start(t);
  const meta = { softDeleted: 1 };
  const { id } = await tab.ask('ENQUEUE', { method: 'DELETE', url: '/api/notes/1', kind: 'delete-item', meta });
  await tab.close();
  site.answer({ status: 403, json: { error: 'in use' } });
  site.down = false;
  await until(() => site.arrivals[0]?.closed);

  const next = await Tab.open(t, profile, site);
  const outcome = await until(async () => (await next.ask('GET_OUTCOMES')).outcomes[0]);
  const { type, reason, willRetry, kind, response } = outcome;
  assert.deepEqual(
    [type, outcome.id, reason, willRetry, kind, outcome.meta, response.body],
    ['REQUEST_SYNC_FAILED', id, 'rejected', false, 'delete-item', meta, '{"error":"in use"}'],
  );
  await next.ask('ACK_OUTCOMES', { upTo: outcome.seq });
  assert.deepEqual((await next.ask('GET_OUTCOMES')).outcomes, []);
  assert.equal((await server.notes()).length, 1);
});
