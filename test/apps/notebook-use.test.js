// Notebook in hasty hands: double clicks, wrong files, a shared device and a small screen. It runs in WebKit too.
// The stories share one page, and each starts with no notes.

import assert from 'node:assert/strict';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Profile } from '../support/browser.js';
import { deleted, NotebookPage, picture, synced, waiting } from '../support/notebook-page.js';
import { NotebookServer } from '../support/notebook-server.js';
import { until } from '../support/until.js';

const [profile, server] = await Promise.all([Profile.open(process.env.BROWSER ?? 'chromium'), NotebookServer.open()]);
after(() => Promise.all([profile.close(), server.close()]));
const app = await NotebookPage.open({ after }, profile, server, 'home');
const { page } = app;

const texts = async (account) => (await server.notes(account)).map(({ text }) => text);
const pause = (paused) => app.outbox('setSettings', { paused });
const says = (selector, pattern) => until(async () => pattern.test(await app.text(selector)));
const hasFocus = (selector) => until(() => page.evaluate((wanted) => document.activeElement.matches(wanted), selector));
const topButton = (value) => `#notes > li:first-child [value=${value}]`;
const failed = (text) => ({ text, mark: 'Not synced' });
const withPhoto = (card) => ({ ...card, photoWidth: 40 });

async function file(name, content) {
  await writeFile(join(server.data, name), content);
  return join(server.data, name);
}

/** Waits until the server has this many photos. Each is two files. */
const serverHasPhotos = (count) =>
  until(async () => (await readdir(join(server.data, 'photos/home'))).length === 2 * count);

/** Two clicks on one spot, with time for the page to change between them. Gives what the second met. */
async function doubleClick(selector, between) {
  const spot = await page.$eval(selector, (button) => {
    button.scrollIntoView({ block: 'center' });
    button.focus();
    const { x, y, width, height } = button.getBoundingClientRect();
    button.dispatchEvent(new MouseEvent('click', { bubbles: true, cancelable: true, detail: 1 }));
    return [x + width / 2, y + height / 2];
  });
  await between();
  return page.evaluate((spot) => {
    const click = new MouseEvent('click', { bubbles: true, cancelable: true, detail: 2 });
    const button = document.elementFromPoint(...spot);
    button.dispatchEvent(click);
    return { button: button.value, acted: button.hasAttribute('aria-busy') };
  }, spot);
}

/** Two presses that the browser does not count as a double click, as on some touch screens. */
const pressTwice = (selector) => page.$eval(selector, (button) => [button.click(), button.click()].length);

function story(name, run) {
  test(name, async () => {
    await server.setFaults({});
    for (const { id } of await server.notes()) await server.call('DELETE', `/api/notes/${id}`);
    await app.outbox('setSettings', { paused: false, retry: { maxRetries: 0 } });
    await app.outbox('flushQueue');
    await app.shows();
    await run();
    assert.equal(await app.text('#problem'), '');
    await until(async () => (await app.outbox('getStatus')).totalQueued === 0);
  });
}

