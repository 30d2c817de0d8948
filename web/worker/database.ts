/** The little that the glue reads of the engine's database, for when the engine is not running. */

import { storageName, within } from './platform.js';

/** The newest format whose rows the glue can read. */
export const knownVersion = 2;
/** An open that is blocked behind a deletion never ends. */
const openMs = 1000;

export const holdsTemporaryId = (text: string): boolean => /-0b0c[\da-f]{8}/i.test(text);

export const storesWrites = async (): Promise<boolean> =>
  !!(await withDatabase((database) => result(database.transaction('writes').objectStore('writes').count())));

export const note = async <T>(database: IDBDatabase, name: string): Promise<T> =>
  JSON.parse((await result(database.transaction('notes').objectStore('notes').get(name))) ?? '{}');

/** Undefined if there is no database, or it cannot be read. */
export async function withDatabase<T>(use: (database: IDBDatabase) => Promise<T>): Promise<T | undefined> {
  try {
    const request = indexedDB.open(storageName());
    request.onupgradeneeded = () => request.transaction?.abort();
    const opened = result(request).then((database) => {
      database.onversionchange = () => database.close();
      return database;
    });
    const database = await within(openMs, () => opened);
    return await use(database).finally(() => database.close());
  } catch {
    return undefined;
  }
}

export function result<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
