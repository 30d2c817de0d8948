// The app that a soak runs: a page that writes by plain fetch, and its worker.

import { rename, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const page = `<!doctype html><title>Soak</title><link rel="icon" href="data:,">
<script type="module">
  import { swManager } from '/outbox/outbox-client.js';

  let tokens = 0;
  async function newToken() {
    const response = await fetch('/api/auth/token', { method: 'POST', body: '{"account":"home"}' });
    const { token } = await response.json();
    tokens++;
    return token;
  }
  swManager.onTokenNeeded(newToken);
  swManager.consume(() => {});

  window.ready = swManager.register('/sw.js');
  window.signIn = async () => swManager.setToken(await newToken(), 'home');
  window.held = async () => (await swManager.getStatus()).totalQueued;
  window.unconfirmed = async () => {
    if ((await swManager.getStatus()).counts.failed === 0) return [];
    const writes = await swManager.getQueuedRequests({ withBody: true });
    return writes
      .filter(({ state, reason }) => state === 'failed' && reason === 'unconfirmed')
      .map(({ id, body }) => ({ id, text: JSON.parse(body).text }));
  };
  window.settle = (id, arrived) => (arrived ? swManager.confirmRequest(id) : swManager.retryRequest(id));
  window.write = async (method, url, text) => {
    const init = { method, headers: { 'Content-Type': 'application/json' }, body: JSON.stringify({ text }) };
    const response = await fetch(url, init).catch(() => Response.error());
    // The answer streams, so a worker that stops may cut its body. Its status stands.
    await response.text().catch(() => {});
    const answer = { status: response.status, tokens };
    tokens = 0;
    return answer;
  };
</script>`;

/**
 * Writes a release of the app into `folder`. Its worker answers /release with the number.
 * @param {string} folder
 * @param {number} release
 */
export async function deploy(folder, release) {
  const config = {
    routes: [{ prefix: '/api/', exclude: ['/api/auth/'] }],
    // So many retries that a run of bad luck is no failure, and so quick that 10,000 writes take minutes.
    retry: { maxRetries: 100, baseDelayMs: 4, maxDelayMs: 100 },
  };
  await writeFile(join(folder, 'index.html'), page);
  await writeFile(
    join(folder, 'next.js'),
    `importScripts('outbox/outbox-sw.js');
    Outbox.start(${JSON.stringify(config)});
    addEventListener('install', () => skipWaiting());
    addEventListener('fetch', (event) => {
      if (event.request.url.endsWith('/release')) event.respondWith(new Response('${release}'));
    });`,
  );
  // Last-Modified counts whole seconds, and two releases may fall in one.
  await utimes(join(folder, 'next.js'), release + 1, release + 1);
  await rename(join(folder, 'next.js'), join(folder, 'sw.js'));
}
