// Draws the notes. Cards are updated in place, so focus and selection outlast a sync.

import { find, say } from './dom.js';
import { keepingFocus } from './focus.js';
import { failureOf, hasLostPhoto, versionsOf } from './notes.js';
import { showPhoto } from './photos.js';

/** @import { ShownNote as Note } from './deletions.js' */

const list = find('#notes', HTMLUListElement);
const template = find('li', HTMLLIElement, find('#card', HTMLTemplateElement).content);

/** What each state's mark says, and which buttons it has. */
const STATES = {
  synced: { mark: 'Synced', buttons: ['edit', 'remove'] },
  queued: { mark: 'Waiting to sync', buttons: ['edit', 'remove'] },
  running: { mark: 'Sending', buttons: ['edit', 'remove'] },
  deleting: { mark: 'Waiting to delete', buttons: ['undo'] },
  deleted: { mark: 'Deleted', buttons: ['dismiss', 'undo'] },
  conflict: { mark: 'Conflict', buttons: ['keepMine', 'keepTheirs'] },
  failed: { mark: 'Not synced', buttons: ['edit', 'discard', 'retry'] },
  photoless: { mark: 'Not synced', buttons: ['edit', 'discard'] },
  undeleted: { mark: 'Not deleted', buttons: ['retry', 'undo'] },
};

/** @type {Map<string, { card: HTMLLIElement, note: Note }>} */
let drawn = new Map();

/** The note on whose card an element is. @param {Element} element */
export const noteAt = (element) => [...drawn.values()].find(({ card }) => card.contains(element))?.note;

/** A note with a temporary id is newer than any that the server has numbered. @param {Note} note */
const rank = ({ id, writes }) => Number(id) || 2 ** 48 + (writes[0]?.position ?? 0);

/** Draws them newest first. @param {Note[]} notes */
export function drawNotes(notes) {
  const before = drawn;
  drawn = new Map();
  for (const note of [...notes].sort((a, b) => rank(b) - rank(a))) {
    const key = note.temporaryId ?? note.id;
    drawn.set(key, { note, card: before.get(key)?.card ?? document.importNode(template, true) });
  }
  keepingFocus(() => {
    for (const [key, { card }] of before) {
      if (drawn.has(key)) continue;
      URL.revokeObjectURL(find('.photo', HTMLImageElement, card).src);
      card.remove();
    }
    [...drawn.values()].forEach(({ card }, place) => {
      if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
    });
  });
  for (const { card, note } of drawn.values()) {
    fill(card, note);
    showPhoto(card, hasLostPhoto(note) ? '' : note.record.photo);
  }
}

/** @param {Note} note */
function stateOf(note) {
  const { state, writes, gone } = note;
  if (gone) return 'deleted';
  if (hasLostPhoto(note)) return 'photoless';
  if (state === 'conflict' || writes.at(-1)?.method !== 'DELETE') return state;
  return state === 'failed' ? 'undeleted' : 'deleting';
}

/** What the card of a note that is stuck says, by the class of each part. @param {Note} note */
async function troubleOf(note) {
  if (note.state === 'failed') return { error: await failureOf(note) };
  const { mine, theirs } = await versionsOf(note);
  return { mine: mine?.text ?? '(deleted)', theirs: theirs?.text ?? '(deleted)', error: '' };
}

/**
 * @param {HTMLLIElement} card
 * @param {Note} note
 */
async function fill(card, note) {
  const state = stateOf(note);
  say(card, '.text', note.record.text);
  const isStuck = !note.gone && ['failed', 'conflict'].includes(note.state);
  // It fails if the write has been settled meanwhile, and then a newer view is on its way.
  const parts = isStuck ? await troubleOf(note).catch(() => undefined) : { error: '' };
  if (!parts || (isStuck && noteAt(card) !== note)) return;
  /** @type {{ mark: string, buttons: string[] }} */
  const { mark, buttons } = STATES[state];
  keepingFocus(() => {
    card.dataset.state = state;
    for (const [part, text] of Object.entries({ ...parts, mark })) say(card, `.${part}`, text);
    for (const button of card.querySelectorAll('button')) button.hidden = !buttons.includes(button.value);
  });
}
