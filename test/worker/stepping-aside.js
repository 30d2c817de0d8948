import assert from 'node:assert/strict';
import {
  assertHas,
  deploy,
  inChromium,
  inWorker,
  skewClock,
  takenOver,
  texts,
  tokens,
  topic,
} from '../support/suite.js';
import { until } from '../support/until.js';
import { queueOffline, startPlain } from './plain-site.js';

topic('One write never holds the rest', () => {
  inChromium("a 401 that is one write's own lets the next by, and is tried with each token or flush", async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.tell('SET_TOKEN', { token: 'T1', account: 'ann' });
    site.rule = ({ path }) => (path === '/api/admin' ? 401 : undefined);
    const id = await tab.queue('POST', '/api/admin', 'refused');
    await tab.write('POST', '/api/notes', 'a');
    await until(() => site.effects.length === 1);
    await until(async () => (await tab.list()).length === 1);
    assertHas(await tab.write('POST', '/api/notes', 'b'), { status: 201 });
    assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 1 });
    assertHas(await tab.request(id), { state: 'queued', reason: 'auth-failed' });

    site.rule = () => undefined;
    await tab.tell('SET_TOKEN', { token: 'T2', account: 'ann' });
    await tab.event('REQUEST_SYNCED', { id });
    assert.deepEqual(texts(site.arrivals), ['refused', 'a', 'b', 'refused', 'refused']);
  });

  inChromium('when the token has really expired, only one more write tries it, and order is kept', async (t) => {
    const { site, tab } = await startPlain(t);
    await tab.tell('SET_TOKEN', { token: 'T1', account: 'ann' });
    site.rule = ({ headers }) => (headers.authorization === 'Bearer T1' ? 401 : undefined);
    for (const body of 'abcd') await tab.queue('POST', '/api/notes', body);
    await until(() => site.arrivals.length >= 2);
    await tab.tell('SET_TOKEN', { token: 'T2', account: 'ann' });
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), [...'ababcd']);
  });

  inChromium('after two minutes of 503 from one endpoint the rest go on, but not its own later edit', async (t) => {
    const { site, tab } = await startPlain(t);
    site.rule = ({ path }) => (path === '/api/reports/1' ? 503 : undefined);
    await tab.queue('PUT', '/api/reports/1', 'v1');
    await tab.queue('PUT', '/api/reports/1', 'v2');
    const note = await tab.queue('POST', '/api/notes', 'a');
    await until(() => site.arrivals.length > 4);
    assert.deepEqual(site.effects, []);

    await inWorker(tab, skewClock, 121_000);
    await tab.event('REQUEST_SYNCED', { id: note });
    assertHas(await tab.write('POST', '/api/notes', 'b'), { status: 201 });
    site.rule = () => undefined;
    await tab.drained();
    assert.deepEqual(texts(site.effects), ['a', 'b', 'v1', 'v2']);
  });

  inChromium('two minutes of 503 from the whole server change no order', async (t) => {
    const { site, tab } = await startPlain(t);
    site.rule = () => 503;
    for (const body of 'abc') await tab.queue('POST', `/api/${body}`, body);
    await until(() => site.reads.length > 4);
    await inWorker(tab, skewClock, 121_000);
    await until(() => site.reads.length > 10);
    site.rule = () => undefined;
    await tab.drained();
    assert.deepEqual(texts(site.effects), [...'abc']);
  });

  inChromium('a reset time is obeyed, in seconds or in milliseconds', async (t) => {
    const { site, tab } = await startPlain(t);
    for (const unitMs of [1000, 1]) {
      const resetAt = Math.ceil(Date.now() / 1000) * 1000 + (unitMs === 1 ? 2000 : 1000);
      site.answer({ status: 429, headers: { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': resetAt / unitMs } });
      await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/notes') });
      assert.ok(site.effects.at(-1).at >= resetAt - 20);
    }
  });

  inChromium('Retry-After holds one account, and ends when the write that earned it is discarded', async (t) => {
    const { site, tab } = await startPlain(t);
    const signIn = (account) => tab.tell('SET_TOKEN', { token: account, account });
    await signIn('ann');
    site.answer({ status: 429, headers: { 'Retry-After': '3600' } });
    const earner = await tab.queue('POST', '/api/export');
    const [kept, dropped] = [await tab.queue('POST', '/api/notes'), await tab.queue('POST', '/api/notes')];
    await signIn('bob');
    assertHas(await tab.write('POST', '/api/notes'), { status: 201 });

    await signIn('ann');
    await tab.tell('DISCARD_REQUEST', { id: dropped });
    assertHas(await tab.tell('FLUSH_QUEUE'), { remaining: 2 });
    await tab.tell('DISCARD_REQUEST', { id: earner });
    await tab.event('REQUEST_SYNCED', { id: kept });
    assert.deepEqual(tokens(site.arrivals), ['Bearer ann', 'Bearer bob', 'Bearer ann']);
  });

  inChromium('a write whose route was removed goes on when the route returns', async (t) => {
    const { site, tab } = await startPlain(t);
    const id = await queueOffline(site, tab, 'POST', '/api/notes', 'a');
    const deployConfig = async (config) => {
      site.config = config;
      await deploy(site, tab, 'self.skipWaiting();');
      await takenOver(tab);
    };
    const { config } = site;
    await deployConfig(config.replace('/api/', '/v2/'));
    site.down = false;
    assert.match((await tab.reaches(id, { state: 'failed' })).error, /route/);
    await deployConfig(config);
    await tab.drained();
    assert.deepEqual(texts(site.arrivals), ['a']);
  });
});
