import assert from 'node:assert/strict';
import { inAll, lines, start, topic } from '../support/suite.js';

const route = { upload: { protocol: 'tus', chunkBytes: 4 }, respondWithinMs: 0 };

const created = (path) => ({ status: 201, headers: { Location: path } });
const reached = (offset) => ({ status: 204, body: '', headers: { 'Upload-Offset': offset } });

topic('Uploads that the server has lost', () => {
  for (const status of [403, 404, 410]) {
    inAll(`a ${status} to the HEAD of an upload starts it again, under a new key`, async (t) => {
      const { site, tab } = await start(t, { route });
      site.answer(created('/api/files/1'), reached(4), 500, created('/api/files/2'), reached(4), reached(8));
      site.rule = ({ path }) => (path === '/api/files/1' ? status : undefined);
      await tab.event('REQUEST_SYNCED', { id: await tab.queue('POST', '/api/files', 'halfdone') });
      const upload = (path) => ['POST /api/files', `PATCH ${path} half`, `PATCH ${path} done`];
      assert.deepEqual(lines(site.arrivals), [...upload('/api/files/1'), ...upload('/api/files/2')]);
      assert.notEqual(site.arrivals[0].key, site.arrivals[3].key);
    });
  }
});
