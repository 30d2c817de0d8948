// Fails if a script or style sheet uses something that a supported browser lacks: node check.js FILE...
//
// It does not see what Go calls, nor the options of a call. Of those, the engine tests for `navigator.userAgentData`,
// and asks for strict durability, which Firefox ignores before 126.

import { readFileSync } from 'node:fs';
import { checkScript } from './script.js';
import { checkStyles } from './styles.js';

/** What a file may use all the same, and why. */
const ALLOWED = {
  '.sync': 'Background Sync is used only where the registration has it.',
  '.tag': 'It is read from a sync event, which only a browser with Background Sync fires.',
  '.install': 'This is our own method, not navigator.install().',
  '.states': 'This is our own table of strings, not ElementInternals.states.',
  '.memory': 'This is our own field, not performance.memory.',
  'forced-color-adjust': 'Safari has no forced colors to adjust.',
  'forced-color-adjust: none': 'Safari has no forced colors to adjust.',
};

for (const file of process.argv.slice(2)) {
  const check = file.endsWith('.css') ? checkStyles : checkScript;
  const problems = check(readFileSync(file, 'utf8'))
    .filter(({ name }) => !Object.hasOwn(ALLOWED, name))
    .map(({ name, missingFrom }) => `${file}: ${name} is missing from ${missingFrom.join(', ')}`);
  for (const problem of new Set(problems)) {
    console.error(problem);
    process.exitCode = 1;
  }
}
if (process.exitCode) console.error('Do without it, or test for it and add it to ALLOWED in scripts/compat/check.js.');
