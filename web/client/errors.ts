import type { ErrorCode } from '../protocol/index.js';

/** What goes wrong on the page's side of the connection. */
export type ClientErrorCode =
  'unsupported' | 'no-registration' | 'out-of-scope' | 'install-failed' | 'outdated-worker' | 'no-answer';

/** What the methods of `swManager` reject with. */
export interface OutboxError extends Error {
  code: ErrorCode | ClientErrorCode;
}

export function outboxError(code: OutboxError['code'], message: string): OutboxError {
  return Object.assign(new Error(message), { name: 'OutboxError', code });
}

/** For work that nobody awaits. A lost connection is reported by `register` and by the app's own calls. */
export function ignore(): void {}
