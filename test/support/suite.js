// Topics whose tests share one browser and run side by side, each on its own origin.
//
//   topic('Hooks', () => {
//     inAll('a name', async (t) => {
//       const { site, tab } = await start(t, { route: { beforeSend: (headers) => headers.set('X-A', '1') } });
//     });
//   });
//
// test/worker/index.js loads every topic, once for each browser. To run one alone, by default in Chromium:
//
//   BROWSER=webkit node --test test/worker/hooks.js

import assert from 'node:assert/strict';
import { after, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Profile } from './browser.js';
import { Site } from './site.js';
import { Tab } from './tab.js';
import { until } from './until.js';

// Desktops set BROWSER too, to a program that opens links.
export let browserName = ['firefox', 'webkit'].find((name) => name === process.env.BROWSER) ?? 'chromium';

/** Call before any topic is loaded. */
export function chooseBrowser(name) {
  browserName = name;
}

/** Opens a browser. Left to itself, each would compile or optimise the module anew for every test's origin. */
export function openProfile(prefs, options) {
  return Profile.open(browserName, {
    args: ['--process-per-site'],
    prefs: { 'javascript.options.wasm_optimizingjit': false, ...prefs },
    ...options,
  });
}

const opened = [];
const idle = [];
const lent = new WeakMap();

/** The browser for a test. Stopping a worker in WebKit stops them all, so there no two running tests share one. */
export function sharedProfile(t) {
  if (!lent.has(t)) {
    if (idle.length === 0) idle.push(opened[opened.push(openProfile()) - 1]);
    lent.set(t, idle[0]);
    if (browserName === 'webkit') {
      idle.shift();
      t.after(() => idle.push(lent.get(t)));
    }
  }
  return lent.get(t);
}

after(() => Promise.all(opened.map(async (profile) => (await profile).close())));

const AT_ONCE = 4;
/** The topics that `runTogether` is loading. */
let gathered;
let topicName;

function defineSuite(topics) {
  describe(`The worker (${browserName})`, { concurrency: AT_ONCE }, () => {
    for (const { name, define } of topics) {
      topicName = name;
      define();
    }
  });
}

export function topic(name, define) {
  if (gathered) gathered.push({ name, define });
  else defineSuite([{ name, define }]);
}

/**
 * Runs the topics of these files as one suite, so that a slow test does not hold up the next topic. No test is
 * defined until all have loaded: Node.js runs `after` once those that it knows of are over, or filtered out.
 */
export async function runTogether(files) {
  gathered = [];
  for (const file of files) await import(file);
  defineSuite(gathered);
}

export function inAll(name, run) {
  it(`${topicName}: ${name}`, { timeout: 120_000 }, run);
}

/** For what the other browsers lack, and for rules of the engine that owe nothing to the browser. */
export function inChromium(name, run) {
  if (browserName === 'chromium') inAll(name, run);
}

/** For a test in Chromium that takes a minute by itself. `make soak` runs these. */
export function inSoak(name, run) {
  if (process.env.SOAK) inChromium(name, run);
}

/** For what only WebKit does. */
export function inWebKit(name, run) {
  if (browserName === 'webkit') inAll(name, run);
}

/** For a test that cannot apply to WebKit. The report gives the reason. */
export function exceptInWebKit(reason, name, run) {
  if (browserName === 'webkit') it(`${topicName}: ${name}`, { skip: reason });
  else inAll(name, run);
}

export const QUICK = { baseDelayMs: 40, maxDelayMs: 200, jitter: 0 };
/** No retry comes due while a test runs. */
export const NEVER = { baseDelayMs: 600_000, maxDelayMs: 600_000, jitter: 0 };

/** Route keys under which writes wait for a token. */
export const BEARER = { auth: 'bearer' };
/** Route keys under which a POST is safe to repeat, even before the site has echoed a key. */
export const KEYED = { idempotencyHeader: 'Idempotency-Key' };

/** A value as source. Its functions will run in the worker, so they must be arrows that close over nothing. */
export function source(value) {
  if (typeof value === 'function') return String(value);
  if (Array.isArray(value)) return `[${value.map(source)}]`;
  if (value?.constructor !== Object) return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${source(item)}`)}}`;
}

