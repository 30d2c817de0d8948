/** One write in the list, with the buttons that settle it. */

import { swManager } from '../client/index.js';
import { Cause } from './cause.js';
import { Comparison } from './comparison.js';
import { type Entry, isStuck } from './contents.js';
import { button, focusNear, isShown, type Labeller, part, setText } from './dom.js';
import type { Prompt, PromptHost } from './prompt.js';
import { DiscardQuestion } from './question.js';
import { canRetry } from './retry.js';
import type { IndicatorStrings } from './strings.js';

/** Reports the failure of a call to the worker. It never rejects. */
export type Act = (call: Promise<unknown>) => Promise<void>;

export class Row {
  readonly #name = part('span', 'name');
  readonly #time = part('time', 'time');
  readonly #preview = part('span', 'preview');
  readonly #state = part('span', 'state');
  readonly #explanation = part('span', 'explanation');
  readonly #cause = new Cause();
  readonly #arrived = button('arrived', () => this.#run(() => swManager.confirmRequest(this.#id)));
  readonly #retry = button('retry', () => this.#run(() => swManager.retryRequest(this.#id)));
  readonly #compare: HTMLElement = button('compare', () => this.#ask(Comparison, this.#compare));
  readonly #discard: HTMLElement = button('discard', () => this.#ask(DiscardQuestion, this.#discard));
  readonly element = part(
    'li',
    'write',
    part('div', 'text', part('div', 'heading', this.#name, this.#time), this.#preview, this.#state, this.#explanation),
    this.#cause.element,
    part('div', 'actions', this.#compare, this.#arrived, this.#retry, this.#discard),
  );
  readonly #id: string;
  readonly #act: Act;
  #open?: { prompt: Prompt; opener: HTMLElement };
  #busy = false;
  #redraw = () => {};

  constructor(id: string, act: Act) {
    this.#id = id;
    this.#act = act;
    this.element.tabIndex = -1;
    this.#preview.dir = this.#explanation.dir = 'auto';
  }

  /** @param description tells this row from every other, for a screen reader */
  draw(entry: Entry, description: string, strings: IndicatorStrings): void {
    const { write, subject, preview, explanation } = entry;
    const label: Labeller = (control, text) => {
      setText(control, text);
      control.setAttribute('aria-label', `${text}: ${description}`);
    };
    this.element.dataset.state = write.state;
    this.#time.dateTime = new Date(write.timestamp).toISOString();
    setText(this.#name, strings.describe(write, subject));
    setText(this.#time, strings.time(write.timestamp));
    setText(this.#preview, preview || (subject.action === 'upload' ? strings.size(write.bodySize) : ''));
    setText(this.#state, strings.state(write));
    setText(this.#explanation, explanation ? strings.explanation(explanation) : '');
    this.#cause.draw(isStuck(write) ? write.error : undefined, strings);
    label(this.#cause.toggle, strings.cause);

    label(this.#compare, write.state === 'conflict' && write.inCollection ? strings.compare : '');
    label(this.#arrived, write.state === 'failed' && write.reason === 'unconfirmed' ? strings.arrived : '');
    label(this.#retry, canRetry(entry) ? strings.retry : '');
    label(this.#discard, strings.discard);
    if (this.#open?.opener.hidden) this.closePrompt();
    this.#redraw = () => this.#open?.prompt.draw(strings, label);
    this.#redraw();
  }

  /** Returns whether one was open. */
  closePrompt(): boolean {
    if (!this.#open) return false;
    const { prompt, opener } = this.#open;
    if (prompt.element.contains(focusNear(this.element))) (isShown(opener) ? opener : this.element).focus();
    prompt.element.remove();
    this.#open = undefined;
    return true;
  }

  async #run(action: () => Promise<unknown>): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    await this.#act(action());
    this.#busy = false;
    this.#redraw();
  }

  /** The prompt opens below the buttons, which stay where they are. */
  #ask(Kind: new (host: PromptHost) => Prompt, opener: HTMLElement): void {
    this.#run(async () => {
      const prompt = new Kind({ id: this.#id, run: (action) => this.#run(action), close: () => this.closePrompt() });
      await prompt.load();
      this.closePrompt();
      this.#open = { prompt, opener };
      this.#redraw();
      this.element.append(prompt.element);
      prompt.firstFocus.focus({ preventScroll: true });
      prompt.element.scrollIntoView({ block: 'nearest' });
    });
  }
}
