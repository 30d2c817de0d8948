// What the list says of each write, and that each can be reached.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes, click, enqueue, focused, lists, open, pause, shows, text, texts } from './page.js';

const ID = '3f2c1a9e-5b7d-4c11-9a55-0e6f8d2b7c44';
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

test('names each write, gives some of its text and its time, and reads each body once', async (t) => {
  const { page } = await open(t);
  await pause(page);
  const mutation = { query: 'mutation { closeVisit(id: $id) { id } }', variables: { id: ID, remark: 'All well' } };
  const cases = [
    ['POST', 'todos', { id: ID, owner: ID, due: 3, title: 'Buy milk' }, 'New todo', 'Buy milk · due: 3'],
    ['POST', 'todos', { id: 'b', due: 3, title: 'Buy milk' }, 'New todo', 'Buy milk · due: 3'],
    ['PATCH', `sites/7/site_visits/${ID}`, { visit: { siteId: 'x', note: 'Ja' } }, 'Change to site visit', 'Ja'],
    ['PUT', 'v2/entries/first-day', 'plain words', 'Change to entry', 'plain words'],
    ['POST', 'collections/wells/records', { text: 'é'.repeat(500) }, 'New well', `${'é'.repeat(100)}…`],
    ['POST', 'notes/4/edit/', 'csrfmiddlewaretoken=abc&note%5Btext%5D=A+form', 'Change to note', 'A form', FORM],
    ['POST', 'notes/5', '_method=delete&authenticity_token=abc', 'Deletion of note', '', FORM],
    ['POST', 'graphql', mutation, 'Close visit', 'All well'],
    ['DELETE', 'boxes/12', undefined, 'Deletion of box', ''],
  ];
  for (const [method, path, body, , , headers] of cases) await enqueue(page, path, '', { method, body, headers });
  await page.evaluate(async () => {
    const body = new FormData();
    body.append('_token', 'abc');
    body.append('photo', new File([new Uint8Array(100_000)], 'pump.jpg'));
    body.append('caption', 'North pump');
    await fetch('/api/photos', { method: 'POST', body });
  });
  await becomes(() => texts(page, 'name'), [...cases.map((row) => row[3]), 'Upload of pump.jpg']);
  assert.deepEqual(await texts(page, 'preview'), [...cases.map((row) => row[4]).filter(Boolean), 'North pump']);
  for (const time of await texts(page, 'time')) assert.match(time, /^[A-Z][a-z]{2} \d+.* \d+:\d\d\s[AP]M$/);
  const names = await page.evaluate(() => parts('discard').map(({ ariaLabel }) => ariaLabel));
  assert.match(names[0], /^Discard: New todo, Buy milk/);
  assert.equal(new Set(names).size, 10);

  await enqueue(page, 'notes/9', 'One more', { kind: 'Shopping list' });
  await shows(page, /Shopping list.*One more/s);
  const read = await page.evaluate(() => sent.filter(({ type, repeat }) => type === 'GET_REQUEST' && !repeat));
  assert.equal(read.length, 10);
});

