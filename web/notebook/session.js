// Tokens. The outbox remembers who is signed in, so the page stores nothing.

import { swManager } from '/outbox/outbox-client.js';

/**
 * The demo's server has no passwords: asking again is how a token is refreshed.
 * @param {string} account
 * @returns {Promise<string>}
 */
export async function fetchToken(account) {
  const response = await fetch('/api/auth/token', { method: 'POST', body: JSON.stringify({ account }) }).catch(() => {
    throw new Error('Could not sign in: the server is unreachable.');
  });
  const { token, error } = await response.json();
  if (!response.ok) throw new Error(`Could not sign in: ${error}.`);
  return token;
}

/** @param {string} account */
export async function signIn(account) {
  await swManager.setToken(await fetchToken(account), account);
}

export function signOut() {
  return swManager.setToken(null);
}

swManager.onTokenNeeded(({ account }) => (account ? fetchToken(account) : null));
