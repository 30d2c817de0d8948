/** Which writes may be retried. */

import type { Entry } from './contents.js';

/** A write that names an outdated version is sure to conflict again. What caused a plain 409 may have passed. */
export function canRetry({ write, status }: Entry): boolean {
  if (write.state === 'conflict') return status === 409 && !write.headers['if-match'];
  return write.state === 'failed' && write.reason !== 'unreadable';
}
