/** Puts a status into words. Only the worker's own count makes it "synced"; being online plays no part. */

import type { QueueStatus } from '../protocol/index.js';
import type { IndicatorStrings } from './strings.js';

export type IndicatorState = 'starting' | 'unavailable' | 'signed-out' | 'synced' | 'waiting' | 'syncing' | 'attention';

export interface Summary {
  state: IndicatorState;
  headline: string;
  notes: string[];
}

/** Something that went wrong outside any one row. */
export interface Problem {
  kind: 'unavailable' | 'action' | 'sending' | 'pull';
  /** The technical cause, in English. */
  cause: string;
}

export const needingAttention = ({ counts }: QueueStatus): number => counts.failed + counts.conflict;

/** @param error why the last call to the worker failed */
export function problemOf(status: QueueStatus | undefined, error: string | undefined): Problem | undefined {
  if (error) return { kind: status ? 'action' : 'unavailable', cause: error };
  if (!status) return undefined;
  const { waitingFor, lastError, totalQueued, pull, account } = status;
  // The notes give the other reasons to wait, and a failed write's row gives its own error.
  const isUnexplained = waitingFor ? waitingFor === 'server' : needingAttention(status) === 0;
  if (totalQueued > 0 && lastError && isUnexplained) return { kind: 'sending', cause: lastError };
  return pull?.error && !waitingFor && account !== null ? { kind: 'pull', cause: pull.error } : undefined;
}

function whyWaiting({ waitingFor, needsSignIn }: QueueStatus, strings: IndicatorStrings): string[] {
  if (!waitingFor) return [];
  return [waitingFor === 'token' && !needsSignIn ? strings.refreshing : strings.waitingFor(waitingFor)];
}

export function summarize(
  status: QueueStatus | undefined,
  problem: Problem | undefined,
  strings: IndicatorStrings,
): Summary {
  const say = (state: IndicatorState, headline: string, ...notes: string[]) => ({ state, headline, notes });
  if (!status) return problem ? say('unavailable', strings.unavailable) : say('starting', strings.starting);
  if (status.totalQueued === 0) {
    if (status.account === null) return say('signed-out', strings.signedOut);
    return say('synced', problem ? strings.nothingToSend : strings.synced);
  }

  const stuck = needingAttention(status);
  const rest = status.totalQueued - stuck;
  const count = status.isSyncing ? strings.syncing(rest) : strings.waiting(rest);
  const why = rest > 0 ? whyWaiting(status, strings) : [];
  if (stuck > 0) return say('attention', strings.attention(stuck), ...(rest > 0 ? [count] : []), ...why);
  return say(status.isSyncing ? 'syncing' : 'waiting', count, ...why);
}
