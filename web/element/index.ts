/** Defines `<sync-queue-indicator>`, which shows what waits in the outbox and lets the user act on it. */

import { type QueueStatus, swManager, type Unsubscribe } from '../client/index.js';
import { Contents } from './contents.js';
import { download } from './dom.js';
import { FIRST_PAGE, readPage } from './pages.js';
import { defaultStrings, type IndicatorStrings, withDefaults } from './strings.js';
import { type Model, View } from './view.js';

export type { WriteSubject } from './subject.js';
export type { IndicatorStrings };
export { defaultStrings };

const TAG = 'sync-queue-indicator';

// A server has no HTMLElement, and never makes an instance.
const Base = globalThis.HTMLElement ?? Object;

const emptyModel = (): Model => ({ page: FIRST_PAGE, entries: [], contents: new Contents() });

export class SyncQueueIndicatorElement extends Base {
  static observedAttributes = ['inline', 'open'];

  #model = emptyModel();
  readonly #view = new View(this.attachShadow({ mode: 'open' }), {
    act: (call) => this.#act(call),
    sync: () => this.#act(swManager.flushQueue()),
    retryAll: () => this.#runLong(() => this.#retryAll()),
    save: () => this.#runLong(() => this.#save()),
    turnTo: (page) => this.#loadList(page),
    toggleList: () => this.attributeChangedCallback(),
  });
  #strings = defaultStrings;
  #subscriptions: Unsubscribe[] = [];
  #busy = false;
  #loading = false;
  /** The listing that is due next, and the page that the user has asked for, if any. */
  #due?: { page?: number };

  constructor() {
    super();
    // Strings that were set before the element was defined hide the accessor.
    const early = this.strings;
    Reflect.deleteProperty(this, 'strings');
    this.#strings = withDefaults(early);
  }

  /** Replaces any of the texts. */
  get strings(): Partial<IndicatorStrings> | undefined {
    return this.#strings;
  }

  set strings(strings: Partial<IndicatorStrings> | undefined) {
    this.#strings = withDefaults(strings);
    this.#update({});
  }

  connectedCallback(): void {
    this.#subscriptions = [
      swManager.onStatus((status) => this.#showStatus(status)),
      // A write that is retried and fails again at once may leave the status as it was.
      swManager.onRequestSyncFailed(({ id, willRetry }) => {
        if (willRetry) return;
        this.#model.contents.forget(id);
        this.#loadList();
      }),
    ];
    this.#act(swManager.getStatus());
  }

  disconnectedCallback(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  attributeChangedCallback(): void {
    this.#update({});
    this.#loadList();
  }

  #update(change: Partial<Model>): void {
    Object.assign(this.#model, change);
    if (this.isConnected) this.setAttribute('state', this.#view.draw(this.#model, this.#strings));
  }

  async #act(call: Promise<unknown>): Promise<void> {
    this.#update({ error: undefined, ...(!this.#busy && { notice: undefined }) });
    await call.catch((error: Error) => this.#update({ error: error.message }));
  }

  /** Runs one long action at a time. It resolves to what the user is to be told. */
  async #runLong(action: () => Promise<Model['notice']>): Promise<void> {
    if (this.#busy) return;
    const model = this.#model;
    this.#busy = true;
    this.#update({ error: undefined, notice: (strings) => strings.working });
    const result = await action().then(
      (notice) => ({ notice }),
      (error: Error) => ({ notice: undefined, error: error.message }),
    );
    this.#busy = false;
    if (model === this.#model) this.#update(result);
  }

  async #retryAll(): Promise<Model['notice']> {
    const failed = this.#model.status?.counts.failed ?? 0;
    const skipped = failed - (await swManager.retryAll());
    return skipped > 0 ? (strings) => strings.notRetried(skipped) : undefined;
  }

  async #save(): Promise<Model['notice']> {
    const file = await swManager.exportRequests();
    download(file);
    return (strings) => strings.saved(file.name);
  }

  #showStatus(status: QueueStatus): void {
    // Nothing of one account stays on screen for the next.
    if (status.account !== this.#model.status?.account || status.totalQueued === 0) this.#model = emptyModel();
    this.#update({ status });
    this.#loadList();
  }

  /** One listing at a time, and one more for all that has happened meanwhile. */
  async #loadList(page = this.#due?.page): Promise<void> {
    this.#due = { page };
    if (this.#loading) return;
    this.#loading = true;
    while (this.#due) {
      const due = this.#due;
      this.#due = undefined;
      await this.#showPage(due.page).catch((error: Error) => this.#update({ error: error.message }));
    }
    this.#loading = false;
  }

  async #showPage(wanted: number | undefined): Promise<void> {
    const model = this.#model;
    if (!model.status?.totalQueued || !this.#view.listIsOpen) return;
    const page = await readPage(wanted ?? model.page.number, model.page, model.status);
    // Rows appear with their text, or it would push their buttons down when it came.
    const entries = await Promise.all(page.writes.map((write) => model.contents.load(write)));
    if (model !== this.#model) return;
    this.#update({ page, entries });
    if (wanted !== undefined) this.#view.showTopOfPage();
  }
}

if (globalThis.customElements && !customElements.get(TAG)) customElements.define(TAG, SyncQueueIndicatorElement);

declare global {
  interface HTMLElementTagNameMap {
    'sync-queue-indicator': SyncQueueIndicatorElement;
  }
}
