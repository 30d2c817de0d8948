// Django behind a proxy that makes faults, and a user with a real browser.
//
//   const rig = await FormsRig.start(t);        // closed when `t` ends
//   rig.site.down = true;                       // offline
//   rig.lose = ({ method }) => method === 'GET' // Django gets these, and the browser gets no answer

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Profile } from '../support/browser.js';
import { call } from '../support/client-page.js';
import { forward } from '../support/forward.js';
import { Site } from '../support/site.js';
import { until } from '../support/until.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const recipe = await readFile(here('../../docs/recipes/forms.md'), 'utf8');
export const [workerCode, namingCode, showAgainCode] = [...recipe.matchAll(/```js\n(.*?)```/gs)].map(
  ([, code]) => code,
);

const scripts = {
  '/htmx.js': await readFile(here('node_modules/htmx.org/dist/htmx.min.js')),
  '/htmx2.js': await readFile(here('node_modules/htmx2/dist/htmx.min.js')),
  '/turbo.js': await readFile(here('node_modules/@hotwired/turbo/dist/turbo.es2017-umd.js')),
};

async function startDjango(t) {
  const folder = await mkdtemp(join(tmpdir(), 'outbox-django-'));
  const child = spawn('/usr/bin/python3', [here('forms/app.py'), folder], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  t.after(async () => {
    child.kill();
    await exited;
    await rm(folder, { recursive: true });
  });
  const [port] = await Promise.race([once(child.stdout, 'data'), exited.then(() => [])]);
  if (!port) throw new Error('Django did not start. Run test/stacks/forms/install.');
  return { origin: `http://127.0.0.1:${Number(port)}` };
}

export class FormsRig {
  lose = () => false;

  static async start(t, { browser = 'chromium', worker = workerCode } = {}) {
    const rig = new FormsRig();
    const starting = startDjango(t);
    rig.profile = await Profile.open(browser).finally(() => starting.catch(() => {}));
    t.after(() => rig.profile.close());
    rig.django = await starting;
    rig.site = await Site.start(t, { files: { ...scripts, '/sw.js': worker }, honoursKeys: false });
    rig.site.rule = async (arrival) => {
      const answer = await forward(rig.django, arrival);
      // A Site's default is no-store, which Django does not send, and which would keep a page out of the history.
      return { ...answer, headers: { 'Cache-Control': 'private', ...answer.headers }, cut: rig.lose(arrival) };
    };
    rig.page = await rig.profile.browser.newPage();
    return rig;
  }

  /** What Django has saved: the author, the text and any file's SHA-256. */
  async notes() {
    return (await fetch(`${this.django.origin}/test/notes`)).json();
  }

  async endSessions() {
    await fetch(`${this.django.origin}/test/end-sessions`);
  }

  async restart() {
    await this.profile.kill();
    await this.profile.start();
    this.page = await this.profile.browser.newPage();
  }

  async open(path) {
    await this.page.goto(this.site.url + path);
    await this.page.evaluate(() => window.ready);
  }

  /** Presses a button, and waits for the page that it leads to. */
  follow(selector) {
    return this.leave(`document.querySelector('${selector}').click()`);
  }

  /** Runs code that leaves the page. Not every browser's driver reports a navigation that a worker redirects. */
  async leave(code) {
    const visit = await this.page.evaluate(`(setTimeout(() => ${code}), window.visit = crypto.randomUUID())`);
    const hasArrived = (visit) => window.visit !== visit && document.readyState === 'complete';
    await until(() => this.page.evaluate(hasArrived, visit).catch(() => false));
    await this.page.evaluate(() => window.ready);
  }

  async submitSignIn(username, password = 'correct horse') {
    await this.open('/login/');
    await this.page.evaluate(
      (values) => {
        for (const [name, value] of Object.entries(values)) document.forms[0].elements[name].value = value;
      },
      { username, password },
    );
    await this.follow('#send');
  }

  async signIn(username, password) {
    await this.submitSignIn(username, password);
    // The preset holds this lock until it has noted the sign-in.
    await this.page.evaluate(() => navigator.locks.request(`wasm-outbox-forms:${location.origin}/`, () => {}));
  }

  /** Fills in the note's form. `bytes` is an array of numbers for its file. */
  fill(text, bytes = null) {
    return this.page.evaluate(
      (text, bytes) => {
        const { elements } = document.querySelector('main form');
        const picked = new DataTransfer();
        if (bytes) picked.items.add(new File([new Uint8Array(bytes)], 'photo.bin'));
        elements.text.value = text;
        elements.file.files = picked.files;
      },
      text,
      bytes,
    );
  }

  call(method, ...args) {
    return call(this.page, method, ...args);
  }

  /** Resolves to the stored writes, once `isSettled` accepts them. */
  writesWhen(isSettled) {
    return until(async () => {
      const writes = await this.call('getQueuedRequests');
      return isSettled(writes) && writes;
    });
  }
}
