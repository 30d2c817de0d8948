// Signs out, after a warning if that leaves changes unsent or the user cannot sign in again.

import { swManager } from '/outbox/outbox-client.js';
import { whenSaved } from './composer.js';
import { find, onButton, say } from './dom.js';
import { forgetAllPhotos } from './photo-store.js';
import { currentAccount, fetchToken } from './session.js';

const dialog = find('#warning', HTMLDialogElement);

export const closeSignOutWarning = () => dialog.close();

async function warnings() {
  const found = await fetchToken(currentAccount()).then(
    () => [],
    () => ['You cannot sign in again until the server is back.'],
  );
  await whenSaved();
  const { totalQueued } = await swManager.getStatus();
  const changes = totalQueued === 1 ? '1 unsent change stays' : `${totalQueued} unsent changes stay`;
  return totalQueued > 0 ? [...found, `${changes} on this device until your next sign-in.`] : found;
}

async function signOut() {
  dialog.close();
  await Promise.all([forgetAllPhotos(), swManager.setToken(null)]);
}

onButton('#sign-out', async () => {
  const text = (await warnings()).join(' ');
  if (!text) return signOut();
  say(dialog, '#warning-text', text);
  dialog.showModal();
});
onButton('#stay', closeSignOutWarning);
onButton('#leave', signOut);
