import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { assertHas, inAll, inChromium, NEVER, restartLater, start, topic } from '../support/suite.js';
import { until } from '../support/until.js';

topic('Outcomes, settings and stats', () => {
  inAll('final events are stored in order while no page is open, until acknowledged', async (t) => {
    const { site, tab, open } = await start(t);
    const held = site.hold();
    site.answer(500, 422);
    const ids = [];
    for (const text of 'abc') ids.push(await tab.enqueue('POST', '/api/notes', text));
    await tab.close();
    held.release();
    await until(() => site.effects.length === 2);
    const next = await open();
    await until(async () => (await next.outcomes()).length === 3);
    await stopWorker(next.page);
    const outcomes = await next.outcomes();
    assert.deepEqual(
      outcomes.map(({ id, status }) => [id, status]),
      [
        [ids[0], 201],
        [ids[1], 422],
        [ids[2], 201],
      ],
    );
    assert.deepEqual((await next.tell('GET_OUTCOMES', { limit: 2 })).outcomes, outcomes.slice(0, 2));
    await next.tell('ACK_OUTCOMES', { upTo: outcomes[1].seq });
    assert.deepEqual(await next.outcomes(), outcomes.slice(2));

    await next.tell('ACK_OUTCOMES', { upTo: outcomes[2].seq });
    await stopWorker(next.page);
    const { seq } = await next.event('REQUEST_SYNCED', { id: await next.enqueue('POST', '/api/notes') });
    assert.ok(seq > outcomes[2].seq);
  });

  inChromium('unread outcomes go after 30 days, and waiting writes never do', async (t) => {
    const { site, tab } = await start(t);
    await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes', 'sent') });
    await tab.pause();
    const id = await tab.queue('POST', '/api/notes', 'waiting');
    await restartLater(site, tab, 31);
    await tab.resume();
    await tab.event('REQUEST_SYNCED', { id });
    await until(async () => (await tab.outcomes()).length === 1);
    assert.equal((await tab.outcomes())[0].id, id);
  });

  inChromium('settings are stored over the config, and paused acts as being offline', async (t) => {
    const { site, tab } = await start(t, { config: { retry: NEVER } });
    await tab.tell('SET_SETTINGS', { retry: { maxRetries: 1, baseDelayMs: 10 } });
    await tab.pause();
    await stopWorker(tab.page);
    const { json } = await tab.write('POST', '/api/notes', 'a');
    assert.equal(json.reason, 'offline');
    assertHas(await tab.tell('FLUSH_QUEUE'), { totalCount: 0, remaining: 1 });
    assertHas(await tab.tell('GET_STATUS'), { waitingFor: 'resume' });
    site.rule = () => 500;
    await tab.resume();
    await tab.reaches(json.id, { state: 'failed' });
    assert.equal(site.arrivals.length, 2);

    await tab.tell('SET_SETTINGS', { retry: null });
    const { nextAttemptAt } = await tab.reaches(await tab.queue('POST', '/api/notes'), { retries: 1 });
    assert.ok(nextAttemptAt > Date.now() + NEVER.baseDelayMs / 2);
  });

  inChromium('stats count attempts by outcome and route, and outlast the worker', async (t) => {
    const { site, tab } = await start(t, { config: { routes: [{ prefix: '/api/' }, { prefix: '/rpc/' }] } });
    site.answer(503, 500, 201, 409);
    await tab.enqueue('POST', '/api/notes', 'a');
    await tab.reaches(await tab.enqueue('POST', '/rpc/save', 'held'), { state: 'conflict' });
    await tab.event('REQUEST_SYNC_FAILED', { reason: 'conflict' });
    await stopWorker(tab.page);
    const stats = await tab.tell('GET_STATS');
    assertHas(stats, {
      attempts: 4,
      bytesHeld: 4,
      outcomes: { done: 1, wait: 1, retry: 1, auth: 0, conflict: 1, reject: 0 },
    });
    assert.deepEqual(
      Object.values(stats.routes).map(({ done, conflict }) => [done, conflict]),
      [
        [1, 0],
        [0, 1],
      ],
    );
    assert.equal(stats.timeToDelivery.count, 1);
    assert.ok(stats.timeToDelivery.maxMs >= 60);
  });
});
