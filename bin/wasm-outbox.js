#!/usr/bin/env node
// Copies the outbox and a starter worker into an app's public folder.

import { constants, copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const USAGE = `Usage: wasm-outbox copy [folder] [--no-starter] [--debug]

Copies the outbox into <folder>/outbox/. The folder is the one that your app serves as it is (default: public).
Also writes a starter worker, <folder>/sw.js, unless the folder has a worker or you pass --no-starter.
With --debug it adds outbox-debug.wasm, which a worker with "debug: true" loads so that a crash has a stack trace.`;

const FILES = [
  'outbox-sw.js',
  'outbox.wasm',
  'outbox-presets.js',
  'outbox-client.js',
  'outbox-element.js',
  'THIRD-PARTY-NOTICES.txt',
];
const DEBUG_MODULE = 'outbox-debug.wasm';
const WORKER_NAMES = ['sw.js', 'service-worker.js', 'serviceworker.js', 'serviceWorker.js'];

/**
 * @param {string} folder
 * @param {boolean} debug
 */
function copyOutbox(folder, debug) {
  const target = join(folder, 'outbox');
  mkdirSync(target, { recursive: true });
  rmSync(join(target, DEBUG_MODULE), { force: true });
  for (const name of debug ? [...FILES, DEBUG_MODULE] : FILES) {
    copyFileSync(new URL(`../dist/${name}`, import.meta.url), join(target, name));
  }
  console.log(`Copied the outbox to ${target}. Run this again when you upgrade wasm-outbox.`);
}

/** @param {string} folder */
function offerStarter(folder) {
  const worker = WORKER_NAMES.map((name) => join(folder, name)).find(existsSync);
  if (!worker) {
    const starter = join(folder, 'sw.js');
    copyFileSync(new URL('starter-sw.js', import.meta.url), starter, constants.COPYFILE_EXCL);
    console.log(`Wrote ${starter}. Set your API's path in it, then add to your page:

  import { swManager } from 'wasm-outbox';
  await swManager.register('/sw.js');
  await swManager.setToken(token);`);
  } else if (!readFileSync(worker, 'utf8').includes('outbox-sw.js')) {
    console.log(`Left ${worker} as it is. Add these lines at its top:

  importScripts('outbox/outbox-sw.js');
  Outbox.start({ routes: [{ prefix: '/api/' }] });`);
  }
}

function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { 'no-starter': { type: 'boolean' }, debug: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } },
  });
  if (values.help) return console.log(USAGE);
  const [command, folder = 'public', ...extra] = positionals;
  if (command !== 'copy' || extra.length > 0) throw new Error(`expected "copy" and at most one folder.\n\n${USAGE}`);
  copyOutbox(folder, !!values.debug);
  if (!values['no-starter']) offerStarter(folder);
}

try {
  main();
} catch (error) {
  console.error(`wasm-outbox: ${/** @type {Error} */ (error).message}`);
  process.exitCode = 1;
}
