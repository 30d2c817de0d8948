// Opens each preset's stack by the rig of its story. The rigs have no types, so this file is not checked.

import { FormsRig } from '../../test/stacks/forms-rig.js';
import { startGraphql } from '../../test/stacks/graphql-rig.js';
import { Rig as PocketBaseRig } from '../../test/stacks/pocketbase-rig.js';
import { startSupabase } from '../../test/stacks/supabase-rig.js';
import { Profile } from '../../test/support/browser.js';
import { call, loadClient, openClient } from '../../test/support/client-page.js';

/**
 * @typedef {object} Stack
 * @property {import('puppeteer-core').Page} page It is signed in, and has `window.app`.
 * @property {import('../../test/support/site.js').Site} api
 * @property {number} [mostWrites] For a stack whose writes take too long for the larger size.
 * @property {() => Promise<string[]>} texts What the server holds.
 *
 * @typedef {(scope: { after(end: () => unknown): void }, outbox: boolean) => Promise<Stack>} Opener
 */

async function openProfile(scope) {
  const profile = await Profile.open('chromium');
  scope.after(() => profile.close());
  return profile;
}

/** For a rig that always registers the worker. */
async function dropWorker(page) {
  await page.evaluate(async () => (await navigator.serviceWorker.ready).unregister());
  await page.evaluateOnNewDocument(() => {
    navigator.serviceWorker.register = () => new Promise(() => {});
  });
  await page.reload();
}

/** @type {Opener} */
async function supabase(scope, outbox) {
  const rig = await startSupabase(scope);
  const page = await rig.open(await openProfile(scope), { outbox });
  await loadClient(page);
  if (outbox) await call(page, 'register');
  await page.evaluate(async () => {
    await auth.signInWithPassword({ email: 'Olga', password: 'secret' });
    const notes = () => window.supabase.from('notes');
    const data = async (query) => (await query.throwOnError()).data;
    window.app = {
      create: async (text) => (await data(notes().insert({ text }).select().single())).id,
      update: (id, text) => data(notes().update({ text }).eq('id', id)),
      remove: (id) => data(notes().delete().eq('id', id)),
      list: async () => (await data(notes().select().eq('done', false).order('id'))).map(({ text }) => text),
    };
  });
  return { page, api: rig.api, texts: async () => (await rig.rows('select text from notes')).flat() };
}

/** @type {Opener} */
async function pocketbase(scope, outbox) {
  const rig = await PocketBaseRig.start(scope);
  if (!outbox) {
    await dropWorker(rig.page);
    await rig.page.addScriptTag({ url: '/pocketbase.js' });
    await rig.run(`void (window.pb = new PocketBase('${rig.proxy.url}'))`);
  }
  await rig.signIn('ann');
  await rig.run(() => {
    const tasks = pb.collection('tasks');
    window.app = {
      create: async (title) => (await tasks.create({ title })).id,
      update: (id, title) => tasks.update(id, { title }),
      remove: (id) => tasks.delete(id),
      list: async () =>
        (await tasks.getFullList({ filter: 'done = false', sort: '-created' })).map(({ title }) => title),
    };
  });
  return { page: rig.page, api: rig.proxy, texts: async () => (await rig.records('tasks')).map(({ title }) => title) };
}

/** @type {Opener} */
async function graphql(scope, outbox) {
  const { site, notes, sessions } = await startGraphql(scope);
  const page = await openClient({ after() {} }, await openProfile(scope), site.url);
  if (outbox) await call(page, 'register', '/sw.js');
  await page.addScriptTag({ url: '/clients.js' });
  sessions.set('Bearer T1', 'Ann');
  await page.evaluate(() => {
    window.token = 'T1';
    const add = 'mutation Add($text: String!) { note: add(text: $text) { id text } }';
    const edit = 'mutation Edit($id: ID!, $text: String!) { edit(id: $id, input: { text: $text }) { id text } }';
    window.app = {
      create: async (text) => (await apollo.mutate(add, { text })).data.note.id,
      update: (id, text) => apollo.mutate(edit, { id, text }),
    };
  });
  return { page, api: site, texts: async () => notes.map(({ text }) => text) };
}

/** @param {string} path @returns {Promise<Stack>} */
async function openForm(scope, outbox, path) {
  const rig = await FormsRig.start(scope);
  await rig.signIn('ann');
  await rig.open(path);
  if (!outbox) await dropWorker(rig.page);
  return { page: rig.page, api: rig.site, texts: async () => (await rig.notes()).map(([, text]) => text) };
}

/** @type {Opener} */
async function htmx(scope, outbox) {
  const stack = await openForm(scope, outbox, '/htmx2/');
  await stack.page.evaluate(() => {
    window.htmx.config.defaultSettleDelay = 0;
    window.app = {
      create: (text) =>
        new Promise((resolve) => {
          document.querySelector('[data-outbox-saved]')?.remove();
          document.addEventListener('htmx:afterSettle', () => resolve(), { once: true });
          const form = document.querySelector('main form');
          form.elements.text.value = text;
          form.requestSubmit();
        }),
    };
  });
  return stack;
}

/** A plain form. Its answer loads in a frame without scripts, so that the page stays to time it. @type {Opener} */
async function forms(scope, outbox) {
  const stack = await openForm(scope, outbox, '/plain/');
  await stack.page.evaluate(() => {
    const form = Object.assign(document.querySelector('main form'), { target: 'answer' });
    const frame = document.body.appendChild(
      Object.assign(document.createElement('iframe'), { name: 'answer', sandbox: 'allow-same-origin' }),
    );
    window.app = {
      create: (text) =>
        new Promise((resolve) => {
          frame.onload = () => resolve();
          form.elements.text.value = text;
          form.submit();
        }),
    };
  });
  return { ...stack, mostWrites: 20 };
}

export const stacks = { supabase, pocketbase, graphql, htmx, forms };
