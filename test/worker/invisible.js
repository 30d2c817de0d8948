// Makes the same generated requests with the outbox and with no worker, and compares what the page and the server saw.
//
// A browser changes some things for any worker that answers a request. So a third page has a worker that merely
// forwards, and a value may be that page's instead. SEED=2 in the environment draws other requests.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { generate, makeAll } from '../fixtures/exchanges.js';
import { addNoise, noise } from '../fixtures/noise.js';
import { Site } from '../support/site.js';
import { browserName, inAll, sharedProfile, topic } from '../support/suite.js';
import { Tab } from '../support/tab.js';

const SEED = process.env.SEED ?? '1';
/** For each of two origins. The other browsers take twice as long over each. */
const COUNT = browserName === 'chromium' ? 120 : 60;

/** All sites share their cookies, so this one has a path that no other test uses. */
const COOKIE = { 'Set-Cookie': 'invisible=1; Path=/data' };

const FORWARDER = `
  addEventListener('message', (event) => event.waitUntil(clients.claim()));
  addEventListener('fetch', (event) => event.request.method === 'GET' || event.respondWith(fetch(event.request)));`;

/** A body of many bytes begins a stream, since a browser may hold back a few to sniff their type. */
const FIRST_CHUNK_BYTES = 2000;

/** The API of one page. It answers each exchange as generated, and notes what arrives for it. */
class Api {
  #ends = new EventEmitter().setMaxListeners(0);

  constructor(exchanges) {
    this.exchanges = exchanges;
    this.arrivals = exchanges.map(() => []);
  }

  /** A Site cannot stream or choose its status text, so this takes the API's paths over. */
  mount(site) {
    const [serveFile] = site.server.listeners('request');
    site.server.removeAllListeners('request').on('request', (request, response) => {
      const [, first, n] = request.url.split('/');
      response.sendDate = false;
      response.setHeader('Connection', 'close');
      if (first === 'end') {
        this.#ends.emit(n);
        response.end();
      } else if (first === 'data') this.#serve(n, request, response);
      else serveFile(request, response);
    });
  }

  async #serve(n, request, response) {
    const { method, url, headers } = request;
    response.setHeaders(corsHeaders(headers));
    const bytes = await buffer(request).catch(() => Buffer.from('cut off'));
    const isProbe = method === 'HEAD' && !n;
    if (isProbe) return void response.writeHead(404).end();
    if (method === 'OPTIONS') return void response.writeHead(204).end();
    this.arrivals[n].push(describeArrival(request, bytes));

