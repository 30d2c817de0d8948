// A tab of WebKitGTK behind the part of Puppeteer's Page API that the tests use. Values cross as JSON.

import { EventEmitter } from 'node:events';
import { until } from './until.js';

/** GDK's names for the keys that Puppeteer names otherwise. */
const KEY_NAMES = { Enter: 'Return', Space: 'space' };

const POST = '((message) => webkit.messageHandlers.driver.postMessage(JSON.stringify(message)))';

const toSource = (values) => values.map((value) => JSON.stringify(value) ?? 'undefined').join();

/** Runs in the page. As in Puppeteer, a selector that starts with `>>>` looks inside shadow roots. */
function find(selector) {
  if (!selector.startsWith('>>>')) return document.querySelector(selector);
  const roots = [...document.querySelectorAll('*')].map(({ shadowRoot }) => shadowRoot);
  return roots.map((root) => root?.querySelector(selector.slice(3))).find(Boolean);
}

/** Runs in the page. Gives an element's box, if it is shown and stays where it is for three frames. */
async function boxOnceStill(element) {
  element?.scrollIntoViewIfNeeded();
  const box = element?.getBoundingClientRect();
  // A hidden page has no frames.
  const nextFrame = () => new Promise((resolve) => (document.hidden ? setTimeout : requestAnimationFrame)(resolve));
  for (let frames = 0; box?.width && frames < 3; frames++) {
    await nextFrame();
    if (JSON.stringify(element.getBoundingClientRect()) !== JSON.stringify(box)) return null;
  }
  return box?.width ? box : null;
}

/** Runs in the page. */
function reportErrors(post) {
  addEventListener('error', ({ message }) => post({ event: 'pageerror', value: { message } }));
  addEventListener('unhandledrejection', ({ reason }) => post({ event: 'pageerror', value: { message: `${reason}` } }));
}

export class WebKitPage extends EventEmitter {
  #browser;
  #driver;
  #url = 'about:blank';
  #closed = false;

  keyboard = {
    down: (key) => this.#input('keydown', ['key', KEY_NAMES[key] ?? key, true]),
    up: (key) => this.#input('keyup', ['key', KEY_NAMES[key] ?? key, false]),
    press: (key) => this.#input('keyup', ...[true, false].map((down) => ['key', KEY_NAMES[key] ?? key, down])),
    type: async (text) => {
      for (const key of text) await this.keyboard.press(key);
    },
  };

  mouse = { click: (x, y) => this.#input('pointerup', ['click', x, y]) };

  constructor(browser, driver) {
    super();
    this.#browser = browser;
    this.#driver = driver;
    this.on('load', (url) => {
      this.#url = url;
    });
    driver.send('open');
    driver.send('add_script', `(${reportErrors})(${POST})`);
  }

  browser() {
    return this.#browser;
  }

  url() {
    return this.#url;
  }

  isClosed() {
    return this.#closed;
  }

  async close() {
    this.#driver.send('close');
    this.#closed = true;
    this.emit('close');
  }

  goto(url) {
    this.#driver.send('goto', url);
    return this.waitForNavigation();
  }

  reload({ ignoreCache = false } = {}) {
    this.#driver.send('reload', ignoreCache);
    return this.waitForNavigation();
  }

  waitForNavigation() {
    return new Promise((resolve, reject) => {
      const fail = (message) => reject(new Error(message));
      this.once('loadfailed', fail).once('load', () => resolve(void this.off('loadfailed', fail)));
    });
  }

  /** Takes a function and its arguments, or the source of an expression. */
  evaluate(code, ...args) {
    const expression = typeof code === 'function' ? `(${code})(${toSource(args)})` : code.trim();
    return this.#driver.run(
      (call) => `void (async () => { const value = await ${expression}\n; return value; })()
        .then((value) => ${POST}({ call: ${call}, value }))
        .catch((error) => ${POST}({ call: ${call}, error: String(error?.message ?? error) }))`,
    );
  }

  /** The value stays in the page, for `evaluate` on the handle. */
  async evaluateHandle(run) {
    const index = await this.evaluate(`(async () => (window.handles ??= []).push(await (${run})()) - 1)()`);
    return { evaluate: (use) => this.evaluate(`(${use})(window.handles[${index}])`) };
  }

  /** The function is lost at the next navigation. */
  async exposeFunction(name, run) {
    this.on(`call ${name}`, async ({ index, args }) => {
      const result = await run(...args);
      await this.evaluate((name, index, result) => window[name].waiting[index](result), name, index, result).catch(
        () => {}, // The page has closed meanwhile.
      );
    });
    const define = (post, name) => {
      const waiting = [];
      window[name] = (...args) =>
        new Promise((resolve) => post({ event: `call ${name}`, value: { index: waiting.push(resolve) - 1, args } }));
      window[name].waiting = waiting;
    };
    await this.evaluate(`(${define})(${POST}, ${toSource([name])})`);
  }

  $eval(selector, run, ...args) {
    return this.evaluate(`(${run})((${find})(${toSource([selector])}), ${toSource(args)})`);
  }

  $$eval(selector, run, ...args) {
    return this.evaluate(`(${run})([...document.querySelectorAll(${toSource([selector])})], ${toSource(args)})`);
  }

  async $(selector) {
    return {
      evaluate: (run, ...args) => this.$eval(selector, run, ...args),
      uploadFile: (...paths) => {
        this.#driver.send('choose_files', paths);
        return this.$eval(selector, async (input) => {
          await new Promise((resolve) => {
            input.addEventListener('change', resolve, { once: true });
            input.click();
          });
        });
      },
    };
  }

  async waitForSelector(selector, { visible = false } = {}) {
    const isThere = (element, visible) => !!element && (!visible || element.checkVisibility());
    await until(() => this.$eval(selector, isThere, visible));
    return this.$(selector);
  }

  async type(selector, text) {
    await this.$eval(selector, (element) => element.focus());
    await this.keyboard.type(text);
  }

  async click(selector, { count = 1, offset } = {}) {
    const isStill = () => this.$eval(selector, boxOnceStill);
    isStill.toString = () => `${selector} is shown, and has stopped moving`;
    const { x, y, width, height } = await until(isStill);
    for (let i = 0; i < count; i++) await this.mouse.click(x + (offset?.x ?? width / 2), y + (offset?.y ?? height / 2));
  }

  async setViewport({ width, height }) {
    this.#driver.send('resize', width, height);
    await until(() => this.evaluate((width) => innerWidth === width, width));
  }

  /** Knows only `prefers-color-scheme`, and sets it for every tab. */
  async emulateMediaFeatures([{ name, value }]) {
    this.#driver.send('prefer_dark', value === 'dark');
    await until(() => this.evaluate((query) => matchMedia(query).matches, `(${name}: ${value})`));
  }

  /** Every tab has a window of its own and is visible, so this hides it first. */
  async bringToFront() {
    for (const visible of [false, true]) {
      this.#driver.send('show', visible);
      await until(() => this.evaluate((visible) => document.hidden !== visible, visible));
    }
  }

  /** Sends a key press or a click, and resolves once the page has had the event that ends it. */
  async #input(lastEvent, ...commands) {
    await this.evaluate((type) => {
      window.inputEnded = new Promise((resolve) =>
        addEventListener(type, () => resolve(), { capture: true, once: true }),
      );
    }, lastEvent);
    for (const command of commands) this.#driver.send(...command);
    await this.evaluate(() => window.inputEnded);
  }
}
