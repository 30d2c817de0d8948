// @ts-check
// Turns the rounds' figures into the lines of a Markdown table.

import { readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { root } from './lab.js';

/**
 * @typedef {(side: string, figure: string) => number[]} Samples One for each round that the side ran.
 * @typedef {{ work: string, ours: string, other?: string, ratio?: string, target?: string, met?: boolean }} Cells
 * @typedef {(samples: Samples) => Cells | undefined} Line Nothing where its side did not run.
 * @typedef {{ figure?: string, side?: string, beside?: string }} Pair By default 'time', of 'ours' beside 'Workbox'.
 */

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** @param {number} value */
const short = (value) => value.toLocaleString('en', { maximumSignificantDigits: value < 1000 ? 3 : 4 });

/** @param {number[]} values */
function summary(values, unit = 'ms') {
  const spread = values.length > 1 ? `${short(Math.min(...values))}–${short(Math.max(...values))}, ` : '';
  return `${short(median(values))} ${unit} (${spread}n=${values.length})`;
}

/**
 * @param {string} work
 * @param {Pair} pair
 * @param {(ours: number, other: number) => Pick<Cells, 'ratio' | 'target' | 'met'>} judge
 * @returns {Line}
 */
function compare(work, { figure = 'time', side = 'ours', beside = 'Workbox' }, judge) {
  return (samples) => {
    const [ours, other] = [samples(side, figure), samples(beside, figure)];
    if (ours.length === 0) return undefined;
    if (other.length === 0) return { work, ours: summary(ours) };
    return { work, ours: summary(ours), other: `${beside}: ${summary(other)}`, ...judge(median(ours), median(other)) };
  };
}

/** How many times as fast as the other side. @param {string} work @param {Pair & { least?: number }} options */
export function speed(work, { least, ...pair } = {}) {
  return compare(work, pair, (ours, other) => ({
    ratio: `${short(other / ours)}x as fast`,
    ...(least && { target: `at least ${least}x`, met: other / ours >= least }),
  }));
}

/** How many times the other side's time. @param {string} work @param {Pair & { most?: number }} options */
export function cost(work, { most, ...pair } = {}) {
  return compare(work, pair, (ours, other) => ({
    ratio: `${short(ours / other)}x the time`,
    ...(most && { target: `at most ${most}x`, met: ours / other <= most }),
  }));
}

/**
 * The slowest of several sides against the fastest.
 * @param {string} work
 * @param {{ figure: string, sides: string[], most: number }} options
 * @returns {Line}
 */
export function evenness(work, { figure, sides, most }) {
  return (samples) => {
    const ran = sides.filter((side) => samples(side, figure).length > 0);
    const medians = ran.map((side) => median(samples(side, figure)));
    const ratio = Math.max(...medians) / Math.min(...medians);
    return {
      work,
      ours: ran.map((side) => `${side}: ${summary(samples(side, figure))}`).join('; '),
      ratio: ran.length > 1 ? `${short(ratio)}x apart` : undefined,
      target: `at most ${most}x`,
      met: ran.length === sides.length ? ratio <= most : undefined,
    };
  };
}

/**
 * A figure with nothing beside it.
 * @param {string} work
 * @param {{ figure?: string, side?: string, unit?: string, most?: number }} options
 * @returns {Line}
 */
export function alone(work, { figure = 'time', side = 'ours', unit = 'ms', most } = {}) {
  return (samples) => {
    const values = samples(side, figure);
    if (values.length === 0) return undefined;
    const verdict = most && { target: `at most ${most} ${unit}`, met: Math.max(...values) <= most };
    return { work, ours: summary(values, unit), ...verdict };
  };
}

export const tableHead = '| Row | Work | Ours | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|---|';

/** @param {string} row @param {Cells} cells */
export function tableLine(row, { work, ours, other, ratio, target, met }) {
  const verdict = met === undefined ? '' : met ? 'yes' : '**no**';
  return `| ${[`\`${row}\``, work, ours, other, ratio, target, verdict].join(' | ')} |`;
}

/** @param {Iterable<string>} browsers */
export function footnote(browsers) {
  const workbox = JSON.parse(readFileSync(join(root, 'node_modules/workbox-background-sync/package.json'), 'utf8'));
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return [
    'Each figure is the median of n rounds, with the lowest and the highest.',
    `${cpus()[0]?.model}, ${availableParallelism()} cores, ${memory}, ${type()} ${arch()}.`,
    `${[...browsers, `workbox-background-sync ${workbox.version}`, `Node ${process.versions.node}`].join(', ')}.`,
  ].join('\n');
}
