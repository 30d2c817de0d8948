// Three tabs write to the demo's server while workers stop, browsers and servers are killed, a release is
// deployed, tokens expire and a fifth of the answers are faulty. A seed draws the schedule; the races are real.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Profile, stopWorker } from '../support/browser.js';
import { NotebookServer } from '../support/notebook-server.js';
import { until } from '../support/until.js';
import { deploy } from './app.js';
import { check, wasAccepted } from './check.js';

const TABS = ['a', 'b', 'c'];
const FAULTY_SHARE = 0.2;
const TOKEN_LIFETIME = '2s';
const CATCH_UP_MS = 60_000;

/**
 * @typedef {object} Plan
 * @property {'chromium' | 'firefox' | 'webkit'} browser
 * @property {number} seed
 * @property {number} writes
 * @property {{ stopWorker?: number, killBrowser?: number, restartServer?: number, updateWorker?: number }} blows
 * @property {number} limitMs The run fails if it takes longer.
 * @property {object} [route] More keys for the worker's route.
 */

/** @param {Plan} plan */
export async function soak(plan) {
  const began = Date.now();
  const run = new Run(plan);
  const troubles = [];
  try {
    await run.open();
    const limit = sleep(plan.limitMs, undefined, { ref: false }).then(() => {
      throw new Error(`not finished in ${plan.limitMs} ms`);
    });
    await Promise.race([run.play(), limit]).catch((error) => troubles.push(`stalled: ${error.message}`));
    await run.tallyFaults();
    await run.readEffects();
  } finally {
    await run.close();
  }
  const { ledger, effects, tally } = run;
  const count = (which) => ledger.filter(which).length;
  return {
    violations: [...troubles, ...check(ledger, effects, plan.browser !== 'chromium')],
    figures: {
      writes: ledger.length,
      queued: count(({ status }) => status === 202),
      answered: count((entry) => wasAccepted(entry) && entry.status !== 202),
      errored: count(({ status }) => status === 0),
      passedBy: count(({ status }) => status === 401),
      killed: count(({ status }) => status === null),
      effects: effects.length,
      ...tally,
      seconds: Math.round((Date.now() - began) / 1000),
    },
  };
}

class Run {
  /** @type {import('./check.js').Entry[]} */
  ledger = [];
  /** @type {string[]} */
  effects = [];
  tally = { attempts: 0, faulty: 0, tokens: 0, stopWorker: 0, killBrowser: 0, restartServer: 0, updateWorker: 0 };
  #draws = 0;
  #stopsBegun = 0;
  #stopsEnded = 0;
  /** The feed begins with the note that each tab edits. */
  #cursor = TABS.length;

  /** @param {Plan} plan */
  constructor(plan) {
    this.plan = plan;
  }

