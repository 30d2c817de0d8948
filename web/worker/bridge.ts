/** The interface between the TypeScript glue and Go. The other side is internal/browser/bridge. */

import type {
  AttemptOutcome,
  HookWrite,
  PulledPage,
  QueuedReason,
  RecordChange,
  RefusalCode,
} from '../protocol/index.js';

export type Bytes = Uint8Array<ArrayBuffer> | Blob;

/** What Go may call. None of it calls back into Go before it returns. */
export interface Glue {
  config: string;
  database: string;
  opened(database: IDBDatabase): void;
  ready(inputs: Inputs): void;
  failed(code: RefusalCode, message: string): void;

  wakeIn(ms: number): void;
  tick(): number;
  /** Takes the record as JSON. */
  matches(route: number, collection: number, record: string, url: string): boolean;
  routeOf(url: string, method: string): number;
  /** Takes an `Outgoing` as JSON. The ticket comes back with `Inputs.answer`. */
  send(ticket: number, request: string, body: Bytes | null, bodyOf?: CaughtWrite): void;
  abort(ticket: number): void;
  ask(hook: 'refreshToken' | 'currentAccount' | 'pullUrl', argument: string, timeoutMs: number): Promise<string>;
  /** Takes a `HookInput` as JSON, and gives the hook's result as JSON. */
  askAbout(hook: 'changes' | 'repeatable', route: number, hookInput: string, body: Bytes | null): Promise<string>;
  announce(events: string): void;
  anyPage(): Promise<boolean>;
  setBusy(busy: boolean): void;
  setUnsent(unsent: boolean): void;
  requestSync(): void;
  log(line: string): void;
  warn(line: string): void;
}

/** What the glue may call. */
export interface Inputs {
  /** With no `body`, Go waits for the call's. */
  write(call: CaughtWrite, description: string, body?: ArrayBuffer | Blob | null): void;
  read(call: CaughtRead, description: string): void;
  answer(ticket: number, ...exchanged: Exchanged): void;
  message(call: PageMessage, description: string): void;
  sync(call: SyncCall): void;
  alarm(): void;
}

/** Something that waits for the engine. If the engine dies first, the next one gets it. */
export interface Call {
  /** Resolves when the call's data has arrived. Set only while some is missing. */
  whole?: Promise<void>;
  deliver(inputs: Inputs, again: boolean): void;
  /** Answers the call when no engine can. If an engine received it earlier, it may have been carried out. */
  abandon(failure: EngineFailure, delivered: boolean): void;
  /** Set by the engine's supervisor. The call uses it to say that it has been answered. */
  settled(): void;
}

/** Why there is no engine. */
export interface EngineFailure {
  code: RefusalCode;
  message: string;
}

export interface CaughtWrite extends Call {
  /** The app's own request, with its body unread, where that may differ from `body`. */
  original?: Request;
  body: Promise<ArrayBuffer | Blob | null>;
  response: Promise<Response>;
  present(): Promise<boolean>;
  /** With no response, the caller gets a network error. A shared one is to go to another caller too. */
  answer(unread: Unread | undefined, shared: boolean): void;
  refuse(code: RefusalCode, message: string, maybeApplied: boolean): void;
  stored(id: string): void;
  queued(id: string, reason: QueuedReason, hookInput: string, made?: Made, records?: string): void;
}

/** An answer that Go has made. Its headers are JSON. Status 0 is none. */
export type Made = [status: number, headers: string, body: Bytes | null];

export interface CaughtRead extends Call {
  /** Gives an `Answer` as JSON, and its body if that is JSON. */
  fetch(url: string): Promise<[answer: string, body: ArrayBuffer | undefined]>;
  passOn(): void;
  respond(...made: Made): void;
}

export interface PageMessage extends Call {
  body: ArrayBuffer | Blob | null;
  items(json: string, bodies: [bytes: Bytes | null, type: string, asText: boolean][]): void;
  send(json: string, listName: string): void;
}

export interface SyncCall extends Call {
  lastChance: boolean;
  end(workRemains: boolean): void;
}

/** What a route's hook is called with, and for how long it may run. */
export interface HookInput {
  write: Omit<HookWrite, 'body' | 'formData'>;
  asText: boolean;
  timeoutMs: number;
}

export interface Outgoing {
  method: string;
  url: string;
  headers: Record<string, string>;
  options?: RequestInit;
  timeoutMs: number;
  /** The answer may take any time to begin. */
  patient: boolean;
  /** How much of the answer's body Go has a use for. */
  readBytes: number;
  route: number;
  /** There if the route's hooks are to run. */
  hookInput?: HookInput;
  forCaller: boolean;
  unstored: boolean;
  pull: boolean;
}

export interface Answer {
  failure?: 'network' | 'timeout' | 'beforeSend' | 'afterSend';
  error?: string;
  status?: number;
  /** Lines of `name:value`. */
  headers?: string;
  redirectedTo?: string;
  location?: string;
  classified?: AttemptOutcome;
  page?: PulledPage;
  changes?: RecordChange[];
  cut?: boolean;
  multiplexed?: boolean;
}

/** A response that a caller may get. Unless `read` is told to keep it, none can afterwards. */
export interface Unread {
  response: Response;
  read(bytes: number, keep: boolean): Promise<[ArrayBuffer, cut: boolean]>;
}

/** An `Answer` as JSON, and either its body or the unread response. */
export type Exchanged = [answer: string, body: ArrayBuffer | undefined, unread: Unread | undefined];
