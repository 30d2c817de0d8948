// Retrying, discarding and settling conflicts, by pointer and by keyboard.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { call } from '../support/client-page.js';
import { becomes, click, enqueue, fail, focused, lists, open, pause, shows, texts } from './page.js';

const focus = (page, name, index = 0) => page.evaluate((name, index) => parts(name)[index].focus(), name, index);
const focusIsOn = (page, expected) => becomes(() => focused(page), expected);
const discards = (page) => page.evaluate(() => sent.filter(({ type }) => type === 'DISCARD_REQUEST').length);

test('"Retry all" leaves unconfirmed writes and conflicts to the user', async (t) => {
  const { site, page } = await open(t);
  const twelve = Array.from({ length: 12 }, (_, i) => `n${i}`);
  site.honoursKeys = false;
  await fail(page, site, twelve);
  site.answer(412, 504);
  await enqueue(page, 'tasks/1', 'Outdated', { headers: { 'If-Match': '"1"' } });
  const id = await enqueue(page, 'visits', 'Perhaps', { method: 'POST' });
  await shows(page, /^14 changes need attention/);
  await lists(page, ['Outdated', ...twelve, 'Perhaps']);

  await click(page, 'retry-all');
  await shows(page, /^2 changes need attention.*1 change needs your decision/s);
  await lists(page, ['Outdated', 'Perhaps']);
  await becomes(async () => site.effects.length, 12);
  await shows(page, /elsewhere\.\s+Technical details\s+Discard\s.*twice\.\s+Technical details\s+It arrived\s+Retry/s);

  await click(page, 'arrived');
  await lists(page, ['Outdated']);
  assert.equal((await call(page, 'getRequest', id)).state, 'done');
  assert.equal(site.arrivals.length, 26);
});

test('no held key or double click passes the confirmation, and the focus stays in the list', async (t) => {
  const { site, page } = await open(t);
  await fail(page, site, ['a', 'b', 'c', 'd']);
  await lists(page, ['a', 'b', 'c', 'd']);
  await becomes(async () => (await texts(page, 'retry')).length, 4);

  await focus(page, 'discard');
  await page.keyboard.down('Enter');
  await focusIsOn(page, 'keep a');
  for (let i = 0; i < 3; i++) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  assert.equal(await focused(page), 'keep a');
  await page.keyboard.press('Escape');
  assert.deepEqual([await focused(page), await texts(page, 'confirm')], ['discard a', []]);

  for (let i = 0; i < 3; i++) await page.keyboard.down('Space');
  await page.keyboard.up('Space');
  await focusIsOn(page, 'keep a');
  await page.keyboard.press('Escape');

  await click(page, 'discard', { count: 2 });
  await page.waitForSelector('>>> [part~=confirm]', { visible: true });
  await page.$eval('>>> [part~=confirm]', (button) => button.dispatchEvent(new MouseEvent('click', { detail: 2 })));
  await call(page, 'getQueuedRequests');
  assert.equal(await discards(page), 0);
  await focus(page, 'confirm');
  await page.keyboard.press('Enter');
  await focusIsOn(page, 'write b');

  // A row that is moved keeps the focus.
  await pause(page);
  await focus(page, 'discard', 2);
  const [b, c, d] = await call(page, 'getQueuedRequests');
  await call(page, 'retryRequest', b.id);
  await lists(page, ['c', 'd', 'b']);
  assert.equal(await focused(page), 'discard d');
  await focus(page, 'retry');
  await page.keyboard.press('Enter');
  await lists(page, ['d', 'b', 'c']);
  assert.equal(await focused(page), 'write c');
  await call(page, 'discardRequest', c.id);
  await focusIsOn(page, 'write b');
  await call(page, 'discardRequest', d.id);
  await pause(page, false);
  await focusIsOn(page, 'status');
});