story('a button that is pressed twice acts once, a delete can be undone, and the focus is kept', async () => {
  await hasFocus('#new-text');
  await page.type('#new-text', 'milk');
  await pressTwice('#save');
  await app.shows(synced('milk'));
  assert.equal(await app.text('#problem'), '');

  // The next note is begun before the first has been stored.
  await page.type('#new-text', 'tea');
  await page.$eval('#save', (button) => [button.click(), document.execCommand('insertText', false, 'ja')].length);
  await app.shows(synced('tea'), synced('milk'));
  assert.equal(await app.text('#new-text'), 'ja');

  const second = await doubleClick(topButton('remove'), () => app.shows(deleted('tea'), synced('milk')));
  assert.deepEqual(second, { button: 'undo', acted: false });
  assert.deepEqual(await texts(), ['milk']);
  await hasFocus(topButton('undo'));
  await page.keyboard.press('Enter');
  await app.shows(synced('tea'), synced('milk'));
  assert.deepEqual(await texts(), ['milk', 'tea']);
  await hasFocus('#notes > li');

  await pause(true);
  await pressTwice(topButton('remove'));
  await app.shows({ text: 'tea', mark: 'Waiting to delete' }, synced('milk'));
  assert.equal((await app.outbox('getStatus')).totalQueued, 1);
  await app.press('tea', 'undo');
  await app.shows(synced('tea'), synced('milk'));
  await pause(false);

  await app.press('tea', 'edit');
  await page.$eval('#edited-text', (area) => Object.assign(area, { value: ' \n' }).value);
  await app.click('#save-edit');
  await says('#editor-problem', /needs some text/);
  await server.call('PUT', `/api/notes/${(await server.notes())[1].id}`, { text: 'theirs' });
  await app.finishEdit('mine');
  await app.shows({ mark: 'Conflict' }, synced('milk'));
  await pressTwice(topButton('keepMine'));
  await app.shows(synced('mine'), synced('milk'));
  assert.equal(await app.text('#problem'), '');

  await server.setFaults({ failing: true });
  await app.save('m');
  await app.shows(failed('jam'), synced('mine'), synced('milk'));
  await server.setFaults({});
  await pressTwice(topButton('retry'));
  await app.shows(synced('jam'), synced('mine'), synced('milk'));
  assert.deepEqual(await texts(), ['milk', 'mine', 'jam']);
});

story('a photo is checked, can be removed, shows offline, and goes and comes back with its note', async () => {
  for (const [name, content] of Object.entries({ 'empty.png': '', 'words.png': 'no picture' })) {
    await app.choosePhoto(await file(name, content));
    await says('#problem', new RegExp(`${name}” is not a picture`));
    assert.equal(await page.$eval('#chosen-photo', (image) => image.hidden), true);
  }
  const photo = await file('view.gif', picture(1000));
  await app.choosePhoto(photo);
  await page.waitForSelector('#chosen-photo', { visible: true });
  await app.click('#toggle-photo');
  await app.save('bare');
  await app.shows({ ...synced('bare'), photoWidth: 0 });

  // It is uploaded while Notebook is closed, so the page never has a chance to download it.
  await pause(true);
  await app.save('view', photo);
  await page.goto(`${server.origin}/notebook/manifest.json`);
  await page.evaluate(`import('/outbox/outbox-client.js').then(({ swManager }) => swManager.register('/sw.js'))`);
  await pause(false);
  await until(async () => (await app.outbox('getStatus')).totalQueued === 0);
  await server.kill();
  await page.goto(`${server.origin}/index.html`);
  await app.shows(withPhoto(synced('view')), synced('bare'));
  await says('#no-server', /cannot be reached/);
  await server.start();

  await app.press('view', 'remove');
  await app.shows(deleted('view'), synced('bare'));
  await serverHasPhotos(0);
  await app.press('view', 'undo');
  await app.shows(withPhoto(synced('view')), synced('bare'));
  await serverHasPhotos(1);

  await app.press('view', 'edit');
  await server.call('DELETE', `/api/notes/${(await server.notes())[1].id}`);
  await app.finishEdit('hill');
  await app.press('hill', 'keepMine');
  await app.shows(withPhoto(synced('hill')), synced('bare'));
  await serverHasPhotos(1);

  // The upload's two requests succeed, and the note fails.
  await server.setFaults({ next: ['none', 'none', '500-before'] });
  await app.save('lake', photo);
  await app.shows(failed('lake'), synced('hill'), synced('bare'));
  await serverHasPhotos(2);
  await app.press('lake', 'discard');
  await app.press('lake', 'dismiss');
  await serverHasPhotos(1);
});

