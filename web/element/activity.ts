/** The lines that come and go by themselves. They stand below the list, so that they move none of its buttons. */

import type { QueueStatus, WriteSummary } from '../protocol/index.js';
import { Cause } from './cause.js';
import { part, setText } from './dom.js';
import { defaultStrings, type IndicatorStrings } from './strings.js';
import type { Problem } from './summary.js';

export class Activity {
  readonly #current = part('p', 'current');
  readonly #bar = part('progress', 'progress');
  readonly #bytes = part('span', 'bytes');
  readonly #upload = part('div', 'upload', this.#bar, this.#bytes);
  readonly #notice = part('p', 'notice');
  readonly #error = part('p', 'error');
  readonly #cause = new Cause();
  readonly #live = part('div', 'errors', this.#notice, this.#error);
  readonly element = part('div', 'activity', this.#current, this.#upload, this.#live, this.#cause.element);

  constructor() {
    this.#live.setAttribute('aria-live', 'polite');
  }

  drawSending(status: QueueStatus | undefined, nameOf: (write: WriteSummary) => string, strings: IndicatorStrings) {
    const { upload, current } = status ?? {};
    // The line stands over the bar, so it names the upload while there is one.
    const write = upload ?? current;
    const name = write ? nameOf(write) : '';
    setText(this.#current, current ? strings.sending(name) : name);
    this.#upload.hidden = !upload;
    if (!upload) return;
    const text = strings.progress(upload.sent, upload.total);
    this.#bar.max = upload.total;
    this.#bar.value = upload.sent;
    this.#bar.setAttribute('aria-label', name);
    this.#bar.setAttribute('aria-valuetext', text);
    setText(this.#bytes, text);
  }

  drawMessages(notice: string, problem: Problem | undefined, strings: IndicatorStrings): void {
    // An app that words errors itself has its words shown, in place of our sentence and the fold.
    const isAppsOwn = strings.error !== defaultStrings.error && strings.problem === defaultStrings.problem;
    setText(this.#notice, notice);
    setText(this.#error, problem ? (isAppsOwn ? strings.error(problem.cause) : strings.problem(problem.kind)) : '');
    this.#cause.draw(isAppsOwn ? undefined : problem?.cause, strings);
  }
}