test('discards a waiting write with what depends on it, and asks again if that has grown', async (t) => {
  const { site, page } = await open(t);
  await pause(page);
  const parent = await enqueue(page, 'sites', 'Site', { method: 'POST' });
  const child = await enqueue(page, `sites/${parent}/visits`, 'Visit', { method: 'POST' });
  await enqueue(page, 'notes/1', 'Unrelated');
  await lists(page, ['Site', 'Visit', 'Unrelated']);
  await click(page, 'discard');
  await shows(page, /Discard this, and 1 other change that needs it\?.*New visit: Visit/s);

  await enqueue(page, `visits/${child}`, 'Late');
  await lists(page, ['Site', 'Visit', 'Unrelated', 'Late']);
  await click(page, 'confirm');
  await shows(page, /2 other changes that need it\?.*Change to visit: Late/s);
  assert.equal(await discards(page), 0);
  await focus(page, 'confirm');
  await page.keyboard.press('Enter');
  await lists(page, ['Unrelated']);
  await pause(page, false);
  await shows(page, /^All changes synced/);
  assert.deepEqual(
    site.arrivals.map(({ path }) => path),
    ['/api/notes/1'],
  );
});

test("shows both versions of a collection's record, and keeps the one that is chosen", async (t) => {
  const { site, page } = await open(t, { config: `{ routes: [{ prefix: '/api/', collections: ['notes'] }] }` });
  const base = { title: 'Pump', text: 'Old' };
  const choices = [
    ['merged', { title: 'Well' }, ['Pump', 'Mine', 'Well', 'Old', 'Well', 'Mine'], { title: 'Well', text: 'Mine' }],
    ['mine', { text: 'Theirs' }, ['Mine', 'Theirs'], { title: 'Pump', text: 'Mine' }],
    ['theirs', { text: 'Theirs' }, ['Mine', 'Theirs'], { title: 'Pump', text: 'Theirs' }],
  ];
  for (const [id, [choice, theirChange, shown, kept]] of choices.entries()) {
    let [record, version] = [{ id, ...base }, 1];
    site.rule = ({ method, headers, text }) => {
      if (method !== 'GET' && headers['if-match'] !== `"${version}"`) return 412;
      if (method !== 'GET') record = JSON.parse(text);
      return { json: record, headers: { ETag: `"${version}"` } };
    };
    await page.evaluate(
      (url) =>
        new Promise((done) => {
          const stop = swManager.watch(url, ({ data }) => data && done(stop()));
        }),
      `/api/notes/${id}`,
    );
    // The record changes only as the write arrives, so no read can show the user their change first.
    site.answer(() => {
      [record, version] = [{ ...record, ...theirChange }, 2];
      return 412;
    });
    await enqueue(page, `notes/${id}`, '', { body: { id, ...base, text: 'Mine' }, headers: { 'If-Match': '"1"' } });
    await click(page, 'compare');
    await becomes(() => texts(page, 'value'), shown);
    assert.deepEqual(await texts(page, 'retry'), []);
    await click(page, choice);
    await shows(page, /^All changes synced/);
    assert.deepEqual(record, { id, ...kept });
  }
});

test('Discard warns that the server may have a write, but not once the server has refused it', async (t) => {
  const { site, page } = await open(t);
  site.honoursKeys = false;
  site.answer(504, 422);
  const id = await enqueue(page, 'visits', 'Perhaps', { method: 'POST' });
  await shows(page, /may or may not have arrived/);
  await click(page, 'discard');
  await shows(page, /may already have this/);
  await page.keyboard.press('Escape');

  await call(page, 'retryRequest', id);
  await shows(page, /did not accept this/);
  assert.equal((await call(page, 'getRequest', id)).maybeApplied, true);
  await click(page, 'discard');
  await becomes(() => texts(page, 'question'), ['Discard this? That cannot be undone.']);

  // One sentence can be replaced, and the others stay.
  for (const [failures, sentence] of [
    [{ rejected: 'Abgelehnt.' }, 'Abgelehnt.'],
    [{ expired: 'Zu alt.' }, 'The server did not accept this.'],
  ]) {
    await page.evaluate((failures) => void Object.assign(indicator, { strings: { failures } }), failures);
    assert.deepEqual(await texts(page, 'state'), [sentence]);
  }
});
