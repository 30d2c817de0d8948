// A site on a fresh loopback port, and so a fresh origin: dist/ under /outbox/, a blank page at /, a worker at
// /sw.js, and an API at every other path.
//
//   const site = await Site.start(t, { config: `{ routes: [{ prefix: '/api/' }] }` });  // closed when `t` ends
//   site.answer(500, { status: 429, headers: { 'Retry-After': '1' } }, CUT_AFTER);     // the next three writes
//   site.rule = ({ path }) => (path === '/api/bad' ? 422 : undefined);                  // any request after those
//   const held = site.hold();  await held.arrived;  held.release(409);                  // the next write waits
//   site.down = true;                                                                   // the API is unreachable
//   site.arrivals, site.effects, site.reads, site.dropped                               // lists of Arrival
//
// An Arrival is { method, path, headers, bytes, text, key, at, closed }. `path` has the query; `key` is unquoted.
// An answer is a status, or { status, headers, body, json, effect, cut, stall, silent }, or a promise of one.
// A write has an effect if its status is 2xx, unless `effect` says otherwise. With no answer given, a POST gets 201
// and others 200, with { id } counting effects from 1. A repeated key has no second effect and gets the same id.
// Each answer echoes the write's key.

import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname } from 'node:path';
import { buffer } from 'node:stream/consumers';

/** The socket is cut with nothing done. */
export const CUT_BEFORE = { cut: true, effect: false };
/** The write takes effect, then the socket is cut. */
export const CUT_AFTER = { cut: true };
/** The write takes effect, and the answer stops halfway through its body. */
export const STALL = { stall: true };
/** The write takes effect, and is never answered. */
export const SILENCE_AFTER = { silent: true };
/** No effect and no answer, ever. */
export const SILENCE = new Promise(() => {});

/** The default config, as source: one bearer route, and retries quick enough for tests. */
export const QUICK_RETRY = 'retry: { baseDelayMs: 40, maxDelayMs: 200, jitter: 0 }';
const DEFAULT_CONFIG = `{ routes: [{ prefix: '/api/' }], ${QUICK_RETRY} }`;

const BLANK_PAGE =
  '<!doctype html><html lang="en"><meta charset="utf-8"><title>Test</title><link rel="icon" href="data:,">';
const TYPES = {
  '.js': 'text/javascript',
  '.wasm': 'application/wasm',
  '.css': 'text/css',
  '.json': 'application/json',
};
const dist = new URL('../../dist/', import.meta.url);

export class Site {
  /** Every write that was read, in order. */
  arrivals = [];
  /** The writes that took effect. */
  effects = [];
  /** Every GET, HEAD and OPTIONS of the API. */
  reads = [];
  /** Requests that met the site while it was down. They have no body. */
  dropped = [];
  /** The path of each file that was asked for. */
  served = [];
  /** True cuts every API request unread; 'all' cuts requests for files too. */
  down = false;
  /** Gives the answer to an API request that `answer` has not scripted, or undefined for the default. */
  rule = () => undefined;

  #script = [];
  #idsByKey = new Map();

