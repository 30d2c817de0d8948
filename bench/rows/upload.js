// @ts-check
// One large file, to the tusd inside the demo's server.

import { cost, speed } from '../report.js';
import { ours, workbox } from './row.js';

/** @import { Tus } from '../page/upload.js' */
/** @import { Trial } from '../trial.js' */
/** @import { Row, Side } from './row.js' */

/**
 * Runs `steps` with a small file as the warm-up, then with the large one, whose figures are the ones kept.
 * @param {(trial: Trial, tus: Tus) => Promise<void>} steps
 * @returns {Side['run']}
 */
const withFile = (steps) => async (trial) => {
  for (const mebibytes of [8, 100]) {
    await trial.do('prepareFile', mebibytes);
    await steps(trial, /** @type {Tus} */ (trial.tus));
  }
};

/** @param {Trial} trial @param {Tus} tus */
async function store(trial, tus) {
  await trial.do('signIn', tus.token);
  await trial.do('setPaused', true);
  await trial.record('store', () => trial.do('storeFile', tus));
}

/** @type {Row} */
export const upload = {
  name: 'upload',
  rounds: 2,
  site: { tus: true },
  sides: [
    ours(
      withFile(async (trial, tus) => {
        await store(trial, tus);
        await trial.record('send', () => trial.do('send'));
        await trial.do('checkFileArrived', tus, 'outbox');
      }),
      { query: { setup: 'upload' } },
    ),
    workbox(
      withFile(async (trial, tus) => {
        await store(trial, tus);
        await trial.do('checkFileStored');
      }),
    ),
    {
      label: 'bare page',
      run: withFile(async (trial, tus) => {
        await trial.record('send', () => trial.do('uploadFile', tus));
        await trial.do('checkFileArrived', tus, 'page');
      }),
    },
  ],
  lines: [
    cost('Upload 100 MiB by tus, in 4 MiB chunks', { figure: 'send', beside: 'bare page', most: 1.5 }),
    speed('Store that file', { figure: 'store' }),
  ],
};
