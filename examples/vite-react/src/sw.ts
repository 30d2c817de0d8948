import wasmUrl from 'wasm-outbox/outbox.wasm?url&no-inline';
import { start } from 'wasm-outbox/worker';
import { cleanupOutdatedCaches, createHandlerBoundToURL, precacheAndRoute } from 'workbox-precaching';
import { NavigationRoute, registerRoute } from 'workbox-routing';

declare const self: ServiceWorkerGlobalScope;

// The outbox takes the API, and Workbox the app's own files.
start({ wasmUrl, routes: [{ prefix: '/api/', auth: 'bearer', collections: ['todos'] }] });

precacheAndRoute(self.__WB_MANIFEST);
cleanupOutdatedCaches();
registerRoute(new NavigationRoute(createHandlerBoundToURL('index.html')));

self.skipWaiting();
