import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SILENCE, STALL } from '../support/site.js';
import { assertHas, inChromium, topic } from '../support/suite.js';
import { isWrite, sendQueued, startPlain, watchResponses } from './plain-site.js';

topic('A slow server', () => {
  // These must outlast the default respondWithinMs and timeoutMs, so they take real time, and share it.
  inChromium('a 35 s POST, a 40 s stream and a 13 s export each run once, and give their answers', async (t) => {
    const { site, tab } = await startPlain(t);
    const responses = watchResponses(site);
    site.rule = ({ path }) => {
      if (path === '/api/report') return sleep(35_000, { json: { id: 'report' } });
      if (path === '/api/export') return sleep(13_000, { headers: { 'Content-Type': 'text/csv' }, body: 'a,b' });
      if (path === '/api/chat') return { ...STALL, headers: { 'Content-Type': 'text/plain' }, body: 'start,start,' };
    };
    const startStream = async () => {
      window.reader = (await fetch('/api/chat', { method: 'POST' })).body
        .pipeThrough(new TextDecoderStream())
        .getReader();
      return (await window.reader.read()).value;
    };
    assert.equal(await tab.page.evaluate(startStream), 'start,');
    const [report, file] = await Promise.all([
      tab.write('POST', '/api/report'),
      tab.write('POST', '/api/export'),
      sleep(40_000),
    ]);
    assertHas(report, { status: 201, json: { id: 'report' } });
    assertHas(file, { status: 201, text: 'a,b' });
    responses.get('/api/chat').end('end');
    assert.equal(await tab.page.evaluate(async () => (await window.reader.read()).value), 'end');
    await tab.drained();
    assert.deepEqual(site.arrivals.map(({ path }) => path).sort(), ['/api/chat', '/api/export', '/api/report']);
  });

  inChromium('a stated timeoutMs is obeyed, and the error blames it and not CORS', async (t) => {
    const { site, tab } = await startPlain(t, { route: { timeoutMs: 1000 } });
    site.answer(SILENCE);
    const id = await sendQueued(tab, 'POST', '/api/report');
    const { error } = await tab.reaches(id, { state: 'failed', reason: 'unconfirmed' });
    assert.match(error, /server is up.*timeoutMs/);
    assert.doesNotMatch(error, /CORS/);
    assert.equal(site.arrivals.length, 1);
  });

  inChromium('80 POSTs at once go side by side, and each gets its own answer', async (t) => {
    const { site, tab } = await startPlain(t);
    let release;
    const allSocketsBusy = new Promise((resolve) => {
      release = resolve;
    });
    site.rule = async (request) => {
      if (!isWrite(request)) return undefined;
      if (site.arrivals.length === 6) release();
      await allSocketsBusy;
      return sleep(200, { body: request.text });
    };
    const bodies = Array.from({ length: 80 }, (_, i) => `${i}`);
    const answers = await tab.page.evaluate(
      (all) => Promise.all(all.map((body) => window.write('POST', '/api/notes', body))),
      bodies,
    );
    assert.deepEqual(
      answers.map(({ status, text }) => `${status} ${text}`),
      bodies.map((body) => `201 ${body}`),
    );
    assert.equal(site.arrivals.length, 80);
  });
});
