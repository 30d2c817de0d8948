// Packs and installs the package in folders outside the checkout, as its users do.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, rm, symlink, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { checkout } from './client-page.js';
import { until } from './until.js';

const env = { ...process.env, npm_config_prefer_offline: '1', npm_config_audit: 'false', npm_config_fund: 'false' };

/** Runs a command, and fails with all that it printed. */
export async function run(cwd, [command, ...args], extraEnv) {
  try {
    return await promisify(execFile)(command, args, { cwd, env: { ...env, ...extraEnv } });
  } catch (error) {
    throw new Error(`${error.message}${error.stdout ?? ''}`);
  }
}

export async function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
}

/** A new folder with the given files, removed when `t` ends. */
export async function tempFolder(t, files = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'outbox-app-'));
  t.after(() => rm(folder, { recursive: true, force: true }));
  await writeFiles(folder, files);
  return folder;
}

/** An environment in which running `go` fails. */
export async function withoutGo(t) {
  const folder = await tempFolder(t);
  await writeFile(join(folder, 'go'), '#!/bin/sh\necho "There is no Go here" >&2\nexit 1\n', { mode: 0o755 });
  return { PATH: folder + delimiter + process.env.PATH };
}

/** A copy of a folder's sources, committed or not. Building there leaves the dist/ that other tests read alone. */
export async function copySources(t, folder = '.') {
  const [from, to] = [join(checkout, folder), await tempFolder(t)];
  const { stdout } = await run(from, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const path of stdout.split('\0')) {
    if (path && existsSync(join(from, path))) await cp(join(from, path), join(to, path));
  }
  return to;
}

/** Resolves to the path of the tarball that `make pack` leaves. */
export async function pack(t) {
  const copy = await copySources(t);
  await symlink(join(checkout, 'node_modules'), join(copy, 'node_modules'));
  await run(copy, ['scripts/pack']);
  const tarball = (await readdir(copy)).find((name) => /^wasm-outbox-.*\.tgz$/.test(name));
  return join(copy, tarball);
}

/** `vite` or `vite preview` on a port of its own, where it can be stopped and started again. */
export async function startVite(t, app, ...command) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');

  let child;
  const vite = {
    url: `http://127.0.0.1:${port}`,
    async start() {
      const args = [...command, '--host', '127.0.0.1', '--port', port, '--strictPort', '--logLevel', 'silent'];
      child = spawn('node_modules/.bin/vite', args, { cwd: app, stdio: ['pipe', 'ignore', 'inherit'] });
      await until(() => fetch(vite.url, { redirect: 'manual' }).catch(() => false));
    },
    stop: async () => child.kill('SIGKILL') && once(child, 'exit'),
  };
  t.after(vite.stop);
  await vite.start();
  return vite;
}
