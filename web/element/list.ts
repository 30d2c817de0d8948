/** Draws one page of rows. Rows are kept from one drawing to the next, and so is the keyboard's focus. */

import type { Entry } from './contents.js';
import { focusNear, isShown, part } from './dom.js';
import { shorten } from './format.js';
import { type Act, Row } from './row.js';
import type { IndicatorStrings } from './strings.js';

/** Rows that read the same are numbered, so that no two buttons have the same accessible name. */
function describeAll(entries: Entry[], strings: IndicatorStrings): string[] {
  const texts = entries.map(({ write, subject, preview }) =>
    [strings.describe(write, subject), shorten(preview, 40), strings.time(write.timestamp)].filter(Boolean).join(', '),
  );
  return texts.map((text, index) => {
    const earlier = texts.slice(0, index).filter((other) => other === text).length;
    return earlier > 0 ? `${text} (${earlier + 1})` : text;
  });
}

export class List {
  readonly element = part('ul', 'list');
  readonly #act: Act;
  #rows = new Map<string, Row>();

  constructor(act: Act) {
    this.#act = act;
  }

  draw(entries: Entry[], strings: IndicatorStrings): void {
    const focused = focusNear(this.element);
    const before = [...this.#rows.values()].map(({ element }) => element);
    this.#place(entries, strings);

    const index = before.findIndex((row) => row.contains(focused));
    if (!focused || index < 0) return;
    // A row takes the focus rather than its button, so that one more key press does nothing to it.
    const heirs = [focused, ...before.slice(index), this.element.lastElementChild as HTMLElement | null];
    heirs.find((heir) => heir && isShown(heir))?.focus({ preventScroll: true });
  }

  focusFirst(): void {
    (this.element.firstElementChild as HTMLElement | null)?.focus();
  }

  /** Returns whether any was open. */
  closePrompts(): boolean {
    return [...this.#rows.values()].filter((row) => row.closePrompt()).length > 0;
  }

  #place(entries: Entry[], strings: IndicatorStrings): void {
    const old = this.#rows;
    const descriptions = describeAll(entries, strings);
    this.#rows = new Map(entries.map(({ write: { id } }) => [id, old.get(id) ?? new Row(id, this.#act)]));
    for (const [id, row] of old) if (!this.#rows.has(id)) row.element.remove();
    entries.forEach((entry, index) => {
      const row = this.#rows.get(entry.write.id) as Row;
      const occupant = this.element.children[index] ?? null;
      row.draw(entry, descriptions[index] as string, strings);
      if (occupant !== row.element) this.element.insertBefore(row.element, occupant);
    });
  }
}
