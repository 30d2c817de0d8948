// graphql-yoga behind a Site that has the worker of docs/recipes/graphql.md, and both clients at /clients.js.

import { readFile } from 'node:fs/promises';
import { GraphQLError } from 'graphql';
import { createSchema, createYoga } from 'graphql-yoga';
import { bundle } from '../support/client-page.js';
import { Site } from '../support/site.js';

const recipe = await readFile(new URL('../../docs/recipes/graphql.md', import.meta.url), 'utf8');
const [worker, opaqueTokenCode] = [...recipe.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
const clients = bundle(`import './test/stacks/graphql-clients.js';`);

export { opaqueTokenCode };

/** Serves notes, and ignores idempotency keys. While `losing`, the first answer to each mutation under each token is cut. */
export async function startGraphql(t) {
  const server = { notes: [], edits: 0, sessions: new Map(), losing: false, lost: new Set() };
  const { notes, sessions, lost } = server;
  function authorOf({ request }) {
    const author = sessions.get(request.headers.get('authorization'));
    if (!author) throw new GraphQLError('Sign in', { extensions: { code: 'UNAUTHENTICATED' } });
    return author;
  }
  function add(_, { text, parent = null }, context) {
    const author = authorOf(context);
    if (!text) throw new GraphQLError('A note needs text');
    notes.push({ id: `n${notes.length + 1}`, author, text, parent });
    return notes.at(-1);
  }
  function edit(_, { id, input }, context) {
    const author = authorOf(context);
    server.edits++;
    return Object.assign(
      notes.find((note) => note.id === id),
      input,
      { author },
    );
  }
  const schema = createSchema({
    typeDefs: `type Note { id: ID!, text: String!, author: String! } input Edit { text: String! }
      type Query { notes: [Note!]! }
      type Mutation { add(text: String!, parent: ID): Note!, edit(id: ID!, input: Edit!): Note! }`,
    resolvers: { Query: { notes: () => notes }, Mutation: { add, edit } },
  });
  const yoga = createYoga({ schema, logging: false });
  const site = await Site.start(t, { files: { '/sw.js': worker, '/clients.js': clients }, honoursKeys: false });
  site.rule = async ({ path, method, headers, text }) => {
    const response = await yoga.fetch(site.url + path, { method, headers, body: text || undefined });
    const attempt = headers.authorization + text;
    const cut = server.losing && text.includes('mutation') && !lost.has(attempt);
    if (cut) lost.add(attempt);
    const type = { 'Content-Type': response.headers.get('content-type') };
    return { status: response.status, headers: type, body: await response.text(), cut };
  };
  return Object.assign(server, { site });
}
