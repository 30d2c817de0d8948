// Deleting, and undoing it. A deletion is queued at once, so closing the page does not lose it. The page remembers
// the note, and shows it in its place until it is dismissed.

import { swManager } from '/outbox/outbox-client.js';
import { addressOf, create, hasLostPhoto, keepTheirs, unlessSettled, watchNotes } from './notes.js';
import { forgetPhoto, loadPhoto, unsentUpload } from './photo-store.js';

/**
 * @import { Note } from './notes.js'
 * @typedef {Note & { gone?: true }} ShownNote One that is `gone` is only in this page's memory.
 * @typedef {{ note: Note, photo: Promise<Blob | undefined> | undefined, cleanUp: (() => void) | undefined }} Deletion
 */

/** @type {Deletion[]} */
let deletions = [];
let redraw = () => {};

/** A note's id changes when it is delivered. @type {(a: Note, b: Note) => boolean} */
const isSame = (a, b) => a.id === b.id || (a.temporaryId ?? a.id) === (b.temporaryId ?? b.id);

/** @param {Note} note */
const isNew = ({ writes }) => writes[0]?.method === 'POST';

/**
 * Gives the account's notes now and on every change, with those whose deletion can be undone.
 * @param {(notes: ShownNote[]) => void} listener
 */
export function watchWithDeleted(listener) {
  const stop = watchNotes((notes) => {
    for (const deletion of deletions) {
      deletion.note = notes.find((other) => isSame(deletion.note, other)) ?? deletion.note;
    }
    redraw = () => {
      const gone = deletions.filter(({ note }) => !notes.some((other) => isSame(note, other)));
      listener([...notes, ...gone.map(({ note }) => /** @type {ShownNote} */ ({ ...note, gone: true }))]);
      for (const deletion of gone) {
        deletion.cleanUp?.();
        deletion.cleanUp = undefined;
      }
    };
    redraw();
  });
  return () => {
    stop();
    deletions = [];
    redraw = () => {};
  };
}

/** Holds on to the note and its photo. Once the note is gone, the other copies of the photo go too. @param {Note} note */
async function remember(note) {
  const id = hasLostPhoto(note) ? undefined : note.record.photo;
  /** @type {Deletion} */
  const deletion = { note, photo: id ? loadPhoto(id) : undefined, cleanUp: undefined };
  deletions = [...deletions.filter((other) => !isSame(note, other.note)), deletion];
  if (!id) return;
  // The server removes a note's photo, and the outbox an unfinished upload. That leaves the photo of an unsent note.
  const mayBeOrphan = isNew(note) && !(await unsentUpload(id));
  deletion.cleanUp = async () => {
    await deletion.photo;
    await forgetPhoto(id);
    if (mayBeOrphan) await releasePhoto(id);
  };
}

/** @param {string} id */
function releasePhoto(id) {
  return swManager.enqueue({ kind: 'Photo removal', method: 'DELETE', url: `/api/unused-photos/${id}` });
}

/** Its card has a Delete button until the next view comes, and must not be deleted twice. @type {WeakSet<Note>} */
const removed = new WeakSet();

/** @param {Note} note */
export async function remove(note) {
  if (removed.has(note)) return;
  await remember(note);
  await swManager.enqueue({ ...addressOf(note), kind: 'Deletion', method: 'DELETE' });
  removed.add(note);
}

/** Gives up a note's failed changes. If the server has never had the note, that deletes it. @param {Note} note */
export async function discard(note) {
  if (isNew(note)) await remember(note);
  await keepTheirs(note);
}

/** @param {Note} note */
export function dismiss(note) {
  deletions = deletions.filter((other) => !isSame(note, other.note));
  redraw();
}

/** Takes the deletion out of the outbox or, if it is too late for that, saves the note anew. @param {ShownNote} note */
export async function undo(note) {
  if (!note.gone) {
    const { id = '', maybeApplied } = note.writes.at(-1) ?? {};
    // An attempt whose answer was lost may have deleted it all the same, so then the note stays in memory.
    if (await unlessSettled(swManager.discardRequest(id))) return maybeApplied ? undefined : dismiss(note);
    if ((await swManager.getRequest(id).catch(() => undefined))?.state !== 'done') return;
  }
  const deletion = deletions.find((other) => isSame(note, other.note));
  const photo = await (deletion?.photo ?? (note.record.photo ? loadPhoto(note.record.photo) : undefined));
  if (note.record.text || photo) await create(note.record.text, photo);
  dismiss(note);
  if (note.record.photo && !photo) throw new Error('The note’s photo was not on this device, so it is gone.');
}
