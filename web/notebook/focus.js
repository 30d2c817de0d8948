import { find } from './dom.js';

/**
 * Makes a change to the cards. If that takes the focus away, it goes to the same card, or to the one in its place.
 * It never lands on another note's button, where one more key press could delete that note.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const focused = document.activeElement;
  const card = focused?.closest('#notes > li');
  if (!(focused instanceof HTMLElement) || !card) return change();
  const neighbours = [card, card.nextElementSibling, card.previousElementSibling];
  change();
  const candidates = [focused, card.querySelector('[value=undo]'), ...neighbours];
  const heir = candidates.find((element) => element instanceof HTMLElement && element.offsetParent);
  (heir instanceof HTMLElement ? heir : find('#new-text', HTMLElement)).focus({ preventScroll: true });
}
