// What the user sees: the server's notes, with the outbox's writes laid over them.

import { swManager } from '/outbox/outbox-client.js';
import { shelve, shelved } from './shelf.js';

/**
 * @import { KeptResponse, ListedWrite, Outcome } from '../protocol/index.js'
 * @import { Content, ServerNote } from './shelf.js'
 *
 * @typedef {object} Note
 * @property {string} key The same before and after the server gives the note its id.
 * @property {string} id The server's id, or until then the id of the write that creates the note.
 * @property {number} rev The revision that the next write builds on.
 * @property {Content} content
 * @property {boolean} deleted
 * @property {ListedWrite[]} writes Its undelivered writes, oldest first.
 * @property {ListedWrite} [stuck] The write that needs the user's decision.
 * @property {ServerNote} [theirs] The server's side of a conflict.
 */

/**
 * Failures need no record here: a failed write stays in the outbox, where `loadNotes` finds it.
 * @param {Outcome} outcome
 */
export async function applyOutcome(outcome) {
  if (outcome.type === 'CHANGES_PULLED') {
    await shelve(/** @type {ServerNote[]} */ (outcome.changes));
  } else if (outcome.type === 'REQUEST_SYNCED' && outcome.kind !== 'Photo' && outcome.status < 300) {
    const note = noteIn(outcome.response);
    if (note) await shelve([{ ...note, temporaryId: outcome.method === 'POST' ? outcome.id : undefined }]);
  }
}

/**
 * The outbox cuts a very long answer short. Such a note comes with the next pull.
 * @param {KeptResponse} response
 * @returns {ServerNote | undefined}
 */
function noteIn({ body, truncated }) {
  return truncated ? undefined : JSON.parse(body);
}

/**
 * Newest first.
 * @param {string} account
 */
export async function loadNotes(account) {
  // A note moves from the outbox to an outcome to the shelf. Reading in that order cannot miss it.
  const writes = await swManager.getQueuedRequests({ withBody: true });
  for (const outcome of await swManager.getOutcomes()) await applyOutcome(outcome);
  const notes = (await shelved(account)).map(fromShelf);

  for (const write of writes.filter(({ kind }) => kind !== 'Photo')) {
    const id = write.method === 'POST' ? write.id : write.url.slice(write.url.lastIndexOf('/') + 1);
    let note = notes.find((known) => known.id === id || known.key === id);
    if (!note) {
      note = { key: id, id, rev: 1, content: { text: '' }, deleted: false, writes: [] };
      notes.push(note);
    }
    note.deleted = write.method === 'DELETE';
    if (!note.deleted) note.content = JSON.parse(String(write.body));
    const upload = write.method === 'POST' ? writes.filter(({ id }) => id === note.content.photo) : [];
    note.writes.push(...upload, write);
  }

  for (const note of notes) {
    note.stuck = note.writes.find(({ state }) => state === 'failed' || state === 'conflict');
    if (note.stuck?.state !== 'conflict') continue;
    // It may have been discarded since it was listed.
    const response = (await swManager.getRequest(note.stuck.id).catch(() => undefined))?.response;
    if (response?.status === 412) note.theirs = noteIn(response);
  }
  return notes.filter((note) => !note.deleted || note.writes.length > 0).reverse();
}

/**
 * @param {ServerNote} note
 * @returns {Note}
 */
function fromShelf({ id, temporaryId, rev, text, photo, deleted = false }) {
  return { key: temporaryId ?? String(id), id: String(id), rev, content: { text, photo }, deleted, writes: [] };
}
