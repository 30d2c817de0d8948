// A fetch listener that does nothing. Chromium skips the worker if the listener compiles to no code at all.

if (new URLSearchParams(location.search).get('setup') === 'blank') addEventListener('fetch', () => {});
else addEventListener('fetch', (event) => void event.request);
