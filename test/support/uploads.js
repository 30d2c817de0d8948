// A site whose upload route leads to the real tusd in the demo's server.

import { createHash, randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { forward } from './forward.js';
import { NotebookServer } from './notebook-server.js';
import { QUICK_RETRY, Site } from './site.js';
import { Tab } from './tab.js';

export const MB = 1_000_000;

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** `chunkBytes: null` is the engine's default. `script` runs first in the worker, and `more` adds to the config. */
export async function startUploads(t, profile, { chunkBytes = MB, script = '', more = '' } = {}) {
  const server = await NotebookServer.open();
  t.after(() => server.close());
  const upload = JSON.stringify({ protocol: 'tus', chunkBytes: chunkBytes ?? undefined });
  const routes = `[{ prefix: '/api/photos', auth: 'bearer', upload: ${upload}, respondWithinMs: 0 }, { prefix: '/api/', auth: 'bearer' }]`;
  const site = await Site.start(t, { script, config: `{ routes: ${routes}, ${QUICK_RETRY}, ${more} }` });
  const pass = (arrival) => forward(server, arrival);
  site.rule = pass;
  const tab = await Tab.open(t, profile, site);
  await tab.ask('SET_TOKEN', { token: await server.token(), account: 'home' });

  return {
    server,
    site,
    tab,
    pass,
    chunks: () => site.arrivals.filter(({ method }) => method === 'PATCH'),

    /** Picks a file of random bytes, as a user would. Resolves with its path and hash. */
    async pick(size) {
      const bytes = randomBytes(size);
      const path = join(server.data, 'picked.jpg');
      await writeFile(path, bytes);
      await tab.page.evaluate(() => {
        document.body.innerHTML = '<input type="file">';
      });
      await (await tab.page.$('input')).uploadFile(path);
      return { path, hash: sha256(bytes) };
    },

    /** Posts the picked file. Resolves with its temporary id. */
    send(init = {}) {
      return tab.page.evaluate(async (init) => {
        const answer = await window.write('POST', '/api/photos', document.querySelector('input').files[0], init);
        if (!answer.queued) throw new Error(`Not queued: ${answer.status} ${answer.text}`);
        return answer.queued;
      }, init);
    },

    /** The file that tusd holds: its hash, and its metadata. */
    async stored(uploadId) {
      const path = join(server.data, 'photos/home', uploadId);
      const { MetaData } = JSON.parse(await readFile(`${path}.info`, 'utf8'));
      return { hash: sha256(await readFile(path)), metadata: MetaData };
    },
  };
}

export const offsetOf = ({ headers }) => Number(headers['upload-offset']);
