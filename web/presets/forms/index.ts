/** The preset for a server that takes HTML forms, sent by the browser, htmx or Turbo. */

import type { HookWrite, Route } from '../../protocol/config.js';
import { betweenSignIns, decide, sendAndNote } from './authors.js';
import { csrfOfRequest, withCsrf } from './csrf.js';
import { showsErrors, showsForm } from './html.js';
import { pageOf } from './page.js';
import { type SavedViews, savedResponse, serveSavedPage } from './saved.js';

/** The other keys are added to the route. */
export interface FormsOptions extends SavedViews, Partial<Omit<Route, 'prefix' | 'send' | 'classify'>> {}

/** The answers that stand in for the server's when a form is not sent. */
const UNSENT = {
  hold: [401, 'It waits for its author to sign in.'],
  later: [425, 'It waits until the server can say who is signed in.'],
  keep: [403, 'It was not sent, because another user may have signed in since it was made. Retry it if it is yours.'],
} as const;

function unsent(why: keyof typeof UNSENT): Response {
  const [status, reason] = UNSENT[why];
  return new Response(reason, { status, headers: { 'outbox-error': reason } });
}

const fieldsOf = (source: Request | HookWrite): Promise<FormData> => source.formData().catch(() => new FormData());

/** An answer that may still be on its way, and the HTML of the form's page to compare it with. */
interface Attempt {
  answer: Response | Promise<Response>;
  before?: string;
}

/** The request starts inside the lock and is awaited outside it, so that a long upload does not hold up a sign-in. */
async function sendQueued(request: Request, write: HookWrite, fields: FormData): Promise<Attempt> {
  const csrf = csrfOfRequest(request, fields);
  const attempt = await betweenSignIns<Attempt>(async () => {
    const page = await pageOf(request, csrf !== undefined);
    if (!page || page.needsSignIn) return { answer: unsent(page ? 'hold' : 'later') };
    const decision = await decide(write, csrf, page.csrf);
    if (decision !== 'renew' && decision !== 'unchanged') return { answer: unsent(decision) };
    const value = decision === 'renew' && csrf && page.csrf;
    return { answer: fetch(value ? await withCsrf(request, value) : request), before: page.html };
  });
  return attempt ?? { answer: unsent('later') };
}

/** A success is usually redirected, so a filled-in form that is not has been refused. Fragments follow no such rule. */
async function hasErrors(response: Response, write: HookWrite, fields: FormData, before = ''): Promise<boolean> {
  const type = response.headers.get('content-type') ?? '';
  if (!response.ok || !type.includes('html')) return false;
  const html = await response
    .clone()
    .text()
    .catch(() => '');
  const isPage = !write.headers['hx-request'] && type.startsWith('text/html');
  return showsErrors(html, before, fields) || (isPage && !response.redirected && showsForm(html, fields, true));
}

/** Routes for the forms under a path. Call it as the worker's script first runs. */
export function forms(prefix: string, { savedPage, savedNotice, ...route }: FormsOptions = {}): Route[] {
  serveSavedPage({ savedPage });
  /** The ids of the writes whose latest answer had errors. Only `send` has the page to compare that answer with. */
  const refused = new Set<string>();

  async function send(request: Request, write: HookWrite | undefined): Promise<Response> {
    if (!write) return sendAndNote(request, await fieldsOf(request.clone()));
    if (request.method === 'GET') return fetch(request);
    const fields = await fieldsOf(write);
    const { answer, before }: Attempt = write.queued
      ? await sendQueued(request, write, fields)
      : { answer: fetch(request) };
    const response = await answer;
    // A direct write is judged too, since its page may close before the answer comes.
    if (await hasErrors(response, write, fields, before)) refused.add(write.id);
    return response;
  }

  return [
    {
      prefix,
      auth: 'cookie',
      navigations: true,
      queuedResponse: (write) => savedResponse(write, { savedNotice }),
      ...route,
      send,
      classify: (_, write) => (refused.delete(write.id) ? 'reject' : undefined),
    },
  ];
}
