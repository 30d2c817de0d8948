importScripts('outbox/outbox-sw.js');

Outbox.start({
  routes: [
    {
      // Writes (POST, PUT, PATCH, DELETE) under this path are stored, and kept until the server has them.
      prefix: '/api/',
      // Writes wait for the page's swManager.setToken(token).
      // With a session cookie, or no sign-in at all, remove this line and that call.
      auth: 'bearer',
    },
  ],
});

// An edit to this file takes effect after one reload. Otherwise it waits until every tab is closed.
self.skipWaiting();
