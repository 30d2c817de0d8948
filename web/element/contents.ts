/** Loads what a row shows beyond its listing, and remembers it, so that no status event loads a body again. */

import { type ListedWrite, swManager, type WriteDetail } from '../client/index.js';
import { explanationOf } from './explanation.js';
import { fieldsOf } from './fields.js';
import { previewOf } from './preview.js';
import { isFile, subjectOf, type WriteSubject } from './subject.js';

export interface Content {
  subject: WriteSubject;
  preview: string;
  /** The server's own words about a failure. */
  explanation?: string;
  /** The status of the response that refused the write. */
  status?: number;
}

export interface Entry extends Content {
  write: ListedWrite;
}

const MOST_REMEMBERED = 200;
/** A larger body is not loaded just for its preview. */
const MOST_BODY_BYTES = 20_000_000;

export const isStuck = ({ state }: ListedWrite): boolean => state === 'failed' || state === 'conflict';

export async function contentOf(write: WriteDetail): Promise<Content> {
  const fields = await fieldsOf(write).catch(() => []);
  const { response } = write;
  return {
    subject: subjectOf(write, fields),
    preview: previewOf(fields),
    explanation: response && explanationOf(response),
    status: response?.status,
  };
}

export class Contents {
  readonly #known = new Map<string, { version: string; content: Content }>();

  async load(write: ListedWrite): Promise<Entry> {
    const version = `${write.url} ${write.bodySize} ${isStuck(write)}`;
    const known = this.#known.get(write.id);
    if (known?.version === version) return { ...known.content, write };

    let content: Content = { subject: subjectOf(write), preview: '' };
    const hasText = write.bodySize > 0 && write.bodySize <= MOST_BODY_BYTES && !isFile(write);
    // A write that has left, or cannot be read, still gets its row.
    if (hasText || isStuck(write)) content = await swManager.getRequest(write.id).then(contentOf, () => content);
    this.#known.set(write.id, { version, content });
    const [oldest = ''] = this.#known.keys();
    if (this.#known.size > MOST_REMEMBERED) this.forget(oldest);
    return { ...content, write };
  }

  /** What is known of a write without asking the worker. */
  peek(id: string): Content | undefined {
    return this.#known.get(id)?.content;
  }

  forget(id: string): void {
    this.#known.delete(id);
  }
}
