// A page of a Site that uses the outbox by fetch and raw postMessage alone, and records what the worker tells it.
//
//   const tab = await Tab.open(t, profile, site);               // registers /sw.js, and is controlled; closed with `t`
//   await tab.ask('SET_TOKEN', { token: 'T1' });                // the reply, an ERROR too
//   const { status, json, queued } = await tab.write('POST', '/api/notes', { text: 'a' });   // `queued`: id or null
//   await tab.event('REQUEST_SYNCED', { id: queued });          // waits for the first event with those fields
//   await tab.events('REQUEST_SYNCED');  await tab.list();  await tab.drained();
//
// `tab.page` is Puppeteer's page. In it, `ask(message)`, `write(method, url, body, init)` and `events` are globals.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from './until.js';

const has = (object, fields) => Object.entries(fields).every(([name, value]) => object[name] === value);

/** Runs in the page. */
function equip() {
  const workers = navigator.serviceWorker;
  window.events = [];
  workers.addEventListener('message', ({ data }) => window.events.push(data));
  workers.startMessages();

  window.ask = async (message) => {
    const { port1, port2 } = new MessageChannel();
    (await workers.ready).active.postMessage(message, [port2]);
    return new Promise((resolve) => {
      port1.onmessage = ({ data }) => resolve(data);
    });
  };

  window.write = async (method, url, body, init = {}) => {
    const isJson = body?.constructor === Object || Array.isArray(body);
    const response = await fetch(url, {
      ...init,
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: { ...(isJson && { 'Content-Type': 'application/json' }), ...init.headers },
    });
    const json = await response
      .clone()
      .json()
      .catch(() => null);
    const headers = Object.fromEntries(response.headers);
    return {
      status: response.status,
      headers,
      text: await response.text(),
      json,
      queued: headers['outbox-queued'] ?? null,
    };
  };
}

/** Runs in the page. */
async function register() {
  const workers = navigator.serviceWorker;
  if (workers.controller) return;
  const { installing } = await workers.register('/sw.js');
  await new Promise((resolve, reject) => {
    installing?.addEventListener('statechange', () => {
      if (installing.state === 'redundant') reject(new Error('The worker failed to install'));
    });
    workers.addEventListener('controllerchange', resolve);
    window.ask({ type: 'OUTBOX_CLAIM' });
  });
}

/** Firefox fails to open a tab while the one in front is closing, so tabs open and close in turn. */
let lastTurn = Promise.resolve();

function inTurn(change) {
  const turn = lastTurn.then(change);
  lastTurn = turn.catch(() => {});
  return turn;
}

export class Tab {
  /**
   * @param t the test whose end closes the tab, or null
   * @param options.register false leaves the worker for the test to register
   */
  static async open(t, profile, site, options = {}) {
    const tab = new Tab();
    tab.page = await inTurn(() => profile.browser.newPage());
    t?.after(() => tab.closeForGood());
    await tab.page.goto(`${site.url}/`);
    await tab.page.evaluate(equip);
    if (options.register !== false) await tab.page.evaluate(register);
    return tab;
  }

  /** A worker that is left registered goes on retrying its writes, and slows every later test. */
  async closeForGood() {
    const unregister = async () => (await navigator.serviceWorker.getRegistration())?.unregister();
    if (this.page.browser().connected && !this.page.isClosed()) {
      await Promise.race([this.page.evaluate(unregister).catch(() => {}), sleep(1000)]);
    }
    await this.close();
  }

  async close() {
    await inTurn(() => this.page.browser().connected && !this.page.isClosed() && this.page.close());
  }

  ask(type, fields = {}) {
    return this.page.evaluate((message) => window.ask(message), { type, ...fields });
  }

  /** A plain object or an array is sent as JSON. Resolves with { status, headers, text, json, queued }. */
  write(method, url, body, init) {
    return this.page.evaluate((args) => window.write(...args), [method, url, body ?? null, init ?? {}]);
  }

  /** A write that must get 202. Resolves with its id. */
  async queue(...write) {
    const { status, text, queued } = await this.write(...write);
    assert.equal(status, 202, text);
    return queued;
  }

  /** A message that must not get an ERROR. */
  async tell(type, fields) {
    const reply = await this.ask(type, fields);
    assert.notEqual(reply.type, 'ERROR', reply.message);
    return reply;
  }

  async enqueue(method, url, body, fields) {
    return (await this.tell('ENQUEUE', { method, url, body, ...fields })).id;
  }

  async request(id) {
    return (await this.tell('GET_REQUEST', { id })).request;
  }

  async outcomes() {
    return (await this.tell('GET_OUTCOMES')).outcomes;
  }

  pause() {
    return this.tell('SET_SETTINGS', { paused: true });
  }

  resume() {
    return this.tell('SET_SETTINGS', { paused: false });
  }

  /** The events so far: all, or those of one type that have the given fields. */
  async events(type, fields = {}) {
    const events = await this.page.evaluate(() => window.events);
    return events.filter((event) => !type || has(event, { type, ...fields }));
  }

  event(type, fields) {
    const check = async () => (await this.events(type, fields))[0];
    check.toString = () => `an event ${type} ${JSON.stringify(fields ?? {})}`;
    return until(check);
  }

  async list(options) {
    return (await this.tell('GET_QUEUED_REQUESTS', options)).requests;
  }

  /** Waits until the outbox holds nothing for this account. */
  drained(timeoutMs) {
    return until(async () => (await this.ask('GET_STATUS')).totalQueued === 0, timeoutMs);
  }

  /** Waits until a stored write has the given fields, and resolves with it. */
  async reaches(id, fields) {
    let write;
    const check = async () => {
      write = await this.request(id);
      return has(write, fields);
    };
    check.toString = () => `${JSON.stringify(fields)} in ${JSON.stringify(write)}`;
    await until(check);
    return write;
  }
}
