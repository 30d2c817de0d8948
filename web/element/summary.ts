/** Puts a status into words. Only the worker's own count makes it "synced"; being online plays no part. */

import type { QueueStatus } from '../protocol/index.js';
import type { IndicatorStrings } from './strings.js';

export type IndicatorState = 'starting' | 'unavailable' | 'signed-out' | 'synced' | 'waiting' | 'syncing' | 'attention';

export interface Summary {
  state: IndicatorState;
  headline: string;
  notes: string[];
}

export const needingAttention = ({ counts }: QueueStatus): number => counts.failed + counts.conflict;

export function summarize(status: QueueStatus | undefined, failed: boolean, strings: IndicatorStrings): Summary {
  const say = (state: IndicatorState, headline: string, ...notes: string[]) => ({ state, headline, notes });
  if (!status) return failed ? say('unavailable', strings.unavailable) : say('starting', strings.starting);
  if (status.totalQueued === 0) {
    return status.account === null ? say('signed-out', strings.signedOut) : say('synced', strings.synced);
  }

  const stuck = needingAttention(status);
  const rest = status.totalQueued - stuck;
  const count = status.isSyncing ? strings.syncing(rest) : strings.waiting(rest);
  const why = status.waitingFor && rest > 0 ? [strings.waitingFor(status.waitingFor)] : [];
  if (stuck > 0) return say('attention', strings.attention(stuck), ...(rest > 0 ? [count] : []), ...why);
  return say(status.isSyncing ? 'syncing' : 'waiting', count, ...why);
}
