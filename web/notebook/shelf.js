// The notes as the server last gave them, kept in IndexedDB. Unsent changes are in the outbox alone.

/**
 * @typedef {{ text: string, photo?: string }} Content
 * @typedef {Content & { id: number, rev: number, account: string, deleted?: boolean, temporaryId?: string }} ServerNote
 */

/** @type {Promise<IDBDatabase>} */
const database = new Promise((resolve, reject) => {
  const request = indexedDB.open('notebook');
  request.onupgradeneeded = () => request.result.createObjectStore('notes', { keyPath: ['account', 'id'] });
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * Resolves once committed: an outcome is acknowledged after this, and never comes again.
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(notes: IDBObjectStore) => T} work
 * @returns {Promise<T>}
 */
async function transact(mode, work) {
  const transaction = (await database).transaction('notes', mode, { durability: 'strict' });
  const result = work(transaction.objectStore('notes'));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/**
 * Keeps the highest revision of each, so the same news may come twice and in any order.
 * @param {ServerNote[]} arrived
 */
export function shelve(arrived) {
  const newest = new Map(arrived.map((note) => [note.id, note]));
  return transact('readwrite', (notes) => {
    for (const note of newest.values()) {
      const request = notes.get([note.account, note.id]);
      request.onsuccess = () => {
        /** @type {ServerNote} */
        const known = request.result ?? note;
        notes.put({ ...(known.rev > note.rev ? known : note), temporaryId: known.temporaryId ?? note.temporaryId });
      };
    }
  });
}

/**
 * Oldest first, the deleted ones included.
 * @param {string} account
 * @returns {Promise<ServerNote[]>}
 */
export async function shelved(account) {
  const request = await transact('readonly', (notes) => notes.getAll(IDBKeyRange.bound([account], [account, []])));
  return request.result;
}
