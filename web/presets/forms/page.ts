/** Fetches a fresh copy of a form's page, which shows whether anyone is signed in and has the current CSRF value. */

import { csrfOfPage } from './csrf.js';
import { attribute, tags } from './html.js';

export interface FormPage {
  html: string;
  csrf?: string;
  /** The server asked for a sign-in instead. */
  needsSignIn: boolean;
}

export const SIGN_IN_PATH = /\b(log|sign)[-_]?(in|on)\b/i;

/** A sign-in waits for these requests, so they must end. */
const TIMEOUT_MS = 15_000;

/** Throws if there is no answer, and gives undefined if the server is in trouble. */
async function fetchPage(url: string): Promise<FormPage | undefined> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { cache: 'no-store', headers: { accept: 'text/html' }, signal });
  if (response.status >= 500 || response.status === 429) return undefined;
  const html = await response.text();
  const isSignInPage =
    SIGN_IN_PATH.test(new URL(response.url).pathname) ||
    tags(html, 'input').some((tag) => attribute(tag, 'type') === 'password');
  return {
    html,
    csrf: csrfOfPage(html),
    needsSignIn: response.status === 401 || (response.redirected && isSignInPage),
  };
}

/** Asks twice, so that one lost answer is not taken for the form's own. */
const fetchPatiently = (url: string) => fetchPage(url).catch(() => fetchPage(url));

/** The page that a request came from or, if a value is needed and that page has none, the one that it goes to. */
export async function pageOf({ referrer, url }: Request, needsCsrf: boolean): Promise<FormPage | undefined> {
  const source = referrer.startsWith(`${new URL(url).origin}/`) ? referrer : url;
  const page = await fetchPatiently(source);
  return page && needsCsrf && !page.csrf && !page.needsSignIn && source !== url ? fetchPatiently(url) : page;
}
