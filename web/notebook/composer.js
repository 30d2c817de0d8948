// The form for a new note. Each account has its own draft, for as long as the page is open.

import { attempt, find, onButton } from './dom.js';
import { create } from './notes.js';

/** @typedef {{ text: string, photo?: File | undefined }} Draft */

const area = find('#new-text', HTMLTextAreaElement);
const picker = find('#new-photo', HTMLInputElement);
const preview = find('#chosen-photo', HTMLImageElement);
const photoButton = find('#toggle-photo', HTMLButtonElement);

/** @type {Map<string, Draft>} */
const drafts = new Map();
/** @type {Draft} */
let draft = { text: '' };
/** @type {Promise<unknown>} */
let saving = Promise.resolve();

/** Resolves once every note for which Save was pressed is in the outbox, or back in its draft. */
export const whenSaved = () => saving;

/** @param {string} account */
export function showDraftOf(account) {
  draft = drafts.get(account) ?? { text: '' };
  drafts.set(account, draft);
  draw();
}

function draw() {
  if (area.value !== draft.text) area.value = draft.text;
  URL.revokeObjectURL(preview.src);
  if (draft.photo) preview.src = URL.createObjectURL(draft.photo);
  preview.hidden = !draft.photo;
  photoButton.textContent = draft.photo ? 'Remove photo' : 'Add photo';
}

/** Rejects unless the browser can show the file. @param {File} file */
async function checkPhoto(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    await image.decode();
  } catch {
    throw new Error(`“${file.name}” is not a picture that this browser can show.`);
  } finally {
    URL.revokeObjectURL(image.src);
  }
}

/** @param {Draft} into */
async function choosePhoto(into) {
  const file = picker.files?.[0];
  picker.value = ''; // The same file can then be chosen again.
  if (!file) return;
  into.photo = file;
  draw();
  await checkPhoto(file).catch((error) => {
    if (into.photo === file) into.photo = undefined;
    draw();
    throw error;
  });
}

/** The form is emptied at once, so whatever is typed next belongs to the next note. @param {Draft} from */
async function save(from) {
  const { text, photo } = from;
  area.focus();
  if (!text && !photo) return;
  if (!text.trim() && !photo) throw new Error('Write something or add a photo first.');
  Object.assign(from, { text: '', photo: undefined });
  draw();
  const saved = saving.then(async () => {
    if (photo) await checkPhoto(photo); // Save may come before the first check has ended.
    await create(text, photo);
  });
  saving = saved.catch(() => {
    Object.assign(from, { text: [text, from.text].filter(Boolean).join('\n'), photo: from.photo ?? photo });
    draw();
  });
  await saved;
}

area.addEventListener('input', () => {
  draft.text = area.value;
});
picker.addEventListener('change', () => attempt(() => choosePhoto(draft)));
// Not onButton(): the next note can be saved while a large photo is still being stored.
find('#save', HTMLElement).addEventListener('click', () => attempt(() => save(draft)));
onButton('#toggle-photo', () => {
  if (!draft.photo) return picker.click();
  draft.photo = undefined;
  draw();
});
