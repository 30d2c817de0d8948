// The least that a worker can do with a write that it catches.

addEventListener('fetch', (event) => event.respondWith(fetch(event.request)));
