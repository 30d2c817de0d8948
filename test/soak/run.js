// The full browser soak: node test/soak/run.js [--seed N] [--browser chromium|firefox|webkit]

import { parseArgs } from 'node:util';
import { isMissing } from '../support/browser.js';
import { soak } from './soak.js';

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

const LABELS = {
  writes: 'writes',
  queued: '  got 202',
  answered: "  got the server's answer",
  errored: '  got a network error',
  passedBy: '  passed the worker by, and got 401',
  killed: '  died with the browser',
  effects: 'effects on the server',
  attempts: 'attempts that reached it',
  faulty: '  met a fault',
  tokens: 'tokens fetched, at least',
  stopWorker: 'stopped workers',
  killBrowser: 'killed browsers',
  restartServer: 'killed servers',
  updateWorker: 'worker updates',
  seconds: 'seconds',
};

const { values } = parseArgs({ options: { seed: { type: 'string', default: '1' }, browser: { type: 'string' } } });
const seed = Number(values.seed);
const browsers = values.browser ? [values.browser] : Object.keys(PLANS);
if (!Number.isInteger(seed) || !browsers.every((browser) => Object.hasOwn(PLANS, browser))) {
  console.error('usage: node test/soak/run.js [--seed N] [--browser chromium|firefox|webkit]');
  process.exit(2);
}

let failed = false;
for (const browser of browsers) {
  console.log(`\n${browser}, seed ${seed}`);
  if (!values.browser && isMissing(browser)) {
    console.log('Skipped, since it is not installed.');
    continue;
  }
  const { figures, violations } = await soak({ browser, seed, ...PLANS[browser] });
  for (const [name, label] of Object.entries(LABELS)) console.log(label.padEnd(40), String(figures[name]).padStart(6));
  console.log('violations'.padEnd(40), String(violations.length).padStart(6));
  if (violations.length > 0) {
    failed = true;
    console.error(violations.slice(0, 20).join('\n'));
    console.error(`The same schedule again: node test/soak/run.js --seed ${seed} --browser ${browser}`);
  }
}
process.exit(failed ? 1 : 0);
