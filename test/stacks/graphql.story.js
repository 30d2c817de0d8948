// Runs docs/recipes/graphql.md with each client, against graphql-yoga.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { GraphQLError } from 'graphql';
import { createSchema, createYoga } from 'graphql-yoga';
import { Profile } from '../support/browser.js';
import { bundle, call, openClient } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const recipe = await readFile(new URL('../../docs/recipes/graphql.md', import.meta.url), 'utf8');
const [worker, signInCode] = [...recipe.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
const clients = bundle(`import './test/stacks/graphql-clients.js';`);
const ADD = 'mutation Add($text: String!, $parent: ID) { note: add(text: $text, parent: $parent) { id text } }';

/** Serves notes. The answer to the note 'lost' is cut after it is saved. */
async function startServer(t) {
  const notes = [];
  const sessions = new Map();
  const add = (_, { text, parent = null }, { request }) => {
    const author = sessions.get(request.headers.get('authorization'));
    if (!author) throw new GraphQLError('Sign in', { extensions: { code: 'UNAUTHENTICATED' } });
    if (!text) throw new GraphQLError('A note needs text');
    return { id: `n${notes.push([author, text, parent])}`, text };
  };
  const schema = createSchema({
    typeDefs: `type Note { id: ID!, text: String! } type Query { count: Int! }
      type Mutation { add(text: String!, parent: ID): Note! }`,
    resolvers: { Query: { count: () => notes.length }, Mutation: { add } },
  });
  const yoga = createYoga({ schema, logging: false });
  const site = await Site.start(t, { files: { '/sw.js': worker, '/clients.js': clients }, honoursKeys: false });
  site.rule = async ({ path, method, headers, text }) => {
    const response = await yoga.fetch(site.url + path, { method, headers, body: text || undefined });
    const type = { 'Content-Type': response.headers.get('content-type') };
    return { status: response.status, headers: type, body: await response.text(), cut: text.includes('"lost"') };
  };
  return { site, notes, sessions };
}

for (const client of ['apollo', 'urql']) {
  test(`${client}: each change arrives once under its author, or is kept`, { timeout: 30_000 }, async (t) => {
    const { site, notes, sessions } = await startServer(t);
    const profile = await Profile.open('chromium');
    t.after(() => profile.close());
    let page;
    const open = async () => {
      page = await openClient({ after() {} }, profile, site.url);
      await page.addScriptTag({ url: '/clients.js' });
    };
    const signIn = (user, token) => {
      sessions.set(`Bearer ${token}`, user);
      return page.evaluate(`(async () => { window.token = '${token}'; const userId = '${user}'; ${signInCode} })()`);
    };
    const run = (kind, ...args) => page.evaluate((c, k, a) => window[c][k](...a), client, kind, args);
    const add = (text, parent) => run('mutate', ADD, { text, parent });
    const flushUntil = (isDone) =>
      until(async () => {
        await page.evaluate(() => dispatchEvent(new Event('online')));
        return isDone(await call(page, 'getStatus'));
      });

    await open();
    await signIn('Ann', 'A1');
    assert.equal((await add('online')).data.note.id, 'n1');
    assert.equal((await run('query', '{ count }')).data.count, 1);

    site.down = true;
    await assert.rejects(run('query', '{ count }'));
    const { data, extensions } = await add('parent');
    assert.deepEqual(extensions.outbox, { queued: true, id: data.note.id });
    await add('child', data.note.id);
    await add('');
    await add('lost');

    await profile.kill();
    await profile.start();
    await open();
    await signIn('Ann', 'A1');
    sessions.clear();
    site.down = false;
    await flushUntil(({ waitingFor }) => waitingFor === 'token');
    assert.equal(notes.length, 1);

    await signIn('Bob', 'B1');
    await add('other');
    await signIn('Ann', 'A2');
    await flushUntil(({ counts }) => counts.failed === 2 && notes.length >= 5);

    assert.deepEqual(notes.slice(0, 3), [
      ['Ann', 'online', null],
      ['Bob', 'other', null],
      ['Ann', 'parent', null],
    ]);
    assert.deepEqual(notes.slice(3).sort(), [
      ['Ann', 'child', 'n3'],
      ['Ann', 'lost', null],
    ]);
    const kept = (await call(page, 'getQueuedRequests')).filter(({ state }) => state === 'failed');
    assert.match(JSON.stringify(kept[0]), /"rejected"/);
    assert.match(JSON.stringify(await call(page, 'getRequest', kept[0].id)), /A note needs text/);
    assert.match(JSON.stringify(kept[1]), /"unconfirmed"/);
  });
}
