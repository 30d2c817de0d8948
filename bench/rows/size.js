// @ts-check
// What a first visit downloads.

import { brotliCompressSync } from 'node:zlib';
import { alone } from '../report.js';

/** @import { Row } from './row.js' */

/** @type {Record<string, number | undefined>} */
const targets = { 'outbox.wasm': 850, 'outbox-sw.js': undefined, 'outbox-client.js': undefined };

/** @type {Row} */
export const size = {
  name: 'size',
  rounds: 1,
  sides: [
    {
      label: 'ours',
      async run(trial) {
        for (const file of Object.keys(targets)) {
          const response = await fetch(new URL(`/outbox/${file}`, trial.page.url()));
          if (!response.ok) throw new Error(`${file} gave ${response.status}`);
          trial.figures[file] = brotliCompressSync(await response.arrayBuffer()).length / 1000;
        }
      },
    },
  ],
  lines: Object.entries(targets).map(([figure, most]) => alone(`\`${figure}\`, Brotli`, { figure, unit: 'KB', most })),
};
