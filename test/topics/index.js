// Every topic, for one browser to run: starting one takes longer than most tests do.

import { readdirSync } from 'node:fs';

for (const name of readdirSync(new URL('.', import.meta.url))) if (name !== 'index.js') await import(`./${name}`);
