/** What the user sees when a form has been queued. */

import type { HookWrite } from '../../protocol/config.js';

declare const self: ServiceWorkerGlobalScope;

export interface SavedViews {
  /** The HTML document that a plain form leads to. */
  savedPage?: string;
  /** The HTML that is added to the end of the page's body, for htmx and Turbo. */
  savedNotice?: string;
}

const TITLE = 'Saved on this device';
const DETAIL = 'It will be sent when you are online and signed in.';

/** Going back in history works offline, where a link to the form's page may not. */
const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>${TITLE}</title>
<meta name="viewport" content="width=device-width,initial-scale=1"><meta name="color-scheme" content="light dark">
<style>body{margin:0;min-height:90vh;display:grid;place-items:center;font:1.125rem/1.5 system-ui,sans-serif}
main{max-width:24rem;padding:1.5rem;text-align:center}h1{font-size:1.5rem;margin:.5rem 0}
a{display:inline-block;margin-top:.5rem;padding:.6rem 2rem;border-radius:.5rem;background:#1d5fd0;color:#fff;text-decoration:none}</style>
<main><svg width="56" height="56" viewBox="0 0 24 24" fill="none" stroke="currentColor" stroke-width="1.25" aria-hidden="true">
<rect x="6" y="2" width="12" height="20" rx="2"/><path d="m9 12 2 2 4-4"/></svg>
<h1>${TITLE}</h1><p>${DETAIL}</p>
<a href="./" onclick="if(history.length>1){history.back();return false}">Go back</a></main></html>`;

/** An open dialog closes with no script, and leaves the form where it is. */
const NOTICE = `<dialog open class="outbox-saved" style="position:fixed;inset:auto 1rem 1rem;z-index:9999;border:1px solid;border-radius:.5rem">
<form method="dialog"><span role="alert"><b>${TITLE}.</b> ${DETAIL}</span> <button>OK</button></form></dialog>`;

const HTML = 'text/html; charset=utf-8';
const HTMX = { 'hx-retarget': 'body', 'hx-reswap': 'beforeend show:none', 'hx-push-url': 'false' };

const pageUrl = () => `${self.registration.scope}outbox-saved`;

/** Serves the page at a URL of its own, so that reloading it does not submit the form again. */
export function serveSavedPage({ savedPage = PAGE }: SavedViews): void {
  self.addEventListener('fetch', (event) => {
    if (event.request.url.split('#')[0] !== pageUrl()) return;
    event.respondWith(new Response(savedPage, { headers: { 'content-type': HTML } }));
  });
}

export function savedResponse({ headers }: HookWrite, { savedNotice = NOTICE }: SavedViews): Response | undefined {
  const notice = `<div data-outbox-saved>${savedNotice}</div>`;
  if (headers['hx-request']) {
    const htmx = { ...HTMX, 'hx-reselect': '[data-outbox-saved]', 'content-type': HTML };
    return new Response(notice, { status: 202, headers: htmx });
  }
  if (headers.accept?.includes('turbo-stream')) {
    const stream = `<turbo-stream action="append" targets="body"><template>${notice}</template></turbo-stream>`;
    return new Response(stream, { status: 202, headers: { 'content-type': 'text/vnd.turbo-stream.html' } });
  }
  return headers.accept?.startsWith('text/html') ? Response.redirect(pageUrl(), 303) : undefined;
}
