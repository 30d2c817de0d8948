// @ts-check
// The benchmark. The tables go to stdout, a row at a time, and progress and profiles to stderr.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { isMissing } from '../test/support/browser.js';
import { NotebookServer } from '../test/support/notebook-server.js';
import { Lab, root } from './lab.js';
import { footnote, tableHead, tableLine } from './report.js';
import { sections } from './rows/index.js';
import { scripts, Trial } from './trial.js';

/** @import { Row, Side } from './rows/row.js' */

const rows = Object.values(sections).flat();

const usage = `Usage: node bench/run.js [options] [row...]

  --rounds N    rounds for every side, in place of each row's own number
  --only A,B    run only the sides with these labels, such as "ours" or "1k,10k"
  --profile     save a CPU profile of the outbox's worker for each timed part, and print its top functions
                (Chromium only; one round, and slower than a plain run)
  --dist DIR    the build to measure (default: dist)

Rows: ${rows.map(({ name }) => name).join(' ')}`;

/** @param {string} problem @returns {never} */
function refuse(problem) {
  console.error(`${problem}\n\n${usage}`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        rounds: { type: 'string' },
        only: { type: 'string' },
        profile: { type: 'boolean' },
        dist: { type: 'string' },
        help: { type: 'boolean', short: 'h' },
      },
    });
  } catch (error) {
    refuse(/** @type {Error} */ (error).message);
  }
}

const { values: options, positionals: names } = readArguments();
if (options.help) {
  console.log(usage);
  process.exit();
}
if (options.rounds !== undefined && !/^[1-9]\d*$/.test(options.rounds)) refuse('--rounds takes a whole number from 1.');
const fixedRounds = options.rounds ? Number(options.rounds) : options.profile ? 1 : undefined;
const only = options.only?.toLowerCase().split(/\s*,\s*/);
const named = names.map((name) => rows.find((row) => row.name === name) ?? refuse(`There is no row "${name}".`));
const chosen = (named.length > 0 ? named : rows)
  .map((row) => ({ ...row, sides: row.sides.filter(({ label }) => !only || only.includes(label.toLowerCase())) }))
  .filter(({ sides }) => sides.length > 0);
if (chosen.length === 0) refuse(`None of these rows has a side labelled "${options.only}".`);
const dist = resolve(options.dist ?? join(root, 'dist'));
if (!existsSync(join(dist, 'outbox.wasm'))) refuse(`${dist} has no outbox.wasm. Run "make build" first.`);

const lab = new Lab(dist);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => lab.close().finally(() => process.exit(1)));

/** @param {Row} row @param {Side} side @param {number} round */
async function runTrial({ name, browser = 'chromium', site = {}, slowdown = 1 }, side, round) {
  const profiled = options.profile && side.worker === 'ours' && browser === 'chromium';
  const origin = await lab.newSite({ ...site, ...side.site });
  const trial = new Trial(await lab.browser(browser), origin, profiled ? `${name}-${side.label}` : undefined);
  await trial.openTab();
  const notes = site.tus ? await NotebookServer.open() : undefined;
  try {
    trial.round = round;
    trial.slowdown = slowdown;
    trial.reorders = side.worker === 'workbox';
    trial.tus = notes && { url: `${notes.origin}/api/photos`, token: await notes.token() };
    const query = new URLSearchParams({
      ...side.query,
      ...(slowdown > 1 && { spin: '' }),
      ...(trial.tus && { tus: trial.tus.url }),
    });
    if (side.worker) await trial.install(`${scripts[side.worker]}?${query}`);
    await side.run(trial);
    return trial.figures;
  } finally {
    await notes?.close();
    await trial.close(browser === 'chromium');
  }
}

/** The figures of each row that has begun. @type {Map<string | undefined, { label: string, figures: Record<string, number> }[]>} */
const resultsByRow = new Map();

/** The sides take turns, and the one that went last in a round goes first in the next. @param {Row} row */
async function runRow(row) {
  /** @param {Side} side */
  const earlier = (side) => resultsByRow.get(side.sameAs)?.filter(({ label }) => label === side.label) ?? [];
  const results = row.sides.flatMap(earlier);
  const sides = row.sides.filter((side) => earlier(side).length === 0);
  resultsByRow.set(row.name, results);
  for (let round = 0; round < (fixedRounds ?? row.rounds); round++) {
    for (const side of round % 2 === 0 ? sides : sides.toReversed()) {
      if (round >= (fixedRounds ?? side.rounds ?? row.rounds)) continue;
      const start = performance.now();
      const figures = await runTrial(row, side, round).catch((cause) => {
        throw new Error(`${side.label}: ${cause.message}`, { cause });
      });
      results.push({ label: side.label, figures });
      const shown = Object.entries(figures).map(([figure, value]) => `${figure} ${value.toFixed(2)}`);
      const seconds = ((performance.now() - start) / 1000).toFixed(1);
      console.error(`${row.name}, round ${round + 1}, ${side.label}: ${shown.join(', ')} (took ${seconds} s)`);
    }
  }
  /** @type {import('./report.js').Samples} */
  const samples = (side, figure) =>
    results.flatMap(({ label, figures }) => (label === side ? (figures[figure] ?? []) : []));
  return row.lines.flatMap((line) => line(samples) ?? []);
}

let lastTitle;
try {
  for (const row of chosen) {
    if (lab.closed) break;
    if (isMissing(row.browser)) {
      console.error(`${row.name} is left out. ${isMissing(row.browser)}`);
      continue;
    }
    const lines = await runRow(row).catch((error) => {
      console.error(`${row.name} failed.`, error);
      process.exitCode = 1;
      return [{ work: `Failed. ${error.message.split('\n')[0]}`, ours: '', met: false }];
    });
    const [title] = Object.entries(sections).find(([, members]) => members.some(({ name }) => name === row.name)) ?? [];
    if (title !== lastTitle) console.log(`\n## ${title}\n\n${tableHead}`);
    lastTitle = title;
    for (const cells of lines) console.log(tableLine(row.name, cells));
  }
} finally {
  await lab.close();
}
console.log(`\n${footnote(lab.versions)}`);
