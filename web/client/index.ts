/** The page's side of the outbox. Importing it touches nothing of the browser. */

import type {
  ChangesPulled,
  CollectionView,
  Conflict,
  Correction,
  JsonRecord,
  ListedWrite,
  ListOptions,
  NewWrite,
  Outcome,
  QueueStatus,
  RequestSynced,
  RequestSyncFailed,
  Resolution,
  ServerId,
  Settings,
  Stats,
  SyncComplete,
  UploadProgress,
  WriteDetail,
} from '../protocol/index.js';
import { ask, connect } from './connection.js';
import { consume, dropReadOutcomes } from './consume.js';
import { getStatus, on, onStatus, onTokenNeeded, receive, type TokenHandler, type Unsubscribe } from './events.js';
import { exportRequests } from './export.js';
import { takeControl } from './register.js';
import { protectSlices } from './slices.js';
import { startWaking, wake } from './wake.js';
import { watch } from './watch.js';

export type * from '../protocol/index.js';
export type { ClientErrorCode, OutboxError } from './errors.js';
export type { TokenHandler, Unsubscribe };

type Subscribe<Event> = (listener: (event: Event) => void) => Unsubscribe;

/** Calls made before `register` resolves wait for it, in order. Failures are `OutboxError`s. */
export interface SwManager {
  /** Resolves once this page's writes are protected. With no URL it uses the app's own registration. */
  register(url?: string | URL, options?: RegistrationOptions): Promise<void>;
  /** Null signs out. Cookie apps pass `undefined` and an account. `headers` go on each attempt. */
  setToken(token: string | null | undefined, account?: string, headers?: Record<string, string>): Promise<void>;
  /** Sends now, skipping backoff. Resolves when nothing more can be sent. */
  flushQueue(): Promise<SyncComplete>;
  /** The writes that are not done, oldest first. */
  getQueuedRequests(options?: ListOptions): Promise<ListedWrite[]>;
  getRequest(id: string): Promise<WriteDetail>;
  /** Resolves to the write's id once it is stored. */
  enqueue(write: NewWrite): Promise<string>;
  /** Requeues a failed or conflicting write. */
  retryRequest(id: string, correction?: Correction): Promise<void>;
  /** Requeues every failed write but the `unconfirmed`, `auth-failed` and `unreadable` ones. Resolves to how many. */
  retryAll(): Promise<number>;
  /** Says that an `unconfirmed` write has arrived. Writes that hold its temporary id need the server's. */
  confirmRequest(id: string, found?: { serverId?: ServerId }): Promise<void>;
  /** The writes that need it fail, unless `withDependants` discards them too. */
  discardRequest(id: string, options?: { withDependants?: boolean }): Promise<void>;
  /** Every undelivered write of the account as a HAR file, with bodies and without credentials. */
  exportRequests(): Promise<File>;
  /** Gives the answer of a collection's list or record, now and on every change, with each record's state. */
  watch<T = JsonRecord>(url: string | URL, listener: (view: CollectionView<T>) => void): Unsubscribe;
  /** The versions of the record that a failed or conflicting write is to. */
  getConflict<T = JsonRecord>(id: string): Promise<Conflict<T>>;
  /** Settles all of that record's writes at once. */
  resolveConflict<T = JsonRecord>(id: string, choice: Resolution<T>): Promise<void>;
  getOutcomes(limit?: number): Promise<Outcome[]>;
  /** Prunes the outcomes up to and including that `seq`. */
  ackOutcomes(upTo: number): Promise<void>;
  getStatus(): Promise<QueueStatus>;
  setSettings(settings: Settings): Promise<void>;
  getStats(): Promise<Stats>;
  /** Sends what is due. `online` also ends a network backoff. */
  wake(online?: boolean): Promise<void>;
  /** Asks the browser not to evict this origin's storage. Resolves to whether it agreed. */
  persist(): Promise<boolean>;
  /** Gives `apply` each stored outcome, in order, in one tab at a time, and acknowledges it after `apply` resolves. */
  consume(apply: (outcome: Outcome) => unknown): Unsubscribe;
  onSyncComplete: Subscribe<SyncComplete>;
  onRequestSynced: Subscribe<RequestSynced>;
  onRequestSyncFailed: Subscribe<RequestSyncFailed>;
  /** Called with the current status, then with each new one. */
  onStatus: Subscribe<QueueStatus>;
  onUploadProgress: Subscribe<UploadProgress>;
  onChangesPulled: Subscribe<ChangesPulled>;
  /** `handler` returns a new token. One page is asked, and in it the newest handler. */
  onTokenNeeded(handler: TokenHandler): Unsubscribe;
}

/** The worker knows the URL that the page was loaded with, but not where `pushState` has taken it. */
const withAbsoluteUrl = <T extends { url?: string }>(fields: T): T =>
  fields.url ? { ...fields, url: new URL(fields.url, document.baseURI).href } : fields;

let listening = false;

export const swManager: SwManager = {
  async register(url, options) {
    const scope = takeControl(url, options);
    connect(scope);
    await scope;
    if (!listening) {
      listening = true;
      navigator.serviceWorker.addEventListener('message', receive);
      navigator.serviceWorker.startMessages();
      startWaking();
      protectSlices();
    }
    // An engine that cannot run protects nothing, and this rejects with its reason.
    await getStatus();
  },
  async setToken(token, account, headers) {
    dropReadOutcomes();
    await ask('SET_TOKEN', { token, account, headers });
  },
  async enqueue(write) {
    return (await ask('ENQUEUE', withAbsoluteUrl(write))).id;
  },
  flushQueue: () => ask('FLUSH_QUEUE'),
  getQueuedRequests: async (options) => (await ask('GET_QUEUED_REQUESTS', options)).requests,
  getRequest: async (id) => (await ask('GET_REQUEST', { id })).request,
  retryRequest: async (id, correction) => void (await ask('RETRY_REQUEST', withAbsoluteUrl({ ...correction, id }))),
  retryAll: async () => (await ask('RETRY_ALL')).count,
  confirmRequest: async (id, found) => void (await ask('CONFIRM_REQUEST', { ...found, id })),
  discardRequest: async (id, options) => void (await ask('DISCARD_REQUEST', { ...options, id })),
  async getConflict<T>(id: string) {
    const { type: _, ...conflict } = await ask('GET_CONFLICT', { id });
    return conflict as Conflict<T>;
  },
  resolveConflict: async (id, choice) => void (await ask('RESOLVE_CONFLICT', { id, choice: choice as Resolution })),
  getOutcomes: async (limit) => (await ask('GET_OUTCOMES', { limit })).outcomes,
  ackOutcomes: async (upTo) => void (await ask('ACK_OUTCOMES', { upTo })),
  setSettings: async (settings) => void (await ask('SET_SETTINGS', settings)),
  getStats: () => ask('GET_STATS'),
  persist: async () => !!(await navigator.storage?.persist?.()),
  exportRequests,
  getStatus,
  wake,
  watch,
  consume,
  onStatus,
  onTokenNeeded,
  onSyncComplete: (listener) => on('SYNC_COMPLETE', listener),
  onRequestSynced: (listener) => on('REQUEST_SYNCED', listener),
  onRequestSyncFailed: (listener) => on('REQUEST_SYNC_FAILED', listener),
  onUploadProgress: (listener) => on('UPLOAD_PROGRESS', listener),
  onChangesPulled: (listener) => on('CHANGES_PULLED', listener),
};
