// Runs docs/recipes/forms.md with a plain form, htmx and Turbo, against Django. FORMS_BROWSER names another browser than Chromium.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { until } from '../support/until.js';
import { FormsRig, namingCode, showAgainCode, workerCode } from './forms-rig.js';

const browser = process.env.FORMS_BROWSER;
const CLIENTS = ['plain', 'htmx', 'htmx2', 'turbo', 'frame'];
const BYTES = [...Array(256).keys(), ...Buffer.from('\r\nContent-Disposition: form-data; name="_token"\r\n\r\nmine')];
const DIGEST = createHash('sha256').update(Buffer.from(BYTES)).digest('hex');
const SPAM = '"><img src=x> spam é';

const textOf = (page) => page.evaluate(() => document.body.textContent).catch(() => '');
const shows = (page, text) => until(async () => (await textOf(page)).includes(text));
const press = (page, selector) => page.$eval(selector, (button) => button.click());
const allFailed = (count) => (writes) => writes.length === count && writes.every(({ state }) => state === 'failed');

/** Submits the form and comes back to it. The network stays down. */
async function submitOffline(rig, client, text, bytes) {
  rig.site.down = true;
  await rig.page.bringToFront();
  await rig.fill(text, bytes);
  if (client === 'plain') await rig.follow('#send');
  else await press(rig.page, '#send');
  await shows(rig.page, 'Saved on this device');
  if (client === 'plain') {
    await rig.leave('location.reload()');
    await shows(rig.page, 'Saved on this device');
    await rig.follow('a');
  } else {
    assert.equal(await rig.page.$eval('main [name=text]', (input) => input.value), text);
    await press(rig.page, 'dialog button');
    assert.equal(await rig.page.$eval('dialog', (dialog) => dialog.open), false);
    await rig.page.$eval('[data-outbox-saved]', (notice) => notice.remove());
  }
}

test('each form arrives once under its author, or is kept', { timeout: 120_000 }, async (t) => {
  const rig = await FormsRig.start(t, { browser });
  const { site } = rig;
  await rig.signIn('ann');

  const tabs = {};
  for (const client of CLIENTS) {
    rig.page = tabs[client] = await rig.profile.browser.newPage();
    await rig.open(`/${client}/`);
    await rig.fill('spam');
    await press(rig.page, '#send');
    await shows(rig.page, 'No spam, please.');
    await rig.fill(`${client} online`, BYTES);
    await press(rig.page, '#send');
    await until(async () => /Add/.test(await textOf(rig.page)) && !/No spam/.test(await textOf(rig.page)));
    if (client === 'plain' || client === 'turbo') await until(() => rig.page.evaluate('location.search'));
  }
  const online = CLIENTS.map((client) => ['ann', `${client} online`, DIGEST]);
  assert.deepEqual(await rig.notes(), online);

  for (const client of CLIENTS) {
    rig.page = tabs[client];
    await submitOffline(rig, client, `${client} offline é`, BYTES);
    await submitOffline(rig, client, SPAM);
    await submitOffline(rig, client, `${client} lost`);
  }

  await rig.restart();
  await rig.endSessions();
  const arrivalsBefore = site.arrivals.length;
  site.down = false;
  await rig.open('/login/');
  await rig.call('flushQueue');
  const waiting = await rig.writesWhen(([first]) => first.reason === 'auth-failed');
  assert.equal(waiting.length, 15);

  // A flush comes between Bob's cookie and the preset's note of it.
  await rig.submitSignIn('bob');
  await rig.call('flushQueue');
  // Bob's own forms are not held up, and a wrong password does not make him Ann.
  await rig.writesWhen((writes) => writes.length === 0);
  await rig.signIn('ann', 'wrong');
  await rig.open('/plain/');
  await rig.call('flushQueue');
  await rig.fill('other');
  await rig.follow('#send');
  assert.match(await rig.page.evaluate('location.search'), /added=6/);
  await rig.follow('#leave');
  const paths = site.arrivals.slice(arrivalsBefore).map(({ path }) => path);
  assert.deepEqual(paths, ['/login/', '/login/', '/plain/', '/logout/']);

  // The first answer from each form's page is lost, and so is the answer to each client's last form.
  const seen = new Set();
  rig.lose = ({ method, path, text, headers }) =>
    method === 'POST' ? text.includes(' lost') : headers.accept === 'text/html' && !seen.has(path) && seen.add(path);
  await rig.signIn('ann');
  const kept = await rig.writesWhen(allFailed(10));
  const delivered = CLIENTS.flatMap((client) => [
    ['ann', `${client} offline é`, DIGEST],
    ['ann', `${client} lost`],
  ]);
  assert.deepEqual(await rig.notes(), [...online, ['bob', 'other'], ...delivered]);
  assert.deepEqual(
    kept.map(({ reason }) => reason),
    CLIENTS.flatMap(() => ['rejected', 'unconfirmed']),
  );

  for (const [index, client] of CLIENTS.entries()) {
    await rig.open(`/${client}/`);
    await rig.page.evaluate(`(async () => { ${showAgainCode}; await showAgain('${kept[2 * index].id}'); })()`);
    assert.match(await textOf(rig.page), /No spam, please/);
    assert.equal(await rig.page.$eval('main [name=text]', (input) => input.value), SPAM);
    assert.equal(await rig.page.evaluate('document.images.length'), 0);
    await rig.fill(`${client} corrected`);
    await press(rig.page, '#send');
    await until(async () => /Add/.test(await textOf(rig.page)) && !/No spam/.test(await textOf(rig.page)));
    assert.deepEqual((await rig.notes()).at(-1), ['ann', `${client} corrected`]);
  }
  await rig.writesWhen(allFailed(5));
});

test('after a sign-in that the worker did not see, a form needs a Retry or a name', { timeout: 60_000 }, async (t) => {
  const worker = workerCode.replace(`'/'`, `'/', { savedNotice: '<p>Gespeichert</p>' }`);
  const rig = await FormsRig.start(t, { browser, worker });
  const queue = async (text) => {
    await rig.open('/htmx/');
    rig.site.down = true;
    await rig.fill(text);
    await press(rig.page, '#send');
    await shows(rig.page, 'Gespeichert');
    await rig.endSessions();
    rig.site.down = false;
    await rig.call('flushQueue');
    await rig.writesWhen(([write]) => write.reason === 'auth-failed');
  };
  const name = (user) => rig.page.evaluate(`(async () => { const userId = '${user}'; ${namingCode} })()`);

  await rig.open('/link/ann/');
  await name('ann');
  await queue('named');
  await rig.open('/link/ann/');
  await name('ann');
  await rig.call('flushQueue');
  await rig.writesWhen(allFailed(0));

  await rig.signIn('ann');
  await queue('retried');
  await rig.open('/link/bob/');
  await rig.call('flushQueue');
  const [kept] = await rig.writesWhen(allFailed(1));
  assert.match(kept.error, /another user may have signed in/);
  assert.equal(rig.site.arrivals.at(-1).path, '/login/');
  await rig.open('/link/ann/');
  await rig.call('retryRequest', kept.id);
  await rig.writesWhen(allFailed(0));
  assert.deepEqual(await rig.notes(), [
    ['ann', 'named'],
    ['ann', 'retried'],
  ]);
});
