// Opens Notebook with no network. This is the app's own caching, and no part of the outbox.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

const SHELL_CACHE = 'notebook-shell';
const SHELL_FILES = [
  '/',
  '/notebook/app.js',
  '/notebook/cards.js',
  '/notebook/composer.js',
  '/notebook/deletions.js',
  '/notebook/dom.js',
  '/notebook/editor.js',
  '/notebook/focus.js',
  '/notebook/icon.svg',
  '/notebook/manifest.json',
  '/notebook/notes.js',
  '/notebook/photo-store.js',
  '/notebook/photos.js',
  '/notebook/session.js',
  '/notebook/sign-out.js',
  '/notebook/style.css',
  '/notebook/switches.js',
  '/outbox/outbox-client.js',
  '/outbox/outbox-element.js',
];

worker.addEventListener('install', (event) => {
  event.waitUntil(caches.open(SHELL_CACHE).then((cache) => cache.addAll(SHELL_FILES)));
  worker.skipWaiting(); // Pages always get the newest files, which need the newest worker.
});

// Earlier versions kept a copy of the server's notes here.
worker.addEventListener('activate', () => indexedDB.deleteDatabase('notebook'));

worker.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const path = pathname === '/index.html' ? '/' : pathname;
  if (event.request.method === 'GET' && origin === location.origin && SHELL_FILES.includes(path)) {
    event.respondWith(freshOrCached(path));
  }
});

/** @param {string} path */
async function freshOrCached(path) {
  const cache = await caches.open(SHELL_CACHE);
  await cache.add(new Request(path, { signal: AbortSignal.timeout(2000) })).catch(() => {});
  return (await cache.match(path)) ?? fetch(path);
}
