// Keeps each account's photos on the device, so that they show with no network.

import { swManager } from '/outbox/outbox-client.js';
import { currentAccount, fetchToken } from './session.js';

const cacheName = () => `notebook-photos-${currentAccount()}`;

/** @param {string} id */
const photoUrl = (id) => `/api/photos/${encodeURIComponent(id)}`;

/** Until it is uploaded, a photo's id is that of its write. @param {string} id */
export async function unsentUpload(id) {
  const write = await swManager.getRequest(id).catch(() => undefined);
  return write?.state === 'done' ? undefined : write;
}

/**
 * It does not fail: with no room for a copy, the photo still comes from the outbox or the server.
 * @param {string} id
 * @param {Blob} photo
 */
export async function keepPhoto(id, photo, name = cacheName()) {
  const cache = await caches.open(name);
  await cache.put(photoUrl(id), new Response(photo)).catch(() => {});
}

/** Files the copy of an uploaded photo under the server's id. @type {(id: string, serverId: string) => Promise<void>} */
export async function keepUploaded(id, serverId) {
  const name = cacheName();
  const copy = await caches.match(photoUrl(id), { cacheName: name });
  if (copy) await keepPhoto(serverId, await copy.blob(), name);
  await forgetPhoto(id);
}

/** Looks on the device, then asks the server. It gives nothing for a photo that is out of reach. @param {string} id */
export async function loadPhoto(id) {
  const [account, name] = [currentAccount(), cacheName()];
  try {
    const kept = await caches.match(photoUrl(id), { cacheName: name });
    const local = kept ? await kept.blob() : (await unsentUpload(id))?.body;
    if (local instanceof Blob) return local;
    const response = await fetch(photoUrl(id), { headers: { Authorization: `Bearer ${await fetchToken(account)}` } });
    if (!response.ok) return undefined;
    const photo = await response.blob();
    await keepPhoto(id, photo, name);
    return photo;
  } catch {
    return undefined;
  }
}

/** @param {string} id */
export const forgetPhoto = async (id) => (await caches.open(cacheName())).delete(photoUrl(id));

export const forgetAllPhotos = () => caches.delete(cacheName());
