/**
 * Remembers who signed in to which session, and decides whether a queued form may go out in the current one.
 * A stale CSRF value keeps one user's form out of another's session, and renewing it takes that protection away.
 */

import type { HookWrite } from '../../protocol/config.js';
import { csrfOfRequest, sessionOf } from './csrf.js';
import { pageOf, SIGN_IN_PATH } from './page.js';

declare const self: ServiceWorkerGlobalScope;

interface Log {
  /** Digests of a session and of its user's name, oldest first. */
  users: [session: string, user: string][];
  /** When a sign-in or a sign-out was last tried. */
  changedAt: number;
  signedOutAt: number;
}

/** Send it with the current value, send it as it is, wait for its author, ask again soon, or keep it for the user. */
export type Decision = 'renew' | 'unchanged' | 'hold' | 'later' | 'keep';

const SIGN_OUT_PATH = /\b(log|sign)[-_]?(out|off)\b/i;
const MAX_SESSIONS = 100;
/** The browser follows a sign-in's redirect first, or our request would take the message that is meant for that page. */
const REDIRECT_MS = 500;
/** How long the page after a sign-in may take to name its account. */
const NAMING_MS = 10_000;
/** A Retry speaks for whoever is signed in now, and not for whoever is when the network returns. */
const RETRY_MS = 60_000;
/** Starts the name of an account that the preset has named, and not the page. */
const OWN_ACCOUNT = 'forms:';

const logName = () => `wasm-outbox-forms:${self.registration.scope}`;
const logUrl = () => `${self.registration.scope}outbox-sign-ins`;

async function readLog(): Promise<Log> {
  const stored = await caches.match(logUrl(), { cacheName: logName() });
  return stored?.json() ?? { users: [], changedAt: 0, signedOutAt: 0 };
}

async function changeLog(change: (log: Log) => Partial<Log>): Promise<void> {
  const log = await readLog();
  await (await caches.open(logName())).put(logUrl(), new Response(JSON.stringify({ ...log, ...change(log) })));
}

async function digest(text: string): Promise<string> {
  const bytes = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text));
  return btoa(String.fromCharCode(...new Uint8Array(bytes)));
}

let signInsEnded = 0;

/**
 * Runs with no sign-in under way, so that nothing is decided between a new cookie and its entry in the log.
 * It gives undefined if one came first, since the outbox chose this write, and its turn, for the session before.
 */
export function betweenSignIns<T>(run: () => Promise<T>): Promise<T | undefined> {
  const seen = signInsEnded;
  return navigator.locks.request(logName(), () => (signInsEnded === seen ? run() : undefined));
}

const tellOutbox = (message: object) => self.registration.active?.postMessage(message);

/** A sign-in has succeeded if it began a new session. The outbox then keeps that user's forms apart from the others'. */
async function noteSignIn(request: Request, fields: FormData): Promise<void> {
  const isName = (name: string) => /user|e-?mail|login/i.test(name) && !/pass|pwd|remember/i.test(name);
  const name = [...fields].find(([field, value]) => isName(field) && value)?.[1];
  const before = sessionOf(csrfOfRequest(request, fields));
  if (!name || !before) return;
  await new Promise((resolve) => setTimeout(resolve, REDIRECT_MS));
  const after = sessionOf((await pageOf(request, true))?.csrf);
  if (!after || after === before) return;
  const [session, user] = await Promise.all([digest(after), digest(String(name).trim())]);
  const { users } = await readLog();
  if (users.some(([known]) => known === session)) return;
  await changeLog(() => ({ users: [...users.slice(-MAX_SESSIONS), [session, user]] }));
  tellOutbox({ type: 'SET_TOKEN', account: OWN_ACCOUNT + user });
}

/** Sends a request that is never stored, and notes it if it is a sign-in or a sign-out. */
export function sendAndNote(request: Request, fields: FormData): Promise<Response> {
  const { pathname } = new URL(request.url);
  const isSignOut = SIGN_OUT_PATH.test(pathname);
  const hasPassword = [...fields.keys()].some((name) => /pass(word|wd)|pwd/i.test(name));
  if (!isSignOut && !hasPassword && !SIGN_IN_PATH.test(pathname)) return fetch(request);
  return new Promise((resolve, reject) => {
    navigator.locks
      .request(logName(), async () => {
        // A full disk must not stop anyone from signing in.
        await changeLog(() => ({ changedAt: Date.now() })).catch(() => {});
        const response = await fetch(request);
        resolve(response);
        if (response.status >= 400) return;
        if (isSignOut) return changeLog(() => ({ signedOutAt: Date.now() }));
        await noteSignIn(request, fields).catch(() => {}); // its user stays unknown
        signInsEnded++;
        tellOutbox({ type: 'FLUSH_QUEUE' });
      })
      .catch(reject);
  });
}

/** Takes the CSRF value that a write was made with, and the one that the server gives now. */
export async function decide(write: HookWrite, ownCsrf?: string, currentCsrf?: string): Promise<Decision> {
  const { users, changedAt, signedOutAt } = await readLog();
  const [own, current] = [sessionOf(ownCsrf), sessionOf(currentCsrf)];
  const userOf = async (session?: string) => session && new Map(users).get(await digest(session));
  const [author, user] = await Promise.all([userOf(own), userOf(current)]);
  const isRetried = (write.retriedAt ?? 0) > Math.max(changedAt, Date.now() - RETRY_MS);

  // Django keeps its secret through a sign-out.
  if (own && own === current) return signedOutAt > write.timestamp && !isRetried ? 'hold' : 'renew';
  if (author && author === user) return 'renew';
  if (write.account && !write.account.startsWith(OWN_ACCOUNT)) {
    return Date.now() - changedAt < NAMING_MS ? 'later' : 'renew';
  }
  if (author && user) return 'hold';
  if (isRetried) return 'renew';
  return (own && current) || changedAt > write.timestamp ? 'keep' : 'unchanged';
}
