/** Shows the versions of a record that is in conflict, and lets the user keep one. */

import { type Conflict, type Json, type JsonRecord, swManager } from '../client/index.js';
import { button, type Labeller, part, setText } from './dom.js';
import { isTechnical } from './preview.js';
import type { Prompt, PromptHost } from './prompt.js';
import type { IndicatorStrings } from './strings.js';

const VERSIONS = ['mine', 'theirs', 'merged'] as const;

/** The members in which the versions differ, or all of them where one version is deleted or none differs. */
function membersToShow({ mine, theirs }: Conflict): string[] {
  const all = Object.keys({ ...mine, ...theirs });
  const differing = all.filter((name) => JSON.stringify(mine?.[name]) !== JSON.stringify(theirs?.[name]));
  const readable = (names: string[]) => names.filter((name) => !isTechnical(name));
  return [readable(differing), differing].find((names) => names.length > 0) ?? readable(all);
}

function drawRecord(record: JsonRecord, members: string[], strings: IndicatorStrings): HTMLElement {
  const pair = (name: string, value: Json) => [
    part('dt', 'field', strings.field(name)),
    part('dd', 'value', strings.value(value, name)),
  ];
  return part('dl', 'record', ...members.flatMap((name) => pair(name, record[name] ?? null)));
}

export class Comparison implements Prompt {
  readonly #stale = part('p', 'question');
  readonly #versions = VERSIONS.map((version) => {
    const [title, record] = [part('p', 'title'), part('div', 'contents')];
    const keep = button(version, () => this.#host.run(() => this.#keep(version)));
    return { version, title, record, keep, element: part('div', 'version', title, record, keep) };
  });
  readonly #cancel = button('cancel', () => this.#host.close());
  readonly element = part('div', 'prompt', this.#stale, ...this.#versions.map(({ element }) => element), this.#cancel);
  readonly firstFocus = this.element;
  readonly #host: PromptHost;
  #conflict!: Conflict;
  #isDeletion = false;
  #drawnWith?: IndicatorStrings;

  constructor(host: PromptHost) {
    this.#host = host;
    this.element.tabIndex = -1;
  }

  /** This also sets the version that a resolution overwrites, so it must run only when the user asks to see it. */
  async load(): Promise<void> {
    this.#isDeletion = (await swManager.getRequest(this.#host.id)).method === 'DELETE';
    this.#conflict = await swManager.getConflict(this.#host.id);
  }

  draw(strings: IndicatorStrings, label: Labeller): void {
    const conflict = this.#conflict;
    setText(this.#stale, conflict.fresh ? '' : strings.staleVersion);
    label(this.#cancel, strings.cancel);
    for (const { version, title, record, keep, element } of this.#versions) {
      const shown = conflict[version];
      element.hidden = shown === undefined;
      setText(title, strings.version(version));
      label(keep, strings.keepVersion(version));
      // Drawing it again would undo the selection of a user who is copying their text.
      if (strings === this.#drawnWith) continue;
      // A record that is missing may be deleted, or may never have been seen.
      const isDeleted = version === 'theirs' ? conflict.fresh : this.#isDeletion || !!conflict.base;
      const missing = isDeleted ? strings.deleted : strings.unknown;
      record.replaceChildren(shown ? drawRecord(shown, membersToShow(conflict), strings) : missing);
    }
    this.#drawnWith = strings;
  }

  async #keep(version: (typeof VERSIONS)[number]): Promise<void> {
    const choice = version === 'merged' ? (this.#conflict.merged as JsonRecord) : version;
    // Whatever comes of it, these versions are then out of date.
    await swManager.resolveConflict(this.#host.id, choice).finally(this.#host.close);
  }
}
