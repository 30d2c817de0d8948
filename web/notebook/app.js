// Notebook: wires the page to the outbox.

import { swManager } from '/outbox/outbox-client.js';
import { drawNotes, noteAt } from './cards.js';
import { attempt, find, onSubmit } from './dom.js';
import { actions, create, edit, watchNotes } from './notes.js';
import { signIn, signOut } from './session.js';
import './switches.js';

/** @import { Note } from './notes.js' */

const composer = find('#composer', HTMLFormElement);
const editor = find('#editor', HTMLDialogElement);
const editedText = find('#edited-text', HTMLTextAreaElement);

/** The note as it was when the editor opened. @type {Note | undefined} */
let editing;
/** @type {string | null | undefined} */
let account;
let stopWatching = () => {};

/** @param {string | null} name */
function showAccount(name) {
  if (name === account) return;
  account = name;
  editor.close(); // Another tab may have signed in, and this id is now another note's.
  document.body.dataset.session = name ? 'in' : 'out';
  find('#account', HTMLElement).textContent = name;
  stopWatching();
  drawNotes([], '');
  if (name) stopWatching = watchNotes((notes) => drawNotes(notes, name));
}

/** @param {Note} note */
function openEditor(note) {
  editing = note;
  editedText.value = note.record.text;
  editor.showModal();
}

async function saveEdit() {
  if (editing) await edit(editing, editedText.value);
  editor.close();
}

async function saveNew() {
  const text = find('#new-text', HTMLTextAreaElement).value;
  const file = find('#new-photo', HTMLInputElement).files?.[0];
  if (!text.trim() && !file) throw new Error('Write something or choose a photo first.');
  await create(text, file);
  composer.reset();
}

/**
 * @param {string} selector
 * @param {(button: HTMLButtonElement) => unknown} action
 */
function onButton(selector, action) {
  find(selector, HTMLElement).addEventListener('click', ({ target }) => {
    if (target instanceof HTMLButtonElement) attempt(async () => action(target));
  });
}

onSubmit(composer, saveNew);
onSubmit(find('#editor-form', HTMLFormElement), saveEdit, find('#editor-problem', HTMLElement));
onButton('#cancel-edit', () => editor.close());
onButton('#welcome', (button) => signIn(button.value));
onButton('#sign-out', signOut);
onButton('#notes', (button) => {
  const note = noteAt(button);
  return note && (button.value === 'edit' ? openEditor(note) : actions[button.value]?.(note));
});

attempt(async () => {
  await swManager.register('sw.js');
  swManager.onStatus((status) => showAccount(status.account));
  swManager.consume(() => {}); // The view already shows every outcome, so none need be kept.
});
