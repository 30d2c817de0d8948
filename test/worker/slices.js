// Slices of a picked file, queued from a page that has the client. In WebKit, only the page can read one correctly.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { stopWorker } from '../support/browser.js';
import { loadClient } from '../support/client-page.js';
import { tempFolder } from '../support/package.js';
import { inAll, inWebKit, lines, start, topic } from '../support/suite.js';

/** Starts a paused outbox. The page has `slice`, which reads "345", and `xhr(path, body)`, which sends at once. */
async function startWithSlice(t) {
  const { site, tab } = await start(t);
  await loadClient(tab.page);
  await tab.page.evaluate(async () => {
    await swManager.register('/sw.js');
    document.body.innerHTML = '<input type="file">';
  });
  const folder = await tempFolder(t, { 'digits.txt': '0123456789' });
  await (await tab.page.$('input')).uploadFile(join(folder, 'digits.txt'));
  await tab.page.evaluate(() => {
    window.slice = document.querySelector('input').files[0].slice(3, 6, 'text/x-digits');
    window.xhr = (path, body) => {
      const request = new XMLHttpRequest();
      request.ended = new Promise((resolve) => request.addEventListener('loadend', () => resolve(request)));
      request.open('POST', path);
      request.send(body);
      return request;
    };
  });
  await tab.pause();
  return { site, tab };
}

async function deliver(tab) {
  await stopWorker(tab.page);
  await tab.resume();
  await tab.drained();
}

topic('A queued slice of a picked file', () => {
  inAll('arrives alone by fetch, XHR and enqueue: bare, inside a Blob or a File, and in a form', async (t) => {
    const { site, tab } = await startWithSlice(t);
    await tab.page.evaluate(async () => {
      const form = new FormData();
      form.append('note', 'a');
      form.append('part', slice, 'part.txt');
      for (const body of [slice, new Blob(['<', slice, '>']), new File([slice], 'part.txt'), form]) {
        await fetch('/api/parts', { method: 'POST', body, headers: { 'X-App': 'mine' } });
        await xhr('/api/parts', body).ended;
        if (body !== form) await swManager.enqueue({ url: '/api/parts', method: 'POST', body });
      }
    });
    assert.deepEqual(site.arrivals, []);
    await deliver(tab);

    const read = async ({ bytes, text, headers }) => {
      if (!headers['content-type']?.startsWith('multipart/')) return text;
      const form = await new Response(bytes, { headers }).formData();
      const part = form.get('part');
      return [form.get('note'), part.name, part.type, await part.text()].join();
    };
    assert.deepEqual(await Promise.all(site.arrivals.map(read)), [
      ...['345', '<345>', '345'].flatMap((text) => [text, text, text]),
      ...Array(2).fill('a,part.txt,text/x-digits,345'),
    ]);
    const { headers } = site.arrivals[0];
    assert.deepEqual([headers['content-type'], headers['x-app']], ['text/x-digits', 'mine']);
  });

  inWebKit('is not passed by later writes while the page copies it, and can be aborted then', async (t) => {
    const { site, tab } = await startWithSlice(t);
    const statuses = await tab.page.evaluate(async () => {
      const post = (path, body, signal) => fetch(path, { method: 'POST', body, signal });
      const controller = new AbortController();
      const aborted = xhr('/api/aborted', slice);
      const answers = [aborted.ended, post('/api/aborted', slice, controller.signal).catch(() => ({ status: 0 }))];
      aborted.abort();
      controller.abort();
      answers.push(post('/api/1', slice), post('/api/2', 'a'), xhr('/api/3', slice).ended, xhr('/api/4', 'b').ended);
      return (await Promise.all(answers)).map(({ status }) => status);
    });
    assert.deepEqual(statuses, [0, 0, 202, 202, 202, 202]);
    await deliver(tab);
    assert.deepEqual(lines(site.arrivals), ['POST /api/1 345', 'POST /api/2 a', 'POST /api/3 345', 'POST /api/4 b']);
  });
});
