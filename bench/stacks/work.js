// @ts-check
// The work that each stack's SDK is given. These functions run in the page, so they close over nothing.

/**
 * @typedef {object} App What a stack's page has as `window.app`. A stack leaves out what it cannot do.
 * @property {(text: string) => Promise<unknown>} create Resolves with the id.
 * @property {(id: unknown, text: string) => Promise<unknown>} [update]
 * @property {(id: unknown) => Promise<unknown>} [remove]
 * @property {() => Promise<string[]>} [list] The texts.
 *
 * @typedef {{ id: unknown, text: string }} Note
 * @typedef {{ create: boolean, remove: boolean, place: number, text: string }} Step `place` picks the note.
 */

/**
 * Resolves with the mean time of a write, and the notes as they should now be.
 * @param {Step[]} steps
 * @param {Note[]} notes
 */
export async function write(steps, notes) {
  /** @type {App} */
  const app = Reflect.get(window, 'app');
  const start = performance.now();
  for (const { create, remove, place, text } of steps) {
    const note = notes[place % notes.length];
    if (create || !note || !app.update) {
      notes.push({ id: await app.create(text), text });
    } else if (remove && app.remove) {
      await app.remove(note.id);
      notes.splice(notes.indexOf(note), 1);
    } else {
      await app.update(note.id, text);
      note.text = text;
    }
  }
  return { time: (performance.now() - start) / steps.length, notes };
}

/** Resolves with the mean time of a read and the texts, or with nothing if the stack cannot read offline. */
export async function read() {
  /** @type {App} */
  const { list } = Reflect.get(window, 'app');
  if (!list) return undefined;
  const texts = await list();
  const start = performance.now();
  for (let i = 0; i < 10; i++) await list();
  return { time: (performance.now() - start) / 10, texts };
}

/** The time from the trigger until nothing more can be sent. */
export async function drain() {
  const manager = Reflect.get(window, 'swManager');
  const start = performance.now();
  await manager.setSettings({ paused: false });
  await manager.flushQueue();
  return performance.now() - start;
}
