/** Which writes may be retried, and "Retry all". */

import { type FailureReason, type OutboxError, swManager } from '../client/index.js';
import type { Entry } from './contents.js';

/** Retries that are asked for together share a commit. */
const BATCH_SIZE = 500;

/** A repeat may make a duplicate, be sent as the wrong user, or be impossible. */
const NEEDS_A_DECISION: (FailureReason | undefined)[] = ['unconfirmed', 'auth-failed', 'unreadable'];

/** A write that names an outdated version is sure to conflict again. What caused a plain 409 may have passed. */
export function canRetry({ write, status }: Entry): boolean {
  if (write.state === 'conflict') return status === 409 && !write.headers['if-match'];
  return write.state === 'failed' && write.reason !== 'unreadable';
}

/** The write has been delivered, retried or discarded meanwhile. */
export const isOvertaken = ({ code }: OutboxError): boolean => code === 'not-found' || code === 'wrong-state';

/** Retries each failed write once, in order. Resolves to how many it has left for the user to decide. */
export async function retryAll(isSameAccount: () => boolean): Promise<number> {
  const retry = (id: string) =>
    swManager.retryRequest(id).catch((error) => isOvertaken(error) || Promise.reject(error));
  let skipped = 0;
  let after: number | undefined;
  do {
    const writes = await swManager.getQueuedRequests({ state: 'failed', after, limit: BATCH_SIZE });
    if (!isSameAccount()) return 0;
    const safe = writes.filter(({ reason }) => !NEEDS_A_DECISION.includes(reason));
    await Promise.all(safe.map(({ id }) => retry(id)));
    skipped += writes.length - safe.length;
    after = writes[BATCH_SIZE - 1]?.position;
  } while (after !== undefined);
  return skipped;
}
