importScripts('notebook/shell/offline.js'); // Only the demo needs this line: it opens Notebook with no network.
importScripts('outbox/outbox-sw.js');

Outbox.start({
  routes: [
    { prefix: '/api/photos', auth: 'bearer', upload: { protocol: 'tus', chunkBytes: 1024 * 1024 } },
    { prefix: '/api/', auth: 'bearer', idempotencyHeader: 'Idempotency-Key', chain: 'etag', collections: ['notes'] },
  ],
  pull: {
    url: (cursor) => `/api/changes?cursor=${cursor ?? 0}`,
    read: (response) => response.json(),
    collection: 'notes',
  },
});
