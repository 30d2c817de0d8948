// Workbox's stock queue. It answers the outbox's messages, so that one page can drive both.

import { Queue } from 'workbox-background-sync';

const query = new URLSearchParams(location.search);
if (query.has('spin')) importScripts('/worker/spin.js');

const queue = new Queue('bench', {
  // As when offline, nothing is sent until the page says so.
  onSync() {},
  // Left to its default, each pushRequest also registers for Background Sync.
  forceSyncFallback: query.get('setup') === 'no-sync',
});

addEventListener('fetch', (event) => {
  if (event.request.method === 'GET' || !event.request.url.includes('/api/')) return;
  const stored = queue.pushRequest({ request: event.request });
  event.respondWith(stored.then(() => Response.json({ queued: true }, { status: 202 })));
});

/** @type {Record<string, (message: any) => Promise<object | void>>} */
const answers = {
  SET_TOKEN: async () => {},
  SET_SETTINGS: async () => {},
  FLUSH_QUEUE: () => queue.replayRequests(),
  GET_STATUS: async () => ({ totalQueued: await queue.size() }),
  ENQUEUE: ({ url, method, headers, body }) =>
    queue.pushRequest({ request: new Request(url, { method, headers, body }) }),
  async GET_QUEUED_REQUESTS({ withBody }) {
    const listed = (await queue.getAll()).map(async ({ request }) => ({
      url: request.url,
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body: withBody ? await request.blob() : undefined,
    }));
    return { requests: await Promise.all(listed), total: listed.length };
  },
};

addEventListener('message', (event) => {
  const reply = answers[event.data.type]?.(event.data).catch((error) => ({ type: 'ERROR', message: String(error) }));
  event.waitUntil(Promise.resolve(reply).then((fields) => event.ports[0]?.postMessage({ type: 'OK', ...fields })));
});
