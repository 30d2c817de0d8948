// A fetch listener that does nothing. Chromium would skip the worker if the listener compiled to no code at all.

addEventListener('fetch', (event) => void event.request);
