import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { call, openSignedIn } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { browserName } from '../support/suite.js';
import { until } from '../support/until.js';

const profile = await Profile.open(browserName);
after(() => profile.close());

/** Delivers writes whose `meta` counts up from `from`. */
function deliver(page, count, from = 0) {
  return page.evaluate(
    async (count, from) => {
      for (let i = 0; i < count; i++) swManager.enqueue({ url: '/api/notes', method: 'POST', meta: from + i });
      await swManager.flushQueue();
    },
    count,
    from,
  );
}

/** Consumes into the page's `seen`. With `hold`, the first outcome is not finished until the page's `release()`. */
function consume(page, { hold = false } = {}) {
  return page.evaluate((hold) => {
    window.seen = [];
    const released = new Promise((release) => (hold ? Object.assign(window, { release }) : release()));
    window.stopConsuming = swManager.consume(({ meta }) => seen.push(meta) && released);
  }, hold);
}

async function holdFirstOf(page, count) {
  await deliver(page, count);
  await consume(page, { hold: true });
  await until(async () => (await seen(page)).length);
}

const seen = (page) => page.evaluate(() => window.seen);
const acknowledged = (page) => until(async () => (await call(page, 'getOutcomes')).length === 0);

test('consume gives stored and new outcomes once, in order, across tabs', async (t) => {
  const site = await Site.start(t);
  const pages = [await openSignedIn(t, profile, site), await openSignedIn(t, profile, site)];
  await deliver(pages[0], 60);
  const log = [];
  for (const page of pages) await page.exposeFunction('record', (entry) => log.push(entry));
  await Promise.all(pages.map((page) => page.evaluate(() => void swManager.consume(({ meta }) => record(meta)))));
  await deliver(pages[1], 10, 60);
  await acknowledged(pages[0]);
  assert.deepEqual(log, [...Array(70).keys()]);
});

test('an outcome whose function throws is kept, and tried again before later ones', async (t) => {
  const page = await openSignedIn(t, profile, await Site.start(t));
  await deliver(page, 3);
  await page.evaluate(() => {
    window.seen = [];
    swManager.consume(({ meta }) => {
      if (seen.push(meta) === 2) throw new Error('Disk full');
    });
  });
  await acknowledged(page);
  assert.deepEqual(await seen(page), [0, 1, 1, 2]);
  assert.equal(page.errors.length, 1);
});

test('an outcome is acknowledged only after the function resolves, and stopping leaves the rest', async (t) => {
  const page = await openSignedIn(t, profile, await Site.start(t));
  await holdFirstOf(page, 2);
  assert.equal((await call(page, 'getOutcomes')).length, 2);
  await page.evaluate(() => [stopConsuming(), release()]);
  await until(async () => !/consume/.test(await page.evaluate(() => navigator.locks.query().then(JSON.stringify))));
  assert.deepEqual(await seen(page), [0]);
  assert.equal((await call(page, 'getOutcomes')).length, 1);
});

const interruptions = {
  closes: (page) => page.close(),
  freezes: async (page) => (await page.createCDPSession()).send('Page.setWebLifecycleState', { state: 'frozen' }),
};
for (const [name, interrupt] of Object.entries(interruptions)) {
  const skip = name === 'freezes' && browserName === 'webkit' && 'WebKit has no freeze event.';
  test(`another tab takes over from one that ${name} in the middle of an outcome`, { skip }, async (t) => {
    const site = await Site.start(t);
    const [first, second] = [await openSignedIn(t, profile, site), await openSignedIn(t, profile, site)];
    await holdFirstOf(first, 2);
    await consume(second);
    assert.equal((await call(second, 'getOutcomes')).length, 2);
    assert.deepEqual(await seen(second), []);
    await interrupt(first);
    await acknowledged(second);
    assert.deepEqual(await seen(second), [0, 1]);
  });
}

test("one account's outcomes stop at a change of account, and resume on its return", async (t) => {
  const page = await openSignedIn(t, profile, await Site.start(t));
  await holdFirstOf(page, 3);
  await call(page, 'setToken', 'T2', 'Work');
  await page.evaluate(() => release());
  await deliver(page, 1, 100);
  await acknowledged(page);
  assert.deepEqual(await seen(page), [0, 100]);

  await call(page, 'setToken', 'T1', 'Home');
  await acknowledged(page);
  assert.deepEqual(await seen(page), [0, 100, 1, 2]);
});

test('pulled changes reach onChangesPulled and consume', async (t) => {
  const pull = `{ url: () => '/api/changes', read: (response) => response.json(), intervalMs: 200 }`;
  const site = await Site.start(t, { config: `{ routes: [{ prefix: '/api/' }], pull: ${pull} }` });
  const waiting = [];
  site.rule = () => ({ json: { changes: waiting.splice(0), cursor: 1, hasMore: false } });
  const page = await openSignedIn(t, profile, site);
  await page.evaluate(() => {
    window.seen = [];
    swManager.onChangesPulled(({ changes }) => seen.push(...changes));
    swManager.consume(({ changes }) => seen.push(...changes));
  });
  waiting.push('edit');
  await until(async () => (await seen(page)).length >= 2);
  assert.deepEqual(await seen(page), ['edit', 'edit']);
});
