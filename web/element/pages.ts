/** Reads the outbox a page at a time: conflicts, then failures, then the rest, each oldest first. */

import { type ListedWrite, type QueueStatus, swManager } from '../client/index.js';

export const PAGE_SIZE = 20;

/** A write that is merely being sent stays in its group, so its row does not move. */
const GROUPS = [['conflict'], ['failed'], ['running', 'queued', 'blocked']] as const;

export interface Page {
  writes: ListedWrite[];
  /** Counted from 1. */
  number: number;
  /** The last write of the page before. With it, reading a page again costs the same wherever the page is. */
  after?: ListedWrite;
  hasMore: boolean;
}

export const FIRST_PAGE: Page = { writes: [], number: 1, hasMore: false };

export const pageCount = ({ totalQueued }: QueueStatus): number => Math.max(1, Math.ceil(totalQueued / PAGE_SIZE));

async function listAfter(start: ListedWrite | undefined, count: number): Promise<ListedWrite[]> {
  const firstGroup = start ? GROUPS.findIndex((states) => states.some((state) => state === start.state)) : 0;
  // A write that changes state between two listings is in both.
  const found = new Map<string, ListedWrite>();
  let after = start?.position;
  for (const states of GROUPS.slice(firstGroup)) {
    const limit = count - found.size;
    if (limit <= 0) break;
    const lists = await Promise.all(states.map((state) => swManager.getQueuedRequests({ state, after, limit })));
    for (const write of lists.flat().sort((a, b) => a.position - b.position)) found.set(write.id, write);
    after = undefined;
  }
  return [...found.values()].slice(0, count);
}

async function startOf(number: number, from: Page): Promise<ListedWrite | undefined> {
  if (number === 1) return undefined;
  if (number === from.number) return from.after;
  if (number === from.number + 1) return from.writes.at(-1);
  return (await listAfter(undefined, (number - 1) * PAGE_SIZE)).at(-1);
}

/** Reads the page with that number, or the last one if there are no longer so many. */
export async function readPage(wanted: number, from: Page, status: QueueStatus): Promise<Page> {
  const number = Math.max(1, Math.min(wanted, pageCount(status)));
  const after = await startOf(number, from);
  const writes = await listAfter(after, PAGE_SIZE + 1);
  if (writes.length === 0 && after) return readPage(number - 1, FIRST_PAGE, status);
  return { writes: writes.slice(0, PAGE_SIZE), number, after, hasMore: writes.length > PAGE_SIZE };
}
