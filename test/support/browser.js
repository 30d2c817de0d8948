// Starts, stops and kills real browsers.

import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import puppeteer from 'puppeteer-core';
import { until } from './until.js';
import { WebKitBrowser } from './webkit.js';

const finder = fileURLToPath(new URL('../../scripts/find-browser', import.meta.url));

const chromiumArgs = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-component-update',
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup', // headless, these still cost a renderer each
  // A fresh Chromium can otherwise hold `registration.update()` for a minute.
  '--enable-features=ImprovedStartupBestEffortDelay:StartupDelayFailsafeTimeout/100ms/StartupDelayVisibleTabTimeout/100ms',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

// Lets `stopWorker` ask Firefox's own worker manager.
const firefoxArgs = ['--remote-allow-system-access'];

/** WebKit alone is optional, since not every system can have it. scripts/install-browsers insists on it in CI. */
export function isMissing(name) {
  return name === 'webkit' && spawnSync(finder, [name]).status !== 0 && 'WebKitGTK is not installed.';
}

/** A browser profile on disk, which outlives the processes that open it. */
export class Profile {
  /**
   * @param {'chromium' | 'firefox' | 'webkit'} name
   * @param options.args for Chromium
   * @param options.prefs for Firefox
   * @param options.quotaBytes each origin's storage quota, for WebKit
   * @param options.watchNetwork for a test that sets a page offline
   */
  static async open(name, { args = [], prefs = {}, quotaBytes = '', watchNetwork = false } = {}) {
    const profile = new Profile();
    profile.name = name;
    profile.options = {
      browser: name === 'firefox' ? 'firefox' : 'chrome',
      executablePath: execFileSync(finder, [name], { encoding: 'utf8' }).trim(),
      userDataDir: await mkdtemp(join(tmpdir(), 'outbox-profile-')),
      args: { chromium: [...chromiumArgs, ...args], firefox: [...firefoxArgs], webkit: [`${quotaBytes}`] }[name],
      extraPrefsFirefox: prefs,
      protocolTimeout: 600_000,
      networkEnabled: watchNetwork, // reporting every request costs the browser more than making it
    };
    await profile.start();
    return profile;
  }

  async start() {
    this.browser = await (this.name === 'webkit' ? WebKitBrowser : puppeteer).launch(this.options);
  }

  /** Ends every process of the browser with SIGKILL. `start` brings it back. */
  async kill() {
    const child = this.browser.process();
    const exited = once(child, 'exit');
    process.kill(-child.pid, 'SIGKILL');
    await exited;
  }

  async close() {
    if (this.browser.connected) await this.kill();
    await rm(this.options.userDataDir, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Stops every Service Worker, as the browser may at any time. Chromium only. */
export async function stopWorkers(page) {
  const session = await page.createCDPSession();
  await session.send('ServiceWorker.enable');
  await session.send('ServiceWorker.stopAllWorkers');
  await session.detach();
}

/** Runs `use(session, version)` with what the DevTools protocol knows of the origin's active worker. Chromium only. */
async function withWorker(page, origin, use) {
  const session = await page.createCDPSession();
  const version = {};
  session.on('ServiceWorker.workerVersionUpdated', ({ versions }) => {
    const active = versions.find(
      ({ scriptURL, status }) => scriptURL.startsWith(`${origin}/`) && status === 'activated',
    );
    Object.assign(version, active);
  });
  await session.send('ServiceWorker.enable');
  await until(() => version.versionId);
  await use(session, version);
  await session.detach();
}

/** The id of the worker that holds the outbox's lock, if any does. Firefox gives it a new id at each start. */
function lockHolder(page) {
  return page.evaluate(() => {
    // A test's page may hold that lock itself, so it takes another to learn its own id.
    const ownLock = crypto.randomUUID();
    return navigator.locks.request(ownLock, async () => {
      const { held } = await navigator.locks.query();
      const holderOf = (lock) => held.find(({ name }) => name === lock)?.clientId;
      const holder = holderOf(`wasm-outbox:${location.origin}/`);
      return holder === holderOf(ownLock) ? undefined : holder;
    });
  });
}

/** WebDriver has no command for this, so it does what about:debugging would, in the browser's own window. */
async function stopFirefoxWorker(page) {
  const holder = await lockHolder(page);
  const { connection } = page.browser();
  const { result: tree } = await connection.send('browsingContext.getTree', { 'moz:scope': 'chrome' });
  const { result } = await connection.send('script.evaluate', {
    target: { context: tree.contexts[0].context },
    awaitPromise: true,
    expression: `[...Cc['@mozilla.org/serviceworkers/manager;1'].getService(Ci.nsIServiceWorkerManager)
      .getAllRegistrations().enumerate(Ci.nsIServiceWorkerRegistrationInfo)]
      .find(({ scope }) => scope.startsWith('${new URL(page.url()).origin}/')).activeWorker.terminateWorker()`,
  });
  if (result.type !== 'success') throw new Error(result.exceptionDetails.text);
  // Firefox can fail a fetch that is made while a worker is ending. One that has ended has lost its lock.
  if (holder) await until(async () => (await lockHolder(page)) !== holder);
}

/** Stops the worker of this page's origin alone, so other tests can run beside it. In WebKit it stops every worker. */
export async function stopWorker(page) {
  if (page.browser() instanceof WebKitBrowser) return page.browser().stopWorkers();
  if ((await page.browser().version()).startsWith('firefox')) return stopFirefoxWorker(page);
  return withWorker(page, new URL(page.url()).origin, async (session, { versionId, runningStatus }) => {
    let stopped = runningStatus === 'stopped';
    session.on('ServiceWorker.workerVersionUpdated', ({ versions }) => {
      stopped ||= versions.some((version) => version.versionId === versionId && version.runningStatus !== 'running');
    });
    await session.send('ServiceWorker.stopWorker', { versionId });
    await until(() => stopped);
  });
}

/** Fires Background Sync at the worker of an origin, by default the page's. Chromium only. */
export function dispatchSync(page, tag, origin = new URL(page.url()).origin) {
  return withWorker(page, origin, (session, { registrationId }) => {
    return session.send('ServiceWorker.dispatchSyncEvent', { origin, registrationId, tag, lastChance: false });
  });
}