  /**
   * Every option is also a property, which a test may change later.
   * @param t the test (or anything with `after`) whose end closes the site; null to call `close` yourself
   * @param options.config source of the argument of `Outbox.start`
   * @param options.script source that the worker runs before `Outbox.start`
   * @param options.files by path: text, bytes, or { status, headers, body }. They win over the built-in files.
   * @param options.headers added to every file
   * @param options.cors true lets other origins use the API; an object replaces some of the CORS headers
   * @param options.keepAlive reuse connections. Off, since a browser silently repeats a write when a reused one dies.
   * @param options.honoursKeys false ignores idempotency keys: none is echoed, and every repeat is a second effect
   */
  static async start(t, options = {}) {
    const defaults = {
      config: DEFAULT_CONFIG,
      script: '',
      files: {},
      headers: {},
      cors: false,
      keepAlive: false,
      honoursKeys: true,
    };
    const site = Object.assign(new Site(), defaults, options);
    site.server = createServer((request, response) => site.#serve(request, response));
    await once(site.server.listen(0, '127.0.0.1'), 'listening');
    site.url = `http://127.0.0.1:${site.server.address().port}`;
    t?.after(() => site.close());
    return site;
  }

  /** Keeps the port, or a later site could get it, and with it this one's worker, database and retries. */
  close() {
    this.server.on('connection', (socket) => socket.destroy()).unref();
    this.server.closeAllConnections();
  }

  /** Scripts the answers to the next writes, one each. A function is called with the Arrival. */
  answer(...answers) {
    this.#script.push(...answers);
  }

  /** Scripts an answer that waits for `release(answer?)`. `arrived` resolves with the Arrival. */
  hold() {
    const held = {};
    const released = new Promise((resolve) => {
      held.release = resolve;
    });
    held.arrived = new Promise((resolve) => {
      this.answer((arrival) => {
        resolve(arrival);
        return released;
      });
    });
    return held;
  }

  async #serve(request, response) {
    if (!this.keepAlive) response.setHeader('Connection', 'close');
    response.setHeader('Cache-Control', 'no-store');
    const { method, url: path, headers } = request;
    const key = headers['idempotency-key']?.replace(/^"|"$/g, '');
    const arrival = { method, path, headers, key, at: Date.now(), closed: false };
    response.on('close', () => {
      arrival.closed = true;
    });

    const file = method === 'GET' && (await this.#file(path.split('?')[0]));
    if (file ? this.down === 'all' : this.down) {
      this.dropped.push(arrival);
      request.socket.destroy();
    } else if (file) {
      this.served.push(path);
      response.writeHead(file.status ?? 200, file.headers).end(file.body);
    } else {
      arrival.bytes = await buffer(request).catch(() => null);
      if (arrival.bytes) await this.#api(arrival, response);
    }
  }

  async #file(path) {
    const found = this.files[path] ?? (await this.#builtInFile(path));
    if (found === undefined) return undefined;
    const file = typeof found === 'string' || Buffer.isBuffer(found) ? { body: found } : found;
    const type = TYPES[extname(path)] ?? 'text/html';
    return { ...file, headers: { 'Content-Type': type, ...this.headers, ...file.headers } };
  }

  async #builtInFile(path) {
    if (path === '/') return BLANK_PAGE;
    if (path === '/sw.js')
      return `importScripts('outbox/outbox-sw.js');\n${this.script}\nOutbox.start(${this.config});`;
    if (!path.startsWith('/outbox/')) return undefined;
    return readFile(new URL(path.slice('/outbox/'.length), dist)).catch(() => ({ status: 404 }));
  }

  async #api(arrival, response) {
    Object.defineProperty(arrival, 'text', { get: () => arrival.bytes.toString() });
    const isWrite = !['GET', 'HEAD', 'OPTIONS'].includes(arrival.method);
    (isWrite ? this.arrivals : this.reads).push(arrival);

    const next = isWrite && this.#script.length > 0 ? this.#script.shift() : this.rule;
    const given = await (typeof next === 'function' ? next(arrival) : next);
    const answer = typeof given === 'number' ? { status: given } : (given ?? {});
    const status = answer.status ?? (arrival.method === 'POST' ? 201 : 200);
    const id = isWrite && (answer.effect ?? status < 300) ? this.#apply(arrival) : undefined;
    if (answer.cut) return void response.socket?.destroy();
    if (answer.silent) return;

    const body = Buffer.from(answer.body ?? JSON.stringify(answer.json ?? { id }));
    if (this.honoursKeys && arrival.key) response.setHeader('Idempotency-Key', arrival.headers['idempotency-key']);
    response.writeHead(status, { 'Content-Type': 'application/json', ...this.#cors(arrival), ...answer.headers });
    if (answer.stall) response.write(body.subarray(0, body.length / 2));
    else response.end(body);
  }

  #apply(arrival) {
    if (this.#idsByKey.has(arrival.key)) return this.#idsByKey.get(arrival.key);
    const id = this.effects.push(arrival);
    if (this.honoursKeys && arrival.key) this.#idsByKey.set(arrival.key, id);
    return id;
  }

  #cors({ headers }) {
    if (!this.cors || !headers.origin) return {};
    return {
      'Access-Control-Allow-Origin': headers.origin,
      'Access-Control-Allow-Methods': 'POST, PUT, PATCH, DELETE',
      'Access-Control-Allow-Headers': headers['access-control-request-headers'] ?? '',
      'Access-Control-Expose-Headers': 'ETag, Idempotency-Key, Location, Retry-After',
      'Access-Control-Max-Age': '0',
      ...this.cors,
    };
  }
}
