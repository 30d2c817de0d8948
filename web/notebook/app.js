// Notebook: wires the page to the outbox. notes.js reads from it, and writes.js writes to it.

import { swManager } from '/outbox/outbox-client.js';
import { bytesSent, drawNotes } from './cards.js';
import { attempt, find, onSubmit } from './dom.js';
import { applyOutcome, loadNotes } from './notes.js';
import { signIn, signOut } from './session.js';
import './switches.js';
import { create, discard, edit, keepMine, keepTheirs, remove, retry } from './writes.js';

/** @import { Note } from './notes.js' */

const composer = find('#composer', HTMLFormElement);
const editor = find('#editor', HTMLDialogElement);
const editedText = find('#edited-text', HTMLTextAreaElement);

/** @type {Note[]} */
let notes = [];
/** The note as it was when the editor opened. @type {Note | undefined} */
let editing;
/** @type {string | null} */
let account = null;
let drawing = Promise.resolve();
let stale = false;

/** Draws one at a time. Calls that come meanwhile share the next drawing. */
function refresh() {
  stale = true;
  drawing = drawing.then(() => (stale ? draw() : undefined)).catch(reportError);
  return drawing;
}

async function draw() {
  stale = false;
  const drawnFor = account;
  const loaded = drawnFor ? await loadNotes(drawnFor) : [];
  if (drawnFor !== account) return;
  notes = loaded;
  document.body.dataset.session = account ? 'in' : 'out';
  find('#account', HTMLElement).textContent = account;
  drawNotes(notes, account ?? '');
}

/** @param {Note} note */
function openEditor(note) {
  editing = note;
  editedText.value = note.content.text;
  editor.showModal();
}

async function saveEdit() {
  if (!editing) return;
  const { key, content } = editing;
  // While the editor was open, the user's own write may have moved the revision on. Another's text must conflict.
  const unchanged = notes.find((note) => note.key === key && note.content.text === content.text);
  await edit(unchanged ?? editing, editedText.value);
  editor.close();
  await refresh();
}

async function saveNew() {
  const text = find('#new-text', HTMLTextAreaElement).value;
  const file = find('#new-photo', HTMLInputElement).files?.[0];
  if (!text.trim() && !file) throw new Error('Write something or choose a photo first.');
  await create(text, file);
  composer.reset();
  await refresh();
}

/**
 * @param {string} selector
 * @param {(button: HTMLButtonElement) => unknown} action
 */
function onButton(selector, action) {
  find(selector, HTMLElement).addEventListener('click', ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    attempt(async () => {
      await action(target);
      await refresh();
    });
  });
}

/** By the value of a card's button. @type {Record<string, (note: Note) => unknown>} */
const cardActions = { edit: openEditor, remove, retry, discard, undo: discard, keepMine, keepTheirs };

onSubmit(composer, saveNew);
onSubmit(find('#editor-form', HTMLFormElement), saveEdit, find('#editor-problem', HTMLElement));
onButton('#cancel-edit', () => editor.close());
onButton('#welcome', (button) => signIn(button.value));
onButton('#sign-out', signOut);
onButton('#notes', (button) => {
  const note = notes.find(({ key }) => key === button.closest('li')?.dataset.key);
  return note && cardActions[button.value]?.(note);
});

attempt(async () => {
  await swManager.register('sw.js');
  swManager.consume(applyOutcome);
  swManager.onStatus((status) => {
    if (status.account !== account) editor.close(); // Another tab signed in: this id is now another note's.
    account = status.account;
    refresh();
  });
  swManager.onRequestSynced(refresh);
  swManager.onChangesPulled(refresh);
  swManager.onUploadProgress(({ id, sent }) => {
    bytesSent.set(id, sent);
    refresh();
  });
});
