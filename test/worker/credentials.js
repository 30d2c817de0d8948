import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { dump, recordTexts } from '../support/database.js';
import { Site } from '../support/site.js';
import { assertHas, inAll, routeTo, start, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const COOKIE_ROUTE = { auth: 'cookie' };
const SECRET = 'Basic c2VjcmV0';

const isStored = async (tab) => (await recordTexts(tab)).some((text) => text.includes(SECRET));

async function queueWithHeader(t) {
  const { site, tab } = await start(t, { route: COOKIE_ROUTE, signIn: { token: 'T1', account: 'Ann' } });
  await tab.pause();
  const id = await tab.queue('POST', '/api/notes', 'a', { headers: { Authorization: SECRET } });
  assert.ok(await isStored(tab));
  return { site, tab, id };
}

/** Cookies take no notice of ports, so the page's cookie is the API's too. */
async function startWithCookieApi(t, cors) {
  const api = await Site.start(t, { cors });
  // With no key and a plain body there is no preflight, so even an attempt that CORS fails is applied.
  const routes = [routeTo(api, { ...COOKIE_ROUTE, idempotencyHeader: false })];
  const { tab } = await start(t, { config: { routes }, signIn: null });
  const cookie = `session${new URL(api.url).port}=yes`;
  await tab.page.evaluate(`void (document.cookie = '${cookie}')`);
  const send = async (fields) => {
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', `${api.url}/api/notes`, 'a', fields) });
  };
  const hadCookie = () => api.arrivals.map(({ headers }) => headers.cookie?.includes(cookie) ?? false);
  return { api, tab, send, hadCookie };
}

topic('Credentials on a cookie route', () => {
  inAll(
    'an Authorization header is kept apart from its write, is sent after a restart, and is then erased',
    async (t) => {
      const { site, tab, id } = await queueWithHeader(t);
      const { records } = (await dump(tab)).stores.find(({ name }) => name === 'writes');
      assert.equal(records.length, 1);
      assert.ok(!JSON.stringify([records, await tab.request(id)]).includes(SECRET));
      await stopWorker(tab.page);
      await tab.resume();
      await tab.drained();
      assert.deepEqual(tokens(site.arrivals), [SECRET]);
      await until(async () => !(await isStored(tab)));
    },
  );

  inAll('writes that go out at once each have their own Authorization header, or none', async (t) => {
    const { site, tab } = await start(t, { route: COOKIE_ROUTE });
    for (const headers of [{ Authorization: SECRET }, {}, { Authorization: 'Basic b3RoZXI=' }]) {
      assertHas(await tab.write('POST', '/api/notes', 'a', { headers }), { status: 201 });
    }
    assert.deepEqual(tokens(site.arrivals), [SECRET, undefined, 'Basic b3RoZXI=']);
    await until(async () => !(await isStored(tab)));
  });

  inAll("a sign-out erases a queued write's Authorization header", async (t) => {
    const { tab } = await queueWithHeader(t);
    await tab.tell('SET_TOKEN', { token: null });
    assert.equal(await isStored(tab), false);
  });

  inAll('discarding a write erases its Authorization header', async (t) => {
    const { tab, id } = await queueWithHeader(t);
    await tab.tell('DISCARD_REQUEST', { id });
    await until(async () => !(await isStored(tab)));
  });

  inAll('ENQUEUE to another origin whose CORS rules allow no credentials is applied once', async (t) => {
    const { api, tab, send, hadCookie } = await startWithCookieApi(t, true);
    await send();
    assert.deepEqual(hadCookie(), [false]);
    assert.equal(api.effects.length, 1);
    assert.deepEqual(await tab.list(), []);
  });

  inAll('ENQUEUE to another origin that allows credentials has its cookie, unless it says otherwise', async (t) => {
    const { send, hadCookie } = await startWithCookieApi(t, { 'Access-Control-Allow-Credentials': 'true' });
    for (const credentials of [undefined, 'include', 'same-origin', 'omit']) await send({ credentials });
    assert.deepEqual(hadCookie(), [true, true, false, false]);
  });

  inAll('ENQUEUE refuses credentials that fetch does not know', async (t) => {
    const { tab } = await start(t, { route: COOKIE_ROUTE });
    const reply = await tab.ask('ENQUEUE', { method: 'POST', url: '/api/notes', credentials: 'always' });
    assertHas(reply, { type: 'ERROR', code: 'bad-message' });
  });
});
