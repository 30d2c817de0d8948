import assert from 'node:assert/strict';
import { CUT_AFTER, CUT_BEFORE } from '../support/site.js';
import { assertHas, inAll, inChromium, KEYED, keyCount, QUICK, start, texts, topic } from '../support/suite.js';

const withHeader = (status, name, value) => ({ status, headers: { [name]: value } });
const TO_A_PAGE = withHeader(303, 'Location', '/');
const finalStatus = (answer) => (answer === TO_A_PAGE ? 200 : answer);

/** What the first attempt meets, by the outcome that it must have. */
const TABLE = {
  done: [200, 201, 202, 204, TO_A_PAGE],
  wait: [
    408,
    425,
    429,
    502,
    503,
    504,
    withHeader(403, 'Retry-After', '0'),
    withHeader(403, 'x-ratelimit-remaining', '0'),
  ],
  retry: [500, 501, 507, withHeader(409, 'Retry-After', '0')],
  auth: [401],
  conflict: [409, 412],
  reject: [400, 403, 404, 410, 413, 422],
};

const ENDS = {
  conflict: { state: 'conflict', reason: 'conflict' },
  reject: { state: 'failed', reason: 'rejected' },
};

/** Checks a write that must be tried again, while the server holds its second attempt. */
async function checkRepeated({ site, tab }, outcome, answer, send) {
  site.answer(answer);
  const second = site.hold();
  const id = await send();
  const reason = outcome === 'auth' ? 'auth-failed' : 'server-error';
  assertHas(await tab.event('REQUEST_SYNC_FAILED', { id }), { willRetry: true, reason });
  if (outcome === 'auth') await tab.tell('SET_TOKEN', { token: `after-${id}` });
  await second.arrived;
  assertHas(await tab.request(id), { state: 'running', retries: outcome === 'retry' ? 1 : 0 });
  second.release();
  await tab.event('REQUEST_SYNCED', { id });
  assert.equal(keyCount(site.arrivals.slice(-2)), 1);
}

async function checkWaitingCaller(world, outcome, answer) {
  const { site, tab } = world;
  if (outcome !== 'done' && !ENDS[outcome]) {
    return checkRepeated(world, outcome, answer, () => tab.queue('POST', '/api/notes', 'a'));
  }
  site.answer(answer);
  assertHas(await tab.write('POST', '/api/notes', 'a'), { status: finalStatus(answer), queued: null });
  await tab.drained();
}

async function checkQueued(world, outcome, answer) {
  const { site, tab } = world;
  const send = () => tab.enqueue('POST', '/api/notes', 'a');
  if (outcome !== 'done' && !ENDS[outcome]) return checkRepeated(world, outcome, answer, send);
  site.answer(answer === TO_A_PAGE ? answer : { status: answer, body: 'because' });
  const id = await send();
  if (outcome === 'done') return assertHas(await tab.event('REQUEST_SYNCED', { id }), { status: finalStatus(answer) });
  assertHas(await tab.event('REQUEST_SYNC_FAILED', { id }), { willRetry: false, reason: ENDS[outcome].reason });
  const kept = await tab.request(id);
  assertHas(kept, { ...ENDS[outcome], body: 'a' });
  assertHas(kept.response, { status: answer, body: 'because' });
}

