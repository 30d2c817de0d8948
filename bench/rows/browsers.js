// @ts-check
// Storing and sending in the other browsers.

import { speed } from '../report.js';
import { both, checkSent, warmUp } from './row.js';

/** @import { Row, Side } from './row.js' */

/** @type {Side['run']} */
async function storeThenSend(trial) {
  await warmUp(trial);
  await trial.do('prepare', { count: 80 });
  await trial.record('one', () => trial.do('writeInTurn'));
  await trial.do('prepare', { count: 200 });
  await trial.record('many', () => trial.do('writeTogether'));
  await trial.do('checkStored', trial.reorders);
  await trial.record('send', () => trial.do('send'));
  await checkSent(trial);
}

/** @param {NonNullable<Row['browser']>} browser @param {string} title @returns {Row} */
const row = (browser, title) => ({
  name: browser,
  rounds: 3,
  browser,
  sides: both(storeThenSend),
  lines: Object.entries({ one: 'store one write', many: 'store 200 at once', send: 'send 280 in one lane' }).map(
    ([figure, work]) => speed(`${title}: ${work}`, { figure, least: 0.9 }),
  ),
});

export const browsers = [row('firefox', 'Firefox'), row('webkit', 'WebKit')];
