/** Bodies, between the forms that apps use and the one that is stored. */

import type { HookWrite } from '../protocol/index.js';
import type { Bytes, HookInput } from './bridge.js';

/** Lines of `name:value`, as Go keeps them. */
export function headerLines(headers: Headers, skip?: RegExp): string {
  let lines = '';
  headers.forEach((value, name) => {
    if (!skip?.test(name)) lines += `${name}:${value}\n`;
  });
  return lines;
}

/** Types that come from a string in memory. Others may be a file, which a Blob can size without reading. */
const fromString = /json|urlencoded|^text\/plain;charset=utf-8$/i;

/** A copy that kept the `no-cors` mode of a beacon would drop the token and the idempotency key. */
export const copyRequest = (request: Request, init: RequestInit): Request =>
  new Request(request, { mode: 'cors', ...init });

export async function readBody(request: Request): Promise<ArrayBuffer | Blob | null> {
  const type = request.headers.get('content-type');
  if (request.body === null) return null;
  if (type && fromString.test(type)) {
    const buffer = await request.arrayBuffer();
    return buffer.byteLength > 0 ? buffer : null;
  }
  const blob = await request.blob();
  return blob.size > 0 ? blob : null;
}

/** A message's body, and the type that fetch would give it. Undefined if it is nothing that can be sent. */
export function messageBody(body: unknown): [bytes: ArrayBuffer | Blob | null, type: string] | undefined {
  const encode = (text: string) => new TextEncoder().encode(text).buffer;
  if (body === undefined || body === null) return [null, ''];
  if (typeof body === 'string') return [encode(body), 'text/plain;charset=UTF-8'];
  if (body instanceof Blob) return [body, body.type];
  if (body instanceof ArrayBuffer) return [body, ''];
  if (ArrayBuffer.isView(body))
    return [new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice().buffer, ''];
  if (Array.isArray(body) || Object.getPrototypeOf(body) === Object.prototype) {
    return [encode(JSON.stringify(body)), 'application/json'];
  }
  return undefined;
}

/** A stored body as the app sees it. Text keeps its byte order mark, so that sending it back changes nothing. */
export async function shownBody(
  bytes: Bytes | ArrayBuffer | null,
  type: string,
  asText: boolean,
): Promise<string | Blob | null> {
  if (!bytes || !asText) return bytes && new Blob([bytes], { type });
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(
    bytes instanceof Blob ? await bytes.arrayBuffer() : bytes,
  );
}

/** A write as the route's hooks get it. */
export async function withBody({ write, asText }: HookInput, bytes: Bytes | ArrayBuffer | null): Promise<HookWrite> {
  const type = write.headers['content-type'] ?? '';
  const body = await shownBody(bytes, type, asText);
  // A Blob puts its type in lower case, and a multipart boundary then no longer matches the bytes.
  if (body instanceof Blob) Object.defineProperty(body, 'type', { value: type });
  const formData = () => new Response(body, { headers: { 'content-type': type } }).formData();
  // A write with an enumerable function could not be posted to a page, or stored.
  return Object.defineProperty({ ...write, body, formData }, 'formData', { enumerable: false });
}
