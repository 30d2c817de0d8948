import assert from 'node:assert/strict';
import { assertHas, inAll, inChromium, inWorker, keyCount, QUICK, start, texts, topic } from '../support/suite.js';

topic('Hooks', () => {
  inAll('beforeSend changes the headers of each attempt, and not the stored ones', async (t) => {
    const beforeSend = async (headers, write) => {
      headers.append('X-Attempt', `${write.method} ${write.retries}`);
      headers.delete('X-Draft');
    };
    const { site, tab } = await start(t, { route: { beforeSend } });
    site.answer(500, 422);
    const id = await tab.queue('PUT', '/api/notes/1', 'a', { headers: { 'X-Draft': 'yes' } });
    assertHas((await tab.reaches(id, { state: 'failed' })).headers, { 'x-draft': 'yes', 'x-attempt': undefined });
    const sent = site.arrivals.map(({ headers }) => [headers['x-attempt'], headers['x-draft']]);
    assert.deepEqual(sent, [
      ['PUT 0', undefined],
      ['PUT 1', undefined],
    ]);
  });

  inAll('classify overrules the table, and may read the body that the caller then gets', async (t) => {
    const { site, tab } = await start(t, { route: { classify: async (response) => (await response.json()).outcome } });
    const says = (outcome, status = 200) => ({ status, json: { outcome } });
    site.answer(says('done', 500), says(undefined, 422));
    assertHas(await tab.write('POST', '/api/notes'), { status: 500, json: { outcome: 'done' } });
    assertHas(await tab.write('POST', '/api/notes'), { status: 422, json: {} });

    site.answer(says('wait'), says('retry'), says('conflict'), says('reject'), says('auth'));
    await tab.reaches(await tab.queue('POST', '/api/notes'), { state: 'conflict', retries: 1 });
    const rejected = await tab.reaches(await tab.enqueue('POST', '/api/notes'), { state: 'failed' });
    assert.equal(rejected.response.body, '{"outcome":"reject"}');
    assert.equal((await tab.write('POST', '/api/notes')).json.reason, 'auth-failed');
  });

  inAll('queuedResponse stands in for the 202, and gets Outbox-Queued', async (t) => {
    const queuedResponse = async ({ id, body }) => Response.json({ ...JSON.parse(body), id }, { status: 201 });
    const { tab } = await start(t, { route: { queuedResponse } });
    await tab.pause();
    const { status, json, queued } = await tab.write('POST', '/api/notes', { text: 'a' });
    assert.deepEqual([status, json], [201, { text: 'a', id: queued }]);
    assertHas(await tab.request(queued), { state: 'queued' });
  });

  inChromium('a queuedResponse that throws, hangs or gives no Response leaves the plain 202', async (t) => {
    const queuedResponse = ({ url }) => {
      if (url.endsWith('throws')) throw new Error('broken hook');
      return url.endsWith('hangs') ? new Promise(() => {}) : { id: 1 };
    };
    const { tab } = await start(t, { route: { queuedResponse, timeoutMs: 500 } });
    await tab.pause();
    for (const fault of ['throws', 'hangs', 'object']) await tab.queue('POST', `/api/${fault}`);
    assert.equal((await tab.list()).length, 3);
  });

  for (const hook of ['beforeSend', 'classify']) {
    inChromium(`a ${hook} that throws or hangs costs a retry, never the write`, async (t) => {
      const broken = () => {
        if (self.fault === 'throws') throw new Error('broken hook');
        return self.fault === 'hangs' ? new Promise(() => {}) : undefined;
      };
      const { site, tab } = await start(t, {
        route: { [hook]: broken, timeoutMs: 1000 },
        config: { retry: { ...QUICK, maxRetries: 0 } },
      });
      for (const [fault, cause] of [
        ['throws', /broken hook/],
        ['hangs', new RegExp(hook)],
      ]) {
        await inWorker(tab, (value) => (self.fault = value), fault);
        const id = await tab.enqueue('POST', '/api/notes', fault);
        assert.match((await tab.reaches(id, { state: 'failed' })).error, cause);
        await inWorker(tab, () => delete self.fault);
        await tab.tell('RETRY_REQUEST', { id });
        await tab.event('REQUEST_SYNCED', { id });
      }
      assert.deepEqual(texts(site.effects), ['throws', 'hangs']);
      assert.equal(keyCount(site.arrivals), 2);
    });
  }

  inChromium('a classify that gives an unknown word says so', async (t) => {
    const { tab } = await start(t, {
      route: { classify: () => 'success' },
      config: { retry: { ...QUICK, maxRetries: 0 } },
    });
    const { error } = await tab.reaches(await tab.enqueue('POST', '/api/notes'), { state: 'failed' });
    assert.match(error, /classify.*done, wait, retry/);
  });

  inChromium('an exclude or lane that throws does not cost the write', async (t) => {
    const broken = () => {
      throw new Error('broken hook');
    };
    const routes = [
      { prefix: '/api/a', exclude: broken },
      { prefix: '/api/b', lane: broken },
      { prefix: '/api/c', lane: () => 7 },
    ];
    const { site, tab } = await start(t, { config: { routes } });
    site.down = true;
    for (const path of 'abc') await tab.queue('POST', `/api/${path}`, path);
    site.down = false;
    await tab.drained();
    assert.deepEqual(texts(site.effects).sort(), ['a', 'b', 'c']);
  });
});
