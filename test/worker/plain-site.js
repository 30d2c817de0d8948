// What a new user has: one route with no options, no page code, and a server that ignores idempotency keys.

import { QUICK, start } from '../support/suite.js';

/** As `start`, but nobody signs in, and every repeat of a write is a second effect. */
export function startPlain(t, { route, retry = QUICK, ...options } = {}) {
  const config = { routes: [{ prefix: '/api/', ...route }], retry };
  return start(t, { config, signIn: null, honoursKeys: false, ...options });
}

/** Makes a write while the site is down, and leaves it down. Resolves with the write's id. */
export function queueOffline(site, tab, ...write) {
  site.down = true;
  return tab.queue(...write);
}

/** Queues a write that has had no attempt, lets it go, and resolves with its id. */
export async function sendQueued(tab, ...write) {
  await tab.pause();
  const id = await tab.queue(...write);
  await tab.resume();
  return id;
}

/** The site's open responses by path, for a test to go on writing to one that has stalled, or to cut it. */
export function watchResponses(site) {
  const responses = new Map();
  site.server.on('request', ({ url }, response) => responses.set(url, response));
  return responses;
}

export const html = (body, status = 200) => ({ status, headers: { 'Content-Type': 'text/html' }, body, effect: false });
export const redirect = (status, to, effect = false) => ({ status, headers: { Location: to }, effect });
export const bearer = (token) => ({ headers: { Authorization: `Bearer ${token}` } });
export const isWrite = ({ method }) => !['GET', 'HEAD', 'OPTIONS'].includes(method);
