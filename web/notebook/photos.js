// Shows a note's photo, and how much of it has been uploaded.

import { swManager } from '/outbox/outbox-client.js';
import { find, say } from './dom.js';
import { loadPhoto, unsentUpload } from './photo-store.js';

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
 */
export async function showPhoto(card, id = '') {
  const image = find('.photo', HTMLImageElement, card);
  const isNew = (card.dataset.photo ?? '') !== id;
  if (!isNew && !(id && image.hidden)) return;
  card.dataset.photo = id;
  const [upload, photo] = id ? await Promise.all([unsentUpload(id), loadPhoto(id)]) : [];
  if (card.dataset.photo !== id) return;

  find('.upload', HTMLElement, card).hidden = !upload;
  if (upload) showProgress(card, upload.uploaded ?? 0, upload.bodySize);
  if (photo) {
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(photo);
  }
  // When a photo gets the server's id, it is still the same picture.
  if (photo || !id) image.hidden = !photo;
}

export function showMissingPhotos() {
  for (const card of document.querySelectorAll('li')) showPhoto(card, card.dataset.photo);
}
