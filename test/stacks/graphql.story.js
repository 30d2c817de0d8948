// Runs docs/recipes/graphql.md with each client, against graphql-yoga.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { graphql } from '../../dist/outbox-presets-module.js';
import { Profile } from '../support/browser.js';
import { call, openClient } from '../support/client-page.js';
import { until } from '../support/until.js';
import { opaqueTokenCode, startGraphql } from './graphql-rig.js';

const NOTES = '{ notes { id text author } }';
const FIELDS = 'fragment Fields on Note { id text author }';
const ADD = `mutation Add($text: String!, $parent: ID) { note: add(text: $text, parent: $parent) { id ...Fields } } ${FIELDS}`;
const EDIT =
  'mutation Edit($id: ID!, $text: String!) { note: edit(id: $id, input: { text: $text }) { id text author } }';

const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln`;

for (const [client, tokens] of [
  ['apollo', 'JWTs'],
  ['urql', 'JWTs'],
  ['urql', 'opaque tokens'],
]) {
  test(`${client}, ${tokens}: each change arrives once under its author, or is kept`, {
    timeout: 60_000,
  }, async (t) => {
    const server = await startGraphql(t);
    const { site, notes, sessions } = server;
    const profile = await Profile.open('chromium');
    t.after(() => profile.close());
    let page;
    const run = (kind, ...args) => page.evaluate((c, k, a) => window[c][k](...a), client, kind, args);
    const add = (text, parent) => run('mutate', ADD, { text, parent });
    const failed = () => call(page, 'getQueuedRequests', { state: 'failed', withBody: true });

    async function open() {
      page = await openClient({ after() {} }, profile, site.url);
      await call(page, 'register', '/sw.js');
      await page.addScriptTag({ url: '/clients.js' });
    }
    async function useToken(user, serial) {
      const token = tokens === 'JWTs' ? jwt({ sub: user, iat: serial }) : user + serial;
      sessions.set(`Bearer ${token}`, user);
      const code = tokens === 'JWTs' ? '' : opaqueTokenCode;
      await page.evaluate(`(async () => { window.token = '${token}'; const userId = '${user}'; ${code} })()`);
    }
    /** Flushes, and settles each unconfirmed write as a user would: by looking for it on the server. */
    const settleUntil = (isDone) =>
      until(async () => {
        await call(page, 'flushQueue');
        const unconfirmed = (await failed()).filter((write) => write.reason === 'unconfirmed');
        for (const { id, body } of unconfirmed) {
          const found = notes.find(({ text }) => text === JSON.parse(body).variables.text);
          await (found ? call(page, 'confirmRequest', id, { serverId: found.id }) : call(page, 'retryRequest', id));
        }
        return unconfirmed.length === 0 && isDone(await call(page, 'getStatus'));
      });

    await open();
    await useToken('Ann', 1);
    assert.equal((await add('online')).data.note.id, 'n1');
    const { data: listed } = await run('query', NOTES);
    assert.equal(listed.notes[0].author, 'Ann');

    site.down = true;
    const { data, extensions } = await add('parent');
    assert.deepEqual(extensions.outbox, { queued: true, id: data.note.id });
    // Apollo drops a fragment's fields from an object that has no type.
    assert.equal(data.note.text, client === 'apollo' ? undefined : 'parent');
    await add('child', data.note.id);
    await add('');
    const { note } = (await run('mutate', EDIT, { id: 'n1', text: 'edited' })).data;
    assert.deepEqual([note.id, note.text, note.author], ['n1', 'edited', null]);
    assert.deepEqual(await run('cached', NOTES), listed);
    if (client === 'apollo') assert.deepEqual(await run('records'), ['Note:n1']);
    await assert.rejects(run('query', NOTES));

    await profile.kill();
    await profile.start();
    await open();
    await useToken('Ann', 1);
    sessions.clear();
    server.losing = true;
    site.down = false;
    await settleUntil(({ waitingFor }) => waitingFor === 'token');

    await useToken('Bob', 2);
    await run('query', NOTES);
    // Its answer is lost too. The caller hears that, or else the write is kept.
    await add('other').catch(() => {});
    await settleUntil(({ totalQueued }) => totalQueued === 0);
    assert.deepEqual(
      notes.map(({ text }) => text),
      ['online', 'other'],
    );

    await useToken('Ann', 3);
    await run('query', NOTES);
    await settleUntil(({ totalQueued, counts }) => totalQueued === 1 && counts.failed === 1);
    assert.deepEqual(notes, [
      { id: 'n1', author: 'Ann', text: 'edited', parent: null },
      { id: 'n2', author: 'Bob', text: 'other', parent: null },
      { id: 'n3', author: 'Ann', text: 'parent', parent: null },
      { id: 'n4', author: 'Ann', text: 'child', parent: 'n3' },
    ]);
    assert.equal(server.edits, 1);
    for (const text of ['parent', 'child', '', 'edited', 'other']) {
      assert.ok(
        [...server.lost].some((attempt) => attempt.includes(`"text":"${text}"`)),
        `An answer to "${text}" was lost`,
      );
    }
    const [kept] = await failed();
    assert.equal(kept.reason, 'rejected');
    assert.match((await call(page, 'getRequest', kept.id)).response.body, /A note needs text/);
  });
}

const [route] = graphql('/graphql');

test('a queued result has the selected fields, and the values that were sent', async () => {
  const variables = { id: 7, text: 'Hi', input: { text: 'Hi', tags: ['a'], likes: { increment: 1 } }, no: false };
  const cases = {
    'mutation { add(text: $text) { id text at __typename } }': {
      add: { id: 'TEMP', text: 'Hi', at: null, __typename: null },
    },
    'mutation { add(post: $id, title: $text) { id text title } }': { add: { id: 'TEMP', text: null, title: 'Hi' } },
    'mutation { add(text: "a ) } # b", rank: -1.5, kind: TODO) { words: text rank kind } }': {
      add: { words: 'a ) } # b', rank: -1.5, kind: 'TODO' },
    },
    'mutation { edit(id: $id, input: $input) { id text(limit: 1) tags likes by { id } } }': {
      edit: { id: 7, text: null, tags: ['a'], likes: null, by: null },
    },
    'mutation { edit(where: { id: $id, text: "old" }, data: { done: true }) { id text done } }': {
      edit: { id: 7, text: null, done: true },
    },
    'mutation { a: add { id } b: add { id } clear }': { a: { id: 'TEMP' }, b: { id: null }, clear: null },
    'mutation { a: add @include(if: $no) { id } b: add @skip(if: $no) { id } }': { b: { id: 'TEMP' } },
    'mutation { add { key: id constructor } }': { add: { key: null, constructor: null } },
    [`fragment A on Note { id ...B } # A comment {
      mutation M($input: In = { text: "x" }) { ...Root add { ... on Note { at } ... @defer { by } } }
      fragment B on Note { text ...A } fragment Root on Mutation { add(text: $text) { ...A } }`]: {
      add: { id: 'TEMP', text: 'Hi', at: null, by: null },
    },
  };
  const resultOf = async (request) =>
    (await route.queuedResponse({ id: 'TEMP', body: JSON.stringify(request) }))?.json();
  for (const [query, data] of Object.entries(cases))
    assert.deepEqual((await resultOf({ query, variables })).data, data, query);

  const query = 'mutation A { a } mutation B { b }';
  assert.deepEqual((await resultOf({ query, operationName: 'B', variables: null })).data, { b: null });
  for (const request of [[{ query }], { extensions: {} }, { query: 'mutation' }])
    assert.equal(await resultOf(request), undefined);
});

test('errors beside data are kept, and never sent again', async () => {
  const judge = (data, code) =>
    route.classify(new Response(JSON.stringify({ data, errors: [{ extensions: { code } }] })));
  assert.equal(await judge({ a: 1, b: null }, 'UNAUTHENTICATED'), 'reject');
  assert.equal(await judge({ __typename: 'Mutation', a: null }, 'UNAUTHENTICATED'), 'auth');
  assert.equal(await judge({ __typename: 'Mutation', a: null }, 'FORBIDDEN'), 'reject');
  assert.equal(await judge({ a: null }, 'FORBIDDEN'), undefined);
});
