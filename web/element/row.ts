/** One write in the list, with the buttons that settle it. */

import type { ListedWrite } from '../protocol/index.js';
import { part, setText } from './dom.js';
import type { IndicatorStrings } from './strings.js';

export interface RowActions {
  retry(id: string): void;
  discard(id: string): void;
  markArrived(id: string): void;
}

export class Row {
  readonly #name = part('span', 'name');
  readonly #state = part('span', 'state');
  readonly #arrived = part('button', 'button arrived');
  readonly #retry = part('button', 'button retry');
  readonly #discard = part('button', 'button discard');
  readonly #confirm = part('button', 'button confirm');
  readonly #actions = part('div', 'actions', this.#confirm, this.#arrived, this.#retry, this.#discard);
  readonly element = part('li', 'write', part('div', 'text', this.#name, this.#state), this.#actions);
  #confirming = false;
  #draw = () => {};

  constructor(id: string, actions: RowActions) {
    this.#retry.onclick = () => actions.retry(id);
    // The second click of a double click could land on the row that has moved up.
    this.#arrived.onclick = ({ detail: clicks }) => clicks > 1 || actions.markArrived(id);
    // Discarding cannot be undone, so it takes two presses, and a double click does not count as two.
    this.#confirm.onclick = ({ detail: clicks }) => clicks > 1 || actions.discard(id);
    this.#discard.onclick = () => {
      this.#confirming = !this.#confirming;
      this.#draw();
      if (this.#confirming) this.#confirm.focus();
    };
  }

  show(write: ListedWrite, strings: IndicatorStrings): void {
    const name = strings.describe(write);
    const stuck = write.state === 'failed' || write.state === 'conflict';
    const unconfirmed = write.state === 'failed' && write.reason === 'unconfirmed';
    this.#confirming &&= stuck;
    this.#actions.hidden = !stuck;
    this.element.dataset.state = write.state;
    setText(this.#name, name);
    setText(this.#state, strings.state(write));

    const label = (button: HTMLElement, text: string) => {
      setText(button, text);
      button.setAttribute('aria-label', `${text}: ${name}`);
    };
    this.#draw = () => {
      label(this.#confirm, this.#confirming ? strings.confirmDiscard : '');
      label(this.#arrived, unconfirmed && !this.#confirming ? strings.arrived : '');
      label(this.#retry, this.#confirming ? '' : strings.retry);
      label(this.#discard, this.#confirming ? strings.keep : strings.discard);
    };
    this.#draw();
  }
}
