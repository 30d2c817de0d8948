// @ts-check
// The other ways in, other bodies and several tabs.

import { alone, speed } from '../report.js';
import { act } from '../trial.js';
import { both, checkSent, fill, ours, warmUp, workbox } from './row.js';

/** @import { Via } from '../page/actions.js' */
/** @import { Batch } from '../page/writes.js' */
/** @import { Row, Side } from './row.js' */

/** @param {Partial<Batch>} batch @param {Via} [via] @returns {Side['run']} */
function storeThenSend({ count = 80, ...shape }, via = 'fetch') {
  return async (trial) => {
    await warmUp(trial, { ...shape, count: Math.ceil(count / 3) }, via);
    await trial.do('prepare', { ...shape, count });
    await trial.record('store', () => trial.do('writeInTurn', via));
    await trial.record('send', async () => (await trial.do('send')) / count);
    await checkSent(trial);
  };
}

/** @param {boolean} manager @returns {Side['run']} */
const inFiveTabs = (manager) => async (trial) => {
  const tabs = [trial.page];
  while (tabs.length < 5) tabs.push(await trial.openTab());
  if (manager) for (const tab of tabs) await act(tab, 'useManager');
  await trial.page.bringToFront();
  await storeThenSend({})(trial);
};

/** @param {string} name @param {string} work @param {Side[]} sides @returns {Row} */
const variant = (name, work, sides) => ({
  name,
  rounds: 3,
  sides,
  lines: ['store', 'send'].map((figure) => speed(`${work}: ${figure}, per write`, { figure, least: 0.9 })),
});

/** @type {Row[]} */
export const interfaces = [
  variant('xhr', 'XHR', both(storeThenSend({}, 'xhr'))),
  variant('enqueue', '`ENQUEUE`', both(storeThenSend({}, 'enqueueUnnamed'))),
  variant('own-ids', "`ENQUEUE` with the app's own ids", both(storeThenSend({}, 'enqueue'))),
  variant('small', '100-byte bodies', both(storeThenSend({ body: 'small' }))),
  variant('large', '5 MB bodies', both(storeThenSend({ body: 'large', count: 3 }))),
  variant('uuids', 'Bodies of 100 unrelated UUIDs', both(storeThenSend({ body: 'uuids' }))),
  variant('form', 'FormData with a 20 KB file', both(storeThenSend({ form: true }))),
  variant('tabs', 'Five open tabs', [ours(inFiveTabs(true)), workbox(inFiveTabs(false))]),
  {
    name: 'list',
    rounds: 2,
    sides: both(async (trial) => {
      await warmUp(trial, { count: 10 });
      await fill(trial, 500);
      await trial.do('checkStored', trial.reorders);
      await trial.record('time', () => trial.do('list'));
    }),
    lines: [speed('List 500 writes', { least: 0.9 })],
  },
  {
    name: 'consume',
    rounds: 1,
    sides: [
      ours(async (trial) => {
        await warmUp(trial, { count: 10 });
        await trial.do('dropOutcomes');
        await fill(trial, 300);
        await trial.do('send');
        await trial.do('useManager');
        await trial.record('time', () => trial.do('consume'));
        await checkSent(trial);
      }),
    ],
    lines: [alone('`consume` 300 stored outcomes')],
  },
];