story('a note that is too long, or whose photo was discarded, is mended by an edit', async () => {
  await page.$eval('#new-text', (area) => {
    area.value = '\u0001'.repeat(180_000); // Each is six bytes of JSON, so there is less text to lay out.
    area.dispatchEvent(new Event('input'));
    document.querySelector('#save').click();
  });
  await app.shows({ mark: 'Not synced', error: 'This note is too long. Edit it to make it shorter.' });
  await app.click(topButton('edit'));
  await app.finishEdit('short');
  await app.shows(synced('short'));

  await pause(true);
  await app.save('view', await file('view.gif', picture(1000)));
  const [upload] = await app.outbox('getQueuedRequests');
  await app.outbox('discardRequest', upload.id);
  await pause(false);
  await app.shows({ ...failed('view'), photoWidth: 0 }, synced('short'));
  await says('.error', /photo was discarded/);
  await app.edit('view', 'words');
  await app.shows(synced('words'), synced('short'));
  assert.deepEqual(
    (await server.notes()).map(({ text, photo }) => [text, photo]),
    [
      ['short', undefined],
      ['words', undefined],
    ],
  );
});

story("a draft stays its author's, signing out offline warns, and the switches are the server's", async () => {
  await server.setFaults({ failing: true });
  await until(() => page.$eval('[name=failing]', (box) => box.checked));
  await server.setFaults({ next: ['none'] });
  await app.click('[name=offline]');
  await until(async () => (await server.getFaults()).offline);
  const { failing, next } = await server.getFaults();
  assert.deepEqual({ failing, next }, { failing: false, next: ['none'] });

  await pause(true);
  await app.save('unsent');
  await page.type('#new-text', 'secret');
  await app.choosePhoto(await file('view.gif', picture(1000)));
  await page.waitForSelector('#chosen-photo', { visible: true });
  await app.click('#sign-out');
  await app.click('#stay');
  await app.shows(waiting('unsent'));
  assert.match(await app.signOut({ warned: true }), /cannot sign in again.* 1 unsent change stays/);
  await hasFocus('#welcome button');

  await server.setFaults({});
  await app.signIn('work');
  await hasFocus('#new-text');
  await pause(false);
  await app.save('agenda');
  await app.shows(synced('agenda'));
  assert.deepEqual(await server.notes('work'), [{ id: 1, rev: 1, account: 'work', text: 'agenda' }]);
  await app.signOut();
  await app.signIn('home');
  await app.shows(synced('unsent'));
  assert.equal(await app.text('#new-text'), 'secret');
  await app.click('#toggle-photo');
});

story('at 360 px with text twice as large, every button is on the screen and at least 44 px', async () => {
  await page.setViewport({ width: 360, height: 740 });
  const misfits = (fontSize) => {
    document.documentElement.style.fontSize = fontSize;
    const { clientWidth, scrollWidth } = document.documentElement;
    const shown = [...document.querySelectorAll('button, #switches label')].filter((one) => one.checkVisibility());
    const wrong = shown.filter((one) => {
      const { left, right, width, height } = one.getBoundingClientRect();
      return left < 0 || right > clientWidth || width < 44 || height < 44 || one.scrollWidth > one.offsetWidth;
    });
    return [...wrong.map((one) => one.textContent), ...(scrollWidth > clientWidth ? ['the page'] : [])];
  };
  const fits = async () => {
    for (const size of ['100%', '200%']) assert.deepEqual(await page.evaluate(misfits, size), []);
  };
  const { id } = await server.call('POST', '/api/notes', { text: 'shared' });
  await app.outbox('flushQueue');
  await app.press('shared', 'edit');
  await fits();
  await server.call('PUT', `/api/notes/${id}`, { text: 'w'.repeat(60) });
  await app.finishEdit('mine');
  await app.shows({ mark: 'Conflict' });
  await server.setFaults({ failing: true });
  await app.save('');
  await app.shows(failed('secret'), { mark: 'Conflict' });
  await app.click('#sign-out');
  await page.waitForSelector('#stay', { visible: true });
  await fits();
  await app.click('#leave');
  await page.waitForSelector('#welcome', { visible: true });
  await fits();
});
