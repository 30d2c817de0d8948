// npm's `prepare`: builds what the package ships, for `npm pack` and for an install from a git URL.

import { spawnSync } from 'node:child_process';
import { realpathSync, rmSync, writeFileSync } from 'node:fs';

const GLOBAL_TYPES = `/** What importScripts('outbox/outbox-sw.js') defines. */
declare const Outbox: typeof import('./worker/index.js') & {
  /** Defined by outbox-presets.js. */
  presets: typeof import('./presets/index.js');
};
`;

/**
 * @param {string} command
 * @param {string[]} args
 */
function run(command, ...args) {
  const { error, status } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (error) console.error(`Building wasm-outbox needs ${command} (${error.message}). Its tarball needs only npm.`);
  if (status !== 0) process.exit(1);
}

// npm also runs this after installing the checkout's own dependencies, when nothing is being packed.
const { npm_command, npm_config_local_prefix = '.' } = process.env;
const installingHere = realpathSync(npm_config_local_prefix) === realpathSync('.');
if (installingHere && (npm_command === 'install' || npm_command === 'ci')) process.exit(0);

run('go', 'run', './cmd/build', '-quick');

rmSync('dist/types', { recursive: true, force: true });
const emit = '--noEmit false --declaration --emitDeclarationOnly --rootDir web --outDir dist/types'.split(' ');
// The React entry imports the element and the client.
for (const project of ['web/presets', 'web/react', 'web/worker']) {
  run(process.execPath, 'node_modules/typescript/bin/tsc', '-p', project, ...emit);
}
writeFileSync('dist/types/outbox-global.d.ts', GLOBAL_TYPES);
