/** Reads a body as a flat list of named values, whatever its format. */

import type { WriteDetail } from '../protocol/index.js';

/** `name` is the innermost one: `text` for both `{"note": {"text": …}}` and `note[text]=…`. */
export type Field = [name: string, value: string | number];

const MOST_FIELDS = 200;
const MOST_DEPTH = 8;
/** How much is read of each end of a multipart body. A file may stand before the form's text, or after it. */
const MULTIPART_BYTES = 32_000;

/** The name under which a file's own name is listed. */
export const FILE_NAME = 'filename';

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function flatten(value: unknown, name = '', fields: Field[] = [], depth = 0): Field[] {
  if (typeof value === 'string' || typeof value === 'number') fields.push([name, value]);
  else if (value && typeof value === 'object' && depth < MOST_DEPTH) {
    for (const [key, member] of Object.entries(value)) {
      if (fields.length >= MOST_FIELDS) break;
      flatten(member, Array.isArray(value) ? name : key, fields, depth + 1);
    }
  }
  return fields;
}

const innermost = (name: string) => /\[(\w+)\](?:\[\])?$/.exec(name)?.[1] ?? name;

async function multipartFields(body: Blob): Promise<Field[]> {
  const tail = body.slice(Math.max(MULTIPART_BYTES, body.size - MULTIPART_BYTES));
  const text = await new Blob([body.slice(0, MULTIPART_BYTES), tail]).text();
  const parts = text.matchAll(/form-data; name="([^"]*)"(?:; filename="([^"]*)"|\r\n\r\n(.*?)(?:\r\n--|$))/gs);
  return [...parts].map(([, name = '', file, value = '']) => (file ? [FILE_NAME, file] : [innermost(name), value]));
}

export async function fieldsOf({ body, headers }: WriteDetail): Promise<Field[]> {
  const type = headers['content-type'] ?? '';
  if (body instanceof Blob) return /^multipart/i.test(type) ? multipartFields(body) : [];
  if (!body) return [];
  if (/urlencoded/i.test(type)) return [...new URLSearchParams(body)].map(([name, value]) => [innermost(name), value]);
  // Many apps send JSON without saying so. Markup and broken JSON would show their ids and secrets.
  return flatten(parseJson(body) ?? (/^\s*[<{[]/.test(body) ? null : body));
}
