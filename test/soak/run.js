// The full browser soak: each mode in each browser. `USAGE` has the options.

import { parseArgs } from 'node:util';
import { isMissing } from '../support/browser.js';
import { soak } from './soak.js';

const USAGE =
  'usage: node test/soak/run.js [--seed N] [--browser chromium|firefox|webkit] [--mode keys|no-keys|outages] [--writes N]';

const MINUTE = 60_000;

const PLANS = {
  chromium: {
    writes: 10_000,
    blows: { stopWorker: 200, killBrowser: 20, restartServer: 10, updateWorker: 1 },
    limitMs: 25 * MINUTE,
  },
  firefox: {
    writes: 1500,
    blows: { stopWorker: 30, killBrowser: 4, restartServer: 3, updateWorker: 1 },
    limitMs: 8 * MINUTE,
  },
  webkit: {
    writes: 1500,
    blows: { stopWorker: 30, killBrowser: 4, restartServer: 3, updateWorker: 1 },
    limitMs: 8 * MINUTE,
  },
};

/** What each mode changes in a browser's plan. */
const MODES = {
  keys: {},
  'no-keys': {
    ignoresKeys: true,
    writes: 1000,
    blows: { stopWorker: 20, killBrowser: 2, restartServer: 2, updateWorker: 1 },
  },
  outages: { ignoresKeys: true, onlyOutages: true, writes: 1000, blows: { longOutage: 2, flap: 8 } },
};

/** Against a server that ignores keys, these are also given for each 1,000 writes. */
const PRICES = ['duplicates', 'repeatedPuts', 'unconfirmed', 'errored'];

const LABELS = {
  writes: 'writes',
  queued: '  got 202',
  answered: "  got the server's answer",
  errored: '  got a network error',
  passedBy: '  passed the worker by, and got 401',
  killed: '  died with the browser',
  unconfirmed: 'queued writes left unconfirmed',
  effects: 'effects on the server',
  duplicates: '  duplicates of a POST',
  repeatedPuts: '  repeats of a PUT',
  attempts: 'attempts that reached it',
  faulty: '  met a fault',
  tokens: 'tokens fetched, at least',
  stopWorker: 'stopped workers',
  killBrowser: 'killed browsers',
  restartServer: 'killed servers',
  updateWorker: 'worker updates',
  longOutage: 'long outages',
  flap: 'spells of flapping',
  seconds: 'seconds',
};

const text = { type: 'string' };
const { values } = parseArgs({ options: { seed: { ...text, default: '1' }, browser: text, mode: text, writes: text } });
const seed = Number(values.seed);
const browsers = values.browser ? [values.browser] : Object.keys(PLANS);
const modes = values.mode ? [values.mode] : Object.keys(MODES);
const areKnown =
  browsers.every((name) => Object.hasOwn(PLANS, name)) && modes.every((name) => Object.hasOwn(MODES, name));
if (!Number.isInteger(seed) || !areKnown || !/^[1-9]\d*$/.test(values.writes ?? '1')) {
  console.error(USAGE);
  process.exit(2);
}

/** Another number of writes gets blows in proportion, and at least one of each kind. */
function scaled(plan, writes) {
  const blows = Object.entries(plan.blows).map(([blow, times]) => [blow, Math.ceil((times * writes) / plan.writes)]);
  return { ...plan, writes, blows: Object.fromEntries(blows) };
}

/** Resolves with whether every promise held. */
async function run(browser, mode) {
  const full = { browser, seed, ...PLANS[browser], ...MODES[mode] };
  const plan = scaled(full, Number(values.writes ?? full.writes));
  const { figures, violations } = await soak(plan);
  for (const [name, label] of Object.entries(LABELS)) {
    const rate = ((1000 * figures[name]) / figures.writes).toFixed(1);
    const price = plan.ignoresKeys && PRICES.includes(name) ? [`(${rate} for each 1,000)`] : [];
    console.log(label.padEnd(40), String(figures[name]).padStart(6), ...price);
  }
  console.log('violations'.padEnd(40), String(violations.length).padStart(6));
  if (violations.length === 0) return true;
  console.error(violations.slice(0, 20).join('\n'));
  const options = `--seed ${seed} --browser ${browser} --mode ${mode} --writes ${plan.writes}`;
  console.error(`The same schedule again: node test/soak/run.js ${options}`);
  return false;
}

let failed = false;
for (const browser of browsers) {
  for (const mode of modes) {
    console.log(`\n${browser}, ${mode}, seed ${seed}`);
    if (!values.browser && isMissing(browser)) console.log('Skipped, since it is not installed.');
    else if (!(await run(browser, mode))) failed = true;
  }
}
process.exit(failed ? 1 : 0);
