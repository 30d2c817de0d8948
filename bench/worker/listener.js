// A fetch listener that does nothing. Chromium skips the worker altogether if the listener's body is blank.

if (new URLSearchParams(location.search).get('setup') === 'blank') addEventListener('fetch', () => {});
else addEventListener('fetch', (event) => void event);
