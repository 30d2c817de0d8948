import assert from 'node:assert/strict';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { Profile, stopWorker } from '../support/browser.js';
import { copySources, pack, run, startVite } from '../support/package.js';
import { until } from '../support/until.js';

test('the Vite and React example builds, opens offline under its sub-path, and shows each to-do once as it syncs', async (t) => {
  const app = await copySources(t, 'examples/vite-react');
  const [tarball] = await Promise.all([pack(t), run(app, ['npm', 'ci'])]);
  await run(app, ['npm', 'install', '--no-save', tarball]);
  await run(app, ['npm', 'run', 'build']);
  const built = await readdir(join(app, 'dist'), { recursive: true });
  assert.equal(built.filter((name) => name.endsWith('.bin')).length, 1, 'The module is a file, not inlined');

  const vite = await startVite(t, app, 'preview');
  const profile = await Profile.open('chromium', { watchNetwork: true });
  t.after(() => profile.close());
  const page = await profile.browser.newPage();
  const lists = (...wanted) =>
    until(async () => `${await page.$$eval('li', (items) => items.map((item) => item.textContent))}` === `${wanted}`);
  async function add(title) {
    await page.locator('input').fill(title);
    await page.keyboard.press('Enter');
  }

  await page.goto(`${vite.url}/todos/`);
  await add('   ');
  await page.locator('input').fill(' Online ');
  await page.click('form button', { count: 2 });
  await lists('Online');
  assert.deepEqual(await page.$eval('input', (input) => [input.value, input.matches(':focus')]), ['', true]);
  assert.equal(await page.$('main > [role=alert]'), null);

  await vite.stop();
  await stopWorker(page);
  await page.setOfflineMode(true);
  await page.reload();
  await lists('Online');
  await add('Milk');
  await lists('Online', 'Milk unsent');
  await add('Bread');
  await lists('Online', 'Milk unsent', 'Bread unsent');
  await page.reload();
  await lists('Online', 'Milk unsent', 'Bread unsent');
  await page.waitForSelector('sync-queue-indicator[state=waiting]');
  await until(async () => (await page.title()) === 'To-dos (2 unsent)');

  // Every change to the list is recorded, so a to-do that blinks or doubles for one frame is seen.
  const frames = await page.evaluateHandle(() => {
    const list = document.querySelector('ul');
    const unsent = [...list.children].slice(1);
    const seen = [];
    new MutationObserver(() => {
      const items = [...list.children].filter((item) => item.textContent !== 'Online');
      seen.push(items.map((item) => (unsent.includes(item) ? item.firstChild.data : 'a new element')).join());
    }).observe(list, { childList: true, subtree: true, characterData: true });
    return seen;
  });

  // The stand-in API starts empty.
  await vite.start();
  await page.setOfflineMode(false);
  await lists('Milk', 'Bread');
  await page.waitForSelector('sync-queue-indicator[state=synced]');
  assert.deepEqual([...new Set(await frames.jsonValue())], ['Milk,Bread']);
  const response = await fetch(`${vite.url}/api/todos`, { headers: { Authorization: 'Bearer demo' } });
  assert.deepEqual(await response.json(), [
    { id: 1, title: 'Milk' },
    { id: 2, title: 'Bread' },
  ]);
});
