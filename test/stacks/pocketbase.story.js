// Runs docs/recipes/pocketbase.md with the SDK, against the real server. The steps share one browser, and go in order.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { getTokenPayload } from 'pocketbase';
import { call } from '../support/client-page.js';
import { Rig, usageCode } from './pocketbase-rig.js';

const FILTERS = [
  'done = true',
  'done != true && points >= 2',
  'points < 2 || points > 4 && done = true',
  '(points < 2 || points > 4) && done = false',
  'title ~ "EE"',
  'title ~ "w%r"',
  "title !~ 'e' && points <= 3",
  'title = "Say \\"hi\\" && go" // a comment',
];

const titles = (records) => records.map(({ title }) => title);
const isSettled = ({ counts }) => counts.queued + counts.blocked + counts.running === 0;

/** Runs in the page. */
async function readEverything(filters) {
  const tasks = pb.collection('tasks');
  const titles = (records) => records.map(({ title }) => title);
  const { items, ...counted } = await tasks.getList(1, 50, { sort: '-points,title' });
  const seen = {
    counted: {
      ...counted,
      items: items.map(({ title, done, points, photos }) => [title, done, points, photos.length]),
    },
    uncounted: (await tasks.getList(1, 50, { skipTotal: true })).totalItems,
    paged: titles(await tasks.getFullList({ batch: 2 })).sort(),
    first: (await tasks.getFirstListItem('points > 0', { sort: '-points' })).title,
  };
  for (const filter of filters) seen[filter] = titles(await tasks.getFullList({ filter, sort: 'title' }));
  return seen;
}

