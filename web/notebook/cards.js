// Draws the notes. Cards are updated in place, so focus and selection outlast a sync.

import { find, say } from './dom.js';
import { versionsOf } from './notes.js';
import { showPhoto } from './photos.js';

/** @import { Note } from './notes.js' */

const list = find('#notes', HTMLUListElement);
const template = find('li', HTMLLIElement, find('#card', HTMLTemplateElement).content);

/** What each state's mark says, and which buttons it has. */
const STATES = {
  synced: { mark: 'Synced', buttons: ['edit', 'remove'] },
  queued: { mark: 'Waiting to sync', buttons: ['edit', 'remove'] },
  running: { mark: 'Sending', buttons: ['edit', 'remove'] },
  deleting: { mark: 'Waiting to delete', buttons: [] },
  conflict: { mark: 'Conflict', buttons: ['keepMine', 'keepTheirs'] },
  failed: { mark: 'Not synced', buttons: ['retry', 'discard'] },
  undeleted: { mark: 'Not deleted', buttons: ['retry', 'undo'] },
};

/** @type {Map<string, { card: HTMLLIElement, note: Note }>} */
let drawn = new Map();

/** The note on whose card an element is. @param {Element} element */
export const noteAt = (element) => [...drawn.values()].find(({ card }) => card.contains(element))?.note;

/**
 * @param {Note[]} notes
 * @param {string} account
 */
export function drawNotes(notes, account) {
  const before = drawn;
  drawn = new Map();
  for (const note of notes) {
    const key = note.temporaryId ?? note.id;
    drawn.set(key, { note, card: before.get(key)?.card ?? document.importNode(template, true) });
  }
  for (const [key, { card }] of before) {
    if (drawn.has(key)) continue;
    URL.revokeObjectURL(find('.photo', HTMLImageElement, card).src);
    card.remove();
  }
  [...drawn.values()].forEach(({ card, note }, place) => {
    if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
    fill(card, note);
    showPhoto(card, account, note.record.photo);
  });
}

/** @param {Note} note */
function stateOf({ state, writes }) {
  if (state === 'conflict' || writes.at(-1)?.method !== 'DELETE') return state;
  return state === 'failed' ? 'undeleted' : 'deleting';
}

/**
 * @param {HTMLLIElement} card
 * @param {Note} note
 */
async function fill(card, note) {
  const state = stateOf(note);
  say(card, '.text', note.record.text);
  if (state === 'conflict') {
    // It fails if the conflict has been settled meanwhile, and then a newer view is on its way.
    const versions = await versionsOf(note).catch(() => undefined);
    if (!versions || noteAt(card) !== note) return;
    say(card, '.mine', versions.mine?.text ?? '(deleted)');
    say(card, '.theirs', versions.theirs?.text ?? '(deleted)');
  }
  /** @type {{ mark: string, buttons: string[] }} */
  const { mark, buttons } = STATES[state];
  card.dataset.state = state;
  say(card, '.mark', mark);
  say(card, '.error', note.writes.find((write) => write.state === 'failed')?.error);
  for (const button of card.querySelectorAll('button')) button.hidden = !buttons.includes(button.value);
}
