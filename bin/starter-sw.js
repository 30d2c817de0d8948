importScripts('outbox/outbox-sw.js');

Outbox.start({
  routes: [
    {
      // Writes (POST, PUT, PATCH, DELETE) under this path are stored, then sent in order.
      prefix: '/api/',
      // Signing in must never be queued.
      exclude: ['/api/auth/'],
      // Writes wait for the page's swManager.setToken(token).
      // With a session cookie, or no sign-in at all, use:  auth: 'cookie', loginUrl: false,
      auth: 'bearer',
    },
  ],
});

// An edit to this file takes effect after one reload. Otherwise it waits until every tab is closed.
self.skipWaiting();
