// @ts-check
// What all rounds share: the server's process, the bundled Workbox, a certificate and the browsers.

import { execFileSync, fork } from 'node:child_process';
import { createHash, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Profile } from '../test/support/browser.js';

/** @typedef {'chromium' | 'firefox' | 'webkit'} BrowserName */

export const root = fileURLToPath(new URL('..', import.meta.url));

/** @param {string} folder */
function bundleWorkbox(folder) {
  const flags = ['--bundle', '--minify', '--define:process.env.NODE_ENV="production"', '--log-level=warning'];
  const esbuild = ['run', 'github.com/evanw/esbuild/cmd/esbuild', 'bench/worker/workbox.js', `--outdir=${folder}`];
  execFileSync('go', [...esbuild, ...flags], { cwd: root });
}

/** @param {string} folder */
function makeCertificate(folder) {
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem';
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'pipe' });
  return { key: readFileSync(join(folder, 'key.pem'), 'utf8'), cert: readFileSync(join(folder, 'cert.pem'), 'utf8') };
}

export class Lab {
  /** The version of each browser that was used. @type {Set<string>} */
  versions = new Set();
  closed = false;
  #scratch = mkdtempSync(join(tmpdir(), 'outbox-bench-'));
  #tls = makeCertificate(this.#scratch);
  #server = fork(join(root, 'bench/server.js'));
  #folders;
  /** The test helper, which has no types. @type {any} */
  #profile;

  /** @param {string} dist */
  constructor(dist) {
    const [page, worker, bundled] = [join(root, 'bench/page'), join(root, 'bench/worker'), join(this.#scratch, 'js')];
    bundleWorkbox(bundled);
    this.#folders = { outbox: dist, page, worker, bundled };
  }

  /** An origin that no page has used. @param {import('./rows/row.js').SiteOptions} options */
  async newSite({ latencyMs = 0, http2, echoesKeys = true, listsChange }) {
    /** @type {import('./server.js').Site} */
    const site = { folders: this.#folders, latencyMs, echoesKeys, listsChange, tls: http2 ? this.#tls : undefined };
    this.#server.send(site);
    return String((await once(this.#server, 'message'))[0]);
  }

  /**
   * The browser, with its profile on disk. One runs at a time.
   * @param {BrowserName} name
   * @returns {Promise<import('puppeteer-core').Browser>}
   */
  async browser(name) {
    if (this.#profile?.name !== name) {
      await this.#profile?.close();
      const key = new X509Certificate(this.#tls.cert).publicKey.export({ type: 'spki', format: 'der' });
      const trust = `--ignore-certificate-errors-spki-list=${createHash('sha256').update(key).digest('base64')}`;
      this.#profile = await Profile.open(name, /** @type {object} */ ({ args: name === 'chromium' ? [trust] : [] }));
      // The runner takes the signals, which Puppeteer would otherwise handle.
      if (name !== 'webkit') {
        await this.#profile.browser.close();
        Object.assign(this.#profile.options, { handleSIGINT: false, handleSIGTERM: false });
        await this.#profile.start();
      }
      this.versions.add(await this.#profile.browser.version());
    }
    return this.#profile.browser;
  }

  async close() {
    if (this.closed) return;
    this.closed = true;
    await this.#profile?.close();
    this.#server.kill();
    rmSync(this.#scratch, { recursive: true });
  }
}
