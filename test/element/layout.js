// Where the indicator stands, and that it can be used there.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import axe from 'axe-core';
import { call } from '../support/client-page.js';
import { becomes, click, enqueue, fail, focused, lists, open, pause, shows, texts } from './page.js';

const boxOf = (page, name) => page.evaluate((name) => parts(name)[0].getBoundingClientRect().toJSON(), name);

/** Runs in the page. */
function faults() {
  const [card] = parts('card');
  const { left, top, right, bottom } = card.getBoundingClientRect();
  const isSmall = (control) => Math.min(control.offsetWidth, control.offsetHeight) < 44;
  const controls = [...card.querySelectorAll('button, summary, input')].filter((control) => control.checkVisibility());
  return [
    ...(left < 0 || top < 0 || right > innerWidth || bottom > innerHeight ? ['out of sight'] : []),
    ...[card, ...parts('details')]
      .filter((box) => box.scrollWidth > box.clientWidth)
      .map(({ part }) => `${part} is too wide`),
    ...controls.filter(isSmall).map(({ part }) => `${part} is small`),
  ];
}

test('stays in sight on a phone, holds its buttons still, fits large text and passes axe', async (t) => {
  const { site, page } = await open(t, { attributes: '' });
  await page.setViewport({ width: 320, height: 640 });
  await page.evaluate(axe.source);
  await page.$eval('h1', ({ style }) => style.setProperty('height', '4000px'));
  const backgrounds = new Set();
  async function check(...schemes) {
    assert.deepEqual(await page.evaluate(faults), []);
    for (const value of schemes) {
      await page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value }]);
      assert.deepEqual(await page.evaluate(async () => (await axe.run({ preload: false })).violations), []);
      backgrounds.add(await page.$eval('>>> [part=card]', (card) => getComputedStyle(card).backgroundColor));
    }
  }
  await becomes(() => texts(page, 'headline'), ['All changes synced']);
  assert.ok((await boxOf(page, 'card')).width < 50);
  await check();
  const long = 'W'.repeat(80);
  await fail(page, site, [long, 'b']);
  assert.ok((await boxOf(page, 'card')).height < 50);
  await check('light');

  await click(page, 'launcher');
  await lists(page, [long, 'b']);
  const before = await boxOf(page, 'discard');
  const held = site.hold();
  await enqueue(page, 'notes/3', 'c');
  await shows(page, /Syncing 1 change.*Sending: Change to note/s);
  assert.deepEqual(await boxOf(page, 'discard'), before);
  held.release(503);
  await shows(page, /Waiting for the server.*will be sent again/s);
  assert.deepEqual(await boxOf(page, 'discard'), before);

  await click(page, 'discard');
  await shows(page, /Discard this\?/);
  await check('dark', 'light');
  assert.equal(backgrounds.size, 2);
  await pause(page);
  for (let i = 0; i < 20; i++) await call(page, 'enqueue', { url: `/api/notes/${i + 10}`, method: 'DELETE' });
  await shows(page, /3 more/);
  await page.evaluate(() => document.documentElement.style.setProperty('font-size', '200%'));
  await check();

  assert.equal(await focused(page), `keep ${long}`);
  await page.keyboard.press('Escape');
  assert.equal(await focused(page), `discard ${long}`);
  await page.keyboard.press('Escape');
  assert.deepEqual([await focused(page), await texts(page, 'write')], ['launcher', []]);
  await check();
  assert.deepEqual(await page.evaluate(() => violations), []);
});

test('with drop-down, it stands in a header and its panel moves nothing', async (t) => {
  const { site, page } = await open(t, { attributes: 'drop-down' });
  await page.setViewport({ width: 320, height: 640 });
  await page.$eval('main', ({ style }) => {
    style.cssText = 'display: flex; align-items: center; justify-content: space-between; padding-inline: 16px';
  });
  const layout = () => page.$$eval('main, main > *', (all) => all.map((box) => box.getBoundingClientRect().toJSON()));
  const before = await layout();
  const [header, , pill] = before;
  assert.ok(pill.width < 50 && pill.bottom <= header.bottom);
  site.answer(422, 422);
  for (const text of ['a', 'b']) await enqueue(page, `notes/${text}`, text);
  await becomes(() => texts(page, 'headline'), ['2 changes need attention']);
  assert.deepEqual([await texts(page, 'count'), await layout(), await page.evaluate(faults)], [['2'], before, []]);

  await click(page, 'launcher');
  await lists(page, ['a', 'b']);
  assert.deepEqual([await layout(), await page.evaluate(faults)], [before, []]);
  assert.ok((await boxOf(page, 'card')).top >= pill.bottom);
});
