// What the user can do to a note. Each function resolves once its write is stored, network or none.
// A plain fetch() is caught just as well; enqueue() has every result come back one way, as an outcome.

import { swManager } from '/outbox/outbox-client.js';
import { shelve } from './shelf.js';

/** @import { Note } from './notes.js' */

/**
 * @param {string} text
 * @param {File} [file]
 */
export async function create(text, file) {
  // The upload's id stands for the one that the server will give. The outbox swaps them.
  const photo = file && (await swManager.enqueue({ kind: 'Photo', method: 'POST', url: '/api/photos', body: file }));
  const body = { text, ...(photo && { photo }) };
  await swManager.enqueue({ kind: 'New note', method: 'POST', url: '/api/notes', body });
}

/**
 * @param {Note} note
 * @param {string} text
 */
export function edit(note, text) {
  return swManager.enqueue({ ...addressOf(note), kind: 'Edit', method: 'PUT', body: { ...note.content, text } });
}

/** @param {Note} note */
export function remove(note) {
  return swManager.enqueue({ ...addressOf(note), kind: 'Deletion', method: 'DELETE' });
}

/** @param {Note} note */
export async function retry({ stuck }) {
  if (stuck) await swManager.retryRequest(stuck.id);
}

/**
 * Newest first, or each discard would free the next write to be sent.
 * @param {Note} note
 */
export async function discard({ writes }) {
  for (const write of writes.toReversed()) await swManager.discardRequest(write.id);
}

/**
 * One write on top of their revision takes the place of all that were waiting. It is stored first, so a
 * tab that closes halfway loses nothing.
 * @param {Note} note
 */
export async function keepMine(note) {
  const rebased = { ...note, rev: note.theirs?.rev ?? note.rev };
  await (note.deleted ? remove(rebased) : edit(rebased, note.content.text));
  await discard(note);
}

/** @param {Note} note */
export async function keepTheirs(note) {
  if (note.theirs) await shelve([note.theirs]);
  await discard(note);
}

/** @param {Note} note */
function addressOf({ id, rev }) {
  return { url: `/api/notes/${id}`, headers: { 'If-Match': `"${rev}"` } };
}
