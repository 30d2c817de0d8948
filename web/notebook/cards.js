// Draws the notes. Cards are updated in place, so focus and selection outlast a sync.

import { find } from './dom.js';
import { loadPhoto } from './photos.js';

/** @import { Note } from './notes.js' */

const list = find('#notes', HTMLUListElement);
const template = find('li', HTMLLIElement, find('#card', HTMLTemplateElement).content);

/** What each state's mark says, and which buttons it has. */
const STATES = {
  synced: { mark: 'Synced', buttons: ['edit', 'remove'] },
  waiting: { mark: 'Waiting to sync', buttons: ['edit', 'remove'] },
  sending: { mark: 'Sending', buttons: ['edit', 'remove'] },
  deleting: { mark: 'Waiting to delete', buttons: [] },
  conflict: { mark: 'Conflict', buttons: ['keepMine', 'keepTheirs'] },
  failed: { mark: 'Not synced', buttons: ['retry', 'discard'] },
  undeleted: { mark: 'Not deleted', buttons: ['retry', 'undo'] },
};

/** Bytes that the server has confirmed, by the id of the upload. @type {Map<string, number>} */
export const bytesSent = new Map();

/** @type {Map<string, HTMLLIElement>} */
const cards = new Map();

/**
 * @param {Note[]} notes
 * @param {string} account
 */
export function drawNotes(notes, account) {
  const keys = notes.map(({ key }) => `${account}/${key}`);
  for (const [key, card] of cards) {
    if (keys.includes(key)) continue;
    URL.revokeObjectURL(find('.photo', HTMLImageElement, card).src);
    card.remove();
    cards.delete(key);
  }
  notes.forEach((note, place) => {
    const key = `${account}/${note.key}`;
    const card = cards.get(key) ?? document.importNode(template, true);
    cards.set(key, card);
    fill(card, note);
    showPhoto(find('.photo', HTMLImageElement, card), note, account);
    if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
  });
}

/** @param {Note} note */
function stateOf({ theirs, stuck, deleted, writes }) {
  if (theirs) return 'conflict';
  if (stuck) return stuck.method === 'DELETE' ? 'undeleted' : 'failed';
  if (deleted) return 'deleting';
  if (writes.length === 0) return 'synced';
  return writes.some(({ state }) => state === 'running') ? 'sending' : 'waiting';
}

/**
 * @param {HTMLLIElement} card
 * @param {Note} note
 */
function fill(card, note) {
  /** Always as text, never as HTML. @type {(selector: string, text?: string) => void} */
  const say = (selector, text = '') => {
    const element = find(selector, HTMLElement, card);
    if (element.textContent !== text) element.textContent = text;
  };
  const state = stateOf(note);
  /** @type {{ mark: string, buttons: string[] }} */
  const { mark, buttons } = STATES[state];
  Object.assign(card.dataset, { key: note.key, state });
  say('.mark', mark);
  say('.text', note.content.text);
  say('.mine', note.deleted ? '(deleted)' : note.content.text);
  say('.theirs', note.theirs?.text);
  say('.error', note.theirs ? '' : note.stuck?.error);
  for (const button of card.querySelectorAll('button')) button.hidden = !buttons.includes(button.value);

  const upload = note.writes.find(({ kind }) => kind === 'Photo');
  find('.upload', HTMLElement, card).hidden = !upload;
  if (upload) {
    const sent = bytesSent.get(upload.id) ?? 0;
    Object.assign(find('progress', HTMLProgressElement, card), { max: upload.bodySize, value: sent });
    say('.bytes', `${sent.toLocaleString()} of ${upload.bodySize.toLocaleString()} bytes`);
  }
}

/**
 * A photo that is out of reach is tried again at the next drawing.
 * @param {HTMLImageElement} image
 * @param {Note} note
 * @param {string} account
 */
async function showPhoto(image, note, account) {
  if (!note.content.photo || image.dataset.asked) return;
  image.dataset.asked = 'yes';
  const photo = await loadPhoto(note, account);
  if (photo) Object.assign(image, { src: URL.createObjectURL(photo), hidden: false });
  else delete image.dataset.asked;
}