    const { answer } = this.exchanges[n];
    if (answer.redirect && !url.endsWith('/moved'))
      return void response.writeHead(answer.redirect, { Location: `/data/${n}/moved` }).end();
    await respond(response, answer, once(this.#ends, n));
  }
}

function corsHeaders({ origin = '*', 'access-control-request-headers': asked = '' }) {
  return new Headers({
    'Access-Control-Allow-Origin': origin,
    'Access-Control-Allow-Credentials': 'true',
    'Access-Control-Allow-Methods': 'POST, PUT, PATCH, DELETE',
    'Access-Control-Expose-Headers': 'ETag, Link',
    ...(asked && { 'Access-Control-Allow-Headers': asked }),
  });
}

async function respond(response, { status, statusText, headers, type, text, size, delivery }, askedForEnd) {
  const body = Buffer.from(text ?? noise(size));
  const all = { ...headers, ...(type && { 'Content-Type': type }) };
  if (delivery === 'whole') response.writeHead(status, statusText, { ...all, 'Content-Length': body.length }).end(body);
  else if (delivery === 'gzip')
    response.writeHead(status, statusText, { ...all, 'Content-Encoding': 'gzip' }).end(gzipSync(body));
  else {
    response.writeHead(status, statusText, all).write(Buffer.concat([body, Buffer.alloc(FIRST_CHUNK_BYTES, ' ')]));
    await askedForEnd;
    if (delivery === 'cut') response.destroy();
    else response.end('\n');
  }
}

/** Leaves out a form's boundary, which is random, other tests' cookies, and a key that the outbox added. */
function describeArrival({ method, url, headers: given }, bytes) {
  const headers = { ...given };
  if (!headers['idempotency-key']?.startsWith('own-key')) delete headers['idempotency-key'];
  headers.cookie = headers.cookie?.match(/invisible=1/)?.[0];
  // Chromium's client hints go only with the page's very request. No script may set them, so a stored write has none.
  for (const hint of ['sec-ch-ua', 'sec-ch-ua-mobile', 'sec-ch-ua-platform']) delete headers[hint];
  // In HTTP, a request with no length has an empty body.
  if (headers['content-length'] === '0' && !['POST', 'PUT'].includes(method)) delete headers['content-length'];
  let text = bytes.toString('latin1');
  const boundary = /^--(\S+)\r\nContent-Disposition/.exec(text)?.[1];
  if (boundary) {
    assert.equal(Number(headers['content-length']), bytes.length);
    text = text.replaceAll(boundary, 'boundary');
    headers['content-type'] &&= headers['content-type'].replace(boundary, 'boundary');
    delete headers['content-length'];
  }
  return { method, url, headers, body: `${text.length} bytes, ${createHash('sha256').update(text).digest('hex')}` };
}

/** Gives each leaf of a value under its path, such as `page.headers.etag`. */
function leaves(value, path) {
  if (typeof value !== 'object' || value === null) return [[path, value]];
  return Object.entries(value).flatMap(([key, item]) => leaves(item, `${path}.${key}`));
}

/** Resolves with the leaves of what the page and the server saw, for each exchange. */
async function observe(t, exchanges, worker, isCrossOrigin) {
  const api = new Api(exchanges);
  const site = await Site.start(t, { files: worker === 'forwarder' ? { '/sw.js': FORWARDER } : {}, headers: COOKIE });
  const apiSite = isCrossOrigin ? await Site.start(t) : site;
  for (const each of new Set([site, apiSite])) api.mount(each);
  const origin = isCrossOrigin ? apiSite.url : '';
  site.config = `{ routes: [{ prefix: '${origin}/data/' }] }`;

  const tab = await Tab.open(t, await sharedProfile(t), site, { register: worker !== 'none' });
  await addNoise(tab);
  const page = await tab.page.evaluate(makeAll, exchanges, origin);
  const held = worker === 'outbox' ? await tab.list() : [];

  const withoutPorts = (json) =>
    JSON.parse(json.replaceAll(new URL(site.url).host, 'site').replaceAll(new URL(apiSite.url).host, 'api'));
  const server = withoutPorts(JSON.stringify(api.arrivals));
  return withoutPorts(page).map((seen, n) => {
    if (!seen) return undefined;
    const left = held.find(({ url }) => url.includes(`/data/${n}/`));
    return Object.fromEntries([...leaves(seen, 'page'), ...leaves(server[n], 'server'), ['left', left?.state]]);
  });
}

async function compare(t, isCrossOrigin) {
  const exchanges = generate(`${SEED} ${isCrossOrigin}`, COUNT);
  const [bare, forwarded, ours] = await Promise.all(
    ['none', 'forwarder', 'outbox'].map((worker) => observe(t, exchanges, worker, isCrossOrigin)),
  );
  const differences = [];
  const browsersOwn = new Set();
  for (const [n, exchange] of exchanges.entries()) {
    if (!ours[n]) continue;
    const lines = [];
    for (const path of Object.keys({ ...bare[n], ...ours[n] })) {
      if (ours[n][path] === bare[n][path]) continue;
      if (ours[n][path] === forwarded[n][path]) browsersOwn.add(path);
      else lines.push(`  ${path} is ${JSON.stringify(ours[n][path])}, not ${JSON.stringify(bare[n][path])}`);
    }
    if (lines.length > 0) differences.push([JSON.stringify(exchange), ...lines].join('\n'));
  }
  t.diagnostic(`Any worker changes: ${[...browsersOwn].join(', ') || 'nothing'}`);
  assert.equal(differences.length, 0, `${differences.length} exchanges differ:\n${differences.join('\n')}`);

  const share = (path) => ours.filter((seen) => seen[path]).length / COUNT;
  assert.ok(share('page.status') > 0.7 && share('page.beganEarly') > 0.1 && share('server.1.url') > 0.05);
}

topic('Invisible online', () => {
  inAll('the page and its own server see what they would without the outbox', (t) => compare(t, false));
  inAll('the page and a server of another origin see what they would without the outbox', (t) => compare(t, true));
});
