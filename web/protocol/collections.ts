/** What a page is told of a collection. */

import type { Json, ListedWrite } from './write.js';

export type JsonRecord = { [key: string]: Json };

export interface WatchedRecord<T = JsonRecord> {
  /** The server's id, or until then a temporary one. */
  id: string;
  /** The id of the write that created it, while the outbox remembers that. It stays the same across the delivery. */
  temporaryId?: string;
  /** The version that is shown, where the outbox knows it. Send it as `If-Match` with an edit of this version. */
  etag?: string;
  record: T;
  /** That of the write that most needs attention. */
  state: 'synced' | 'queued' | 'running' | 'failed' | 'conflict';
  /** Its undelivered writes, oldest first. */
  writes: ListedWrite[];
}

export interface CollectionView<T = JsonRecord> {
  /** The body that a GET of the URL would give, or null if there is none. */
  data: Json;
  records: WatchedRecord<T>[];
  /** The records whose deletion is yet to be delivered. */
  deleted: WatchedRecord<T>[];
  /** When the server gave the answer that this is based on, if it did. */
  keptAt: number | null;
  /** Why the server's answer could not be had, if no kept one stands in for it or the server refused. */
  error: string | null;
}

/** Null is a record that is deleted, or not known. */
export interface Conflict<T = JsonRecord> {
  /** As the user saw it before the first of its undelivered writes. */
  base: T | null;
  mine: T | null;
  theirs: T | null;
  /** Theirs with my changes, if no member was changed by both. */
  merged?: T;
  /** `theirs` has just come from the server. Otherwise it is the last version that is known. */
  fresh: boolean;
}

export type Resolution<T = JsonRecord> = 'mine' | 'theirs' | T;
