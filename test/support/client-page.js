// A page of a Site that uses the outbox through `swManager`.
//
// In the page, `swManager`, `post(path, body)` and `sent` (each message to the worker) are globals.

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const checkout = fileURLToPath(new URL('../../', import.meta.url));

/** A config under which nothing is retried in a test's lifetime unless the page asks. */
export const SLOW_RETRY = `{ routes: [{ prefix: '/api/', auth: 'bearer' }], retry: { baseDelayMs: 600000, maxDelayMs: 600000 } }`;

/** Runs in the page. */
async function equip() {
  window.sent = [];
  if (window.ServiceWorker) {
    const { postMessage } = ServiceWorker.prototype;
    ServiceWorker.prototype.postMessage = function (message, ports) {
      window.sent.push(message);
      postMessage.call(this, message, ports);
    };
  }
  window.post = async (path, body = {}) => {
    const response = await fetch(path, { method: 'POST', body: JSON.stringify(body) });
    return { status: response.status, queued: response.headers.get('Outbox-Queued') };
  };
  window.swManager = (await import('/outbox/outbox-client.js')).swManager;
}

export const loadClient = (page) => page.evaluate(equip);

/** A new tab, closed when `t` ends. `page.errors` collects what its scripts throw. */
export async function openPage(t, profile, url) {
  const page = await profile.browser.newPage();
  t.after(() => page.isClosed() || page.close());
  page.errors = [];
  page.on('pageerror', (error) => page.errors.push(error.message));
  await page.goto(url);
  return page;
}

/** A tab with the client loaded, and nothing registered. */
export async function openClient(t, profile, url) {
  const page = await openPage(t, profile, url);
  await loadClient(page);
  return page;
}

/** A tab that is registered, and signed in as Home with the token T1. */
export async function openSignedIn(t, profile, site) {
  const page = await openClient(t, profile, site.url);
  await page.evaluate(() => Promise.all([swManager.register('/sw.js'), swManager.setToken('T1', 'Home')]));
  return page;
}

/** Calls a method of `swManager`. A rejection comes back as `{ code, message }`. */
export function call(page, method, ...args) {
  return page.evaluate(
    (method, args) => swManager[method](...args).catch(({ code, message }) => ({ code, message })),
    method,
    args,
  );
}

/** Bundles an app's source, in which `wasm-outbox` is the built package. */
export function bundle(source) {
  const esbuild = ['run', 'github.com/evanw/esbuild/cmd/esbuild', '--bundle', '--loader=jsx', '--jsx=automatic'];
  return execFileSync('go', esbuild, { cwd: checkout, input: source, maxBuffer: 1e8 });
}
