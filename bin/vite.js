// The Vite plugin: builds the worker, emits it with the engine's module, and registers it in every page.

import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { Options } from './vite-types.js' */
/**
 * The parts of Vite's resolved config that are used here.
 * @typedef {object} Vite
 * @property {string} root
 * @property {string} base
 * @property {string} mode
 * @property {'serve' | 'build'} command
 * @property {string} publicDir
 * @property {string | false} envDir
 * @property {string | string[]} [envPrefix]
 * @property {object} [define]
 * @property {{ alias: object }} resolve
 * @property {{ outDir: string, ssr: unknown }} build
 * @property {{ name: string, api?: { disabled?: boolean } }[]} plugins
 */
/** @typedef {(request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void) => void} Handler */

const ENTRY = 'virtual:wasm-outbox-worker';
const dist = (/** @type {string} */ name) => fileURLToPath(new URL(`../dist/${name}`, import.meta.url));

/** @type {(key: string, value: unknown) => unknown} */
function refuseCode(key, value) {
  if (typeof value !== 'function' && !(value instanceof RegExp)) return value;
  throw new Error(
    `wasm-outbox: "${key}" is a function or a RegExp, which cannot be passed from Vite's config to the worker. ` +
      "Make the config the default export of a file, and name it: outbox({ config: 'src/outbox.js' }).",
  );
}

/**
 * Bundles the worker as a classic script, with the app's aliases and environment.
 * @param {Vite} vite
 * @param {string} source
 * @returns {Promise<string>}
 */
async function bundle({ root, base, mode, envDir, envPrefix, define, resolve: { alias } }, source) {
  // Vite is the app's dependency, so its types are not installed here.
  const { build } = await import(String('vite'));
  const entry = {
    name: 'wasm-outbox:entry',
    resolveId: (/** @type {string} */ id) => (id === ENTRY ? id : null),
    load: (/** @type {string} */ id) => (id === ENTRY ? source : null),
  };
  const { output } = await build({
    ...{ root, base, mode, envDir, envPrefix, define, resolve: { alias } },
    configFile: false,
    publicDir: false,
    logLevel: 'warn',
    plugins: [entry],
    build: { write: false, modulePreload: false, rollupOptions: { input: ENTRY, output: { format: 'iife' } } },
  });
  return `${output[0].code};\n`;
}

/**
 * @param {Options} options
 * @returns {{ name: string }}
 */
export function outbox({ config, filename = 'sw.js', debug, ...inline }) {
  const json = JSON.stringify(inline, refuseCode);
  if (config ? json !== '{}' : !('routes' in inline)) {
    throw new Error("wasm-outbox: give either outbox({ routes }) or outbox({ config: 'src/outbox.js' }).");
  }
  /** @type {Buffer} */
  let wasm;
  let hash = '';
  /** @type {Vite} */
  let vite;
  let written = false;

  const besidePwa = () => vite.plugins.some(({ name, api }) => name === 'vite-plugin-pwa' && !api?.disabled);
  const publicWorker = () => [resolve(vite.publicDir, filename)].find((file) => vite.publicDir && existsSync(file));
  const appHasWorker = () => besidePwa() || !!publicWorker();
  // vite-plugin-pwa precaches .wasm files, and fails on one of this size. The worker caches the module itself.
  const wasmName = () => `outbox-${hash}.${besidePwa() ? 'bin' : 'wasm'}`;

  const worker = () =>
    bundle(
      vite,
      `import { start } from ${JSON.stringify(dist('outbox-worker.js'))};
      ${config ? `import config from ${JSON.stringify(resolve(vite.root, config))}` : `const config = ${json}`};
      start({ wasmUrl: '${wasmName()}', ...config, ...${JSON.stringify({ debug })} });`,
    );

  /** @type {Handler} */
  function serve(request, response, next) {
    const path = request.url?.split('?')[0];
    const send = (/** @type {string} */ type, /** @type {string | Buffer} */ body) =>
      response.writeHead(200, { 'Content-Type': type, 'Cache-Control': 'no-cache' }).end(body);
    if (path === vite.base + wasmName()) send('application/wasm', wasm);
    else if (path === vite.base + filename) {
      // Beside vite-plugin-pwa that file is source for its build, and cannot run as it is.
      const own = !besidePwa() && publicWorker();
      worker()
        .then((code) => send('text/javascript', `${code}self.skipWaiting();\n${own ? readFileSync(own) : ''}`))
        .catch(next);
    } else next();
  }

  const plugin = {
    name: 'wasm-outbox',
    config: () => ({ optimizeDeps: { include: ['wasm-outbox'] } }),
    configResolved(/** @type {Vite} */ resolved) {
      vite = resolved;
      // A config file runs only in the worker, so the dev server cannot know whether it sets `debug`.
      wasm = readFileSync(dist(debug || vite.command === 'serve' ? 'outbox-debug.wasm' : 'outbox.wasm'));
      hash = createHash('sha256').update(wasm).digest('hex').slice(0, 8);
    },
    configureServer(/** @type {{ middlewares: { use(handler: Handler): void } }} */ server) {
      server.middlewares.use(serve);
    },
    transformIndexHtml: {
      order: 'pre',
      handler(/** @type {string} */ _html, /** @type {{ path: string }} */ { path }) {
        const base = vite.base.startsWith('.') ? '../'.repeat(path.split('/').length - 2) : vite.base;
        const children = `import { swManager } from 'wasm-outbox'; swManager.register(${JSON.stringify(base + filename)});`;
        return [{ tag: 'script', attrs: { type: 'module' }, children, injectTo: 'head-prepend' }];
      },
    },
    /** @this {{ emitFile(file: { type: 'asset', fileName: string, source: string | Buffer }): void }} */
    async generateBundle() {
      if (vite.build.ssr) return;
      const emit = (/** @type {string} */ fileName, /** @type {string | Buffer} */ source) =>
        this.emitFile({ type: 'asset', fileName, source });
      emit(wasmName(), wasm);
      emit('outbox-notices.txt', readFileSync(dist('THIRD-PARTY-NOTICES.txt')));
      if (!appHasWorker()) emit(filename, `${await worker()}self.skipWaiting();\n`);
    },
    writeBundle() {
      written = !vite.build.ssr;
    },
    // This runs after vite-plugin-pwa has written its worker. The outbox goes first, so that it sees writes first.
    closeBundle: {
      order: 'post',
      sequential: true,
      async handler() {
        if (!written || !appHasWorker()) return;
        written = false;
        const file = resolve(vite.root, vite.build.outDir, filename);
        if (!existsSync(file)) throw new Error(`wasm-outbox: there is no ${file}. Set "filename" to your worker's.`);
        writeFileSync(file, (await worker()) + readFileSync(file, 'utf8'));
      },
    },
  };
  return plugin;
}

export default outbox;
