import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { fillQuota, makeRoom, setQuota, startWithQuota } from '../fixtures/quota.js';
import { stopWorker } from '../support/browser.js';
import { inDatabase } from '../support/database.js';
import { assertHas, inAll, inChromium, texts, tokens, topic } from '../support/suite.js';
import { until } from '../support/until.js';

const ANN = { token: 'ann-token', account: 'Ann' };
const BOB = { token: 'bob-token', account: 'Bob' };

/** Chromium remembers for a while how much room there was, and filling the quota uses that up. */
async function lowerQuota(tab) {
  await fillQuota(tab);
  await setQuota(tab, 1);
  await fillQuota(tab);
}

const storedOutcomes = (tab) =>
  inDatabase(tab, () => window.withStores('readonly', ({ outcomes }) => window.result(outcomes.count())));

topic('A quota that the app has filled', () => {
  for (const [state, test, exhaust] of [
    ['at the quota', inAll, fillQuota],
    ['over the quota', inChromium, lowerQuota],
  ]) {
    test(`${state}, 200 queued writes arrive, and their outcomes are stored once there is room`, async (t) => {
      const { site, tab } = await startWithQuota(t);
      const bodies = Array.from({ length: 200 }, (_, i) => `${i}`);
      site.down = true;
      const enqueue = (bodies) =>
        Promise.all(bodies.map((body) => window.ask({ type: 'ENQUEUE', method: 'POST', url: '/api/notes', body })));
      const ids = (await tab.page.evaluate(enqueue, bodies)).map(({ id }) => id);
      await exhaust(tab);
      await stopWorker(tab.page);
      site.rule = () => ({ json: { text: randomBytes(6000).toString('base64') } });
      site.down = false;
      // This is slow on a busy machine, and Firefox stops a worker that gets no events, so the page keeps asking.
      await Promise.all([tab.tell('FLUSH_QUEUE'), tab.drained(90_000)]);
      assert.deepEqual(texts(site.arrivals), bodies);
      assert.ok((await storedOutcomes(tab)) < 200, 'the outcomes are meant not to fit');

      await makeRoom(tab);
      await until(async () => (await storedOutcomes(tab)) === 200, 60_000);
      await stopWorker(tab.page);
      await tab.tell('FLUSH_QUEUE');
      assert.deepEqual(
        (await tab.outcomes()).map(({ id }) => id),
        ids,
      );
      assert.equal(site.arrivals.length, 200);
    });

    for (const [change, messages] of Object.entries({
      'a sign-out and a sign-in': [{ token: null }, BOB],
      'a switch': [BOB],
    })) {
      test(`${state}, after ${change} and a stop, Bob never writes as Ann`, async (t) => {
        const { site, tab } = await startWithQuota(t, { signIn: ANN });
        site.down = true;
        await tab.queue('POST', '/api/notes', 'by Ann');
        await exhaust(tab);
        for (const fields of messages) assertHas(await tab.ask('SET_TOKEN', fields), { type: 'OK' });
        await stopWorker(tab.page);
        site.down = false;
        await tab.write('POST', '/api/tags', 'by Bob');
        assert.notEqual((await tab.tell('GET_STATUS')).account, 'Ann');
        assert.ok(!tokens(site.arrivals).includes('Bearer ann-token'));
        assert.ok(!texts(site.arrivals).includes('by Ann'));

        await makeRoom(tab);
        await tab.tell('SET_TOKEN', ANN);
        await until(() => texts(site.arrivals).includes('by Ann'));
        const asAnn = site.arrivals.filter(({ headers }) => headers.authorization === 'Bearer ann-token');
        assert.deepEqual(texts(asAnn), ['by Ann']);
      });
    }

    test(`${state}, a sign-out outlasts the worker`, async (t) => {
      const { site, tab } = await startWithQuota(t, { signIn: ANN });
      await exhaust(tab);
      assertHas(await tab.ask('SET_TOKEN', { token: null }), { type: 'OK' });
      await stopWorker(tab.page);
      await tab.write('POST', '/api/notes', 'by a guest');
      assert.notEqual((await tab.tell('GET_STATUS')).account, 'Ann');
      assert.ok(!tokens(site.arrivals).includes('Bearer ann-token'));
    });
  }
});
