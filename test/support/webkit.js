// WebKitGTK behind the part of Puppeteer's Browser API that the tests use. webkit.py is the browser itself.

import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { until } from './until.js';
import { WebKitPage } from './webkit-page.js';

const driver = fileURLToPath(new URL('webkit.py', import.meta.url));

/** Keeps WebKit from the desktop's display, bus, proxy and settings, and from the GPU. */
const ENVIRONMENT = {
  GDK_BACKEND: 'x11',
  DBUS_SESSION_BUS_ADDRESS: 'disabled:',
  GIO_USE_NETWORK_MONITOR: 'base',
  GIO_USE_PROXY_RESOLVER: 'dummy',
  GSETTINGS_BACKEND: 'memory',
  NO_AT_BRIDGE: '1',
  WEBKIT_DISABLE_COMPOSITING_MODE: '1',
  WEBKIT_DISABLE_DMABUF_RENDERER: '1',
};

export class WebKitBrowser {
  connected = true;
  #child;
  #pages = new Map();
  #calls = new Map();
  #lastNumber = 0;
  #pagesProcess;

  /**
   * @param options.executablePath a Python that has WebKitGTK's bindings
   * @param options.args more arguments for webkit.py
   */
  static async launch({ executablePath, userDataDir, args }) {
    const browser = new WebKitBrowser();
    const child = spawn(executablePath, [driver, userDataDir, ...args], {
      detached: true,
      env: { ...process.env, ...ENVIRONMENT },
    });
    browser.#child = child;
    let log = '';
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-2000);
    });
    child.stdin.on('error', () => {}); // The exit is reported below.
    child.on('exit', () => {
      browser.connected = false;
      browser.#abandon(() => true, `WebKit has exited. ${log}`);
    });
    createInterface(child.stdout).on('line', (line) => browser.#receive(JSON.parse(line)));
    await new Promise((resolve, reject) => browser.#calls.set(0, { resolve, reject }));
    [browser.#pagesProcess] = browser.#webProcesses();
    return browser;
  }

  process() {
    return this.#child;
  }

  async version() {
    return 'webkit';
  }

  async newPage() {
    const tab = ++this.#lastNumber;
    const send = (...command) => this.#child.stdin.write(`${JSON.stringify([tab, ...command])}\n`);
    const page = new WebKitPage(this, {
      send,
      /** Runs the script that `sourceFor(call)` gives, and waits for it to post a reply to that call. */
      run: (sourceFor) =>
        new Promise((resolve, reject) => {
          if (!this.connected || page.isClosed()) throw new Error('The page is closed');
          const call = ++this.#lastNumber;
          this.#calls.set(call, { tab, resolve, reject });
          send('run', sourceFor(call), call);
        }),
    });
    for (const event of ['close', 'crash']) {
      page.on(event, () => this.#abandon((call) => call.tab === tab, `The page is gone: ${event}`));
    }
    this.#pages.set(tab, page);
    return page;
  }

  /** WebKit has no command that stops a worker, so this kills the process in which all of them run. */
  async stopWorkers() {
    const victims = this.#webProcesses().filter((pid) => pid !== this.#pagesProcess);
    for (const pid of victims) process.kill(pid, 'SIGKILL');
    await until(() => !this.#webProcesses().some((pid) => victims.includes(pid)));
  }

  #webProcesses() {
    const read = (path) => {
      try {
        return readFileSync(path, 'utf8');
      } catch {
        return ''; // It has just ended.
      }
    };
    const threads = `/proc/${this.#child.pid}/task`;
    return readdirSync(threads)
      .flatMap((thread) => read(`${threads}/${thread}/children`).match(/\d+/g) ?? [])
      .filter((pid) => read(`/proc/${pid}/comm`).startsWith('WebKitWebProc'))
      .map(Number);
  }

  #receive({ tab, event, call, value, error }) {
    if (event) return void this.#pages.get(tab).emit(event, value);
    const waiting = this.#calls.get(call);
    this.#calls.delete(call);
    if (error === undefined) waiting?.resolve(value);
    else waiting?.reject(new Error(error));
  }

  #abandon(which, reason) {
    for (const [call, waiting] of this.#calls) if (which(waiting)) this.#receive({ call, error: reason });
  }
}
