// A PostgreSQL server of its own, in a temporary folder and on a free loopback port.

import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { until } from '../../support/until.js';

const bin = process.env.POSTGRES_BIN ?? '/usr/lib/postgresql/15/bin';

/** PostgreSQL refuses to run as root. */
function serverUser() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
}

async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}

/** Gives a pool of superuser connections. The server stops when `t` ends, or else when the process does. */
export async function startPostgres(t) {
  const folder = await mkdtemp(join(tmpdir(), 'outbox-postgres-'));
  const options = { ...serverUser(), cwd: folder, stdio: ['ignore', 'ignore', 'inherit'] };
  const password = randomUUID();
  await writeFile(join(folder, 'password'), password);
  if (options.uid) await chown(folder, options.uid, options.gid);
  const setup = '-D data -U postgres -A password --pwfile password -E UTF8 --no-locale --no-sync';
  execFileSync(join(bin, 'initdb'), setup.split(' '), options);

  const port = await freePort();
  const flags = ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', '', '-F', '-c', 'log_min_messages=panic'];
  const server = spawn(join(bin, 'postgres'), flags, options);
  const exited = once(server, 'exit');
  const stop = () => server.kill('SIGQUIT');
  process.once('exit', stop);
  const pool = new pg.Pool({ host: '127.0.0.1', port, user: 'postgres', password, max: 4 });
  // Idle connections report the server's end as an error.
  pool.on('error', () => {});
  t.after(async () => {
    await pool.end();
    stop();
    await exited;
    await rm(folder, { recursive: true, force: true });
  });
  await until(() => pool.query('select').catch(() => false));
  return pool;
}

/** Runs `work` in one transaction, under the role and the claims of a token, so that row-level security applies. */
export async function transaction(pool, claims, work) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    const become = `select set_config('role', $1, true), set_config('request.jwt.claims', $2, true)`;
    await client.query(become, [claims.role, JSON.stringify(claims)]);
    const result = await work(client);
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback');
    throw error;
  } finally {
    client.release();
  }
}
