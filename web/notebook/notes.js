// The notes: the outbox's view of /api/notes, and what the user can do to one.
// A plain fetch() is caught just as well. With enqueue(), a refused write stays on its card even when online.

import { swManager } from '/outbox/outbox-client.js';
import { keepPhoto, loadPhoto } from './photo-store.js';

/**
 * @import { Conflict, Resolution, WatchedRecord } from '../protocol/index.js'
 * @typedef {{ text: string, photo?: string, rev?: number, account?: string }} Content
 * @typedef {WatchedRecord<Content>} Note
 */

/**
 * Gives the notes now and on every change. Those that wait to be deleted are among them.
 * @param {(notes: Note[]) => void} listener
 */
export function watchNotes(listener) {
  return swManager.watch('/api/notes', ({ records, deleted }) => {
    listener(/** @type {Note[]} */ ([...records, ...deleted]));
  });
}

/**
 * @param {string} text
 * @param {Blob} [file]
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
  if (file && photo) await keepPhoto(photo, file);
}

/** The version is the one that the user saw, so anything newer is a conflict. @param {Note} note */
export const addressOf = ({ id, etag, record }) => ({
  url: `/api/notes/${id}`,
  headers: { 'If-Match': etag ?? `"${record.rev}"` },
});

/** Any of a note's writes names them all. @param {Note} note */
const lastWriteOf = ({ writes }) => writes.at(-1)?.id ?? '';

/** A photo's upload is the only write that a new note depends on. @param {Note} note */
export const hasLostPhoto = ({ record, writes: [first] }) =>
  Boolean(record.photo) && first?.method === 'POST' && first.reason === 'dependency-failed';

/**
 * Resolves to false if it came too late: an earlier press, another tab or a sync has settled the write.
 * @param {Promise<void>} call
 */
export function unlessSettled(call) {
  return call.then(
    () => true,
    (error) => (['wrong-state', 'not-found'].includes(error.code) ? false : Promise.reject(error)),
  );
}

/** @type {(note: Note, choice: Resolution<Content>) => Promise<boolean>} */
const resolve = (note, choice) => unlessSettled(swManager.resolveConflict(lastWriteOf(note), choice));

/**
 * @param {Note} note As it was when the user began to edit.
 * @param {string} text
 */
export async function edit(note, text) {
  const body = { ...note.record, text };
  delete body.account; // The server sets it, and the indicator would show it as part of what the user wrote.
  if (hasLostPhoto(note)) delete body.photo;
  if (!text.trim() && !body.photo) throw new Error('A note needs some text. To remove it, cancel and delete it.');
  // A new write would only wait behind the failed one, so the edit takes that one's place.
  if (note.state === 'failed' && (await resolve(note, body))) return;
  await swManager.enqueue({ ...addressOf(note), kind: 'Edit', method: 'PUT', body });
}

/** @param {Note} note */
export function retry({ writes }) {
  const failed = writes.filter(({ state }) => state === 'failed');
  return Promise.all(failed.map(({ id }) => unlessSettled(swManager.retryRequest(id))));
}

/** @type {(note: Note) => Promise<Conflict<Content>>} */
export const versionsOf = (note) => swManager.getConflict(lastWriteOf(note));

/** @param {Note} note */
export const keepTheirs = (note) => resolve(note, 'theirs');

/** @param {Note} note */
export async function keepMine(note) {
  const { text, photo } = note.record;
  // If they deleted the note, the server removed its photo too, so this device's copy is uploaded again.
  const file = photo && note.writes.at(-1)?.method === 'PUT' && (await isGone(note)) && (await loadPhoto(photo));
  if (!file) return void (await resolve(note, 'mine'));
  await create(text, file);
  await keepTheirs(note);
}

/** Whether the conflict is that the server has no such note. @param {Note} note */
async function isGone({ writes }) {
  const write = await swManager.getRequest(writes[0]?.id ?? '').catch(() => undefined);
  return write?.response?.status === 404;
}

/** Why a note has failed, in words for its author. @param {Note} note */
export async function failureOf(note) {
  if (hasLostPhoto(note)) return 'Its photo was discarded. Edit the note to save it without one.';
  const { response } = await swManager.getRequest(note.writes.find(({ state }) => state === 'failed')?.id ?? '');
  if (response?.status === 413) return 'This note is too long. Edit it to make it shorter.';
  return response ? 'The server did not accept this change.' : 'This change could not be sent.';
}
