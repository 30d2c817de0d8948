// The notes: the outbox's view of /api/notes, and what the user can do to one.
// A plain fetch() is caught just as well. With enqueue(), a refused write stays on its card even when online.

import { swManager } from '/outbox/outbox-client.js';

/**
 * @import { Conflict, WatchedRecord } from '../protocol/index.js'
 * @typedef {{ text: string, photo?: string, rev?: number }} Content
 * @typedef {WatchedRecord<Content>} Note
 */

/**
 * Gives the notes now and on every change, newest first. Those that wait to be deleted are among them.
 * @param {(notes: Note[]) => void} listener
 */
export function watchNotes(listener) {
  return swManager.watch('/api/notes', ({ records, deleted }) => {
    const notes = /** @type {Note[]} */ ([...records, ...deleted]);
    /** A note with a temporary id is newer than any that the server has numbered. @param {Note} note */
    const rank = ({ id, writes }) => Number(id) || 2 ** 48 + (writes[0]?.position ?? 0);
    listener(notes.sort((a, b) => rank(b) - rank(a)));
  });
}

/**
 * @param {string} text
 * @param {File} [file]
 */
export async function create(text, file) {
  // The upload's id stands for the one that the server will give. The outbox swaps them.
  const photo = file && (await swManager.enqueue({ kind: 'Photo', method: 'POST', url: '/api/photos', body: file }));
  await swManager.enqueue({
    kind: 'New note',
    method: 'POST',
    url: '/api/notes',
    body: { text, ...(photo && { photo }) },
  });
}

/** The version is the one that the user saw, so anything newer is a conflict. @param {Note} note */
const addressOf = ({ id, etag, record }) => ({
  url: `/api/notes/${id}`,
  headers: { 'If-Match': etag ?? `"${record.rev}"` },
});

/**
 * @param {Note} note As it was when the user began to edit.
 * @param {string} text
 */
export function edit(note, text) {
  return swManager.enqueue({ ...addressOf(note), kind: 'Edit', method: 'PUT', body: { ...note.record, text } });
}

/** Any of a note's writes names them all. @param {Note} note */
const lastWriteOf = ({ writes }) => writes.at(-1)?.id ?? '';

/** @type {(note: Note) => Promise<Conflict<Content>>} */
export const versionsOf = (note) => swManager.getConflict(lastWriteOf(note));

/** By the value of a card's button. @type {Record<string, (note: Note) => Promise<unknown>>} */
export const actions = {
  remove: (note) => swManager.enqueue({ ...addressOf(note), kind: 'Deletion', method: 'DELETE' }),
  undo: (note) => swManager.discardRequest(lastWriteOf(note)),
  retry: ({ writes }) =>
    Promise.all(writes.filter(({ state }) => state === 'failed').map(({ id }) => swManager.retryRequest(id))),
  keepMine: (note) => swManager.resolveConflict(lastWriteOf(note), 'mine'),
  keepTheirs: (note) => swManager.resolveConflict(lastWriteOf(note), 'theirs'),
  discard: (note) => swManager.resolveConflict(lastWriteOf(note), 'theirs'),
};
