/** The argument of `Outbox.start`. */

import type { JsonRecord } from './collections.js';
import type { FreshToken } from './events.js';
import type { AttemptOutcome, Json, ListedWrite, WriteMethod } from './write.js';

type Awaitable<T> = T | Promise<T>;

export interface RetryPolicy {
  /** Default 5. Being offline, rate limits and expired tokens spend none. */
  maxRetries: number;
  /** Default 1000. The delay doubles each time. */
  baseDelayMs: number;
  /** Default 60000. */
  maxDelayMs: number;
  /** Default 0.2: each delay is up to a fifth shorter or longer. */
  jitter: number;
}

export interface Target {
  url: URL;
  method: WriteMethod;
  headers: Headers;
}

/** GET lists, POST creates, and `path/<id>` is a record. All but `path` and `ids` are JSON Pointers or a hook. */
export interface Collection {
  /** Under the route's prefix. A segment such as `:site` stands for any. */
  path: string;
  /** Where a record has its id. Default '/id'. */
  id?: string;
  /** Where a list's answer has its array. Default: the answer itself, or its `data`, `items` or `results`. */
  list?: string;
  /** Where a list's answer has its total. Default: `X-Total-Count`, `total`, `count` and the like. */
  total?: string;
  /** Where a record's answer has the record. Default: the answer itself, or its `data`. */
  record?: string;
  /** Who chooses a new record's id. Default 'server'. */
  ids?: 'server' | 'client';
  /** Whether a changed record belongs in the list at a URL. Default: each query parameter that names a field must equal it. */
  matches?: (record: JsonRecord, url: URL) => boolean;
}

/** A write as a route's hooks get it. */
export interface HookWrite extends ListedWrite {
  /** Text for textual types of up to 1 MiB, else a Blob. */
  body: string | Blob | null;
  /** The fields of a multipart or urlencoded body. */
  formData(): Promise<FormData>;
  /** False while its caller still waits for the server's answer. */
  queued: boolean;
  /** The name of its account, or '' for the unnamed one. */
  account: string;
  /** When it was last requeued after failing, in milliseconds since the epoch. */
  retriedAt?: number;
}

/** One thing that a write does to a collection, in REST terms. */
export interface RecordChange {
  method: WriteMethod;
  /** Absolute. For a POST, the list. Otherwise a record, or a list with a query, for all that its `matches` accepts. */
  url: string;
  /** A new record with no id gets the write's, as its temporary id. */
  record?: JsonRecord;
}

export interface Route {
  /** A path or an absolute URL. Matches the exact origin and whole path segments. */
  prefix: string;
  /** What to leave alone. Sign-ins and GraphQL queries are never stored anyway. */
  exclude?: string[] | ((target: Target) => boolean);
  /**
   * 'bearer' makes writes wait for a token. If it is left out, they go as the app made them until the first `setToken`.
   * Must be stated when routes span origins.
   */
  auth?: 'bearer' | 'cookie';
  /** Where an expired cookie redirects. Most sign-in pages are recognised without it. */
  loginUrl?: string | false;
  /** Naming it says that the server honours keys. Default 'Idempotency-Key', or false for another origin. */
  idempotencyHeader?: string | false;
  /** False sends the key without quotes, for servers that refuse them. */
  quoteKey?: boolean;
  /** How long a caller waits for the real answer before 202. 0 always queues. Default: 10000, or longer while the server is up. */
  respondWithinMs?: number;
  /** The time for one attempt. Large bodies get more. Default: 30000, or longer while the server is up. */
  timeoutMs?: number;
  /** The least time between two sends. Default 0. */
  minIntervalMs?: number;
  /** An older write fails as `expired`. */
  maxAgeMs?: number;
  /** Lanes run side by side, and each sends one write at a time. Default, for queued writes alone: one for each origin, and one for each upload route. */
  lane?: string | ((target: Target) => string);
  /** The lane whose next write has the highest goes first. Default 0. */
  priority?: number;
  /** JSON Pointer to the id in the server's answer. One step may be `*`, for an object's first member. Default '/id'. */
  serverId?: string;
  /** Merges unsent writes to one URL. */
  coalesce?: boolean;
  /** Carries the version from each success into the next write to that URL. */
  chain?: 'etag' | { from: string; to: string };
  /** Sends each POST as a resumable upload. */
  upload?: { protocol: 'tus'; chunkBytes?: number };
  /** Lets the app read these offline, with its undelivered writes applied. */
  collections?: (string | Collection)[];
  /** Also catches the POSTs of plain HTML forms on this origin's own pages. */
  navigations?: boolean;
  /** Changes the headers of each attempt. */
  beforeSend?: (headers: Headers, write: HookWrite) => Awaitable<void>;
  /** Makes each attempt, in place of `fetch`. A throw counts as no answer. A request that is never stored has no `write`. */
  send?: (request: Request, write: HookWrite | undefined) => Awaitable<Response>;
  /** Whether a second attempt would do no harm. If so, a write whose answer is lost is sent again. */
  repeatable?: (write: HookWrite) => Awaitable<boolean>;
  /** Overrules the outcome table. Return nothing for the default. */
  classify?: (response: Response, write: HookWrite) => Awaitable<AttemptOutcome | undefined | null>;
  /** A response in place of the usual one. `records` are those that the write changes in the route's collections. */
  queuedResponse?: (write: HookWrite, records: JsonRecord[]) => Awaitable<Response | undefined>;
  /** What a write does to the route's collections, if it is not one JSON record. At delivery it gets the answer too. */
  changes?: (write: HookWrite, response?: Response) => Awaitable<RecordChange[] | undefined>;
  /** Wraps each GET of a collection. `next` is the outbox's own handling, and rejects as `fetch` does. */
  read?: (request: Request, next: (request: Request) => Promise<Response>) => Promise<Response>;
}

export interface PulledPage {
  changes: unknown[];
  cursor: Json;
  hasMore?: boolean;
}

export interface Pull {
  /** The cursor is null the first time. The URL must be on a route. */
  url: (cursor: Json) => Awaitable<string | URL>;
  read: (response: Response) => Awaitable<PulledPage>;
  /** Default 10000. */
  intervalMs?: number;
  /** The collection that takes in the changes, in place of the app. Each is a record, and is gone if it has `deleted: true`. */
  collection?: string;
}

export interface Config {
  /** The first match wins. */
  routes: Route[];
  /** Relative to the worker's script. Default 'outbox/outbox.wasm'. */
  wasmUrl?: string;
  retry?: Partial<RetryPolicy>;
  /** Lanes sending at once. Default 6. */
  concurrency?: number;
  /** Gets a new token when no open page does. */
  refreshToken?: () => Awaitable<FreshToken>;
  /** Says whose cookie the browser holds. Writes that are another's are held. */
  currentAccount?: () => Awaitable<string | null | undefined>;
  pull?: Pull;
  /** Logs each step to the console. */
  debug?: boolean;
}
