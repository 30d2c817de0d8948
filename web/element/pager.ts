/** The controls that turn the list's pages. */

import type { QueueStatus } from '../protocol/index.js';
import { button, part, setText } from './dom.js';
import { PAGE_SIZE, type Page, pageCount } from './pages.js';
import type { IndicatorStrings } from './strings.js';

export class Pager {
  readonly #previous = button('previous', () => this.#turnTo(this.#shown - 1));
  readonly #next = button('next more', () => this.#turnTo(this.#shown + 1));
  readonly #input = part('input', 'page');
  readonly #count = part('span', 'page-count');
  readonly element = part('div', 'pager', this.#previous, part('span', 'pages', this.#input, this.#count), this.#next);
  readonly #turnTo: (number: number) => void;
  #shown = 0;

  constructor(turnTo: (number: number) => void) {
    this.#turnTo = turnTo;
    Object.assign(this.#input, { type: 'number', min: 1 });
    this.#input.onchange = () => {
      const wanted = Math.round(this.#input.valueAsNumber) || this.#shown;
      this.#input.valueAsNumber = this.#shown;
      turnTo(wanted);
    };
  }

  draw({ number, hasMore }: Page, status: QueueStatus | undefined, strings: IndicatorStrings): void {
    this.element.hidden = !status || (number === 1 && !hasMore);
    if (!status) return;
    // A number that the user is typing is left alone.
    if (number !== this.#shown) this.#input.valueAsNumber = this.#shown = number;
    this.#input.max = `${pageCount(status)}`;
    this.#input.setAttribute('aria-label', strings.page);
    setText(this.#count, strings.pageCount(pageCount(status)));
    setText(this.#previous, number > 1 ? strings.previous : '');
    setText(this.#next, hasMore ? strings.more(Math.max(1, status.totalQueued - number * PAGE_SIZE)) : '');
  }
}
