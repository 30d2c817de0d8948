/** Asks before a write is discarded, and names what would go with it. */

import { swManager } from '../client/index.js';
import { contentOf, type Entry } from './contents.js';
import { button, type Labeller, part, setText } from './dom.js';
import type { Prompt, PromptHost } from './prompt.js';
import type { IndicatorStrings } from './strings.js';

const MOST_NAMED = 3;

export class DiscardQuestion implements Prompt {
  readonly #text = part('p', 'question');
  readonly #named = part('ul', 'dependants');
  readonly #confirm = button('confirm', () => this.#host.run(() => this.#discard()));
  readonly #keep = button('keep', () => this.#host.close());
  readonly element = part('div', 'prompt', this.#text, this.#named, part('div', 'actions', this.#confirm, this.#keep));
  /** The safe answer, so that one more key press loses nothing. */
  readonly firstFocus = this.#keep;
  readonly #host: PromptHost;
  #dependants = new Set<string>();
  #examples: Entry[] = [];
  #maybeApplied = false;

  constructor(host: PromptHost) {
    this.#host = host;
    this.#text.id = `question-${host.id}`;
    for (const answer of [this.#confirm, this.#keep]) answer.setAttribute('aria-describedby', this.#text.id);
  }

  async load(): Promise<void> {
    const { dependants, maybeApplied, reason } = await swManager.getRequest(this.#host.id);
    const writes = await Promise.all(dependants.slice(0, MOST_NAMED).map((id) => swManager.getRequest(id)));
    this.#examples = await Promise.all(writes.map(async (write) => ({ ...(await contentOf(write)), write })));
    this.#dependants = new Set(dependants);
    // A server that refuses a write has almost surely refused its earlier attempts too.
    this.#maybeApplied = maybeApplied && reason !== 'rejected';
  }

  draw(strings: IndicatorStrings, label: Labeller): void {
    const unnamed = this.#dependants.size - this.#examples.length;
    const lines = this.#examples.map(({ write, subject, preview }) =>
      [strings.describe(write, subject), preview].filter(Boolean).join(': '),
    );
    if (unnamed > 0) lines.push(strings.more(unnamed));
    const question = strings.discardQuestion(this.#dependants.size);
    setText(this.#text, this.#maybeApplied ? `${strings.mayHaveArrived} ${question}` : question);
    this.#named.replaceChildren(...lines.map((line) => part('li', 'dependant', line)));
    this.#named.hidden = lines.length === 0;
    label(this.#confirm, strings.confirmDiscard);
    label(this.#keep, strings.keep);
  }

  /** If more has come to depend on the write since the user was asked, they are asked again. */
  async #discard(): Promise<void> {
    const agreed = this.#dependants;
    await this.load();
    if ([...this.#dependants].some((id) => !agreed.has(id))) return this.#keep.focus();
    await swManager.discardRequest(this.#host.id, { withDependants: true });
  }
}
