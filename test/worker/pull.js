import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { stopWorker } from '../support/browser.js';
import { assertHas, BEARER, inAll, inChromium, restartLater, start, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

/** Nothing is pulled until the test has set a token. */
function startPulling(t, intervalMs) {
  const pull = {
    url: (cursor) => `/api/changes?after=${cursor ?? 0}`,
    read: (response) => response.json(),
    intervalMs,
  };
  return start(t, { route: BEARER, config: { pull }, signIn: null });
}

/** Serves `changes`, one to a page. */
function feed(site, changes) {
  site.rule = ({ method, path }) => {
    if (method !== 'GET') return undefined;
    const after = Number(path.split('=')[1]);
    const page = changes.slice(after, after + 1);
    return { json: { changes: page, cursor: after + page.length, hasMore: after + 1 < changes.length } };
  };
}

const pulled = async (tab) => (await tab.outcomes()).flatMap(({ changes }) => changes ?? []);
const numbers = (length) => Array.from({ length }, (_, i) => i);

topic('Pull', () => {
  inAll('pages are pulled with the token, stored once each, and resumed from the cursor', async (t) => {
    const { site, tab } = await startPulling(t, 100);
    const changes = ['a', 'b'];
    feed(site, changes);
    await tab.tell('SET_TOKEN', { token: 'T1' });
    assertHas(await tab.event('CHANGES_PULLED', { cursor: 1 }), { changes: ['a'], hasMore: true });
    await tab.event('CHANGES_PULLED', { cursor: 2 });
    await stopWorker(tab.page);
    changes.push('c');
    await tab.tell('WAKE');
    await tab.event('CHANGES_PULLED', { cursor: 3 });
    await until(() => site.reads.at(-2).path.endsWith('=3'));
    assert.deepEqual(
      (await tab.outcomes()).map((outcome) => outcome.changes),
      [['a'], ['b'], ['c']],
    );
    assertHas((await tab.tell('GET_STATUS')).pull, { cursor: 3, unread: 3, error: null });
    assert.deepEqual(new Set(tokens(site.reads)), new Set(['Bearer T1']));
  });

  inChromium('a pass is 50 writes and then one page', async (t) => {
    const { site, tab } = await startPulling(t, 600_000);
    feed(site, numbers(10));
    const { rule } = site;
    const writesBeforePull = [];
    site.rule = (arrival) => {
      if (arrival.method === 'GET') writesBeforePull.push(site.arrivals.length);
      return rule(arrival);
    };
    await tab.page.evaluate(() => Promise.all(Array.from({ length: 120 }, () => window.write('POST', '/api/notes'))));
    await tab.tell('SET_TOKEN', { token: 'T1' });
    await tab.event('CHANGES_PULLED', { cursor: 10 });
    assert.ok(writesBeforePull[0] >= 49 && writesBeforePull[0] < 120, `${writesBeforePull}`);
  });

  inChromium('pulling waits at 20 unread pages, which never expire', async (t) => {
    const { site, tab } = await startPulling(t, 50);
    feed(site, numbers(25));
    await tab.tell('SET_TOKEN', { token: 'T1' });
    const { seq } = await tab.event('CHANGES_PULLED', { cursor: 20 });
    await restartLater(site, tab, 31);
    await tab.tell('FLUSH_QUEUE');
    assert.deepEqual(await pulled(tab), numbers(20));
    assert.equal(site.reads.length, 20);
    await tab.tell('ACK_OUTCOMES', { upTo: seq });
    await tab.event('CHANGES_PULLED', { cursor: 25 });
    assert.deepEqual(await pulled(tab), numbers(25).slice(20));
  });

  inChromium('each account has its own cursor and pages, and the unnamed one loses them at sign-out', async (t) => {
    const { site, tab } = await startPulling(t, 50);
    site.rule = ({ path, headers }) => ({
      json: { changes: path.endsWith('=0') ? [headers.authorization] : [], cursor: 1 },
    });
    for (const [signIn, expected] of [
      [{ token: 'home-1', account: 'Home' }, 'home-1'],
      [{ token: 'work-1', account: 'Work' }, 'work-1'],
      [{ token: 'home-2', account: 'Home' }, 'home-1'],
      [{ token: 'unnamed-1' }, 'unnamed-1'],
      [{ token: 'unnamed-2' }, 'unnamed-2'],
    ]) {
      await tab.tell('SET_TOKEN', signIn);
      await until(() =>
        site.reads.some(({ path, headers }) => path.endsWith('=1') && headers.authorization.endsWith(signIn.token)),
      );
      assert.deepEqual(await pulled(tab), [`Bearer ${expected}`]);
      await tab.tell('SET_TOKEN', { token: null });
    }
  });

  inChromium('a failing pull is reported, moves no cursor and never stops pushes', async (t) => {
    const { site, tab } = await startPulling(t, 50);
    await tab.tell('SET_TOKEN', { token: 'T1' });
    for (const [answer, cause] of [
      [500, /500/],
      [{ body: '<html>' }, /JSON/],
      [{ json: { cursor: 9 } }, /changes/],
    ]) {
      site.rule = ({ method }) => (method === 'GET' ? answer : undefined);
      await until(async () => cause.test((await tab.tell('GET_STATUS')).pull.error));
      assert.equal((await tab.write('POST', '/api/notes')).status, 201);
    }
    feed(site, ['a']);
    assertHas(await tab.event('CHANGES_PULLED'), { changes: ['a'] });
  });

  inChromium('a pull URL on no route is not fetched', async (t) => {
    const { site, tab } = await start(t, {
      config: { pull: { url: () => '/changes', read: (response) => response.json() } },
    });
    assert.match(await until(async () => (await tab.tell('GET_STATUS')).pull.error), /route/);
    assert.deepEqual(site.reads, []);
  });

  inAll('it polls only while a page is open', async (t) => {
    const { site, tab } = await startPulling(t, 50);
    feed(site, []);
    await tab.tell('SET_TOKEN', { token: 'T1' });
    await until(() => site.reads.length > 3);
    await tab.close();
    await until(async () => {
      const before = site.reads.length;
      await sleep(1000);
      return site.reads.length === before;
    }, 10_000);
  });
});
