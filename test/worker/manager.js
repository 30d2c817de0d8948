// The two guarantees that need the page's help, and so use swManager.

import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { browserName, inAll, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

/** Runs in the page. Resolves with the status of a write made as soon as `register` has resolved. */
async function registerAndWrite(body) {
  const wasControlled = !!navigator.serviceWorker.controller;
  const { swManager } = await import('/outbox/outbox-client.js');
  await swManager.register('/sw.js');
  const { status } = await fetch('/api/notes', { method: 'POST', body, headers: { Authorization: 'Bearer T1' } });
  return { wasControlled, status };
}

async function hardReload({ page }) {
  if (browserName === 'firefox') {
    await Promise.all([page.waitForNavigation(), page.evaluate(() => void setTimeout(() => location.reload(true)))]);
  } else {
    await page.reload({ ignoreCache: true });
  }
}

topic('With an open page', () => {
  inAll('a first visit and a hard reload are protected once register resolves', async (t) => {
    const { site, tab } = await start(t, { register: false });
    site.down = true;
    assert.deepEqual(await tab.page.evaluate(registerAndWrite, 'first'), { wasControlled: false, status: 202 });
    await hardReload(tab);
    // Only WebKit leaves the worker in control through a hard reload.
    const wasControlled = browserName === 'webkit';
    assert.deepEqual(await tab.page.evaluate(registerAndWrite, 'reloaded'), { wasControlled, status: 202 });
    site.down = false;
    await until(() => site.effects.length === 2);
    assert.deepEqual(texts(site.arrivals), ['first', 'reloaded']);
  });

  inAll('one 503, then the worker is stopped in backoff: the page wakes it when due', async (t) => {
    const { site, tab } = await start(t, {
      register: false,
      config: { retry: { baseDelayMs: 3000, jitter: 0 } },
      setUp: () => delete ServiceWorkerRegistration.prototype.sync,
    });
    site.answer(503);
    assert.equal((await tab.page.evaluate(registerAndWrite, 'a')).status, 202);
    await tab.event('REQUEST_SYNC_FAILED');
    await stopWorker(tab.page);
    await until(() => site.effects.length === 1);
    assert.ok(site.arrivals[1].at - site.arrivals[0].at >= 2900);
  });
});
