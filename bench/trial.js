// @ts-check
// One side's turn in one round: a new origin, its worker and a page that it controls.

import { setTimeout as sleep } from 'node:timers/promises';
import { stopWorkers } from '../test/support/browser.js';
import { until } from '../test/support/until.js';
import { profileWorker } from './profile.js';
import { median } from './report.js';
import { throttle } from './throttle.js';

/** @import { Browser, Page } from 'puppeteer-core' */
/** @typedef {typeof import('./page/actions.js')} Actions */

export const scripts = {
  ours: '/worker/ours.js',
  workbox: '/bundled/workbox.js',
  forward: '/worker/forward.js',
  listener: '/worker/listener.js',
};

/**
 * Runs an export of page/actions.js in the page.
 * @template {keyof Actions} K
 * @param {Page} page
 * @param {K} action
 * @param {Parameters<Actions[K]>} args
 * @returns {Promise<Awaited<ReturnType<Actions[K]>>>}
 */
export function act(page, action, ...args) {
  const call = `import('/page/actions.js').then((actions) => actions.${action}(...${JSON.stringify(args)}))`;
  return /** @type {Promise<any>} */ (page.evaluate(call));
}

export class Trial {
  /** What was measured, by name. @type {Record<string, number>} */
  figures = {};
  /** Where to upload, in a row that asks for it. @type {import('./page/upload.js').Tus | undefined} */
  tus;
  /** Whether writes that are made at once may be stored in any order. */
  reorders = false;
  /** Counts from 0, and seeds the work that differs between rounds. */
  round = 0;
  /** How many times slower the browser runs in each timed part. */
  slowdown = 1;
  /** @type {Page[]} */
  #tabs = [];
  #browser;
  #origin;
  #profileName;

  /** @param {Browser} browser @param {string} origin @param {string} [profileName] Profiles each timed part. */
  constructor(browser, origin, profileName) {
    this.#browser = browser;
    this.#origin = origin;
    this.#profileName = profileName;
  }

  /** The first tab, which makes the writes. */
  get page() {
    return /** @type {Page} */ (this.#tabs[0]);
  }

  async openTab() {
    const page = await this.#browser.newPage();
    this.#tabs.push(page);
    await page.goto(this.#origin);
    return page;
  }

  /** @param {string} script */
  async install(script) {
    await this.do('install', script);
    await this.page.goto(`${this.#origin}/?controlled`);
  }

  /** @template {keyof Actions} K @param {K} action @param {Parameters<Actions[K]>} args */
  do(action, ...args) {
    return act(this.page, action, ...args);
  }

  /** Keeps the time that `work` reports. @param {string} figure @param {() => Promise<number>} work */
  async record(figure, work) {
    const name = this.#profileName;
    const finish = name && (await profileWorker(this.#browser, this.#origin, `${name}-${figure}`));
    const release = this.slowdown > 1 && (await this.#slowDown());
    try {
      this.figures[figure] = await work();
    } finally {
      if (release) await release();
    }
    if (finish) await finish();
  }

  /** Slows the browser, and sees that a loop in the worker is slowed to within a quarter of what was asked. */
  async #slowDown() {
    const spin = async () => median([await this.do('spin'), await this.do('spin'), await this.do('spin')]);
    // The machine's own speed may change between the two timings, so one miss is not yet a failure.
    for (let tries = 0; tries < 3; tries++) {
      const free = await spin();
      const release = await throttle(Number(this.#browser.process()?.pid), 1 / this.slowdown);
      this.figures.slowdown = (await spin()) / free;
      if (Math.abs(this.figures.slowdown / this.slowdown - 1) <= 0.25) return release;
      await release();
    }
    throw new Error(`The worker was slowed ${this.figures.slowdown?.toFixed(1)} times, and not ${this.slowdown}`);
  }

  /** Stops the worker once it has had time to go idle, and sees that it stays stopped. Chromium only. */
  async stopWorker() {
    await sleep(100);
    const session = await this.page.createCDPSession();
    let status = '';
    session.on('ServiceWorker.workerVersionUpdated', ({ versions }) => {
      status = versions.find(({ scriptURL }) => scriptURL.startsWith(`${this.#origin}/`))?.runningStatus ?? status;
    });
    await session.send('ServiceWorker.enable');
    await stopWorkers(this.page);
    await until(() => status === 'stopped');
    await sleep(100);
    if (status !== 'stopped') throw new Error('The worker started again by itself');
    await session.detach();
  }

  /** Leaves nothing running that could slow the next trial. @param {boolean} chromium */
  async close(chromium) {
    await this.do('uninstall');
    if (chromium) {
      await stopWorkers(this.page);
      const session = await this.page.createCDPSession();
      await session.send('Storage.clearDataForOrigin', { origin: this.#origin, storageTypes: 'all' });
    }
    for (const page of this.#tabs) await page.close();
  }
}
