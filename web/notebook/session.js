// Tokens. The outbox remembers who is signed in, so the page stores nothing.

import { swManager } from '/outbox/outbox-client.js';

let signedIn = '';

/** The account that the page shows, or '' while nobody is signed in. */
export const currentAccount = () => signedIn;

/** @param {string} account */
export function setAccount(account) {
  signedIn = account;
}

/**
 * The demo's server has no passwords: asking again is how a token is refreshed.
 * @param {string} account
 * @returns {Promise<string>}
 */
export async function fetchToken(account) {
  const request = { method: 'POST', body: JSON.stringify({ account }), signal: AbortSignal.timeout(10_000) };
  const response = await fetch('/api/auth/token', request).catch(() => {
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

swManager.onTokenNeeded(({ account }) => (account ? fetchToken(account) : null));
