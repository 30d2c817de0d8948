/** Works out what a write does, and to what, from its URL and its body. */

import type { ListedWrite, WriteSummary } from '../protocol/index.js';
import { FILE_NAME, type Field } from './fields.js';
import { toWords } from './format.js';

export interface WriteSubject {
  action: 'create' | 'update' | 'delete' | 'upload' | 'operation';
  /** The collection as the URL has it, the GraphQL operation, or the file's name. Empty if there is none. */
  name: string;
}

const ID_SEGMENT = /^\d|\d.*\d|^v\d|^[^a-z]*$/i;
const FILLER_SEGMENT = /^(api|rest|rpc|records|collections|graphql|index)$/i;
/** HTML forms can only POST, so they say what they do in the path or in a `_method` field. */
const VERBS = [
  ['create', /^(post|new|create|add)$/i],
  ['update', /^(put|patch|edit|update)$/i],
  ['delete', /^(delete|destroy|remove)$/i],
] as const;

const actionOf = (word = '') => VERBS.find(([, pattern]) => pattern.test(word))?.[0];

function segmentsOf(url: string): string[] {
  try {
    return decodeURI(new URL(url).pathname).split('/').filter(Boolean);
  } catch {
    return []; // A damaged write has no URL.
  }
}

/** Whether the body is a bare file, rather than a form or text. */
export function isFile({ headers, bodySize }: Partial<ListedWrite>): boolean {
  return !!bodySize && !/json|urlencoded|xml$|^text\/|^multipart\//i.test(headers?.['content-type'] ?? '');
}

function restSubject(url: string, method: string): WriteSubject {
  const segments = segmentsOf(url).map((segment) => segment.replace(/\.\w+$/, ''));
  const verb = method === 'POST' ? actionOf(segments.at(-1)) : undefined;
  if (verb) segments.pop();
  const endsInId = ID_SEGMENT.test(segments.at(-1) ?? 'none');
  const names = segments.filter((segment) => !ID_SEGMENT.test(segment) && !FILLER_SEGMENT.test(segment));
  const [last = '', plural] = [names.at(-1), names.filter((name) => name.endsWith('s')).at(-1)];
  if (method !== 'POST' || verb || endsInId) {
    return { action: verb ?? (method === 'DELETE' ? 'delete' : 'update'), name: plural ?? last };
  }
  // As in `notes/7/archive` and `rpc/close_visit`.
  const isOperation = plural ? plural !== last : segments.includes('rpc');
  return { action: isOperation ? 'operation' : 'create', name: last };
}

export function subjectOf(write: WriteSummary & Partial<ListedWrite>, fields: Field[] = []): WriteSubject {
  const field = (wanted: string) => fields.find(([name]) => name === wanted)?.[1].toString();
  const mutation = /\bmutation\b\s*(\w*)[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)/.exec(field('query') ?? '');
  const operation = field('operationName') || mutation?.[1] || mutation?.[2];
  if (operation) return { action: 'operation', name: operation };

  const file = field(FILE_NAME) ?? /filename="?([^";]+)/.exec(write.headers?.['content-disposition'] ?? '')?.[1];
  if (file) return { action: 'upload', name: file };
  if (isFile(write)) return { action: 'upload', name: /\/([^/?]+\.\w{2,4})(\?|$)/.exec(write.url)?.[1] ?? '' };
  return restSubject(write.url, field('_method')?.toUpperCase() ?? write.method);
}

/** English for one record of a collection: `site_visits` gives "site visit". */
export const singular = (name: string): string =>
  toWords(name)
    .replace(/([^aeiouv])ies$/, '$1y')
    .replace(/(ss|x|ch|sh|tus)es$/, '$1')
    .replace(/([^sui])s$/, '$1');
