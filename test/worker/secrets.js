import assert from 'node:assert/strict';
import { assertHas, inAll, inChromium, inWorker, lines, tokens, topic } from '../support/suite.js';
import { startPlain } from './plain-site.js';

const headed = (headers) => ({ headers });
const FORM = headed({ 'Content-Type': 'application/x-www-form-urlencoded' });

const NEVER_STORED = [
  ['/api/session', { email: 'ann@example.com', password: 'hunter2' }],
  ['/api/users', { users: [{ credentials: { newPassword: 'hunter2' } }] }],
  ['/api/users', '{"pass\\u0077ord": "hunter2"}', headed({ 'Content-Type': 'application/json' })],
  ['/api/users', '{"password": "hunter2"}'],
  ['/api/users', 'user%5Bpassword%5D=hunter2', FORM],
  ['/api/verify', { otp: '123456' }],
  ['/api/connect', { clientSecret: 'hunter2' }],
  ['/api/renew', { refresh_token: 'hunter2' }],
  ['/api/connect', 'grant_type=client_credentials', FORM],
  ...['login.php', 'logout', 'sign-in', 'users/sign_out', 'auth/magic', 'oauth/x', 'refresh-token'].map((path) => [
    `/api/${path}`,
  ]),
  ['/api/graphql', { query: '{ notes { id } }' }],
  ['/api/graphql', { query: '# mutation\nquery Notes { notes { id } }' }],
  ['/api/graphql', { query: 'subscription { notes { id } }' }],
  ['/api/chat', { text: 'a' }, headed({ Accept: 'text/event-stream' })],
  ['/api/files/1', 'a', headed({ 'Content-Range': 'bytes 0-0/2' })],
  ['/api/files/1', 'a', headed({ 'Upload-Offset': '0' })],
  ['/api/search', { text: 'a' }, headed({ Outbox: 'skip' })],
];

const ORDINARY = [
  ['/api/notes', { text: 'Change the "password": soon' }],
  ['/api/notes', 'text=my+password%3Dsafe', FORM],
  ['/api/users', { passwordHint: 'a pet', hasPassword: true, password: '' }],
  ...['authors', 'tokens', 'login-history', 'notes?from=login'].map((path) => [`/api/${path}`]),
  ['/api/graphql', { query: 'mutation { addNote(text: "query") { id } }' }],
  ['/api/saved-searches', { query: 'red shoes' }],
  ['/api/vault', { password: 'kept on purpose' }, headed({ Outbox: 'store' })],
];

/** Runs in the page. Gives each POST's status, or the name of its error. */
async function postEach(writes) {
  const results = [];
  for (const [path, body, init] of writes) {
    const result = await window.write('POST', path, body, init).catch((error) => ({ status: error.name }));
    results.push(`${result.status} ${path} ${JSON.stringify(body)}`);
  }
  return results;
}

async function assertEachGets(tab, writes, status) {
  const expected = writes.map(([path, body]) => `${status} ${path} ${JSON.stringify(body)}`);
  assert.deepEqual(await tab.page.evaluate(postEach, writes), expected);
}

/** Runs in the worker's script. */
function watchWarnings() {
  console.warn = (line) => self.seen.push(line);
}

topic('Secrets', () => {
  inChromium('sign-ins and reads fail offline and are never replayed, while their look-alikes queue', async (t) => {
    const { site, tab } = await startPlain(t, { setUp: watchWarnings });
    await assertEachGets(tab, NEVER_STORED, 201);
    assert.deepEqual(
      site.arrivals.filter(({ key, headers }) => key || headers.outbox),
      [],
    );

    site.arrivals = [];
    site.down = true;
    await assertEachGets(tab, ORDINARY, 202);
    await assertEachGets(tab, NEVER_STORED, 'TypeError');
    assertHas(await tab.tell('GET_STATUS'), { totalQueued: ORDINARY.length });
    site.down = false;
    await tab.drained();
    assert.deepEqual(
      site.arrivals.map(({ path, headers }) => [path, headers.outbox]),
      ORDINARY.map(([path]) => [path, undefined]),
    );

    const warnings = await inWorker(tab, () => self.seen);
    const paths = [...new Set(NEVER_STORED.map(([path]) => path))].filter((path) => path !== '/api/search');
    assert.deepEqual(
      warnings.map((line) => line.match(/\/api\/[\w/.-]*\w/)[0]),
      paths,
    );
    assert.match(warnings[0], /password.*Outbox: store/);
    assert.doesNotMatch(warnings.join(), /hunter2/);
  });

  inAll("a browser's own FormData with a password is not stored, unless that is a file's name", async (t) => {
    const { site, tab } = await startPlain(t);
    site.down = true;
    const results = await tab.page.evaluate(async () => {
      const post = (value) => {
        const body = new FormData();
        body.append('photo', new Blob([new Uint8Array(200_000)]));
        body.append('password', value);
        return fetch('/api/users', { method: 'POST', body }).then(
          ({ status }) => status,
          ({ name }) => name,
        );
      };
      return [await post('hunter2'), await post(new File(['a'], 'password.txt'))];
    });
    assert.deepEqual(results, ['TypeError', 202]);
    assertHas(await tab.tell('GET_STATUS'), { totalQueued: 1 });
  });

  inChromium("a wrong password's 401 reaches its caller, and the next note arrives", async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.tell('SET_TOKEN', { token: 'T1' });
    site.answer(401);
    assertHas(await tab.write('POST', '/api/me', { oldPassword: 'wrong' }), { status: 401, queued: null });
    assertHas(await tab.write('POST', '/api/notes', { text: 'a' }), { status: 201 });
    assert.deepEqual(tokens(site.arrivals), ['Bearer T1', 'Bearer T1']);
    assertHas(await tab.tell('GET_STATUS'), { totalQueued: 0 });
  });

  inChromium('a sign-in passes a held queue, and messages cannot store one by mistake', async (t) => {
    const { site, tab } = await startPlain(t, { route: { auth: 'bearer' } });
    await tab.queue('POST', '/api/notes', 'a');
    assertHas(await tab.write('POST', '/api/login', 'b'), { status: 201 });
    assert.deepEqual(lines(site.arrivals), ['POST /api/login b']);

    const write = { method: 'POST', url: '/api/users', body: { password: 'hunter2' } };
    assert.match((await tab.ask('ENQUEUE', write)).message, /password.*Outbox: store/);
    await tab.tell('ENQUEUE', { ...write, headers: { Outbox: 'store' } });
    const { status, json } = await tab.write('POST', '/api/notes', 'c', headed({ Outbox: 'never' }));
    assert.equal(status, 400);
    assert.match(json.message, /skip.*store|store.*skip/);
    assertHas(await tab.tell('GET_STATUS'), { totalQueued: 2 });
  });

  inChromium('exclude sees the headers', async (t) => {
    const { site, tab } = await startPlain(t, { route: { exclude: ({ headers }) => headers.has('X-Read') } });
    site.down = true;
    await assertEachGets(tab, [['/api/rpc', 'a', headed({ 'X-Read': '1' })]], 'TypeError');
    await assertEachGets(tab, [['/api/rpc', 'a']], 202);
  });
});
