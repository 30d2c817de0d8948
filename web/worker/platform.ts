/** The worker's global scope, with what TypeScript's own types lack. */

export interface SyncEvent extends ExtendableEvent {
  tag: string;
  lastChance: boolean;
}

type Scope = ServiceWorkerGlobalScope & {
  registration: { sync?: { register(tag: string): Promise<void> } };
  addEventListener(type: 'sync', listener: (event: SyncEvent) => void): void;
};

export const worker = globalThis as unknown as Scope;

/** Only WebKit's errors have a `line`. The user agent would not do, since an app's web view can set any. */
export const isWebKit = (): boolean => 'line' in new Error();

/** The name of this outbox's database, cache and lock. Apps under other paths of the origin have their own. */
export const storageName = (): string => `wasm-outbox:${worker.registration.scope}`;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Rejects if the work takes longer than that. */
export async function within<T>(ms: number, work: () => T | Promise<T>): Promise<T> {
  let timer = 0;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${ms} ms`)), timerMs(ms));
  });
  try {
    return await Promise.race([work(), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** For a hook whose failure must not cost the write. That is logged, and taken for no answer. */
export async function askHook<T>(name: string, ms: number, call: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await within(ms, call);
  } catch (error) {
    console.error(`wasm-outbox: the ${name} hook failed`, error);
    return undefined;
  }
}

/** A longer timer would fire at once. */
export const timerMs = (ms: number): number => Math.min(ms, 2 ** 31 - 1);

/** Undefined for text that is no URL. `URL.parse` and `URL.canParse` are too new for Safari 16. */
export function parseUrl(text: string, base?: string): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    return undefined;
  }
}

let ticks = 0;

/** Orders the start of a read, which the glue sees, among the deliveries, which Go sees. */
export const tick = (): number => ++ticks;
