import assert from 'node:assert/strict';
import { assertHas, inAll, lines, start, topic } from '../support/suite.js';

/** Runs in the worker, and takes away what Safari 16.4 lacks. */
function removeNewerApis() {
  delete URL.canParse;
  delete URL.parse;
  delete Response.json;
}

topic('Older browsers', () => {
  inAll('without URL.canParse and Response.json, the worker installs, sends, queues and refuses', async (t) => {
    const { site, tab } = await start(t, { setUp: removeNewerApis });
    site.answer({ headers: { Location: '/api/notes/1' } });
    assertHas(await tab.write('POST', '/api/notes', 'a'), { status: 201 });
    await tab.pause();
    await tab.enqueue('POST', '/api/notes', 'b');
    assertHas(await tab.ask('ENQUEUE', { method: 'POST', url: 'http://[' }), { code: 'bad-message' });
    const init = { headers: { 'Idempotency-Key': 'k' } };
    await tab.queue('POST', '/api/notes', 'c', init);
    assertHas((await tab.write('POST', '/api/notes', 'd', init)).json, { error: 'key-reused' });
    await tab.resume();
    await tab.drained();
    assert.deepEqual(lines(site.arrivals), ['POST /api/notes a', 'POST /api/notes b', 'POST /api/notes c']);
  });
});