/** The host worker's own message, by which `inWorker` runs a function there. */
function hostListener() {
  self.seen = [];
  self.addEventListener('message', (event) => {
    if (event.data?.type !== 'HOST_RUN') return;
    const run = async () => new Function(`return ${event.data.code}`)()(event.data.argument);
    const reply = (fields) => event.ports[0].postMessage({ type: 'RAN', ...fields });
    event.waitUntil(
      run().then(
        (value) => reply({ value }),
        (error) => reply({ type: 'ERROR', message: `${error}` }),
      ),
    );
  });
}

/** Runs a function in the tab's worker, where `self.seen` is a list for hooks to fill. */
export async function inWorker(tab, run, argument) {
  return (await tab.tell('HOST_RUN', { code: String(run), argument })).value;
}

/**
 * Starts a site with one route, /api/, and opens a controlled tab on it. Other options are the Site's.
 * @param options.route more keys for that route
 * @param options.config more keys for the config
 * @param options.setUp runs in the worker's script, before `Outbox.start`
 * @param options.signIn the fields of a first SET_TOKEN, or null for none
 * @param options.profile a browser other than the shared one
 * @returns the site, the tab, and `open()` for another tab
 */
export async function start(t, options = {}) {
  const { route, config, setUp = () => {}, signIn = { token: 'T1' }, register, profile, ...siteOptions } = options;
  const site = await Site.start(t, {
    config: source({ routes: [{ prefix: '/api/', ...route }], retry: QUICK, ...config }),
    script: `(${hostListener})();\n(${setUp})();`,
    ...siteOptions,
  });
  const open = async (tabOptions) => Tab.open(t, profile ?? (await sharedProfile(t)), site, tabOptions);
  const tab = await open({ register });
  if (signIn && register !== false) await tab.tell('SET_TOKEN', signIn);
  return { site, tab, open };
}

/** Runs in the worker. Puts its wall clock `ms` from the true time, until it stops. */
export function skewClock(ms) {
  self.TrueDate ??= Date;
  const now = () => self.TrueDate.now() + ms;
  self.Date = class extends self.TrueDate {
    static now = now;
    constructor(...args) {
      super(...(args.length > 0 ? args : [now()]));
    }
  };
}

/** Replaces the worker with one whose script has one more line, and waits until that one has installed. */
export async function deploy(site, tab, line) {
  site.script += `\n${line}`;
  await tab.page.evaluate(async () => {
    const registration = await navigator.serviceWorker.ready;
    await registration.update();
    const { installing } = registration;
    if (installing) await new Promise((resolve) => installing.addEventListener('statechange', resolve));
  });
}

/** Waits until no deployed worker is waiting. Chromium can miss that the old one is idle, until it has another event. */
export function takenOver(tab) {
  return until(async () => {
    await sleep(200);
    return tab.page.evaluate(async () => {
      const { active, waiting } = await navigator.serviceWorker.ready;
      if (waiting) active.postMessage('nudge');
      return !waiting;
    });
  });
}

/** Starts the worker afresh, as if that many days had passed. */
export async function restartLater(site, tab, days) {
  await deploy(site, tab, `(${skewClock})(${days * 86_400_000}); self.skipWaiting();`);
  await takenOver(tab);
}

/** A route to another origin, which gets the token and the idempotency key. */
export function routeTo(site, keys) {
  return { prefix: `${site.url}/api/`, ...BEARER, ...KEYED, ...keys };
}

/** An unsigned JWT, which is all that the outbox can tell of any. */
export function jwt(claims) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  return `${part({ alg: 'HS256' })}.${part({ iss: 'test', ...claims })}.c2lnbmF0dXJl`;
}

export const texts = (arrivals) => arrivals.map(({ text }) => text);
export const lines = (arrivals) => arrivals.map(({ method, path, text }) => `${method} ${path} ${text}`.trim());
export const tokens = (arrivals) => arrivals.map(({ headers }) => headers.authorization);
export const keyCount = (arrivals) => new Set(arrivals.map(({ key }) => key)).size;

/** Asserts the named fields, and ignores the others. */
export function assertHas(actual, expected, message) {
  const named = Object.fromEntries(Object.keys(expected).map((key) => [key, actual?.[key]]));
  assert.deepEqual(named, expected, message && `${message}: ${JSON.stringify(actual)}`);
}
