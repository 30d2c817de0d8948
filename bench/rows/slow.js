// @ts-check
// The main rows again, with the browser slowed as on a phone. The server keeps its speed.

import { alone, cost, speed } from '../report.js';
import { day } from './day.js';
import { both } from './row.js';
import { send } from './sending.js';
import { firstWrite } from './starting.js';
import { store } from './storing.js';

/** @import { Line } from '../report.js' */
/** @import { Row } from './row.js' */

/** @param {string} name @param {Line} line @param {Pick<Row, 'sides' | 'site'>} work @returns {Row} */
const slowed = (name, line, { sides, site }) => ({
  name: `slow-${name}`,
  rounds: 2,
  slowdown: 4,
  site,
  sides,
  lines: [line, alone('How much longer a fixed loop took in our worker', { figure: 'slowdown', unit: 'times' })],
});

export const slow = [
  slowed('day', speed('Sync the offline day, CPU slowed four times'), day),
  slowed('store-one', speed('Store one write, CPU slowed four times'), { sides: both(store(60, 'writeInTurn')) }),
  slowed('send', speed('Send 100 in one lane, CPU slowed four times'), {
    sides: both(send({ count: 100 }, { warm: 30 })),
  }),
  slowed('cold', cost('First write to a stopped worker, CPU slowed four times'), { sides: both(firstWrite()) }),
];
