/** The technical cause of a failure, folded away. */

import { part, setText } from './dom.js';
import { withoutErrorPrefix } from './explanation.js';
import type { IndicatorStrings } from './strings.js';

export class Cause {
  readonly toggle = part('summary', 'cause-toggle');
  readonly #text = part('p', 'cause-text');
  readonly element = part('details', 'cause', this.toggle, this.#text);

  draw(message: string | undefined, strings: IndicatorStrings): void {
    setText(this.toggle, strings.cause);
    setText(this.#text, message ? strings.error(withoutErrorPrefix(message)) : '');
    this.element.hidden = this.#text.hidden;
  }
}
