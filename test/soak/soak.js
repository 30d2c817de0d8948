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
import { Gateway } from './gateway.js';

const TABS = ['a', 'b', 'c'];
const FAULTY_SHARE = 0.2;
const TOKEN_LIFETIME = '2s';
const CATCH_UP_MS = 60_000;
/** Longer than a caller is kept waiting, and than a hundred retries take. */
const LONG_OUTAGE_MS = 12_000;
const FLAPS = 6;
const BLOWS = ['stopWorker', 'killBrowser', 'restartServer', 'updateWorker', 'longOutage', 'flap'];

/**
 * @typedef {object} Plan
 * @property {'chromium' | 'firefox' | 'webkit'} browser
 * @property {number} seed
 * @property {number} writes
 * @property {Record<string, number>} blows How many of each of `BLOWS`. Outages need `ignoresKeys`.
 * @property {number} limitMs The run fails if it takes longer.
 * @property {boolean} [ignoresKeys] The server ignores idempotency keys. Duplicates are then counted, and allowed.
 * @property {boolean} [onlyOutages] No answer is faulty, so no write may be unconfirmed.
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
  const broken = check(ledger, effects, plan.browser !== 'chromium');
  const repeats = broken.filter((line) => line.startsWith('repeated: '));
  const puts = new Set(ledger.filter(({ method }) => method === 'PUT').map(({ text }) => `repeated: ${text}`));
  // A caller that still waits for an unconfirmed write gets the network error.
  const inDoubt = plan.onlyOutages ? ledger.filter(({ unconfirmed, status }) => unconfirmed || status === 0) : [];
  return {
    violations: [
      ...troubles,
      ...broken.filter((line) => !plan.ignoresKeys || !repeats.includes(line)),
      ...inDoubt.map(({ text }) => `unconfirmed by an outage: ${text}`),
    ],
    figures: {
      writes: ledger.length,
      queued: count(({ status }) => status === 202),
      answered: count((entry) => wasAccepted(entry) && entry.status !== 202),
      errored: count(({ status }) => status === 0),
      passedBy: count(({ status }) => status === 401),
      killed: count(({ status }) => status === null),
      unconfirmed: count(({ unconfirmed }) => unconfirmed),
      effects: effects.length,
      duplicates: repeats.filter((line) => !puts.has(line)).length,
      repeatedPuts: repeats.filter((line) => puts.has(line)).length,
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
  tally = { attempts: 0, faulty: 0, tokens: 0, ...Object.fromEntries(BLOWS.map((blow) => [blow, 0])) };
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
    await deploy(this.folder, 0);
    this.server = await NotebookServer.open({ web: this.folder, tokenLifetime: TOKEN_LIFETIME });
    for (const text of TABS) await this.server.call('POST', '/api/notes', { text });
    if (this.plan.ignoresKeys) this.gateway = await Gateway.open(this.server.origin);
    this.profile = await Profile.open(this.plan.browser);
    await this.#openTabs();
    await this.pages[0].evaluate(() => window.signIn());
    // One sound answer shows the outbox whether the server honours keys.
    await this.#write(this.pages[0], 0, 1);
    await this.#startFaults();
  }

  async close() {
    await this.profile?.close();
    this.gateway?.close();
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
    await until(async () => {
      await this.#settleUnconfirmed();
      return (await this.pages[0].evaluate(() => window.held())) === 0;
    }, CATCH_UP_MS);
  }

  async #write(page, tab, upTo) {
    while (this.ledger.length < upTo) {
      const entry = { text: `${TABS[tab]} ${this.ledger.length}`, status: null };
      const target = this.ledger.push(entry) % 5 === 0 ? ['PUT', `/api/notes/${tab + 1}`] : ['POST', '/api/notes'];
      [entry.method] = target;
      const stopsBefore = this.#stopsEnded;
      const answer = await page.evaluate((args) => window.write(...args), [...target, entry.text]).catch(() => null);
      if (!answer) return; // The browser was killed.
      entry.status = answer.status;
      entry.sentTwice = this.plan.browser === 'webkit' && this.#stopsBegun > stopsBefore;
      this.tally.tokens += answer.tokens;
    }
  }

  /** Does as an app would: looks for each unconfirmed write on the server, and confirms or retries it. */
  async #settleUnconfirmed() {
    if (!this.plan.ignoresKeys) return;
    const [page] = this.pages;
    for (const { id, text } of await page.evaluate(() => window.unconfirmed())) {
      this.ledger.find((entry) => entry.text === text).unconfirmed = true;
      await this.readEffects();
      await page.evaluate((args) => window.settle(...args), [id, this.effects.includes(text)]);
    }
  }

  /** Where the server honours keys, only it is watched, so nothing here wakes the outbox. */
  async #catchUp() {
    const owed = new Set(this.ledger.filter(wasAccepted).map(({ text }) => text));
    const allArrived = async () => {
      await this.#settleUnconfirmed();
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
      await page.goto(`${(this.gateway ?? this.server).origin}/`);
      await page.evaluate(() => window.ready);
      pages.push(page);
    }
    this.pages = pages;
  }

  #startFaults() {
    return this.server.setFaults({ share: this.plan.onlyOutages ? 0 : FAULTY_SHARE, seed: this.#draw(2 ** 31) });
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

  async #outage(ms) {
    this.gateway.goDown();
    await sleep(ms);
    this.gateway.comeUp();
  }

  longOutage() {
    return this.#outage(LONG_OUTAGE_MS);
  }

  /** An outage that ends before a probe can meet it is a cut connection, so each of these lasts some time. */
  async flap() {
    for (let i = 0; i < FLAPS; i++) {
      await this.#outage(400 + this.#draw(400));
      await sleep(20 + this.#draw(400));
    }
  }

  async updateWorker() {
    const release = this.tally.updateWorker + 1;
    await deploy(this.folder, release);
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
