// Every topic, for one browser to run: starting one takes longer than most tests do.

import { readdirSync } from 'node:fs';
import { runTogether } from '../support/suite.js';

const isTopic = (name) => name !== 'index.js' && !name.endsWith('.test.js');
const names = readdirSync(new URL('.', import.meta.url)).filter(isTopic);
await runTogether(names.map((name) => new URL(name, import.meta.url)));
