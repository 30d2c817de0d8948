/** Gets outbox.wasm, and keeps it for when there is no network. */

import { messageOf, storageName, within, worker } from './platform.js';

/** The SHA-256 of the module that this script was built with. */
declare const MODULE_HASH: string;
/** The same for outbox-debug.wasm, which is the same program with names and line numbers. Either will do. */
declare const DEBUG_MODULE_HASH: string;

const emptyModule = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

/** How long writes wait for a module that has to be downloaded. The download goes on without them. */
const patienceMs = 3000;
/** A download that brings nothing for this long is given up, so that the next start can try again. */
const stalledMs = 10_000;

export class ModuleCache {
  private readonly key = `${worker.location.origin}/wasm-outbox/${MODULE_HASH}.wasm`;
  private compiled?: Promise<WebAssembly.Module>;
  private spare?: Promise<ArrayBuffer | undefined>;

  /** `arrived` is called when a download has ended that `compile` had stopped waiting for. */
  constructor(
    private readonly url: URL,
    private readonly debug: boolean,
    private readonly arrived: () => void,
  ) {}

  /** Rejects with a message that names the fix. */
  async install(): Promise<void> {
    try {
      // WebKit enforces the policy only when a module is instantiated.
      new WebAssembly.Instance(new WebAssembly.Module(emptyModule));
    } catch (error) {
      throw new Error(
        `WebAssembly is not allowed in the worker. Add 'wasm-unsafe-eval' to script-src in the Content-Security-Policy that ${worker.location.href} is served with. (${messageOf(error)})`,
      );
    }
    if (this.debug || !(await this.cached())) await this.keep(await this.download());
  }

  /** Many workers delete the caches that they do not know as they activate, so this takes a copy first. */
  async activate(): Promise<void> {
    this.spare = this.cached().then((response) => response?.arrayBuffer());
    await this.spare;
    const cache = await caches.open(storageName());
    for (const request of await cache.keys()) if (request.url !== this.key) await cache.delete(request);
  }

  compile(): Promise<WebAssembly.Module> {
    this.compiled ??= new Promise((resolve, reject) => {
      let late = false;
      const giveUp = () => {
        late = true;
        reject(new Error(`The module is not cached, and ${this.url} is taking over ${patienceMs} ms to download.`));
      };
      this.load(giveUp).then(
        (module) => {
          this.compiled = Promise.resolve(module);
          if (late) this.arrived();
          else resolve(module);
        },
        (error) => {
          this.compiled = undefined;
          reject(error);
        },
      );
    });
    return this.compiled;
  }

  private async load(giveUp: () => void): Promise<WebAssembly.Module> {
    const [cached, spare] = await Promise.all([this.cached().catch(() => undefined), this.spare]);
    this.spare = undefined;
    const module = cached && (await WebAssembly.compileStreaming(cached).catch(() => undefined));
    if (module) return module;
    const timer = setTimeout(giveUp, patienceMs);
    const bytes = await Promise.resolve(spare ?? this.download()).finally(() => clearTimeout(timer));
    await this.keep(bytes).catch(() => {}); // a full disk must not stop the engine that would drain it
    return WebAssembly.compile(bytes);
  }

  private cached(): Promise<Response | undefined> {
    return caches.match(this.key, { cacheName: storageName() });
  }

  /** The copy gets the type that streaming compilation needs, whatever the server called it. */
  private async keep(bytes: ArrayBuffer): Promise<void> {
    const cache = await caches.open(storageName());
    await cache.put(this.key, new Response(bytes, { headers: { 'content-type': 'application/wasm' } }));
  }

  /** An app may be released with `debug` on and without outbox-debug.wasm, so that file is optional. */
  private download(): Promise<ArrayBuffer> {
    const { url } = this;
    if (!this.debug || !url.pathname.endsWith('/outbox.wasm')) return download(url);
    return download(new URL('outbox-debug.wasm', url)).catch(() => download(url));
  }
}

async function download(url: URL): Promise<ArrayBuffer> {
  const fix = 'Serve outbox.wasm there, or set wasmUrl in Outbox.start to where it is.';
  const [response, bytes] = await fetchUnlessStalled(url).catch((error) => {
    throw new Error(
      `The module is not cached, and ${url} could not be fetched (${messageOf(error)}). Is there a network, and does the worker's Content-Security-Policy allow it in connect-src?`,
    );
  });
  if (!response.ok) throw new Error(`The module is missing: ${url} answered ${response.status}. ${fix}`);
  if (new TextDecoder().decode(bytes.slice(0, 4)) !== '\0asm') {
    throw new Error(
      `The module is missing: ${url} answered with ${response.headers.get('content-type')}, not WebAssembly. ${fix}`,
    );
  }
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
  const hash = Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
  if (hash !== MODULE_HASH && hash !== DEBUG_MODULE_HASH) {
    throw new Error(
      `${url} is from another build than the worker's script. Copy the outbox's files again, and deploy them together.`,
    );
  }
  return bytes;
}

async function fetchUnlessStalled(url: URL): Promise<[Response, ArrayBuffer]> {
  const abort = new AbortController();
  const moving = <T>(step: Promise<T>) => within(stalledMs, () => step);
  try {
    const response = await moving(fetch(url, { cache: 'no-cache', signal: abort.signal }));
    const reader = response.body?.getReader();
    const parts: BlobPart[] = [];
    for (
      let part = reader && (await moving(reader.read()));
      reader && part?.value;
      part = await moving(reader.read())
    ) {
      parts.push(part.value);
    }
    return [response, await new Blob(parts).arrayBuffer()];
  } finally {
    abort.abort();
  }
}
