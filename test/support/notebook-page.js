// Uses the Notebook app as a person does: by its buttons, and by what its cards say.

import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { until } from './until.js';

/** A picture that is 40 pixels wide, as a GIF. Zeros after its end bring it to any size. */
export function picture(bytes) {
  const gif = Buffer.from('R0lGODlhAQABAIAAAP///wAAACwAAAAAAQABAAACAkQBADs=', 'base64');
  gif.writeUInt16LE(40, 6);
  return Buffer.concat([gif], bytes);
}

export class NotebookPage {
  /** Uncaught errors of the page. */
  errors = [];

  /** Signs in if given an account. The page is closed when `t` ends, and must have thrown nothing. */
  static async open(t, profile, server, account) {
    const app = new NotebookPage();
    app.page = await profile.browser.newPage();
    app.page.on('pageerror', (error) => app.errors.push(error.message));
    t.after(async () => {
      if (app.page.browser().connected && !app.page.isClosed()) await app.page.close();
      assert.deepEqual(app.errors, []);
    });
    await app.page.goto(`${server.origin}/`);
    if (account) await app.signIn(account);
    return app;
  }

  /** Not by the mouse, which misses when a sync moves the page under it. */
  async click(selector) {
    const ready = await this.page.waitForSelector(`${selector}:not([aria-busy])`, { visible: true });
    await ready.evaluate((element) => element.click());
  }

  async signIn(account) {
    await this.click(`#welcome [value=${account}]`);
    await this.page.waitForSelector('#composer', { visible: true });
  }

  async save(text, photoPath) {
    await this.page.type('#new-text', text);
    if (photoPath) {
      await this.choosePhoto(photoPath);
      await this.page.waitForSelector('#chosen-photo', { visible: true });
    }
    await this.click('#save');
    await this.page.evaluate(`import('/notebook/composer.js').then(({ whenSaved }) => whenSaved())`);
  }

  async choosePhoto(path) {
    await (await this.page.$('#new-photo')).uploadFile(path);
  }

  /** Gives the warning that it had to pass, if `warned`. */
  async signOut({ warned = false } = {}) {
    await this.click('#sign-out');
    if (warned) await this.click('#leave');
    await this.page.waitForSelector('#welcome', { visible: true });
    return warned && this.text('#warning-text');
  }

  text(selector) {
    return this.page.$eval(selector, (element) => element.value ?? element.textContent);
  }

  /** Presses a button on the card that has this text. */
  async press(text, button) {
    const pressed = (cards, text, button) => {
      const card = cards.find((card) => card.querySelector('.text').textContent === text);
      const found = card?.querySelector(`[value=${button}]:not([hidden], [aria-busy])`);
      found?.click();
      return !!found;
    };
    await until(() => this.page.$$eval('#notes > li', pressed, text, button));
  }

  async edit(text, newText) {
    await this.press(text, 'edit');
    await this.finishEdit(newText);
  }

  async finishEdit(newText) {
    await this.page.$eval('#edited-text', (area) => area.select());
    await this.page.keyboard.type(newText);
    await this.click('#save-edit');
    await until(() => this.page.$eval('#editor', (dialog) => !dialog.open));
  }

  /** Flips a switch, and waits until the server has it. */
  async flip(server, name) {
    const before = (await server.getFaults())[name];
    await until(() => this.page.$eval(`[name=${name}]`, (box, on) => box.checked === on, before));
    await this.click(`[name=${name}]`);
    await until(async () => (await server.getFaults())[name] !== before);
  }

  cards() {
    return this.page.$$eval('#notes > li', (cards) =>
      cards.map((card) => {
        const parts = ['text', 'mark', 'mine', 'theirs', 'error', 'bytes'];
        const said = parts.map((part) => [part, card.querySelector(`.${part}`).textContent]);
        return {
          ...Object.fromEntries(said),
          photoWidth: card.querySelector('.photo:not([hidden])')?.naturalWidth ?? 0,
        };
      }),
    );
  }

  /** Waits until the cards are these, top first. Each is compared in the fields given. */
  async shows(...wanted) {
    const seen = async () =>
      (await this.cards()).map((card, place) =>
        Object.fromEntries(Object.keys(wanted[place] ?? card).map((field) => [field, card[field]])),
      );
    await until(async () => isDeepStrictEqual(await seen(), wanted)).catch(async () => {
      assert.deepEqual(await seen(), wanted);
    });
  }

  /** Calls a method of the page's swManager. */
  outbox(method, ...args) {
    const call = `swManager.${method}(...${JSON.stringify(args)})`;
    return this.page.evaluate(`import('/outbox/outbox-client.js').then(({ swManager }) => ${call})`);
  }
}

export const synced = (text) => ({ text, mark: 'Synced' });
export const deleted = (text) => ({ text, mark: 'Deleted' });
export const waiting = (text) => ({ text, mark: 'Waiting to sync' });
