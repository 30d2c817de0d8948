/** Draws the card. Nodes are kept from one drawing to the next, and so is the keyboard's focus. */

import type { QueueStatus, WriteSummary } from '../protocol/index.js';
import { Activity } from './activity.js';
import type { Contents, Entry } from './contents.js';
import { button, isShown, part, setText } from './dom.js';
import { formatNumber } from './format.js';
import { List } from './list.js';
import { Pager } from './pager.js';
import type { Page } from './pages.js';
import type { Act } from './row.js';
import type { IndicatorStrings } from './strings.js';
import css from './styles.css';
import { type IndicatorState, needingAttention, problemOf, summarize } from './summary.js';

export interface Model {
  status?: QueueStatus;
  page: Page;
  entries: Entry[];
  contents: Contents;
  /** Why the last call to the worker failed. */
  error?: string;
  /** What "Retry all" or "Save a copy" has to say. */
  notice?: (strings: IndicatorStrings) => string;
}

export interface Actions {
  act: Act;
  sync(): void;
  retryAll(): void;
  save(): void;
  turnTo(page: number): void;
  toggleList(): void;
}

export class View {
  readonly #headline = part('span', 'headline');
  readonly #live = part('div', 'text status', this.#headline);
  readonly #count = part('span', 'count');
  readonly #notes = part('p', 'notes');
  readonly #launcher = button('launcher', () => this.#host.toggleAttribute('open'));
  readonly #sync = button('sync', () => this.#actions.sync());
  readonly #save = button('save', () => this.#actions.save());
  readonly #retryAll = button('retry-all', () => this.#actions.retryAll());
  readonly #toggle = part('summary', 'toggle');
  readonly #list = new List((call) => this.#actions.act(call));
  readonly #pager = new Pager((page) => this.#actions.turnTo(page));
  readonly #details = part('details', 'details', this.#toggle);
  readonly #activity = new Activity();
  readonly #card = part('div', 'card');
  readonly #root: ShadowRoot;
  readonly #host: Element;
  readonly #actions: Actions;
  #stuck = 0;

  constructor(root: ShadowRoot, actions: Actions) {
    this.#root = root;
    this.#host = root.host;
    this.#actions = actions;
    // A constructed sheet needs no 'unsafe-inline' and no nonce.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    root.adoptedStyleSheets = [sheet];

    const icon = part('span', 'icon');
    for (const repeated of [icon, this.#count]) repeated.setAttribute('aria-hidden', 'true');
    this.#card.setAttribute('role', 'group');
    this.#live.setAttribute('role', 'status');
    this.#notes.setAttribute('aria-live', 'polite');
    // Safari gives a clicked button no focus. The card then takes it, and so hears Escape.
    this.#live.tabIndex = this.#card.tabIndex = -1;
    this.#card.onkeydown = (event) => this.#closeOnEscape(event);
    this.#details.ontoggle = actions.toggleList;
    this.#details.append(part('div', 'tools', this.#save, this.#retryAll), this.#list.element, this.#pager.element);
    const header = part('div', 'header', icon, this.#live, this.#count, this.#sync, this.#launcher);
    this.#card.append(header, this.#notes, this.#details, this.#activity.element);
    root.append(this.#card);
  }

  get listIsOpen(): boolean {
    return this.#details.open && this.#form !== 'pill';
  }

  get #form(): 'inline' | 'panel' | 'pill' {
    if (this.#host.hasAttribute('inline')) return 'inline';
    return this.#host.hasAttribute('open') ? 'panel' : 'pill';
  }

  draw({ status, page, entries, contents, error, notice }: Model, strings: IndicatorStrings): IndicatorState {
    const focused = this.#root.activeElement;
    const problem = problemOf(status, error);
    const { state, headline, notes } = summarize(status, problem, strings);
    Object.assign(this.#card.dataset, { state, form: this.#form });
    this.#card.setAttribute('aria-label', strings.label);
    setText(this.#headline, headline);
    setText(this.#count, status?.totalQueued ? formatNumber(status.totalQueued) : '');
    setText(this.#notes, notes.join(' · '));
    setText(this.#sync, status ? strings.sync : '');
    this.#launcher.setAttribute('aria-label', this.#form === 'pill' ? `${strings.label}: ${headline}` : strings.close);
    this.#launcher.setAttribute('aria-expanded', `${this.#form !== 'pill'}`);

    this.#drawDetails(status, strings);
    this.#list.draw(entries, strings);
    this.#pager.draw(page, status, strings);
    const nameOf = (write: WriteSummary) => strings.describe(write, contents.peek(write.id)?.subject);
    this.#activity.drawSending(status, nameOf, strings);
    this.#activity.drawMessages(notice?.(strings) ?? '', problem, strings);

    // Focus would fall back to the top of the page when its button goes.
    const { activeElement } = this.#root;
    if (focused && !(activeElement && isShown(activeElement))) {
      (this.#form === 'pill' ? this.#launcher : this.#live).focus({ preventScroll: true });
    }
    return state;
  }

  showTopOfPage(): void {
    this.#details.scrollTop = 0;
    this.#list.focusFirst();
  }

  #drawDetails(status: QueueStatus | undefined, strings: IndicatorStrings): void {
    const stuck = status ? needingAttention(status) : 0;
    if (stuck > this.#stuck || this.#form === 'panel') this.#details.open = true;
    if (!this.listIsOpen) this.#list.closePrompts();
    this.#stuck = stuck;
    this.#details.hidden = !status?.totalQueued;
    this.#card.classList.toggle('listing', this.listIsOpen && !this.#details.hidden);
    setText(this.#toggle, strings.details);
    setText(this.#save, strings.save);
    setText(this.#retryAll, status && status.counts.failed > 1 ? strings.retryAll : '');
  }

  #closeOnEscape(event: KeyboardEvent): void {
    if (event.key !== 'Escape' || event.repeat) return;
    if (!this.#list.closePrompts()) {
      if (this.#form !== 'panel') return;
      this.#launcher.focus();
      this.#host.removeAttribute('open');
    }
    // A dialog of the app's that holds the indicator stays open.
    event.preventDefault();
    event.stopPropagation();
  }
}
