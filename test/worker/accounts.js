import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { recordTexts } from '../support/database.js';
import { assertHas, BEARER, inAll, inChromium, inWorker, jwt, start, texts, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const HOME = { token: 'home-token', account: 'Home' };
const WORK = { token: 'work-token', account: 'Work' };
const SIGN_OUT = { token: null };
const sentAs = (arrivals) => arrivals.map(({ text, headers }) => `${text} ${headers.authorization}`);
const authorized = (value) => ({ headers: { Authorization: value } });

topic('Accounts', () => {
  for (const [kind, first, second] of [
    ['named', HOME, WORK],
    ['JWT', { token: jwt({ sub: 'home' }) }, { token: jwt({ sub: 'work' }) }],
  ]) {
    (kind === 'named' ? inAll : inChromium)(
      `a second ${kind} account never sends, lists or hears of the first one's writes`,
      async (t) => {
        const { site, tab, open } = await start(t, { signIn: first });
        await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/private/sent', 'sent') });
        site.down = true;
        const id = await tab.queue('POST', '/api/private/waiting', 'mine');
        await tab.tell('SET_TOKEN', SIGN_OUT);
        await tab.close();
        site.down = false;

        const next = await open();
        await next.tell('SET_TOKEN', second);
        const own = await next.enqueue('POST', '/api/notes', 'theirs');
        const { seq } = await next.event('REQUEST_SYNCED', { id: own });
        await stopWorker(next.page);
        const heard = [];
        for (const type of ['FLUSH_QUEUE', 'GET_QUEUED_REQUESTS', 'GET_OUTCOMES', 'GET_STATUS'])
          heard.push(await next.tell(type));
        assert.doesNotMatch(JSON.stringify([heard, await next.events()]), new RegExp(`private|${id}`));
        assert.deepEqual([heard[0].remaining, heard[1].total, heard[3].totalQueued], [0, 0, 0]);
        for (const type of ['GET_REQUEST', 'RETRY_REQUEST', 'DISCARD_REQUEST']) {
          assertHas(await next.ask(type, { id }), { code: 'not-found' }, type);
        }
        assertHas(await next.ask('ENQUEUE', { method: 'POST', url: '/api/notes', dependsOn: [id] }), {
          code: 'bad-dependency',
        });
        await next.tell('ACK_OUTCOMES', { upTo: seq });

        await next.tell('SET_TOKEN', first);
        await next.event('REQUEST_SYNCED', { id });
        assert.deepEqual(sentAs(site.arrivals), [
          `sent Bearer ${first.token}`,
          `theirs Bearer ${second.token}`,
          `mine Bearer ${first.token}`,
        ]);
        assert.deepEqual(
          (await next.outcomes()).map(({ url }) => url.split('/').pop()),
          ['sent', 'waiting'],
        );
      },
    );
  }

  inChromium("an answer that comes after a switch of accounts is told only to the write's author", async (t) => {
    const { site, tab } = await start(t, { signIn: HOME });
    const held = site.hold();
    const id = await tab.enqueue('POST', '/api/notes', 'a');
    await held.arrived;
    const switched = tab.tell('SET_TOKEN', WORK);
    await until(async () => (await tab.tell('GET_STATUS')).account === 'Work');
    held.release();
    await switched;
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes', 'b') });
    assert.deepEqual(await tab.events('REQUEST_SYNCED', { id }), []);
    await tab.tell('SET_TOKEN', HOME);
    await until(async () => (await tab.outcomes()).some((outcome) => outcome.id === id));
    assert.deepEqual(sentAs(site.effects), ['a Bearer home-token', 'b Bearer work-token']);
  });

  inChromium('signing out replies once no attempt is running, and erases the token', async (t) => {
    const { site, tab } = await start(t, { signIn: HOME });
    const held = site.hold();
    await tab.enqueue('POST', '/api/notes', 'a');
    await tab.enqueue('POST', '/api/notes', 'b');
    await held.arrived;
    let replied = false;
    const reply = tab.tell('SET_TOKEN', SIGN_OUT).then(() => {
      replied = true;
    });
    await until(async () => !(await recordTexts(tab)).join().includes('home-token'));
    assertHas(await tab.tell('GET_STATUS'), { account: null });
    assert.equal(replied, false, 'the sign-out is stored, but the attempt is still running');
    held.release();
    await reply;
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(texts(site.arrivals), ['a']);
    assert.doesNotMatch((await recordTexts(tab)).join(), /home-token/);
  });

  inChromium("signing out fails the unnamed account's writes and drops its outcomes", async (t) => {
    const { site, tab } = await start(t);
    const sent = await tab.enqueue('POST', '/api/notes', 'sent');
    await tab.drained();
    await tab.pause();
    const id = await tab.queue('POST', '/api/notes', 'waiting');
    await tab.tell('SET_TOKEN', SIGN_OUT);
    await tab.tell('SET_TOKEN', { token: 'T2' });
    await tab.resume();
    await tab.tell('FLUSH_QUEUE');
    assertHas(await tab.request(id), { state: 'failed', reason: 'auth-failed', body: 'waiting' });
    assert.ok((await tab.outcomes()).every((outcome) => outcome.id !== sent));
    assert.deepEqual(texts(site.arrivals), ['sent']);
  });

  inChromium(
    'writes made while signed out go to the next sign-in, but fail unsent if it is another account',
    async (t) => {
      const { site, tab } = await start(t, { route: BEARER, signIn: null });
      for (const text of ['before any', 'same again']) {
        const id = await tab.queue('POST', '/api/notes', text);
        await tab.tell('SET_TOKEN', HOME);
        await tab.event('REQUEST_SYNCED', { id });
        await tab.tell('SET_TOKEN', SIGN_OUT);
      }
      const id = await tab.queue('POST', '/api/notes', 'whose');
      await stopWorker(tab.page);
      await tab.tell('SET_TOKEN', WORK);
      await tab.reaches(id, { state: 'failed', reason: 'auth-failed' });
      assert.equal(site.arrivals.length, 2);
      await tab.tell('RETRY_REQUEST', { id });
      await tab.drained();
      assert.deepEqual(sentAs(site.arrivals), [
        'before any Bearer home-token',
        'same again Bearer home-token',
        'whose Bearer work-token',
      ]);
    },
  );

  inAll('a write goes out with its own opaque token, scheme kept, before and after the first SET_TOKEN', async (t) => {
    const { site, tab } = await start(t, { signIn: null });
    await tab.write('POST', '/api/notes', 'a', authorized('token caught-1'));
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'b', authorized('token caught-1'));
    await tab.queue('POST', '/api/notes', 'c', authorized('token caught-2'));
    await stopWorker(tab.page);
    await tab.resume();
    await tab.drained();
    await tab.tell('SET_TOKEN', { token: 'T1' });
    await tab.write('POST', '/api/notes', 'd', authorized('Bearer own'));
    assert.deepEqual(tokens(site.arrivals), ['token caught-1', 'token caught-1', 'token caught-2', 'Bearer own']);
  });

  inChromium("a stale tab's header names the author, so its queued write waits for that account", async (t) => {
    const { site, tab } = await start(t, { signIn: HOME });
    await tab.tell('SET_TOKEN', WORK);
    await stopWorker(tab.page);
    await tab.pause();
    await tab.queue('POST', '/api/notes', 'seen before', authorized('Bearer home-token'));
    await tab.queue('POST', '/api/notes', 'by subject', authorized(`Bearer ${jwt({ sub: 'third' })}`));
    await tab.resume();
    assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 0 });
    assert.equal(site.arrivals.length, 0);
    const third = jwt({ sub: 'third', iat: 2 });
    for (const signIn of [{ ...HOME, token: 'home-2' }, { token: third }]) {
      await tab.tell('SET_TOKEN', signIn);
      await tab.drained();
    }
    assert.deepEqual(sentAs(site.arrivals), ['seen before Bearer home-2', `by subject Bearer ${third}`]);
  });

  inAll('the token is in no stored write, event, listing or log line', async (t) => {
    const { site, tab } = await start(t, {
      signIn: null,
      config: { debug: true },
      route: { beforeSend: (_, write) => void self.seen.push(write) },
      setUp: () => {
        for (const level of ['debug', 'log', 'info', 'warn', 'error']) {
          console[level] = (...parts) =>
            self.seen.push({ logged: parts.map((part) => `${part} ${JSON.stringify(part)}`) });
        }
      },
    });
    site.answer(500, 401, 422, 409);
    const ids = [await tab.queue('POST', '/api/notes', 'a', authorized('Bearer secret-caught'))];
    await tab.event('REQUEST_SYNC_FAILED', { reason: 'auth-failed' });
    await tab.tell('SET_TOKEN', { token: 'secret-set' });
    ids.push(await tab.enqueue('POST', '/api/notes', 'b', authorized('Bearer secret-enqueued')));
    await tab.reaches(ids[1], { state: 'conflict' });
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes', 'c') });
    await tab.pause();
    await tab.tell('RETRY_REQUEST', { id: ids[0], ...authorized('Bearer secret-corrected') });

    const inside = await inWorker(tab, () => self.seen);
    assert.ok(inside.some(({ logged }) => logged));
    const told = [
      inside,
      await tab.ask('SET_TOKEN', { token: 'secret\u0000bad' }),
      await tab.events(),
      await tab.outcomes(),
    ];
    told.push(await tab.list({ withBody: true }), await tab.tell('GET_STATUS'), await tab.tell('GET_STATS'));
    for (const id of ids) told.push(await tab.request(id));
    assert.doesNotMatch(JSON.stringify(told), /secret/);
    const holders = async () => (await recordTexts(tab)).filter((record) => record.includes('secret')).join();
    assert.match(await holders(), /secret-set/);
    assert.doesNotMatch(await holders(), /api\/notes|secret-caught/);
    await tab.tell('SET_TOKEN', SIGN_OUT);
    assert.equal(await holders(), '');
  });
});
