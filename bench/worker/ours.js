// The outbox, in the setup that the script's URL names.

importScripts('/outbox/outbox-sw.js');

const query = new URLSearchParams(location.search);
if (query.has('spin')) importScripts('/worker/spin.js');
const prefix = '/api/';

/** @type {import('../../web/protocol/index.js').Route} */
const laneForEachList = { prefix, lane: ({ url }) => url.pathname };

/** @type {Record<string, import('../../web/protocol/index.js').Config>} */
const setups = {
  default: { routes: [{ prefix }] },
  lanes: { routes: [laneForEachList] },
  expiring: { routes: [{ prefix, maxAgeMs: 1 }] },
  collections: { routes: [{ prefix, collections: ['notes', 'records', 'tasks'] }] },
  mergedCollections: { routes: [{ prefix, collections: ['tasks'], coalesce: true }] },
  upload: {
    routes: [
      { prefix, auth: 'bearer' },
      { prefix: query.get('tus') ?? '', auth: 'bearer', idempotencyHeader: false, upload: { protocol: 'tus' } },
    ],
  },
};

const config = setups[query.get('setup') ?? 'default'];
if (!config) throw new Error(`No such setup: ${location.search}`);
Outbox.start({ ...config, wasmUrl: '/outbox/outbox.wasm' });