test('each change arrives once under its author, or is kept', { timeout: 120_000 }, async (t) => {
  const rig = await Rig.start(t);
  const { proxy, users } = rig;
  const step = async (name, body) => {
    let passed = false;
    await t.test(name, async () => {
      await body();
      passed = true;
    });
    assert.ok(passed, 'The later steps need this one.');
  };
  const recordWrites = () => proxy.arrivals.filter(({ path }) => /records|batch/.test(path));
  const tokenChecks = () => proxy.arrivals.filter(({ path }) => path === '/api/files/token');
  const unsent = () => call(rig.page, 'getQueuedRequests');
  let ids;
  let offline;

  await step('online, the SDK gets the answers of the server', async () => {
    await rig.signIn('ann');
    ids = await rig.run(async () => {
      const ids = {};
      for (const [points, title] of ['Weed', 'Water', 'Mow', 'Rake'].entries()) {
        ids[title] = (await pb.collection('tasks').create({ title, points })).id;
      }
      await pb.collection('projects').create({ name: 'Shed' });
      return ids;
    });
    assert.deepEqual(
      (await rig.records('tasks')).map(({ id }) => id),
      [ids.Weed, ids.Water, ids.Mow, ids.Rake],
    );
    const refused = await rig.run(() =>
      pb
        .collection('tasks')
        .create({})
        .catch(({ status, response }) => [status, response.data.title.code]),
    );
    assert.deepEqual(refused, [400, 'validation_required']);
    await rig.run(readEverything, FILTERS);
    assert.deepEqual([recordWrites().length, tokenChecks().length], [6, 0]);

    const ticket = await rig.run(() => pb.collection('tickets').create({ title: 'An id of another form' }));
    assert.equal(ticket.id.length, 20);
  });

  // This comes before any outage, since the outbox repeats whatever a bad signal may have cut off.
  await step('with answers lost, an operator counts once and a taken id is no delivery', async () => {
    const add = async (title) => (await rig.admin.collection('stock').create({ title })).id;
    const stock = [await add('Nails'), await add('Screws'), await add('Bolts')];
    rig.losesFirstAnswers = true;
    const listed = await rig.run(async () => {
      await pb.collection('stock').create({ title: 'Pins' });
      return pb.collection('stock').getList(1, 30, { sort: 'title' });
    });
    assert.deepEqual([titles(listed.items), listed.totalItems], [['Bolts', 'Nails', 'Pins', 'Screws'], 4]);

    await call(rig.page, 'setSettings', { paused: true });
    await rig.run(async ([nails, screws, bolts]) => {
      const withCreate = pb.createBatch();
      withCreate.collection('stock').update(nails, { 'count+': 10 });
      withCreate.collection('stock').create({ title: 'Tacks' });
      await withCreate.send();
      const withDelete = pb.createBatch();
      withDelete.collection('stock').delete(bolts);
      await withDelete.send();
      await pb.collection('stock').create({ id: nails, title: 'Another with that id' });
      await pb.collection('stock').update(screws, { 'count+': 100 });
    }, stock);
    await call(rig.page, 'setSettings', { paused: false });
    await rig.flushUntil(isSettled);
    rig.losesFirstAnswers = false;

    const kept = await unsent();
    assert.deepEqual(
      kept.map(({ method, reason }) => `${method} ${reason}`),
      ['POST rejected', 'PATCH unconfirmed'],
    );
    assert.deepEqual(
      (await rig.records('stock')).map(({ title, count }) => `${title} ${count}`),
      ['Nails 10', 'Screws 100', 'Pins 0', 'Tacks 0'],
    );
    for (const { id } of kept) await call(rig.page, 'discardRequest', id);
  });

  await step('offline, writes are answered and shown', async () => {
    proxy.down = true;
    const [dig] = await rig.run(`(async () => { ${usageCode}; return tasks; })()`);
    assert.deepEqual([dig.title, dig.collectionName], ['Dig', 'tasks']);
    const made = await rig.run(
      async (ids, dig) => {
        const tasks = pb.collection('tasks');
        const photo = (name) => new File([`The bytes of ${name}`], name);
        const edited = await tasks.update(dig.id, { points: 5, done: true });
        const sow = await tasks.create({ title: 'Sow', points: 3, project: dig.project, photos: [photo('seeds.txt')] });
        const mow = await tasks.update(ids.Mow, { done: true, photos: [photo('a.txt'), photo('b.txt')] });
        await tasks.delete(ids.Weed);
        const batch = pb.createBatch();
        batch.collection('tasks').create({ title: 'Prune', points: 1, project: dig.project, photos: [photo('c.txt')] });
        batch.collection('tasks').upsert({ title: 'Say "hi" && go', points: 2 });
        batch.collection('tasks').update(sow.id, { points: 4 });
        batch.collection('tasks').delete(ids.Rake);
        const results = await batch.send();
        await tasks.update(results[0].body.id, { title: 'Prune trees' });
        await tasks.update(results[1].body.id, { points: 7 });
        await tasks.create({ id: 'chosenbytheapp1', title: 'Feed', points: 6 });
        await pb.collection('reports').create({ title: 'Nobody may read this back' });
        await pb.collection('projects').create({ name: '' });
        const deleted = await tasks.getOne(ids.Weed).catch(({ status }) => status);
        return { edited, sow: await tasks.getOne(sow.id), mow, results, deleted };
      },
      ids,
      dig,
    );
    ids.Sow = made.sow.id;
    const { edited, sow, mow } = made;
    assert.deepEqual([edited.id, edited.title, edited.points], [dig.id, 'Dig', 5]);
    assert.deepEqual([sow.title, sow.points, sow.photos, sow.project], ['Sow', 4, 'seeds.txt', dig.project]);
    assert.deepEqual([mow.title, mow.done, mow.photos], ['Mow', true, ['a.txt', 'b.txt']]);
    assert.equal(made.deleted, 404);
    assert.deepEqual(
      made.results.map(({ status, body }) => `${status} ${body?.title}`),
      ['200 Prune', '200 Say "hi" && go', '200 Sow', '204 undefined'],
    );
    offline = await rig.run(readEverything, FILTERS);
    assert.deepEqual(offline.paged, ['Dig', 'Feed', 'Mow', 'Prune trees', 'Say "hi" && go', 'Sow', 'Water']);
  });

  await step('offline, what is no record write fails and is not stored', async () => {
    const before = (await unsent()).length;
    const statuses = await rig.run(async () => {
      const users = pb.collection('users');
      const requests = [
        users.authWithPassword('bob@example.com', 'secret'),
        users.authRefresh(),
        users.create({ email: 'eve@example.com', password: 'secret', passwordConfirm: 'secret' }),
        users.requestVerification('ann@example.com'),
        pb.files.getToken(),
        pb.send('/api/realtime', { method: 'POST', body: { clientId: 'x', subscriptions: ['tasks/*'] } }),
      ];
      return (await Promise.allSettled(requests)).map(({ reason }) => reason?.status);
    });
    assert.deepEqual(statuses, [0, 0, 0, 0, 0, 0]);
    assert.equal((await unsent()).length, before);
  });

  await step('the work outlives the browser', async () => {
    await rig.restartBrowser();
    assert.deepEqual(await rig.run(readEverything, FILTERS), offline);
  });

  await step('nothing is sent or failed with a dead token', async () => {
    const sent = recordWrites().length;
    await rig.endSessions('ann');
    proxy.down = false;
    await rig.flushUntil(({ waitingFor }) => waitingFor === 'token');
    assert.equal(recordWrites().length, sent);
    assert.equal((await call(rig.page, 'getStatus')).counts.failed, 0);
  });

  await step("a guest and another user neither see nor send the first user's work", async () => {
    const sent = recordWrites().length;
    await rig.run(() => pb.authStore.clear());
    const list = () => rig.run(() => pb.collection('tasks').getFullList({ batch: 2 }));
    assert.deepEqual(await list(), []);
    proxy.down = true;
    await assert.rejects(list());
    proxy.down = false;
    await rig.run(() => pb.collection('reports').create({ title: 'By a guest' }));

    await rig.signIn('bob');
    assert.deepEqual(titles(await list()), ['Weed', 'Water', 'Mow', 'Rake']);
    await rig.run(() => pb.collection('reports').create({ title: 'By Bob' }));
    assert.deepEqual(
      recordWrites()
        .slice(sent)
        .map(({ headers }) => getTokenPayload(headers.authorization ?? '').id),
      [undefined, users.bob],
    );
  });

  await step('with every first answer lost, each change arrives once', async () => {
    const sent = recordWrites().length;
    rig.losesFirstAnswers = true;
    await rig.signIn('ann');
    await rig.run(() => pb.collection('projects').getList());
    await rig.flushUntil((status) => isSettled(status) && status.counts.failed > 0);

    const [rejected, ...others] = await unsent();
    assert.deepEqual([rejected.reason, others], ['rejected', []]);
    assert.match((await call(rig.page, 'getRequest', rejected.id)).response.body, /validation_required/);
    await call(rig.page, 'discardRequest', rejected.id);
    const token = await rig.run(() => pb.authStore.token);
    for (const { headers } of recordWrites().slice(sent)) assert.equal(headers.authorization, token);

    const projects = await rig.records('projects');
    assert.deepEqual(
      projects.map(({ name }) => name),
      ['Shed', 'Garden'],
    );
    assert.deepEqual(titles(await rig.records('reports')), ['By a guest', 'By Bob', 'Nobody may read this back']);
    const tasks = await rig.records('tasks');
    assert.deepEqual(titles(tasks), ['Water', 'Mow', 'Dig', 'Sow', 'Prune trees', 'Say "hi" && go', 'Feed']);
    const inGarden = tasks.filter(({ project }) => project === projects[1].id);
    assert.deepEqual(titles(inGarden), ['Dig', 'Sow', 'Prune trees']);
    const file = await fetch(rig.admin.files.getURL(inGarden[1], inGarden[1].photos[0]));
    assert.equal(await file.text(), 'The bytes of seeds.txt');
    assert.equal(await rig.run(async (id) => (await pb.collection('tasks').getOne(id)).id, ids.Sow), inGarden[1].id);
  });

  await step('the server lists what was shown offline', async () => {
    assert.deepEqual(await rig.run(readEverything, FILTERS), offline);
  });

  await step('a backlog needs few checks of the token', async () => {
    rig.losesFirstAnswers = false;
    proxy.down = true;
    await rig.run(async () => {
      for (let n = 0; n < 20; n++) await pb.collection('projects').create({ name: `Number ${n}` });
    });
    const [sent, checked] = [recordWrites().length, tokenChecks().length];
    proxy.down = false;
    await rig.flushUntil(isSettled);
    assert.equal(recordWrites().length - sent, 20);
    assert.ok(tokenChecks().length - checked < 10);
  });

  await step("a portal's page is no delivery, and a token that dies in a backlog fails nothing", async () => {
    await call(rig.page, 'setSettings', { paused: true });
    await rig.run((id) => pb.collection('tasks').update(id, { photos: [new File(['x'], 'late.txt')] }), ids.Water);
    const { rule } = proxy;
    let meetsPortal = true;
    proxy.rule = async (arrival) => {
      if (arrival.method !== 'PATCH') return rule(arrival);
      if (meetsPortal) {
        meetsPortal = false;
        return { headers: { 'content-type': 'text/html', 'access-control-allow-origin': '*' }, body: '<html>Log in' };
      }
      proxy.rule = rule;
      await rig.endSessions('ann');
      return rule(arrival);
    };
    await call(rig.page, 'setSettings', { paused: false });
    await rig.flushUntil(({ waitingFor }) => waitingFor === 'token');
    await rig.signIn('ann');
    await rig.run(() => pb.collection('projects').getList());
    await rig.flushUntil(isSettled);
    assert.deepEqual(await unsent(), []);
    assert.match((await rig.records('tasks'))[0].photos[0], /^late/);
  });
});
