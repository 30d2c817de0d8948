/**
 * What the glue must know to send a write when there is no engine: the token, and whether the write would
 * pass a queued one. It reads the engine's database for that. With an engine, Go decides.
 */

import type { Route, SetToken } from '../protocol/index.js';
import { holdsTemporaryId, knownVersion, note, result, withDatabase } from './database.js';

interface Credentials {
  authorization?: string;
  given?: boolean;
  /** Lines of `name:value`. */
  headers?: string;
}

/** From a SET_TOKEN that no engine has had yet. */
let latest: Credentials | undefined;

/** The headers to send a request with, or undefined if it must not be sent. */
export async function unstoredHeaders(
  request: Request,
  body: ArrayBuffer | Blob | null,
  route: Route,
): Promise<Headers | undefined> {
  const text =
    request.url + request.headers.get('if-match') + (body instanceof ArrayBuffer ? new TextDecoder().decode(body) : '');
  const stored = await withDatabase(async (database) => ({
    // If the queue cannot be read, nobody knows what this write would pass.
    held: database.version > knownVersion || (await isHeld(database, request.url).catch(() => true)),
    credentials:
      database.version > knownVersion ? {} : await note<Credentials>(database, 'credentials').catch(() => undefined),
  }));
  if (stored?.held || holdsTemporaryId(text)) return undefined;

  // A token that the engine only saw in another request's header is not for this one.
  const { authorization, headers: lines = '' } = latest ?? (stored?.credentials?.given ? stored.credentials : {});
  const headers = new Headers(request.headers);
  headers.delete('outbox');
  const added = lines.split('\n').map((line) => line.split(/:(.*)/));
  if (authorization && route.auth !== 'cookie') added.push(['authorization', authorization]);
  for (const [name, value = ''] of added) if (name && !headers.has(name)) headers.set(name, value);
  return headers;
}

/** Uses a new token from now on. The stored one is deleted, so that no later worker takes it for the current one. */
export async function replaceToken({ token, account, headers = {} }: SetToken): Promise<void> {
  const text = token?.trim();
  const lines = Object.entries(headers).map(([name, value]) => `${name}:${value}\n`);
  latest = { authorization: text && (/\s/.test(text) ? text : `Bearer ${text}`), headers: lines.join('') };
  const { authorization } = latest;
  await withDatabase(async (database) => {
    if (database.version > knownVersion) return;
    if (authorization && authorization === (await note<Credentials>(database, 'credentials')).authorization) return;
    const session = await note<{ owner?: number; accounts?: { name?: string; owner?: number }[] }>(database, 'session');
    const current = session.accounts?.find(({ owner }) => owner === session.owner)?.name;
    const leaves = token === null || (account !== undefined && `${account}` !== current);
    const stores = ['notes', 'kept'].filter((name) => database.objectStoreNames.contains(name));
    const transaction = database.transaction(stores, 'readwrite', { durability: 'strict' });
    const notes = transaction.objectStore('notes');
    notes.delete('credentials');
    if (leaves) notes.delete('signedIn');
    if (token === null) notes.delete('tokens');
    if (token === null && stores.includes('kept')) transaction.objectStore('kept').clear();
    await new Promise((resolve) => {
      transaction.oncomplete = transaction.onabort = resolve;
    });
  });
}

/** An engine has started, and has been given every SET_TOKEN. */
export function forgetToken(): void {
  latest = undefined;
}

async function isHeld(database: IDBDatabase, url: string): Promise<boolean> {
  if ((await note<{ paused?: boolean }>(database, 'settings')).paused) return true;
  const records = await result<unknown[]>(database.transaction('writes').objectStore('writes').getAll());
  const member = `"url":${JSON.stringify(url.replace(/\/?(#.*)?$/, '')).slice(0, -1)}`;
  const isTo = (record: string) => record.includes(`${member}"`) || record.includes(`${member}/"`);
  return records.map(String).some((record) => isTo(record) && !record.includes('"state":"failed"'));
}
