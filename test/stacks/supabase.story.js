// Runs docs/recipes/supabase.md with supabase-js, against the project of supabase-rig.js.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, before, beforeEach, describe, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { call, loadClient } from '../support/client-page.js';
import { until } from '../support/until.js';
import { startSupabase } from './supabase-rig.js';

describe('Supabase', { timeout: 90_000 }, () => {
  const cleanups = [];
  let rig;
  let profile;
  let page;

  before(async () => {
    rig = await startSupabase({ after: (cleanup) => cleanups.push(cleanup) });
    profile = await Profile.open('chromium');
  });
  after(async () => {
    await profile?.close();
    for (const cleanup of cleanups) await cleanup();
  });
  beforeEach(async () => {
    rig.api.down = false;
    rig.losesFirstAnswers = false;
    await rig.rows('truncate notes, tasks, feedback, storage.objects restart identity');
  });

  async function open(options) {
    if (profile.browser.connected) await page?.close().catch(() => {});
    page = await rig.open(profile, options);
    // The failing reads of these tests would otherwise be retried for seven seconds.
    await page.evaluate(() => {
      supabase.rest.retry = false;
    });
    if (options?.outbox === false) return;
    await loadClient(page);
    await call(page, 'register');
  }

  /** Evaluates an expression of supabase-js, in which `notes`, `tasks`, `feedback` and `files` are at hand. */
  const run = (code) =>
    page.evaluate(`(async () => {
      const [notes, tasks, feedback] = ['notes', 'tasks', 'feedback'].map((table) => supabase.from(table));
      const files = supabase.storage.from('files');
      const { data, error, count, status } = await ${code};
      return { data, count, status, error: error && { code: error.code, message: error.message } };
    })()`);

  async function data(code) {
    const result = await run(code);
    assert.equal(result.error, null, `${code}: ${result.error?.message}`);
    return result.data;
  }

  const texts = async (code) => (await data(code)).map(({ text }) => text);
  const signIn = (email) => data(`auth.signInWithPassword({ email: '${email}', password: 'secret' })`);

  /** The page uses the outbox's client only to look at the queue, and to skip its backoffs. */
  const flushUntil = (isDone) =>
    until(async () => {
      await call(page, 'flushQueue');
      return isDone(await call(page, 'getStatus'));
    }).catch(async (error) =>
      assert.fail(`${error} ${JSON.stringify(await call(page, 'getQueuedRequests'), null, 1)}`),
    );

  /** Delivers all that can be delivered, and gives a line for each write that is kept. */
  async function drain() {
    const isKept = ({ state }) => state === 'failed' || state === 'conflict';
    await flushUntil(async () => (await call(page, 'getQueuedRequests')).every(isKept));
    const kept = await call(page, 'getQueuedRequests');
    return kept.map(({ method, url, reason }) => `${method} ${url.split('/v1/')[1].split('?')[0]} ${reason}`);
  }

  test('online, the app sees what it would without the outbox', async () => {
    const id = randomUUID();
    const calls = [
      `notes.insert({ text: 'a guest' })`,
      `feedback.insert({ text: 'a guest' })`,
      `auth.signInWithPassword({ email: 'Olga', password: 'secret' }).then(({ error }) => ({ error }))`,
      `notes.insert({ text: 'one' })`,
      `notes.insert([{ text: 'two' }, { text: 'three' }], { count: 'exact' }).select('text')`,
      `notes.insert({ text: '' })`,
      `tasks.upsert({ id: '${id}', text: 'one' }).select().single()`,
      `tasks.insert({ id: '${id}', text: 'one' })`,
      `feedback.insert({ text: 'unreadable' }).select()`,
      `notes.update({ done: true }).eq('text', 'none')`,
      `notes.update({ done: true }).neq('text', 'one').select().single()`,
      `notes.delete({ count: 'exact' }).eq('text', 'three')`,
      `notes.select('*', { count: 'exact' }).order('id')`,
      `notes.select('*', { count: 'exact' }).order('id').range(1, 1)`,
      `notes.select('*', { count: 'exact', head: true })`,
      `notes.select('text').eq('text', 'one').single()`,
      `notes.select().single()`,
      `notes.select().eq('id', 99).maybeSingle()`,
      `supabase.rpc('add_note', { text: 'four' })`,
      `supabase.rpc('count_notes', {}, { get: true })`,
      `files.upload('a.txt', new Blob(['a'])).then(({ data, error }) => ({ data: data.fullPath, error }))`,
      `files.upload('a.txt', new Blob(['a']))`,
      `files.remove(['none.txt'])`,
    ];
    async function results(outbox) {
      await rig.rows('truncate notes, tasks, feedback, storage.objects restart identity');
      await open({ outbox });
      assert.equal(await page.evaluate(() => !!navigator.serviceWorker.controller), outbox);
      const seen = {};
      for (const code of calls) seen[code] = await run(code);
      await page.evaluate(() => auth.signOut());
      return seen;
    }
    const without = await results(false);
    assert.equal(without[calls[0]].status, 401);
    assert.deepEqual(await results(true), without);
    assert.deepEqual(await drain(), []);
  });

  test('offline, reads show unsent work, and all of it arrives', async () => {
    await open();
    await signIn('Rita');
    await data(
      `notes.insert([{ text: 'old', done: false }, { text: 'finished', done: true }, { text: 'spare', done: false }])`,
    );
    await data(`tasks.insert({ text: 'first', slug: 's' })`);
    const all = `notes.select('*', { count: 'exact' }).order('id')`;
    const undone = `notes.select().eq('owner', 'Rita').eq('done', false).order('id')`;
    const some = `notes.select('id, text').in('text', ['old', 'a, b']).order('id')`;
    const newest = `notes.select().order('id', { ascending: false }).limit(1).single()`;
    for (const code of [all, undone, some, newest, 'tasks.select()']) await data(code);

    rig.api.down = true;
    const added = await run(`notes.insert({ text: 'a, b', done: false }).select('id, title:text, parent').single()`);
    const { id } = added.data;
    assert.deepEqual([added.status, added.data], [202, { id, title: 'a, b', parent: null }]);
    assert.equal((await data(newest)).text, 'a, b');
    assert.deepEqual(await texts(`notes.update({ done: true }).eq('id', 1).select()`), ['old']);
    assert.deepEqual(await texts(undone), ['spare', 'a, b']);
    assert.deepEqual(await texts(some), ['old', 'a, b']);
    await data(`notes.delete().in('text', ['finished', 'spare'])`);
    await data(`notes.insert([{ text: 'x', parent: '${id}' }, { text: 'y', parent: '${id}' }])`);
    assert.deepEqual(await texts(all), ['old', 'a, b', 'x', 'y']);
    assert.equal((await run(all)).count, 4);
    assert.deepEqual(await texts(`notes.select().eq('parent', '${id}')`), ['x', 'y']);
    assert.equal((await data(`notes.select().eq('id', 1).single()`)).done, true);
    assert.equal((await data(`notes.select().eq('id', '${id}').maybeSingle()`)).text, 'a, b');
    await data(`tasks.upsert({ text: 'second', slug: 's' }, { onConflict: 'slug' })`);
    assert.deepEqual(await texts('tasks.select()'), ['second']);
    // An insert without select() learns its id too.
    await data(`notes.insert({ text: 'z' })`);
    await data(`notes.update({ parent: 1 }).eq('id', '${(await data(all)).at(-1).id}')`);
    await data(`feedback.insert({ text: 'unreadable' })`);

    const leftAlone = [`files.list()`, `files.createSignedUrl('a', 1)`, `supabase.functions.invoke('f')`];
    for (const code of leftAlone) assert.ok((await run(code)).error, code);
    const asGuest = `notes.select('*').order('id').setHeader('Authorization', 'Bearer ${rig.auth.anonKey}')`;
    assert.equal((await run(asGuest)).data, null);

    rig.api.down = false;
    assert.deepEqual(await drain(), []);
    assert.deepEqual(await rig.rows('select id::int, text, parent::int, done from notes order by id'), [
      [1, 'old', null, true],
      [4, 'a, b', null, false],
      [5, 'x', 4, false],
      [6, 'y', 4, false],
      [7, 'z', 1, false],
    ]);
    assert.deepEqual(await rig.rows('select text from tasks'), [['second']]);
    assert.deepEqual(await rig.rows('select owner, text from feedback'), [['Rita', 'unreadable']]);

    rig.api.down = true;
    assert.deepEqual(
      (await data(all)).map(({ id }) => id),
      [1, 4, 5, 6, 7],
    );
    rig.api.down = false;
    await page.evaluate(() => auth.signOut());
    await signIn('Rita');
    rig.api.down = true;
    assert.equal((await run(all)).data, null, 'kept answers go at sign-out');
  });

  test('an insert with its own id, made online, survives a lost answer', async () => {
    await open();
    await signIn('Lena');
    rig.losesFirstAnswers = true;
    await data(`tasks.insert({ id: '${randomUUID()}', text: 'own id' })`);
    assert.deepEqual(await drain(), []);
    assert.deepEqual(await rig.rows('select text from tasks'), [['own id']]);
  });

  test('an upload waits out a dead token, and goes under the real id of its row', async () => {
    await open();
    await signIn('Uma');
    rig.api.down = true;
    assert.equal((await data(`files.upload('a.txt', new Blob(['a']))`)).fullPath, 'files/a.txt');
    const { id } = await data(`notes.insert({ text: 'with a photo' }).select().single()`);
    await data(`files.upload('${id}/b.txt', new Blob(['b']))`);
    rig.auth.expireTokens();
    rig.api.down = false;
    await flushUntil(({ waitingFor }) => waitingFor === 'token');

    await data('auth.refreshSession()');
    await data('notes.select()');
    assert.deepEqual(await drain(), []);
    assert.deepEqual(await rig.rows('select key from storage.objects order by key'), [
      ['files/1/b.txt'],
      ['files/a.txt'],
    ]);
  });

  test('a queued write that matches nothing is kept', async () => {
    await open();
    await signIn('Nora');
    await data(`files.upload('a.txt', new Blob(['a']))`);
    await rig.rows(`insert into notes (owner, text) values ('Someone', 'not hers')`);

    rig.api.down = true;
    await data(`notes.delete().eq('id', 1)`);
    await data(`notes.update({ text: 'hers' }).eq('text', 'not hers').select().single()`);
    await data(`files.remove(['none.txt'])`);
    await data(`files.remove(['a.txt'])`);
    rig.api.down = false;
    assert.deepEqual(await drain(), ['DELETE notes rejected', 'PATCH notes rejected', 'DELETE object/files rejected']);
    assert.deepEqual(await rig.rows('select text from notes union select key from storage.objects'), [['not hers']]);
  });

  test('each change arrives once under its author, or is kept with a true reason', async () => {
    const [one, two, three, taken] = Array.from({ length: 4 }, randomUUID);
    await open();
    await signIn('Ann');
    await data(
      `notes.insert([{ text: 'edit', locked: false }, { text: 'drop', locked: false }, { text: 'locked', locked: true }])`,
    );
    await data(`tasks.insert({ id: '${taken}', text: 'taken' })`);
    for (const name of ['old', 'taken']) await data(`files.upload('${name}.txt', new Blob(['${name}']))`);

    rig.api.down = true;
    const writes = [
      `tasks.insert({ id: '${one}', text: 'one', due: '2030-01-01T01:00:00.000+01:00' }).select().single()`,
      `tasks.insert([{ id: '${two}', text: 'two' }, { id: '${three}', text: 'three' }])`,
      `tasks.upsert({ id: '${two}', text: 'two again' })`,
      `notes.update({ text: 'edited' }).eq('id', 1)`,
      `notes.delete().eq('id', 2).select().single()`,
      `files.upload('new.txt', new Blob(['new']))`,
      `files.remove(['old.txt'])`,
      `notes.insert({ text: 'no id' })`,
      `supabase.rpc('add_note', { text: 'by rpc' })`,
      `notes.update({ text: 'refused' }).eq('id', 3)`,
      `notes.delete().eq('locked', true)`,
      `tasks.insert({ id: '${taken}', text: 'another' })`,
      `files.upload('taken.txt', new Blob(['other']))`,
      `feedback.insert({ text: 'a guest' }).setHeader('Authorization', 'Bearer ${rig.auth.anonKey}')`,
    ];
    for (const code of writes) await data(code);

    await profile.kill();
    rig.auth.expireTokens();
    rig.api.down = false;
    await profile.start();
    await open();
    await flushUntil(({ waitingFor }) => waitingFor === 'token');

    await signIn('Bob');
    await data(`notes.insert({ text: 'of Bob' })`);
    assert.deepEqual(await texts('notes.select()'), ['of Bob']);
    await call(page, 'flushQueue');
    assert.deepEqual(await rig.rows('select text from tasks'), [['taken']]);

    rig.losesFirstAnswers = true;
    await signIn('Ann');
    await data('notes.select()');
    assert.deepEqual(await drain(), [
      'POST notes unconfirmed',
      'POST rpc/add_note unconfirmed',
      'PATCH notes rejected',
      'DELETE notes rejected',
      'POST tasks conflict',
      'POST object/files/taken.txt conflict',
    ]);
    assert.match((await call(page, 'getQueuedRequests'))[2].error, /matched no row/);
    assert.deepEqual(await rig.rows('select owner, text from notes order by text'), [
      ['Ann', 'by rpc'],
      ['Ann', 'edited'],
      ['Ann', 'locked'],
      ['Ann', 'no id'],
      ['Bob', 'of Bob'],
    ]);
    assert.deepEqual(await rig.rows('select owner, text from tasks order by text'), [
      ['Ann', 'one'],
      ['Ann', 'taken'],
      ['Ann', 'three'],
      ['Ann', 'two again'],
    ]);
    assert.deepEqual(await rig.rows(`select owner, key, encode(content, 'escape') from storage.objects order by key`), [
      ['Ann', 'files/new.txt', 'new'],
      ['Ann', 'files/taken.txt', 'taken'],
    ]);
    assert.deepEqual(await rig.rows('select owner, text from feedback'), [[null, 'a guest']]);
  });

  test("with the recipe's client, a write under an expired session is stored as its user's", async () => {
    await open({ pageCode: true });
    rig.auth.lifetime = -1;
    await signIn('Cy');
    rig.api.down = true;
    rig.auth.lifetime = 3600;
    await open({ pageCode: true });
    assert.equal((await run(`notes.insert({ text: 'late' })`)).status, 202);

    rig.api.down = false;
    await page.evaluate(() => auth.getSession());
    assert.deepEqual(await texts('notes.select()'), ['late']);
    assert.deepEqual(await drain(), []);
    assert.deepEqual(await rig.rows('select owner, text from notes'), [['Cy', 'late']]);
  });
});