  /** A whole number below `bound`. */
  #draw(bound) {
    return (
      createHash('sha256')
        .update(`${this.plan.seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() % bound
    );
  }

  async open() {
    this.folder = await mkdtemp(join(tmpdir(), 'outbox-soak-'));
    await deploy(this.folder, 0, this.plan.route);
    this.server = await NotebookServer.open({ web: this.folder, tokenLifetime: TOKEN_LIFETIME });
    for (const text of TABS) await this.server.call('POST', '/api/notes', { text });
    await this.#startFaults();
    this.profile = await Profile.open(this.plan.browser);
    await this.#openTabs();
    await this.pages[0].evaluate(() => window.signIn());
  }

  async close() {
    await this.profile?.close();
    await this.server?.close();
    await rm(this.folder, { recursive: true, force: true });
  }

  /** One round for each blow, which lands somewhere among the round's writes, and a last one with none. */
  async play() {
    const blows = Object.entries(this.plan.blows).flatMap(([blow, times]) => Array(times).fill(blow));
    const rounds = blows.length + 1;
    for (let round = 1; round <= rounds; round++) {
      const upTo = Math.round((this.plan.writes * round) / rounds);
      const strikeAt = upTo - this.#draw(Math.ceil(this.plan.writes / rounds));
      const writing = Promise.all(this.pages.map((page, tab) => this.#write(page, tab, upTo)));
      if (blows.length > 0) {
        const [blow] = blows.splice(this.#draw(blows.length), 1);
        await until(() => this.ledger.length >= strikeAt, CATCH_UP_MS);
        await this[blow]();
        this.tally[blow]++;
      }
      await writing;
      // Callers outrun delivery. Pauses make the blows meet short backlogs as well as long ones.
      if (this.#draw(4) === 0) await this.#catchUp();
    }
    await this.#catchUp();
    // A second effect could still be on its way.
    await until(async () => (await this.pages[0].evaluate(() => window.held())) === 0, CATCH_UP_MS);
  }

  async #write(page, tab, upTo) {
    while (this.ledger.length < upTo) {
      const entry = { text: `${TABS[tab]} ${this.ledger.length}`, status: null };
      const target = this.ledger.push(entry) % 5 === 0 ? ['PUT', `/api/notes/${tab + 1}`] : ['POST', '/api/notes'];
      const stopsBefore = this.#stopsEnded;
      const answer = await page.evaluate((args) => window.write(...args), [...target, entry.text]).catch(() => null);
      if (!answer) return; // The browser was killed.
      entry.status = answer.status;
      entry.sentTwice = this.plan.browser === 'webkit' && this.#stopsBegun > stopsBefore;
      this.tally.tokens += answer.tokens;
    }
  }

  /** Only the server is watched, so nothing here wakes the outbox. */
  async #catchUp() {
    const owed = new Set(this.ledger.filter(wasAccepted).map(({ text }) => text));
    const allArrived = async () => {
      await this.readEffects();
      for (const text of this.effects) owed.delete(text);
      return owed.size === 0 || sleep(50, false);
    };
    allArrived.toString = () => 'every accepted write has arrived';
    await until(allArrived, CATCH_UP_MS);
  }

  async readEffects() {
    const changes = await this.server.changes('home', this.#cursor);
    this.#cursor += changes.length;
    this.effects.push(...changes.map(({ text }) => text));
  }

  async #openTabs() {
    const pages = [];
    for (const _ of TABS) {
      const page = await this.profile.browser.newPage();
      await page.goto(`${this.server.origin}/`);
      await page.evaluate(() => window.ready);
      pages.push(page);
    }
    this.pages = pages;
  }

  #startFaults() {
    return this.server.setFaults({ share: FAULTY_SHARE, seed: this.#draw(2 ** 31) });
  }

  async tallyFaults() {
    const { writes, spoiled } = await this.server.getFaults();
    this.tally.attempts += writes;
    this.tally.faulty += spoiled;
  }

  async stopWorker() {
    this.#stopsBegun++;
    await stopWorker(this.pages[0]);
    this.#stopsEnded++;
  }

  async killBrowser() {
    await this.profile.kill();
    await this.profile.start();
    await this.#openTabs();
  }

  async restartServer() {
    await this.tallyFaults();
    await this.server.kill();
    await sleep(this.#draw(300));
    await this.server.start();
    await this.#startFaults();
  }

  async updateWorker() {
    const release = this.tally.updateWorker + 1;
    await deploy(this.folder, release, this.plan.route);
    const [page] = this.pages;
    await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
    const replaced = () =>
      page.evaluate(async () => {
        const { installing, waiting } = await navigator.serviceWorker.ready;
        return !installing && !waiting;
      });
    // Chromium stops the old worker to make way, but a request at that moment starts it again, and then it stays.
    await until(replaced, 2000).catch(() => until(async () => (await replaced()) || this.stopWorker(), CATCH_UP_MS));
    assert.equal(await page.evaluate(async () => (await fetch('/release')).text()), String(release));
  }
}