test("explains a failure in the server's words, as text, and folds the cause away", async (t) => {
  const { site, page } = await open(t);
  const html = (body) => ({ headers: { 'Content-Type': 'text/html' }, body });
  const markup = '<img src=x onerror=alert(1)>';
  const cases = [
    [{ json: { message: `Error: Error: No note ${ID} ${markup}`, code: 'E7' } }, `No note … ${markup}`],
    [{ json: { type: 'about:blank', title: 'Invalid', detail: 'Too long.' } }, 'Too long.'],
    [{ json: { title: ['Is required.'], non_field_errors: ['Closed.'] } }, 'Title: Is required. · Closed.'],
    [{ json: { message: 'Invalid.', errors: { due_date: ['is past'] } } }, 'Invalid. · Due date: is past'],
    [{ json: { errors: [{ message: 'Not yours', path: ['a'] }] } }, 'Not yours'],
    [{ json: { detail: [{ loc: ['body', 'depth'], msg: 'Too deep' }] } }, 'Depth: Too deep'],
    [{ json: { message: 'Failed.', data: { name: { code: 'x', message: 'Taken' } } } }, 'Failed. · Name: Taken'],
    [{ headers: { 'Content-Type': 'text/plain' }, body: 'Over quota\n  at save (app.js:1)' }, 'Over quota'],
    [html('<title>Edit</title><ul class="errorlist"><li>It&#x27;s <b>too</b> long</li></ul>'), "It's too long"],
    [html('<!doctype html><title>Not allowed</title><script>"<p class=error>No</p>"</script>'), 'Not allowed'],
    [{ json: { id: 4, title: 'A record', tags: ['a'] } }],
  ];
  site.answer(...cases.map(([answer]) => ({ status: 422, ...answer })));
  for (const index of cases.keys()) await enqueue(page, `notes/${index}`, 'Text');
  await becomes(
    () => texts(page, 'state'),
    cases.map(() => 'The server did not accept this.'),
  );
  const explanations = cases.slice(0, -1).map(([, words]) => `The server says: “${words}”`);
  assert.deepEqual(await texts(page, 'explanation'), explanations);
  assert.doesNotMatch(await text(page), /422/);
  await click(page, 'cause-toggle');
  await shows(page, /The server answered 422/);
  assert.deepEqual(await page.evaluate(() => violations), []);
});

/** Storing 10,000 writes takes as long as all the other tests together. */
const MANY = process.env.SOAK ? 10_000 : 1000;

test(`reaches every one of ${MANY} writes with a page of rows, and saves a copy of them all`, async (t) => {
  const { site, page } = await open(t, { attributes: '' });
  site.answer(422);
  await enqueue(page, 'notes/0', 'Failed');
  await shows(page, /^1 change needs attention/);
  await pause(page);
  await page.evaluate(async (length) => {
    const write = (number) => swManager.enqueue({ url: '/api/notes', method: 'POST', body: { text: `n${number}` } });
    const numbers = Array.from({ length }, (_, i) => i + 1);
    while (numbers.length > 0) await Promise.all(numbers.splice(0, 250).map(write));
  }, MANY - 1);
  const from = (first, length = 20) => Array.from({ length }, (_, i) => `n${first + i}`);
  await click(page, 'launcher');
  await shows(page, new RegExp(`999 changes waiting.*of ${MANY / 20}\\s+(9,)?980 more$`, 's'));
  await lists(page, ['Failed', ...from(1, 19)]);
  await click(page, 'next');
  await lists(page, from(20));
  assert.equal(await focused(page), 'write n20');
  await page.$eval('>>> [part=page]', (input) => input.select() ?? input.focus());
  await page.keyboard.type('999');
  await page.keyboard.press('Enter');
  await lists(page, from(MANY - 20));
  await click(page, 'previous');
  await lists(page, from(MANY - 40));

  await page.evaluate(() => sent.splice(0).length);
  await enqueue(page, 'notes/1', 'Last');
  await shows(page, /\s21 more$/);
  const limits = await page.evaluate(() => sent.flatMap(({ type, limit }) => (/QUEUED/.test(type) ? limit : [])));
  assert.deepEqual([...new Set(limits)], [21]);
  assert.ok((await page.evaluate(() => indicator.shadowRoot.querySelectorAll('*').length)) < 500);

  await page.evaluate(() => {
    const { createObjectURL } = URL;
    URL.createObjectURL = (file) => createObjectURL(Object.assign(window, { file }).file);
    HTMLAnchorElement.prototype.click = function () {
      window.downloaded = this.download;
    };
  });
  await click(page, 'save');
  await shows(page, /Look for unsent-changes-[\d-]+\.har in your downloads/);
  const saved = await page.evaluate(async () => {
    const { entries } = JSON.parse(await file.text()).log;
    return [
      downloaded === file.name,
      entries.length,
      new Set(entries.map(({ request }) => request.postData.text)).size,
    ];
  });
  assert.deepEqual(saved, [true, MANY + 1, MANY + 1]);
});
