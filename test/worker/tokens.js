import assert from 'node:assert/strict';
import {
  assertHas,
  inAll,
  inChromium,
  inWorker,
  jwt,
  QUICK,
  skewClock,
  start,
  texts,
  tokens,
  topic,
} from '../support/suite.js';
import { until } from '../support/until.js';

const refreshToken = async () => (await (await fetch('/session/refresh')).json()).token;
const COOKIE_ROUTE = { auth: 'cookie', loginUrl: '/login' };
const refuse =
  (token) =>
  ({ headers }) =>
    headers.authorization === `Bearer ${token}` ? 401 : undefined;

/** Runs in the page: its side of TOKEN_NEEDED. */
function offerToken(fresh) {
  window.refreshes = 0;
  navigator.serviceWorker.addEventListener('message', ({ data, ports: [port] }) => {
    if (data.type !== 'TOKEN_NEEDED') return;
    port.onmessage = ({ data: chosen }) => {
      if (!chosen) return;
      window.refreshes++;
      port.postMessage({ fresh });
    };
    port.postMessage(true);
  });
}

topic('Tokens and cookies', () => {
  inChromium('T2 is set before the 401 for T1 arrives: sent with T2, no retry spent', async (t) => {
    const { site, tab } = await start(t, { config: { retry: { ...QUICK, maxRetries: 0 } } });
    const held = site.hold();
    const id = await tab.enqueue('POST', '/api/notes', 'a');
    await held.arrived;
    await tab.tell('SET_TOKEN', { token: 'T2' });
    held.release(401);
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(tokens(site.arrivals), ['Bearer T1', 'Bearer T2']);
  });

  inChromium('after a 401 only the next write tries that token, once, whatever wakes the worker', async (t) => {
    const { site, tab } = await start(t);
    site.rule = refuse('T1');
    await tab.queue('POST', '/api/notes', 'a');
    await tab.queue('POST', '/api/notes', 'b');
    await tab.tell('WAKE', { online: true });
    await tab.tell('FLUSH_QUEUE');
    assertHas(await tab.tell('GET_STATUS'), { waitingFor: 'token', totalQueued: 2 });
    await tab.tell('SET_TOKEN', { token: 'T2' });
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a', 'b', 'a', 'b']);
  });

  inChromium('a JWT that expired since it was set is not sent; one that looked expired when set is', async (t) => {
    const exp = Math.ceil(Date.now() / 1000) + 3600;
    const { site, tab } = await start(t, { signIn: null });
    await tab.tell('SET_TOKEN', { token: jwt({ sub: 'home', exp: exp - 7200 }) });
    assert.equal((await tab.write('POST', '/api/notes', 'fast clock')).status, 201);
    await tab.tell('SET_TOKEN', { token: jwt({ sub: 'home', exp }) });
    await inWorker(tab, skewClock, 3_602_000);
    assert.equal((await tab.write('POST', '/api/notes', 'late')).json.reason, 'auth-failed');
    assert.equal(site.arrivals.length, 1);
    await tab.tell('SET_TOKEN', { token: jwt({ sub: 'home', exp: exp + 3600 }) });
    await tab.drained();
    assert.equal(site.effects.length, 2);
  });

  inAll('a new token comes from one open page, in preference to refreshToken', async (t) => {
    const { site, tab, open } = await start(t, { config: { refreshToken } });
    const tabs = [tab, await open()];
    for (const { page } of tabs) await page.evaluate(offerToken, 'T2');
    site.rule = refuse('T1');
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes', 'a') });
    assert.deepEqual(tokens(site.arrivals), ['Bearer T1', 'Bearer T2']);
    const refreshes = await Promise.all(tabs.map(({ page }) => page.evaluate(() => window.refreshes)));
    assert.deepEqual(refreshes.sort(), [0, 1]);
    assert.deepEqual(site.reads, []);
  });

  inChromium('refreshToken serves every lane at once, and is asked again after it fails', async (t) => {
    const { site, tab } = await start(t, { config: { refreshToken }, route: { lane: ({ url }) => url.pathname } });
    const refreshes = [{ body: 'not JSON' }, { json: { token: 'T2' } }];
    site.rule = (arrival) => (arrival.path === '/session/refresh' ? refreshes.shift() : refuse('T1')(arrival));
    await Promise.all([...'abc'].map((lane) => tab.enqueue('POST', `/api/${lane}`)));
    await tab.drained();
    assert.deepEqual(tokens(site.effects), Array(3).fill('Bearer T2'));
    assert.equal(site.reads.length, 2);
  });

  inChromium('a 401 to each just-refreshed token spends a retry, so refreshing ends', async (t) => {
    const { site, tab } = await start(t, {
      config: { refreshToken: () => crypto.randomUUID(), retry: { ...QUICK, maxRetries: 1 } },
    });
    site.rule = () => 401;
    await tab.reaches(await tab.enqueue('POST', '/api/notes'), { state: 'failed' });
    assert.equal(site.arrivals.length, 3);
  });

  inChromium('a refreshed token is dropped if the account has changed meanwhile', async (t) => {
    const { site, tab } = await start(t, {
      signIn: { token: 'home-1', account: 'Home' },
      config: { refreshToken: () => new Promise((resolve) => (self.finishRefresh = resolve)) },
    });
    site.rule = refuse('home-1');
    await tab.enqueue('POST', '/api/notes', 'home');
    await until(() => inWorker(tab, () => !!self.finishRefresh));
    await tab.tell('SET_TOKEN', { token: 'work-1', account: 'Work' });
    await inWorker(tab, () => self.finishRefresh('home-2'));
    await tab.write('POST', '/api/notes', 'work');
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(tokens(site.arrivals), ['Bearer home-1', 'Bearer work-1']);
  });

  inAll('a cookie route needs no token, and after a redirect to loginUrl waits for a flush', async (t) => {
    const { site, tab } = await start(t, { route: COOKIE_ROUTE, signIn: null, files: { '/login': 'Sign in' } });
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
    for (const expired of [{ status: 302, headers: { Location: '/login?next=%2Fapi' } }, 401]) {
      site.answer(expired);
      const { json } = await tab.write('POST', '/api/notes', 'b');
      assert.equal(json.reason, 'auth-failed');
      assertHas(await tab.tell('GET_STATUS'), { isSyncing: false, nextAttemptAt: null });
      assertHas(await tab.request(json.id), { state: 'queued', retries: 0 });
      assertHas(await tab.tell('FLUSH_QUEUE'), { successCount: 1, remaining: 0 });
    }
    assert.deepEqual(tokens(site.arrivals), Array(5).fill(undefined));
  });

  inChromium('with loginUrl false, a redirect to a page is a success', async (t) => {
    const { site, tab } = await start(t, { route: { auth: 'cookie', loginUrl: false }, signIn: null });
    site.answer({ status: 303, headers: { Location: '/' } });
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes') });
    assert.equal(site.arrivals.length, 1);
  });

  inChromium('cookie writes wait through a sign-out, and go with the current CSRF value', async (t) => {
    const { site, tab } = await start(t, {
      route: COOKIE_ROUTE,
      signIn: { account: 'Home', headers: { 'X-CSRF': 'one' } },
    });
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'before', { headers: { 'X-CSRF': 'one' } });
    await tab.tell('SET_TOKEN', { token: null });
    await tab.resume();
    await tab.queue('POST', '/api/notes', 'after');
    await tab.tell('FLUSH_QUEUE');
    assert.equal(site.arrivals.length, 0);
    await tab.tell('SET_TOKEN', { account: 'Home', headers: { 'X-CSRF': 'two' } });
    await tab.drained();
    assert.deepEqual(
      site.arrivals.map(({ text, headers }) => `${text} ${headers['x-csrf']}`),
      ['before two', 'after two'],
    );
  });

  inChromium("currentAccount holds writes while the cookie is another's", async (t) => {
    const { site, tab } = await start(t, {
      route: COOKIE_ROUTE,
      signIn: { account: 'Home' },
      config: { currentAccount: async () => (await (await fetch('/session')).json()).account },
    });
    let account = 'Home';
    site.rule = ({ path }) => (path === '/session' ? { json: { account } } : undefined);
    assert.equal((await tab.write('POST', '/api/notes', 'a')).status, 201);
    account = 'Work';
    const id = await tab.queue('POST', '/api/notes', 'b');
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), ['a']);
    account = 'Home';
    await tab.tell('FLUSH_QUEUE');
    await tab.event('REQUEST_SYNCED', { id });
  });

  inChromium('the token does not go to a cookie route', async (t) => {
    const { site, tab } = await start(t, {
      config: { routes: [{ prefix: '/api/' }, { prefix: '/web/', ...COOKIE_ROUTE }] },
    });
    await tab.write('POST', '/api/notes');
    await tab.write('POST', '/web/notes');
    assert.deepEqual(tokens(site.arrivals), ['Bearer T1', undefined]);
  });
});
