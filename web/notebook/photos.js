// Finds a note's photo: in the outbox, in the cache, or on the server.

import { fetchToken } from './session.js';

/** @import { Note } from './notes.js' */

/**
 * @param {Note} note
 * @param {string} account
 * @returns {Promise<Blob | undefined>} Nothing while the photo is out of reach.
 */
export async function loadPhoto({ content, writes }, account) {
  const unsent = writes.find(({ id }) => id === content.photo)?.body;
  if (unsent instanceof Blob) return unsent;

  const url = `/api/photos/${encodeURIComponent(content.photo ?? '')}`;
  try {
    const cache = await caches.open(`notebook-photos-${account}`);
    if (!(await cache.match(url))) {
      await cache.add(new Request(url, { headers: { Authorization: `Bearer ${await fetchToken(account)}` } }));
    }
    return await (await cache.match(url))?.blob();
  } catch {
    return undefined;
  }
}
