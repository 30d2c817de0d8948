import assert from 'node:assert/strict';
import { inAll, inChromium, inWorker, keyCount, lines, start, texts, topic } from '../support/suite.js';
import { until } from '../support/until.js';

/** Runs in the page. Sends each kind of body. */
async function sendEveryBody(path) {
  const everyByte = Uint8Array.from({ length: 256 }, (_, i) => i);
  const form = new FormData();
  form.append('file', new File([everyByte], 'Отчёт.bin'));
  form.append('file', new File([], 'empty.txt', { type: 'text/plain' }));
  form.append('note', 'line one\nстрока два');
  for (const init of [
    { body: form },
    { body: new URLSearchParams({ a: 'ü &=+', b: '' }) },
    {},
    { body: '' },
    { body: '\ufeff{ "a" : 1.0,\r\n"b":"\\u00e9" }', headers: { 'Content-Type': 'Application/JSON; Charset=UTF-8' } },
    { body: everyByte },
    { body: everyByte, headers: { 'Content-Type': 'application/json' } },
    { body: new Blob([everyByte], { type: 'image/png' }) },
    { body: new Blob(Array(1200).fill(everyByte)) },
  ]) {
    await fetch(path, { method: 'POST', ...init });
  }
}

/** The bytes and the type of an arrival, but for the boundary of a form, which is new each time. */
function contentOf({ bytes, headers }) {
  const [type, boundary] = headers['content-type']?.split('boundary=') ?? [];
  const text = bytes.toString('latin1');
  return { type, parts: boundary ? text.split(boundary) : [text] };
}

topic('Bodies', () => {
  inAll('every kind of body arrives with the same bytes and Content-Type, sent at once or queued', async (t) => {
    const { site, tab } = await start(t);
    await tab.page.evaluate(sendEveryBody, '/not-caught');
    const byBrowser = site.arrivals.splice(0).map(contentOf);
    await tab.page.evaluate(sendEveryBody, '/api/bodies');
    await tab.pause();
    await tab.page.evaluate(sendEveryBody, '/api/bodies');
    await tab.resume();
    await tab.drained();
    assert.equal(keyCount(site.arrivals), 2 * byBrowser.length);
    assert.deepEqual(site.arrivals.map(contentOf), [...byBrowser, ...byBrowser]);
  });

  inAll('a stated lane keeps the order in which writes were caught, though a large body is read last', async (t) => {
    const { site, tab } = await start(t, {
      route: { lane: 'notes' },
      setUp: () => self.addEventListener('fetch', ({ request }) => self.seen.push(new URL(request.url).pathname)),
    });
    await tab.page.evaluate(() => {
      const send = (_, i) => window.write('POST', `/api/${i}`, i % 20 ? 'a' : new Uint8Array(3e6));
      return Promise.all(Array.from({ length: 60 }, send));
    });
    await tab.drained();
    assert.equal(site.arrivals.length, 60);
    assert.deepEqual(
      site.arrivals.map(({ path }) => path),
      await inWorker(tab, () => self.seen),
    );
  });

  inAll("a beacon and a dedicated worker's write are caught, and the beacon's outcome is kept", async (t) => {
    const script = "fetch('/api/worker', { method: 'POST', body: 'b' }).then(({ status }) => postMessage(status));";
    const { site, tab } = await start(t, { files: { '/worker.js': script } });
    await tab.page.evaluate(() => navigator.sendBeacon('/api/beacon', 'a'));
    await tab.event('REQUEST_SYNCED', { url: `${site.url}/api/beacon` });
    const status = await tab.page.evaluate(
      () =>
        new Promise((resolve) => {
          new Worker('/worker.js').onmessage = ({ data }) => resolve(data);
        }),
    );
    assert.equal(status, 201);
    assert.deepEqual(lines(site.arrivals.filter(({ key }) => key)), ['POST /api/beacon a', 'POST /api/worker b']);
  });

  inChromium('a streamed body that never ends does not stall its lane', async (t) => {
    const { site, tab } = await start(t, { route: { timeoutMs: 1000 } });
    await tab.page.evaluate(() => {
      const stream = (body) => window.write('POST', '/api/recordings', body, { duplex: 'half' });
      stream(new ReadableStream({ start: (controller) => controller.enqueue(new Uint8Array(1)) }));
      stream(new Blob(['whole']).stream());
    });
    await until(() => site.arrivals.length > 0);
    assert.deepEqual(texts(site.arrivals), ['whole']);
  });
});
