/** Finds the CSRF value in a page or a request, and replaces it. */

import { attribute, tags } from './html.js';

/** The names that Django, Rails, Laravel and ASP.NET use. */
const FIELD = '(?:csrfmiddlewaretoken|authenticity_token|_token|__RequestVerificationToken)';
const HEADERS = ['x-csrftoken', 'x-csrf-token', 'requestverificationtoken'];

/** Rails binds a field's value to one form, so its meta tag comes first. The last choice is htmx's `hx-headers`. */
export function csrfOfPage(html: string): string | undefined {
  const meta = tags(html, 'meta').find((tag) => attribute(tag, 'name') === 'csrf-token');
  const input = tags(html, 'input').find((tag) => new RegExp(`^${FIELD}$`).test(attribute(tag, 'name')));
  const inHeaders = new RegExp(`(?:${HEADERS.join('|')})["']\\s*:\\s*["']([^"']+)`, 'i');
  const element = tags(html, '\\w+').find((tag) => inHeaders.test(attribute(tag, 'hx-headers')));
  return attribute(meta, 'content') || attribute(input, 'value') || element?.match(inHeaders)?.[1];
}

export function csrfOfRequest(request: Request, fields: FormData): string | undefined {
  const inBody = [...fields].find(([name]) => new RegExp(`^${FIELD}$`).test(name))?.[1];
  return [inBody, ...HEADERS.map((name) => request.headers.get(name))].find(Boolean)?.toString();
}

const ALPHABET = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';

/**
 * The part of a value that stays the same from one sign-in to the next, and so tells sessions apart.
 * Laravel's value is that secret, and Django's is a mask followed by the masked secret. Others cannot be compared.
 */
export function sessionOf(value = ''): string | undefined {
  if (!/^([a-z\d]{40}|[a-z\d]{64})$/i.test(value) || /^[a-f\d]+$/i.test(value)) return undefined;
  if (value.length === 40) return value;
  const at = (index: number) => ALPHABET.indexOf(value.charAt(index));
  return Array.from({ length: 32 }, (_, index) => ALPHABET.at(at(index + 32) - at(index))).join('');
}

/** The request with another CSRF value, and every other byte as it was. */
export async function withCsrf(request: Request, value: string): Promise<Request> {
  const headers = new Headers(request.headers);
  for (const name of HEADERS) if (headers.has(name)) headers.set(name, value);

  const type = headers.get('content-type') ?? '';
  const boundary = type.match(/boundary="?([^";]+)/i)?.[1]?.replace(/\W/g, '\\$&');
  const field = boundary
    ? `(--${boundary}\r\n[Cc]ontent-[Dd]isposition: form-data; name="${FIELD}"\r\n\r\n)[^\r]*`
    : `((?:^|&)${FIELD}=)[^&]*`;
  const bytes = await request.clone().arrayBuffer();
  // In this encoding each byte is one character, so an index in the text is also one in the bytes.
  const text = boundary || type.includes('urlencoded') ? new TextDecoder('latin1').decode(bytes) : '';
  const parts: BlobPart[] = [];
  let from = 0;
  for (const { 0: whole, 1: lead = '', index } of text.matchAll(new RegExp(field, 'g'))) {
    parts.push(bytes.slice(from, index + lead.length), boundary ? value : encodeURIComponent(value));
    from = index + whole.length;
  }
  const { referrer, referrerPolicy } = request;
  return new Request(request, { headers, body: new Blob([...parts, bytes.slice(from)]), referrer, referrerPolicy });
}
