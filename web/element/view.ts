/** Draws the indicator. Nodes are kept from one drawing to the next, and so is the keyboard's focus. */

import type { ListedWrite, QueueStatus, UploadProgress } from '../protocol/index.js';
import { part, setText } from './dom.js';
import { Row, type RowActions } from './row.js';
import type { IndicatorStrings } from './strings.js';
import css from './styles.css';
import { type IndicatorState, needingAttention, summarize } from './summary.js';

export interface Model {
  status?: QueueStatus;
  writes: ListedWrite[];
  upload?: UploadProgress;
  /** Why the last call to the worker failed. */
  error?: string;
}

export interface Actions extends RowActions {
  sync(): void;
  toggleList(): void;
}

export class View {
  readonly #headline = part('span', 'headline');
  readonly #notes = part('span', 'notes');
  readonly #live = part('div', 'text status', this.#headline, this.#notes);
  readonly #sync = part('button', 'button sync');
  readonly #current = part('p', 'current');
  readonly #bar = part('progress', 'progress');
  readonly #bytes = part('span', 'bytes');
  readonly #upload = part('div', 'upload', this.#bar, this.#bytes);
  readonly #error = part('p', 'error');
  readonly #toggle = part('summary', 'toggle');
  readonly #list = part('ul', 'list');
  readonly #more = part('p', 'more');
  readonly #details = part('details', 'details', this.#toggle, this.#list, this.#more);
  readonly #card = part('div', 'card');
  readonly #root: ShadowRoot;
  readonly #actions: Actions;
  #rows = new Map<string, Row>();
  #stuck = 0;

  constructor(root: ShadowRoot, actions: Actions) {
    this.#root = root;
    this.#actions = actions;
    // A constructed sheet needs no 'unsafe-inline' and no nonce.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    root.adoptedStyleSheets = [sheet];

    const icon = part('span', 'icon');
    const errors = part('div', 'errors', this.#error);
    icon.setAttribute('aria-hidden', 'true');
    errors.setAttribute('aria-live', 'polite');
    this.#card.setAttribute('role', 'group');
    this.#live.setAttribute('role', 'status');
    this.#live.tabIndex = -1;
    this.#sync.onclick = actions.sync;
    this.#details.ontoggle = actions.toggleList;
    const header = part('div', 'header', icon, this.#live, this.#sync);
    this.#card.append(header, this.#current, this.#upload, errors, this.#details);
    root.append(this.#card);
  }

  get listIsOpen(): boolean {
    return this.#details.open;
  }

  draw({ status, writes, upload, error }: Model, strings: IndicatorStrings): IndicatorState {
    const focused = this.#root.activeElement;
    const { state, headline, notes } = summarize(status, !!error, strings);
    this.#card.dataset.state = state;
    this.#card.setAttribute('aria-label', strings.label);
    setText(this.#headline, headline);
    setText(this.#notes, notes.join(' · '));
    setText(this.#sync, status ? strings.sync : '');
    // The line stands over the bar, so it names the upload while there is one.
    const current = status?.current && (upload ?? status.current);
    setText(this.#current, current ? strings.sending(strings.describe(current)) : '');

    // Being offline is a state, which the notes give, rather than an error.
    const lastError = status?.totalQueued && status.waitingFor !== 'network' ? status.lastError : null;
    const message = error ?? lastError ?? status?.pull?.error;
    setText(this.#error, message ? strings.error(message) : '');

    this.#drawUpload(upload, strings);
    this.#drawList(status, writes, strings);
    // Focus would fall back to the top of the page when its button goes.
    if (focused && !focused.getClientRects().length) (this.#details.hidden ? this.#live : this.#toggle).focus();
    return state;
  }

  #drawUpload(upload: UploadProgress | undefined, strings: IndicatorStrings): void {
    this.#upload.hidden = !upload;
    if (!upload) return;
    const text = strings.progress(upload.sent, upload.total);
    this.#bar.max = upload.total;
    this.#bar.value = upload.sent;
    this.#bar.setAttribute('aria-label', strings.describe(upload));
    this.#bar.setAttribute('aria-valuetext', text);
    setText(this.#bytes, text);
  }

  #drawList(status: QueueStatus | undefined, writes: ListedWrite[], strings: IndicatorStrings): void {
    const total = status?.totalQueued ?? 0;
    const stuck = status ? needingAttention(status) : 0;
    if (stuck > this.#stuck) this.#details.open = true;
    this.#stuck = stuck;
    this.#details.hidden = total === 0;
    setText(this.#toggle, strings.details);
    setText(this.#more, writes.length > 0 && total > writes.length ? strings.more(total - writes.length) : '');

    const before = this.#rows;
    this.#rows = new Map(writes.map(({ id }) => [id, before.get(id) ?? new Row(id, this.#actions)]));
    for (const [id, row] of before) if (!this.#rows.has(id)) row.element.remove();
    writes.forEach((write, index) => {
      const row = this.#rows.get(write.id) as Row;
      const occupant = this.#list.children[index] ?? null;
      row.show(write, strings);
      if (occupant !== row.element) this.#list.insertBefore(row.element, occupant);
    });
  }
}
