// Shows a note's photo, from the outbox, the cache or the server, and how much of it has been uploaded.

import { swManager } from '/outbox/outbox-client.js';
import { find, say } from './dom.js';
import { fetchToken } from './session.js';

swManager.onUploadProgress(({ id, sent, total }) => {
  const card = document.querySelector(`[data-photo="${id}"]`);
  if (card) showProgress(card, sent, total);
});

/** @type {(card: Element, value: number, max: number) => void} */
function showProgress(card, value, max) {
  Object.assign(find('progress', HTMLProgressElement, card), { max, value });
  say(card, '.bytes', `${value.toLocaleString()} of ${max.toLocaleString()} bytes`);
}

/**
 * A photo that is out of reach is tried again at the next drawing.
 * @param {HTMLElement} card
 * @param {string} account
 */
export async function showPhoto(card, account, id = '') {
  if ((card.dataset.photo ?? '') === id) return;
  card.dataset.photo = id;
  // Until it is uploaded, a photo's id is that of its write.
  const upload = await swManager.getRequest(id).catch(() => undefined);
  const unsent = upload?.body instanceof Blob ? upload.body : undefined;
  find('.upload', HTMLElement, card).hidden = !unsent;
  if (unsent) showProgress(card, find('progress', HTMLProgressElement, card).value, unsent.size);

  const photo = unsent ?? (id && (await download(id, account).catch(() => undefined)));
  if (card.dataset.photo !== id) return;
  const image = find('.photo', HTMLImageElement, card);
  URL.revokeObjectURL(image.src);
  image.hidden = !photo;
  if (photo) image.src = URL.createObjectURL(photo);
  else delete card.dataset.photo;
}

/** @type {(id: string, account: string) => Promise<Blob | undefined>} */
async function download(id, account) {
  const url = `/api/photos/${encodeURIComponent(id)}`;
  const cache = await caches.open(`notebook-photos-${account}`);
  if (!(await cache.match(url))) {
    await cache.add(new Request(url, { headers: { Authorization: `Bearer ${await fetchToken(account)}` } }));
  }
  return (await cache.match(url))?.blob();
}
