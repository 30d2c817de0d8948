import type { Config } from 'wasm-outbox';

/** The outbox's config, if it is plain data, or the path of a file whose default export is the config. */
export type Options = ((Config & { config?: undefined }) | { config: string }) & {
  /** The worker's name in the build. Default 'sw.js'. */
  filename?: string;
  /** Sets `debug` in the worker's config, and makes a build use the module that has stack traces. */
  debug?: boolean;
};

/** Emits the worker and the engine's module, and registers the worker in every page. */
export function outbox(options: Options): { name: string };
export default outbox;
