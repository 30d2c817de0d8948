// Every topic, for one browser to run: starting one takes longer than most tests do.

import { readdirSync } from 'node:fs';

const topics = readdirSync(new URL('.', import.meta.url)).filter((name) => !/^index\.js$|\.test\.js$/.test(name));
for (const name of topics) await import(`./${name}`);
