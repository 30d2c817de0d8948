/** Gets this page controlled by a worker that has the outbox, or says why that cannot be. */

import type { InstallFailed } from '../protocol/index.js';
import { ignore, outboxError } from './errors.js';
import { post } from './post.js';

// Time is counted in ticks, so that a page that was frozen or busy does not time out as soon as it resumes.
const TICK_MS = 100;
const SECOND = 1000 / TICK_MS;

const sleep = (ticks: number) => new Promise((resolve) => setTimeout(resolve, ticks * TICK_MS));

/** What the worker last said about its failed install. */
let installFailure: string | undefined;
let failures: BroadcastChannel | undefined;

/** Resolves to the scope of the worker that controls the page. */
export async function takeControl(url?: string | URL, options?: RegistrationOptions): Promise<string> {
  if (!globalThis.navigator?.serviceWorker) {
    throw outboxError(
      'unsupported',
      globalThis.isSecureContext === false
        ? 'The outbox needs a Service Worker, which needs a secure context. Serve the page over HTTPS or from localhost.'
        : 'The outbox needs Service Worker support, and there is none here.',
    );
  }
  listenForInstallFailure();
  const registration = await (url ? install(url, options) : appsOwnRegistration());
  const { scope } = registration;
  // The narrowest scope that covers a page gets it. A registration whose first install failed is gone.
  const owner = await navigator.serviceWorker.getRegistration();
  if (owner ? owner.scope !== scope : !location.href.startsWith(scope)) {
    throw outboxError(
      'out-of-scope',
      location.href.startsWith(scope)
        ? `Another worker, with the scope ${owner?.scope}, controls this page. Start the outbox in that one.`
        : `This page is outside the worker's scope, ${scope}. Serve the worker's script from the page's folder or one above it.`,
    );
  }
  await claim(registration);
  return scope;
}

function listenForInstallFailure(): void {
  installFailure = undefined;
  failures ??= new BroadcastChannel('wasm-outbox');
  failures.onmessage = ({ data }: MessageEvent<InstallFailed>) => {
    if (data.type !== 'INSTALL_FAILED' || !location.href.startsWith(data.scope)) return;
    installFailure = data.message;
    // A failed update rejects nothing, because the worker before it goes on protecting the page.
    if (navigator.serviceWorker.controller) console.error(installFailure);
  };
}

async function installError(browserSays: string): Promise<Error> {
  // The worker's error message comes on a separate channel, and may arrive after the browser reports the failure.
  for (let tick = 0; !installFailure && tick < SECOND; tick++) await sleep(1);
  return outboxError('install-failed', installFailure ?? `The worker could not be installed. ${browserSays}`);
}

async function install(url: string | URL, options?: RegistrationOptions): Promise<ServiceWorkerRegistration> {
  const container = navigator.serviceWorker;
  const existing = await container.getRegistration();
  const fresh = container.register(url, options);
  // `register` can wait behind an update check on a stalled network, and fails offline if the URL's query
  // has changed. The worker that is already there needs neither.
  const path = (script: string | URL) => new URL(script, document.baseURI).pathname;
  if (existing?.active && path(existing.active.scriptURL) === path(url)) {
    fresh.catch(ignore);
    return existing;
  }
  return fresh.catch(async (error: Error) => {
    throw await installError(error.message);
  });
}

/** Apps and their plugins often register only once the page has loaded. */
async function appsOwnRegistration(): Promise<ServiceWorkerRegistration> {
  for (let tick = 0; tick < 5 * SECOND; tick += document.readyState === 'complete' ? 1 : 0) {
    const registration = await navigator.serviceWorker.getRegistration();
    if (registration) return registration;
    if (installFailure) throw await installError('');
    await sleep(1);
  }
  throw outboxError('no-registration', "No worker is registered for this page. Pass its URL: register('/sw.js').");
}

function noOutboxError({ waiting, active }: ServiceWorkerRegistration): Error {
  return outboxError(
    'outdated-worker',
    waiting
      ? "An older worker without the outbox controls this page. Close the app's tabs, or call self.skipWaiting() in the new worker."
      : `The running version of ${active?.scriptURL} has no outbox. Call Outbox.start() in it, then reload.`,
  );
}

// These outlast a call. An app calls `register` again as its old worker hands over, and in Chromium a message
// to that worker just then stalls the handover.
let asked: ServiceWorker | undefined;
let outbox: ServiceWorker | undefined;

async function claim(registration: ServiceWorkerRegistration): Promise<void> {
  const container = navigator.serviceWorker;
  let checking = false;
  const controlled = () => outbox === container.controller;

  async function ask(worker: ServiceWorker): Promise<void> {
    asked = worker;
    // A worker without the outbox stays silent, or answers in its own way.
    if ((await post({ type: 'OUTBOX_PING', about: '' }, worker))?.type !== 'PONG') return;
    outbox = worker;
    if (!controlled()) await post({ type: 'OUTBOX_CLAIM' }, worker);
  }

  async function checkForUpdate(): Promise<void> {
    checking = true;
    await registration.update().catch(ignore);
    checking = false;
  }

  for (let silence = 0; !controlled(); silence++) {
    const { installing, waiting, active } = registration;
    if (installing || active?.state === 'activating') {
      silence = 0;
    } else if (silence > 30 * SECOND) {
      if (active && active !== outbox) throw noOutboxError(registration);
      throw outboxError('no-answer', 'The worker did not take control of this page. Reload it to try again.');
    } else if (!active) {
      // Either its script is still on the way, or its install failed and took the registration with it.
      const gone = (await container.getRegistration())?.scope !== registration.scope;
      if (gone || installFailure) throw await installError("See the worker's console.");
    } else if (active !== outbox && !checking) {
      if (silence > 5 * SECOND) throw installFailure ? await installError('') : noOutboxError(registration);
      // The browser checks for a new script only some time after a page has loaded.
      if (silence === SECOND && !waiting) checkForUpdate();
    }
    // Asked again in case it died, but seldom: a worker that is kept busy cannot be replaced.
    const due = active?.state === 'activated' && (active !== asked || (silence + 1) % (3 * SECOND) === 0);
    await Promise.race(due ? [sleep(1), ask(active)] : [sleep(1)]);
  }
}
