// The dialog in which a note is edited.

import { find, onButton } from './dom.js';
import { edit } from './notes.js';

/** @import { Note } from './notes.js' */

const dialog = find('#editor', HTMLDialogElement);
const area = find('#edited-text', HTMLTextAreaElement);
const problem = find('#editor-problem', HTMLElement);

/** The note as it was when the editor opened. @type {Note | undefined} */
let editing;

/** @param {Note} note */
export function openEditor(note) {
  editing = note;
  area.value = note.record.text;
  problem.textContent = '';
  dialog.showModal();
}

export function closeEditor() {
  editing = undefined;
  area.value = '';
  dialog.close();
}

async function save() {
  const note = editing;
  if (!note) return;
  area.readOnly = true; // What was typed from here on would be lost as the dialog closes.
  await edit(note, area.value).finally(() => {
    area.readOnly = false;
  });
  if (editing === note) closeEditor();
}

onButton('#save-edit', save, problem);
onButton('#cancel-edit', closeEditor);
