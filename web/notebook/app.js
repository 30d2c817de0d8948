// Notebook: wires the page to the outbox.

import { swManager } from '/outbox/outbox-client.js';
import { drawNotes, noteAt } from './cards.js';
import { showDraftOf } from './composer.js';
import { discard, dismiss, remove, undo, watchWithDeleted } from './deletions.js';
import { attempt, find, onButton, say } from './dom.js';
import { closeEditor, openEditor } from './editor.js';
import { keepMine, keepTheirs, retry } from './notes.js';
import { keepUploaded } from './photo-store.js';
import { showMissingPhotos } from './photos.js';
import { currentAccount, setAccount, signIn } from './session.js';
import { closeSignOutWarning } from './sign-out.js';
import './switches.js';

/** By the value of a card's button. @type {Record<string, (note: import('./notes.js').Note) => unknown>} */
const ACTIONS = { edit: openEditor, remove, undo, dismiss, discard, retry, keepMine, keepTheirs };

let stopWatching = () => {};

/** Nothing that one account has written stays on the page for the next. @param {string} account Empty for none. */
function showAccount(account) {
  const isFirst = !document.body.dataset.session;
  if (account === currentAccount() && !isFirst) return;
  setAccount(account);
  closeEditor();
  closeSignOutWarning();
  showDraftOf(account);
  say(document, '#account', account);
  say(document, '#problem', '');
  stopWatching();
  drawNotes([]);
  if (account) stopWatching = watchWithDeleted(drawNotes);
  document.body.dataset.session = account ? 'in' : 'out';
  if (!isFirst) find(account ? '#new-text' : '#welcome button', HTMLElement).focus();
}

onButton('#welcome', (button) => signIn(button.value));
onButton('#notes', (button) => {
  const note = noteAt(button);
  return note && ACTIONS[button.value]?.(note);
});

attempt(async () => {
  await swManager.register('sw.js');
  swManager.onStatus((status) => showAccount(status.account ?? ''));
  // Outcomes are stored, so this also hears of the uploads that ended while no page was open.
  swManager.consume(async (outcome) => {
    if (outcome.type !== 'REQUEST_SYNCED' || outcome.kind !== 'Photo') return;
    await keepUploaded(outcome.id, String(outcome.serverId));
    showMissingPhotos();
  });
});
