// A real PocketBase behind a proxy that makes faults, and an app on another origin that follows docs/recipes/pocketbase.md.
//
//   const rig = await Rig.start(t);                  // everything is stopped when `t` ends
//   await rig.signIn('ann');                         // or 'bob'
//   await rig.run(() => pb.collection('tasks').create({ title: 'Dig' }));
//   rig.proxy.down = true;                           // the proxy is a Site, and lists what it has seen
//   rig.losesFirstAnswers = true;
//   await rig.records('tasks');                      // what the server has

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import PocketBase from 'pocketbase';
import { Profile } from '../support/browser.js';
import { call, openClient } from '../support/client-page.js';
import { forward } from '../support/forward.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const executable = fileURLToPath(new URL('../../.tools/bin/pocketbase', import.meta.url));
const sdk = await readFile(new URL('node_modules/pocketbase/dist/pocketbase.umd.js', import.meta.url));
const recipe = await readFile(new URL('../../docs/recipes/pocketbase.md', import.meta.url), 'utf8');
const [worker, registerCode, usageCode] = [...recipe.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
const PASSWORD = 'a long password';

export { usageCode };

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Gives the origin of a new server, and a client that is signed in as its superuser. */
export async function startServer(t) {
  const dir = await mkdtemp(join(tmpdir(), 'outbox-pocketbase-'));
  const options = ['--dir', dir, '--dev=false'];
  await promisify(execFile)(executable, ['superuser', 'upsert', 'root@example.com', PASSWORD, ...options]);
  const address = `127.0.0.1:${await freePort()}`;
  const child = spawn(executable, ['serve', '--http', address, ...options], { stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  t.after(async () => {
    child.kill('SIGKILL');
    await exited;
    await rm(dir, { recursive: true, force: true });
  });
  const origin = `http://${address}`;
  const admin = new PocketBase(origin).autoCancellation(false);
  await until(() => admin.health.check().catch(() => false));
  await admin.collection('_superusers').authWithPassword('root@example.com', PASSWORD);
  return { origin, admin };
}

/** Anyone may create, so a write that goes out with a dead token is taken, and has no author. */
async function createSchema(admin) {
  await admin.settings.update({ batch: { enabled: true, maxRequests: 50, timeout: 30 }, logs: { maxDays: 0 } });
  const { fields: userFields } = await admin.collections.getOne('users');
  userFields.find(({ name }) => name === 'password').cost = 4;
  await admin.collections.update('users', { fields: userFields, authAlert: { enabled: false } });
  const signedIn = '@request.auth.id != ""';
  const create = (name, fields, rules) =>
    admin.collections.create({
      name,
      fields: [...fields, { name: 'created', type: 'autodate', onCreate: true }],
      ...{ listRule: signedIn, viewRule: signedIn, createRule: '', updateRule: signedIn, deleteRule: signedIn },
      ...rules,
    });
  const title = { name: 'title', type: 'text', required: true };
  const projects = await create('projects', [{ name: 'name', type: 'text', required: true }]);
  await create('tasks', [
    title,
    { name: 'project', type: 'relation', collectionId: projects.id, maxSelect: 1 },
    { name: 'done', type: 'bool' },
    { name: 'points', type: 'number' },
    { name: 'photos', type: 'file', maxSelect: 5 },
  ]);
  await create('stock', [title, { name: 'count', type: 'number' }]);
  await create('reports', [title], { listRule: null, viewRule: null });
  const longId = { name: 'id', type: 'text', system: true, primaryKey: true, required: true, min: 20, max: 20 };
  await create('tickets', [{ ...longId, pattern: '^[a-z0-9]+$', autogeneratePattern: '[a-z0-9]{20}' }, title]);
}

export class Rig {
  /** True cuts the first answer to each write, after the server has dealt with it. */
  losesFirstAnswers = false;
  /** The id of each user, by name. */
  users = {};
  #answered = new Set();

  static async start(t, browser = 'chromium') {
    const rig = new Rig();
    const opening = Profile.open(browser);
    t.after(async () => (await opening).close());
    rig.server = await startServer(t);
    rig.admin = rig.server.admin;
    await createSchema(rig.admin);
    for (const name of ['ann', 'bob']) {
      const user = { email: `${name}@example.com`, password: PASSWORD, passwordConfirm: PASSWORD };
      rig.users[name] = (await rig.admin.collection('users').create(user)).id;
    }
    rig.proxy = await Site.start(t, { honoursKeys: false });
    rig.proxy.rule = (arrival) => rig.#forward(arrival);
    const files = { '/sw.js': worker.replace('https://pb.example', rig.proxy.url), '/pocketbase.js': sdk };
    rig.app = await Site.start(t, { files });
    rig.profile = await opening;
    await rig.#openPage();
    return rig;
  }

  async #forward(arrival) {
    const { method, path, headers, text } = arrival;
    const isWrite = /POST|PATCH|DELETE/.test(method) && /\/records|\/batch/.test(path);
    const answer = await forward(this.server, arrival);
    if (!isWrite || !this.losesFirstAnswers) return answer;
    const boundary = headers['content-type']?.split('boundary=')[1];
    const write = `${method} ${path} ${boundary ? text.replaceAll(boundary, '') : text}`;
    const cut = !this.#answered.has(write);
    this.#answered.add(write);
    return { ...answer, cut };
  }

  async #openPage() {
    this.page = await openClient({ after() {} }, this.profile, this.app.url);
    await this.page.addScriptTag({ url: '/pocketbase.js' });
    await this.run(`(async () => { window.pb = new PocketBase('${this.proxy.url}'); ${registerCode} })()`);
  }

  /** Runs code in the page, where `pb` is the SDK's client. */
  run(code, ...args) {
    return this.page.evaluate(code, ...args);
  }

  async signIn(name) {
    const signIn = (email, password) => pb.collection('users').authWithPassword(email, password);
    await this.run(signIn, `${name}@example.com`, PASSWORD);
  }

  /** Setting a password revokes the user's tokens. */
  async endSessions(name) {
    await this.admin.collection('users').update(this.users[name], { password: PASSWORD, passwordConfirm: PASSWORD });
  }

  /** The SDK's session is carried over by hand, since a killed browser may not have saved its localStorage. */
  async restartBrowser() {
    const session = await this.run(() => [pb.authStore.token, pb.authStore.record]);
    await this.profile.kill();
    await this.profile.start();
    await this.#openPage();
    await this.run((token, record) => pb.authStore.save(token, record), ...session);
  }

  /** Ends every backoff, again and again, until the outbox's status passes a test. */
  flushUntil(isDone) {
    return until(async () => {
      await call(this.page, 'flushQueue');
      return isDone(await call(this.page, 'getStatus'));
    }, 60_000);
  }

  records(collection) {
    return this.admin.collection(collection).getFullList({ sort: '@rowid' });
  }
}
