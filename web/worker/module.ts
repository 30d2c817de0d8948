/** Gets outbox.wasm, and keeps it for when there is no network. */

import { messageOf, storageName, worker } from './platform.js';

/** The SHA-256 of the module that this script was built with. */
declare const MODULE_HASH: string;

const emptyModule = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

export class ModuleCache {
  private readonly key = `${worker.location.origin}/wasm-outbox/${MODULE_HASH}.wasm`;
  private compiled?: Promise<WebAssembly.Module>;
  private spare?: Promise<ArrayBuffer | undefined>;

  constructor(private readonly url: URL) {}

  /** Rejects with a message that names the fix. */
  async install(): Promise<void> {
    try {
      new WebAssembly.Module(emptyModule);
    } catch (error) {
      throw new Error(
        `WebAssembly is not allowed in the worker. Add 'wasm-unsafe-eval' to script-src in the Content-Security-Policy that ${worker.location.href} is served with. (${messageOf(error)})`,
      );
    }
    if (!(await this.cached())) await this.keep(await this.download());
  }

  /** Many workers delete the caches that they do not know as they activate, so this takes a copy first. */
  async activate(): Promise<void> {
    this.spare = this.cached().then((response) => response?.arrayBuffer());
    await this.spare;
    const cache = await caches.open(storageName());
    for (const request of await cache.keys()) if (request.url !== this.key) await cache.delete(request);
  }

  compile(): Promise<WebAssembly.Module> {
    this.compiled ??= this.load().catch((error) => {
      this.compiled = undefined;
      throw error;
    });
    return this.compiled;
  }

  private async load(): Promise<WebAssembly.Module> {
    const [cached, spare] = await Promise.all([this.cached(), this.spare]);
    this.spare = undefined;
    const module = cached && (await WebAssembly.compileStreaming(cached).catch(() => undefined));
    if (module) return module;
    const bytes = spare ?? (await this.download());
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

  private async download(): Promise<ArrayBuffer> {
    const fix = 'Serve outbox.wasm there, or set wasmUrl in Outbox.start to where it is.';
    const response = await fetch(this.url, { cache: 'no-cache' }).catch((error) => {
      throw new Error(
        `The module is not cached, and ${this.url} could not be fetched (${messageOf(error)}). Is there a network, and does the worker's Content-Security-Policy allow it in connect-src?`,
      );
    });
    const bytes = await response.arrayBuffer();
    if (!response.ok) throw new Error(`The module is missing: ${this.url} answered ${response.status}. ${fix}`);
    if (new TextDecoder().decode(bytes.slice(0, 4)) !== '\0asm') {
      throw new Error(
        `The module is missing: ${this.url} answered with ${response.headers.get('content-type')}, not WebAssembly. ${fix}`,
      );
    }
    const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
    if (Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('') !== MODULE_HASH) {
      throw new Error(
        `${this.url} is from another build than the worker's script. Copy the outbox's files again, and deploy them together.`,
      );
    }
    return bytes;
  }
}
