/** Defines `<sync-queue-indicator>`, which shows what waits in the outbox and lets the user act on it. */

import { type ListedWrite, type QueueStatus, swManager, type Unsubscribe } from '../client/index.js';
import { defaultStrings, type IndicatorStrings } from './strings.js';
import { type Model, View } from './view.js';

export type { IndicatorStrings };
export { defaultStrings };

const TAG = 'sync-queue-indicator';
const MOST_ROWS = 8;
/** What needs the user comes first, however many writes are ahead of it. */
const LISTED_STATES = ['conflict', 'failed', 'running', 'queued', 'blocked'] as const;

// A server has no HTMLElement, and never makes an instance.
const Base = globalThis.HTMLElement ?? Object;

export class SyncQueueIndicatorElement extends Base {
  readonly #model: Model = { writes: [] };
  readonly #view = new View(this.attachShadow({ mode: 'open' }), {
    sync: () => this.#act(swManager.flushQueue()),
    retry: (id) => this.#act(swManager.retryRequest(id)),
    discard: (id) => this.#act(swManager.discardRequest(id)),
    markArrived: (id) => this.#act(swManager.confirmRequest(id)),
    toggleList: () => this.#loadList(),
  });
  #strings = defaultStrings;
  #subscriptions: Unsubscribe[] = [];
  #loading = false;

  constructor() {
    super();
    // Strings that were set before the element was defined hide the accessor.
    const early = this.strings;
    Reflect.deleteProperty(this, 'strings');
    this.#strings = { ...defaultStrings, ...early };
  }

  /** Replaces any of the texts. */
  get strings(): Partial<IndicatorStrings> | undefined {
    return this.#strings;
  }

  set strings(strings: Partial<IndicatorStrings> | undefined) {
    this.#strings = { ...defaultStrings, ...strings };
    this.#update({});
  }

  connectedCallback(): void {
    const endUpload = ({ id }: { id: string }) => id === this.#model.upload?.id && this.#update({ upload: undefined });
    this.#subscriptions = [
      swManager.onStatus((status) => this.#showStatus(status)),
      swManager.onUploadProgress((upload) => this.#update({ upload: upload.sent < upload.total ? upload : undefined })),
      swManager.onRequestSynced(endUpload),
      swManager.onRequestSyncFailed((failure) => failure.willRetry || endUpload(failure)),
    ];
    this.#act(swManager.getStatus());
  }

  disconnectedCallback(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #update(change: Partial<Model>): void {
    Object.assign(this.#model, change);
    if (this.isConnected) this.setAttribute('state', this.#view.draw(this.#model, this.#strings));
  }

  #act(call: Promise<unknown>): void {
    this.#update({ error: undefined });
    call.catch((error: Error) => this.#update({ error: error.message }));
  }

  #showStatus(status: QueueStatus): void {
    // Nothing of one account stays on screen for the next.
    const fresh = status.account !== this.#model.status?.account || status.totalQueued === 0;
    this.#update({ status, ...(fresh && { writes: [], upload: undefined, error: undefined }) });
    this.#loadList();
  }

  /** One listing at a time, and another if the status changed meanwhile. */
  async #loadList(): Promise<void> {
    const { status } = this.#model;
    if (this.#loading || !status || !this.#view.listIsOpen) return;
    this.#loading = true;
    try {
      const writes = await listWrites(status);
      if (status.account === this.#model.status?.account) this.#update({ writes });
    } catch (error) {
      this.#update({ error: (error as Error).message });
    }
    this.#loading = false;
    if (status !== this.#model.status) this.#loadList();
  }
}

async function listWrites({ counts }: QueueStatus): Promise<ListedWrite[]> {
  const states = LISTED_STATES.filter((state) => counts[state] > 0);
  const lists = await Promise.all(states.map((state) => swManager.getQueuedRequests({ state, limit: MOST_ROWS })));
  // A write that changed state between two listings is in both.
  return [...new Map(lists.flat().map((write) => [write.id, write])).values()].slice(0, MOST_ROWS);
}

if (globalThis.customElements && !customElements.get(TAG)) customElements.define(TAG, SyncQueueIndicatorElement);

declare global {
  interface HTMLElementTagNameMap {
    'sync-queue-indicator': SyncQueueIndicatorElement;
  }
}