topic('What an attempt meets', () => {
  for (const [who, check] of [
    ['a caller that still waits', checkWaitingCaller],
    ['a queued write', checkQueued],
  ]) {
    inAll(`the outcome table, for ${who}`, async (t) => {
      const world = await start(t);
      for (const [outcome, answers] of Object.entries(TABLE)) {
        for (const answer of answers) {
          await check(world, outcome, answer).catch((cause) => {
            throw new Error(`${JSON.stringify(answer)} is not ${outcome}: ${cause.message}`, { cause });
          });
        }
      }
    });
  }

  inChromium('500, 503, then 201: three attempts, one key, one effect', async (t) => {
    const { site, tab } = await start(t);
    site.answer(500, 503);
    await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/notes', 'a') });
    assert.deepEqual(texts(site.arrivals), ['a', 'a', 'a']);
    assert.deepEqual([keyCount(site.arrivals), site.effects.length], [1, 1]);
  });

  inChromium('after a lost answer, 404 or 410 to a DELETE is done, and 409 is still running', async (t) => {
    const { site, tab } = await start(t);
    for (const [method, ...answers] of [
      ['DELETE', 404],
      ['DELETE', 410],
      ['POST', 409, 201],
    ]) {
      site.answer(CUT_AFTER, ...answers);
      const id = await tab.queue(method, '/api/notes/1');
      assertHas(await tab.event('REQUEST_SYNCED', { id }), { status: answers.at(-1) });
    }
    site.answer(404);
    await tab.reaches(await tab.enqueue('DELETE', '/api/notes/2'), { state: 'failed', reason: 'rejected' });
  });

  inChromium('with no key, 409 after a lost answer is a conflict', async (t) => {
    const { site, tab } = await start(t, { route: { idempotencyHeader: false } });
    site.answer(CUT_AFTER, 409);
    await tab.reaches(await tab.queue('PUT', '/api/notes/1'), { state: 'conflict' });
    assert.deepEqual(
      site.arrivals.map(({ key }) => key),
      [undefined, undefined],
    );
  });

  inChromium('with no retries left a write is kept, and its lane goes on; waits spend none', async (t) => {
    const { site, tab } = await start(t, { config: { retry: { ...QUICK, maxRetries: 2 } } });
    const busy = withHeader(409, 'Retry-After', '0');
    site.answer(503, 429, 503, 500, 500, 500, busy, busy, busy);
    const ids = [];
    for (const text of 'abc') ids.push(await tab.enqueue('POST', '/api/notes', text));
    await tab.event('REQUEST_SYNCED', { id: ids[2] });
    assert.equal(texts(site.arrivals).join(''), 'aaaaaabbbc');
    assertHas(await tab.request(ids[0]), { state: 'failed', reason: 'max-retries', body: 'a' });
    assertHas(await tab.request(ids[1]), { state: 'conflict', body: 'b' });
  });

  inAll('being unreachable spends no retry, but a write that alone is cut cannot stall its lane', async (t) => {
    const { site, tab } = await start(t, { route: KEYED, config: { retry: { ...QUICK, maxRetries: 1 } } });
    site.down = true;
    const poison = await tab.queue('POST', '/api/poison', 'a');
    const next = await tab.queue('POST', '/api/notes', 'b');
    for (let i = 0; i < 3; i++) await tab.tell('WAKE', { online: true }).then(() => tab.tell('FLUSH_QUEUE'));
    assertHas(await tab.request(poison), { retries: 0, reason: 'network-error' });

    site.rule = ({ path }) => (path === '/api/poison' ? CUT_BEFORE : undefined);
    site.down = false;
    await tab.event('REQUEST_SYNCED', { id: next });
    const failed = await tab.request(poison);
    assertHas(failed, { state: 'failed', reason: 'max-retries' });
    assert.doesNotMatch(failed.error, /CORS/);
    assert.match(failed.error, /size|large/);
    assert.equal(site.reads[0].method, 'HEAD');
    assert.match(site.reads[0].path, /^\/api\/?$/);
  });

  inChromium('a probe that is answered with a wait status spends no retry', async (t) => {
    const { site, tab } = await start(t, { config: { retry: { ...QUICK, maxRetries: 0 } } });
    site.rule = ({ method }) => (method === 'HEAD' ? 503 : undefined);
    site.answer(CUT_BEFORE, CUT_BEFORE, CUT_BEFORE);
    await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/notes', 'a') });
    assert.equal(site.arrivals.length, 4);
  });

  inChromium('a kept answer is cut at 256 KiB, and marked', async (t) => {
    const { site, tab } = await start(t);
    site.answer({ json: { padding: 'x'.repeat(300_000), id: 9 } });
    const { response, serverId } = await tab.event('REQUEST_SYNCED', { id: await tab.enqueue('POST', '/api/notes') });
    assert.deepEqual([response.body.length, response.truncated, serverId], [256 * 1024, true, 9]);
  });

  inChromium('a write older than maxAgeMs fails unsent, and is kept', async (t) => {
    const { site, tab } = await start(t, { route: { maxAgeMs: 300 } });
    site.down = true;
    const id = await tab.queue('POST', '/api/notes', 'a');
    assertHas(await tab.reaches(id, { state: 'failed' }), { reason: 'expired', body: 'a' });
    site.down = false;
    await tab.tell('FLUSH_QUEUE');
    assert.equal(site.arrivals.length, 0);
  });

  inChromium('a write that was redirected may have been applied, whatever the next answer', async (t) => {
    const { site, tab } = await start(t);
    site.answer({ ...withHeader(303, 'Location', '/api/notes/1'), effect: true });
    site.rule = ({ method }) => (method === 'GET' ? 404 : undefined);
    const id = await tab.enqueue('POST', '/api/notes', 'a');
    assertHas(await tab.reaches(id, { state: 'failed' }), { maybeApplied: true });
    await tab.tell('RETRY_REQUEST', { id });
    await tab.drained();
    assert.equal(site.effects.length, 1);
  });
});
