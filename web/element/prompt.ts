/** What opens under a row to ask the user something. */

import type { Labeller } from './dom.js';
import type { IndicatorStrings } from './strings.js';

export interface Prompt {
  readonly element: HTMLElement;
  readonly firstFocus: HTMLElement;
  /** It is shown only once this has resolved, so that its buttons do not move. */
  load(): Promise<void>;
  draw(strings: IndicatorStrings, label: Labeller): void;
}

/** The row, as its prompt sees it. */
export interface PromptHost {
  /** The write's id. */
  id: string;
  /** Runs one action at a time, reports its failure, and draws the row again. */
  run(action: () => Promise<unknown>): void;
  close(): void;
}
