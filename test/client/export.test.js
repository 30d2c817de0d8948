import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { after, test } from 'node:test';
import { call, openSignedIn, SLOW_RETRY } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { assertHas, openProfile } from '../support/suite.js';
import { until } from '../support/until.js';

const profile = await openProfile();
after(() => profile.close());

/** The members that HAR 1.2 requires. Any other must start with an underscore. */
const REQUIRED = {
  entry: 'cache request response startedDateTime time timings',
  request: 'bodySize cookies headers headersSize httpVersion method queryString url',
  response: 'bodySize content cookies headers headersSize httpVersion redirectURL status statusText',
};
const members = (object) =>
  Object.keys(object)
    .filter((name) => !/^_|^postData$/.test(name))
    .sort()
    .join(' ');
const exported = (page) => page.evaluate(async () => (await swManager.exportRequests()).text());

test("exports the account's undelivered writes as HAR 1.2, with bodies and without credentials", async (t) => {
  const site = await Site.start(t, { config: SLOW_RETRY });
  const page = await openSignedIn(t, profile, site);
  assert.deepEqual(JSON.parse(await exported(page)).log.entries, []);
  await call(page, 'setToken', 'SECRET-1', 'Home', { 'X-Session': 'SECRET-2' });
  site.answer(200, 422);
  await call(page, 'enqueue', { url: '/api/delivered', method: 'PUT' });
  const id = await call(page, 'enqueue', {
    url: '/api/notes/1?author=a%20b&access_token=SECRET-3&apikey=SECRET-4',
    method: 'PUT',
    headers: { 'X-Api-Key': 'SECRET-5', 'X-CSRFToken': 'SECRET-6', 'X-XSRF-TOKEN': 'SECRET-7', 'If-Match': '"1"' },
    body: { text: 'Größe "1"\n' },
    kind: 'Note',
  });
  await until(async () => (await call(page, 'getRequest', id)).state === 'failed');
  await call(page, 'setSettings', { paused: true });
  await page.evaluate(async () => {
    const form = new FormData();
    form.append('photo', new File([new Uint8Array([0, 128, 255])], 'a.jpg'));
    form.append('authenticity_token', 'SECRET-8');
    await fetch('/api/photos', { method: 'POST', body: form });
    await fetch('/api/forms', { method: 'POST', body: new URLSearchParams('csrfmiddlewaretoken=SECRET-9&text=a') });
    await fetch('/api/notes/2', { method: 'DELETE' });
    const body = Uint8Array.from('_token=SECRET-10&text=Gr\xf6\xdfe\x80', (character) => character.charCodeAt(0));
    const headers = { 'Content-Type': 'application/x-www-form-urlencoded; charset=windows-1252' };
    await fetch('/api/forms', { method: 'POST', headers, body });
  });

  const text = await exported(page);
  const { version, creator, entries } = JSON.parse(text).log;
  assert.doesNotMatch(text, /SECRET/);
  assert.deepEqual([version, members(creator), entries.length], ['1.2', 'name version', 5]);
  for (const entry of entries) {
    assert.deepEqual([entry, entry.request, entry.response].map(members), Object.values(REQUIRED));
  }
  const [note, photo, form, deletion, notUtf8] = entries.map(({ request }) => request);
  assertHas(entries[0], { _id: id, _state: 'failed', _reason: 'rejected', _kind: 'Note' });
  assertHas(note, {
    url: `${site.url}/api/notes/1?author=a%20b`,
    queryString: [{ name: 'author', value: 'a b' }],
    postData: { mimeType: 'application/json', text: JSON.stringify({ text: 'Größe "1"\n' }) },
  });
  assert.ok(note.headers.some(({ name }) => name === 'if-match'));
  const headers = { 'content-type': photo.postData.mimeType };
  const fields = await new Response(Buffer.from(photo.postData.text, photo.postData._encoding), { headers }).formData();
  assert.deepEqual([...new Uint8Array(await fields.get('photo').arrayBuffer())], [0, 128, 255]);
  assert.equal(fields.get('authenticity_token'), '');
  assert.equal(form.postData.text, 'csrfmiddlewaretoken=&text=a');
  assertHas(deletion, { method: 'DELETE', postData: undefined });
  assert.equal(notUtf8.postData._encoding, 'base64');
  assert.equal(atob(notUtf8.postData.text), '_token=&text=Gr\xf6\xdfe\x80');

  // Another account, and a file that is larger than a batch.
  await call(page, 'setToken', 'T2', 'Work');
  const size = 17_000_001;
  const found = await page.evaluate(async (size) => {
    const body = new Uint8Array(size);
    for (let i = 0; i < size; i++) body[i] = i % 251;
    await swManager.enqueue({ url: '/api/files', method: 'POST', body });
    await swManager.enqueue({ url: '/api/notes/3', method: 'DELETE' });
    const { entries } = JSON.parse(await (await swManager.exportRequests()).text()).log;
    const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(entries[0].request.postData.text));
    return [entries.length, btoa(String.fromCharCode(...new Uint8Array(digest)))];
  }, size);
  const base64 = Buffer.alloc(size, Uint8Array.from(Array(251).keys())).toString('base64');
  assert.deepEqual(found, [2, createHash('sha256').update(base64).digest('base64')]);
});
