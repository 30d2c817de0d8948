// Builds and runs the demo's server (cmd/notebook), and calls its API from Node.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const root = fileURLToPath(new URL('../..', import.meta.url));

let program;
/** A browser still has a worker and a database for each of these. */
const usedPorts = new Set();

/** The server is a tool in go.mod, so Go builds it into its cache, which test files can share. */
async function build() {
  const { stdout } = await promisify(execFile)('go', ['tool', '-n', 'notebook'], { cwd: root });
  return stdout.trim();
}

export class NotebookServer {
  /** Port 0 takes a free one. `web` is the folder served at /. */
  static async open({ port = 0, web = 'web', tokenLifetime = '1h' } = {}) {
    const server = new NotebookServer();
    server.port = port;
    server.data = await mkdtemp(join(tmpdir(), 'outbox-notes-'));
    server.flags = ['-data', server.data, '-web', web, '-token-lifetime', tokenLifetime];
    await server.start();
    if (port === 0 && usedPorts.has(server.port)) {
      await server.close();
      return NotebookServer.open({ web, tokenLifetime });
    }
    usedPorts.add(server.port);
    return server;
  }

  async start() {
    program ??= build();
    const args = ['-addr', `127.0.0.1:${this.port}`, ...this.flags];
    this.child = spawn(await program, args, { cwd: root, stdio: ['ignore', 'pipe', 'inherit'] });
    const end = () => this.child.kill('SIGKILL');
    process.on('exit', end);
    this.exited = once(this.child, 'exit').finally(() => process.off('exit', end));
    const [line] = await Promise.race([once(createInterface(this.child.stdout), 'line'), this.exited]);
    if (typeof line !== 'string') throw new Error(`The demo's server exited with ${line}`);
    this.origin = line.split(' ').at(-1);
    this.port = Number(new URL(this.origin).port);
  }

  /** Ends it with SIGKILL. `start` brings it back on the same port and data, with no faults on. */
  async kill() {
    this.child.kill('SIGKILL');
    await this.exited;
  }

  /** Starts it again with no data. */
  async reset() {
    await this.close();
    await this.start();
  }

  async close() {
    await this.kill();
    await rm(this.data, { recursive: true, force: true });
  }

  /** Replaces the switches of internal/demo/notes/faults.go. */
  setFaults(faults) {
    return this.#json('PUT', '/demo/faults', faults);
  }

  getFaults() {
    return this.#json('GET', '/demo/faults');
  }

  async token(account = 'home') {
    return (await this.#json('POST', '/api/auth/token', { account })).token;
  }

  /** Calls the API as an account, and gives the answer's JSON. */
  async call(method, path, body, account = 'home') {
    return this.#json(method, path, body, { authorization: `Bearer ${await this.token(account)}` });
  }

  notes(account = 'home') {
    return this.call('GET', '/api/notes', undefined, account);
  }

  /** Every effect past the cursor, in the order of their commits. */
  async changes(account = 'home', cursor = 0) {
    const all = [];
    for (let page = { cursor, hasMore: true }; page.hasMore; all.push(...page.changes)) {
      page = await this.call('GET', `/api/changes?cursor=${page.cursor}`, undefined, account);
    }
    return all;
  }

  async #json(method, path, body, headers) {
    const response = await fetch(this.origin + path, {
      method,
      headers: { ...headers, connection: 'close' },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }
}
