// What MDN's compat data says about the oldest browsers that the project supports.

import { createRequire } from 'node:module';

/** @typedef {import('@mdn/browser-compat-data').Identifier} Feature */
/** @typedef {{name: string, missingFrom: string[]}} Finding */

/** @type {import('@mdn/browser-compat-data').CompatData} */
export const data = createRequire(import.meta.url)('@mdn/browser-compat-data');

/** cmd/build gives esbuild the same versions. */
const OLDEST = /** @type {const} */ ([
  ['safari', 16.4],
  ['chrome', 111],
  ['firefox', 115],
]);

/**
 * Judges a name by the features that it may stand for. A browser lacks it if it has none of them.
 * @param {string} name
 * @param {(Feature | undefined)[]} candidates
 * @returns {Finding[]} One finding, or none if every browser has it or MDN does not know it.
 */
export function judge(name, candidates) {
  const known = candidates.filter((feature) => feature?.__compat);
  if (known.length === 0) return [];
  const missingFrom = OLDEST.filter(([browser, version]) => !known.some((feature) => has(browser, version, feature)));
  return missingFrom.length > 0 ? [{ name, missingFrom: missingFrom.map((oldest) => oldest.join(' ')) }] : [];
}

/**
 * @param {import('@mdn/browser-compat-data').BrowserName} browser
 * @param {number} version
 * @param {Feature | undefined} feature
 */
function has(browser, version, feature) {
  return [feature?.__compat?.support[browser] ?? []].flat().some((support) => {
    if (support.flags || support.prefix || support.alternative_name) return false;
    return number(support.version_added) <= version && !(number(support.version_removed) <= version);
  });
}

/**
 * Versions look like "16.4" or "≤79". Anything else, such as false or "preview", gives NaN.
 * @param {unknown} version
 */
function number(version) {
  return Number.parseFloat(String(version).replace('≤', ''));
}
