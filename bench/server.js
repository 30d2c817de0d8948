// @ts-check
// The loopback server, in a process of its own. Each message from the runner opens a site on a new port.

import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { basename, extname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tasks } from './tasks.js';

/**
 * @typedef {object} Site
 * @property {Record<string, string>} folders The files to serve, by the first segment of their URL.
 * @property {number} latencyMs How long each write waits for its answer.
 * @property {boolean} echoesKeys Whether it says that it honours idempotency keys. A repeat fails the round either way.
 * @property {boolean} [listsChange] Whether each answer to a list differs from the one before.
 * @property {{ key: string, cert: string }} [tls] With this, the site speaks HTTP/2 and nothing else.
 *
 * @typedef {import('node:http').IncomingMessage | import('node:http2').Http2ServerRequest} Incoming
 * @typedef {{ status?: number, type?: string, body: string | Buffer }} Answer
 */

/** @type {Record<string, string>} */
const types = { '.js': 'text/javascript', '.wasm': 'application/wasm' };

/** Lists by their length, so that making one is not timed. @type {Map<number, Buffer>} */
const lists = new Map();
let answered = 0;

/** Records of about 200 bytes. @param {number} length */
function listOf(length, changes = false) {
  /** @param {unknown} _ @param {number} i */
  const record = (_, i) => ({
    id: i + 1,
    title: `Record ${i + 1}`,
    text: 'The pump at the north gate was checked, and its seal was replaced. '.repeat(1 + (i % 2)),
    done: i % 3 === 0,
    tags: ['pump', `site-${i % 40}`],
    updatedAt: new Date(1.7e12 + i * 60_000).toISOString(),
  });
  if (!lists.has(length)) lists.set(length, Buffer.from(JSON.stringify(Array.from({ length }, record))));
  const list = /** @type {Buffer} */ (lists.get(length));
  if (changes) list.write(String(answered++ % 10), list.length - 5); // a digit of the last record's time
  return list;
}

/** @param {Site} site @returns {(request: Incoming) => Promise<Answer>} */
function answerer({ folders, latencyMs, listsChange }) {
  /** @type {{ n: number, body: Buffer }[]} */
  const arrivals = [];
  let onArrival = () => {};
  const tasks = new Tasks();

  /** A write takes effect at some point of the wait, so two that overlap may swap. @param {Incoming} request @param {string} [id] */
  async function writeTask(request, id) {
    const text = String(await buffer(request));
    const apply = () => tasks.write(request.method ?? '', id, text, Number(request.headers['x-write']));
    if (latencyMs === 0) return apply();
    const [answer] = await Promise.all([sleep(Math.random() * latencyMs).then(apply), sleep(latencyMs)]);
    return answer;
  }

  /** @param {Incoming} request */
  async function write(request) {
    const n = Number(request.headers['x-write']);
    arrivals.push({ n, body: await buffer(request) });
    onArrival();
    if (latencyMs > 0) await sleep(latencyMs);
    return { status: 201, body: JSON.stringify({ id: `note-${n}` }) };
  }

  /** @param {number} count @returns {Promise<Answer>} */
  function awaitArrivals(count) {
    return new Promise((resolve) => {
      onArrival = () => {
        if (arrivals.length >= count) resolve({ body: '{}' });
      };
      onArrival();
    });
  }

  return async (request) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://site');
    const [, first = '', second, id] = pathname.split('/');
    const name = basename(pathname);
    const isRead = request.method === 'GET' || request.method === 'HEAD';
    if (first === 'api' && second === 'tasks') return isRead ? tasks.read(id) : writeTask(request, id);
    if (first === 'tasks') {
      if (!isRead) for (const task of JSON.parse(String(await buffer(request)))) tasks.add(task);
      return { body: JSON.stringify(tasks) };
    }
    if (first === 'api' && searchParams.has('count'))
      return { body: listOf(Number(searchParams.get('count')), listsChange) };
    if (first === 'api') return isRead ? { body: `{"id":"note-${name}"}` } : write(request);
    if (first === 'arrivals') {
      if (searchParams.has('await')) return awaitArrivals(Number(searchParams.get('await')));
      return { body: JSON.stringify(arrivals.splice(0).map(({ n, body }) => ({ n, body: body.toString() }))) };
    }
    if (first === '') return { type: 'text/html', body: '<!doctype html><link rel="icon" href="data:,"><input>' };
    const folder = folders[first];
    if (!folder) return { status: 404, body: '{}' };
    return { type: types[extname(name)], body: await readFile(join(folder, name)) };
  };
}

// Sites are never closed, so no port, and so no origin's storage, is used twice.
process.on('message', async (/** @type {Site} */ site) => {
  const answer = answerer(site);
  const server = site.tls ? createSecureServer(site.tls) : createServer({ keepAliveTimeout: 60_000 });
  server.on('request', async (request, response) => {
    /** @type {Answer} */
    const { status, type, body } = await answer(request).catch((error) => ({ status: 500, body: String(error) }));
    const key = request.headers['idempotency-key'];
    response.writeHead(status ?? 200, {
      'content-type': type ?? 'application/json',
      'content-length': Buffer.byteLength(body),
      'cache-control': 'no-store',
      'service-worker-allowed': '/',
      ...(site.echoesKeys && key && { 'idempotency-key': key }),
    });
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  process.send?.(`${site.tls ? 'https' : 'http'}://127.0.0.1:${port}`);
});

process.on('disconnect', () => process.exit());
