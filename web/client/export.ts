/** Writes the account's undelivered writes as an HTTP Archive (HAR 1.2), with their bodies and without credentials. */

import type { ListedWrite } from '../protocol/index.js';
import { ask } from './connection.js';
import { isCredential, withoutCsrfFields, withoutSecretParameters } from './credentials.js';
import { outboxError } from './errors.js';

const BATCH_WRITES = 500;
const BATCH_BYTES = 16_000_000;
/** A multiple of three, so that the pieces of base64 can be joined. */
const PIECE_BYTES = 3_000_000;
const TEXT_TYPE = /^text\/|json|[/+]xml|urlencoded|graphql|javascript/i;
/** The version of the members that start with an underscore. */
const CREATOR = { name: 'wasm-outbox', version: '1' };

/** The writes behind that position, with no more bodies than fit in memory. */
async function nextBatch(after: number | undefined): Promise<ListedWrite[]> {
  const { requests } = await ask('GET_QUEUED_REQUESTS', { after, limit: BATCH_WRITES });
  let bytes = 0;
  const fitting = requests.filter(({ bodySize }) => {
    bytes += bodySize;
    return bytes <= BATCH_BYTES;
  });
  const limit = fitting.length || 1;
  return (await ask('GET_QUEUED_REQUESTS', { after, limit, withBody: true, asBlob: true })).requests;
}

/** A piece at a time, since a large file does not fit in one string. */
async function toBase64(bytes: Blob): Promise<Blob> {
  const pieces: Blob[] = [];
  for (let start = 0; start < bytes.size; start += PIECE_BYTES) {
    const reader = new FileReader();
    await new Promise((onload, onerror) =>
      Object.assign(reader, { onload, onerror }).readAsDataURL(bytes.slice(start, start + PIECE_BYTES)),
    );
    const url = reader.result as string;
    pieces.push(new Blob([url.slice(url.indexOf(',') + 1)]));
  }
  return new Blob(pieces);
}

/** An object as JSON that is left open, for one more member with that name. */
const openJson = (object: object, name: string) => `${JSON.stringify(object).slice(0, -1)},"${name}":`;

/** Gives a string for UTF-8 text, and bytes for all else. */
async function cleanBody(body: Blob, type: string): Promise<string | Blob> {
  if (/^multipart/i.test(type) || !TEXT_TYPE.test(type)) return withoutCsrfFields(body, type);
  const bytes = new Uint8Array(await body.arrayBuffer());
  try {
    return await withoutCsrfFields(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes), type);
  } catch {
    // With one character for each byte, the fields are found and the other bytes stay as they are.
    const clean = await withoutCsrfFields(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''), type);
    return new Blob([Uint8Array.from(clean as string, (character) => character.charCodeAt(0))]);
  }
}

async function postData({ body, headers }: ListedWrite): Promise<BlobPart[] | undefined> {
  if (!body) return undefined;
  const mimeType = headers['content-type'] ?? '';
  const clean = await cleanBody(body as Blob, mimeType);
  if (typeof clean === 'string') return [JSON.stringify({ mimeType, text: clean })];
  return [openJson({ mimeType, _encoding: 'base64' }, 'text'), '"', await toBase64(clean), '"}'];
}

async function entryOf(write: ListedWrite): Promise<BlobPart[]> {
  // One body that cannot be read must not cost the user the others.
  const body = await postData(write).catch(() => undefined);
  const url = withoutSecretParameters(write.url);
  const pairs = (entries: Iterable<[string, string]>) =>
    [...entries]
      .filter(([name]) => !isCredential(name))
      .map(([name, value]) => ({ name, value: withoutSecretParameters(value) }));
  const message = { httpVersion: 'HTTP/1.1', cookies: [], headersSize: -1 };
  const request = {
    method: write.method,
    url,
    ...message,
    headers: pairs(Object.entries(write.headers)),
    queryString: pairs(new URLSearchParams(/\?.*/.exec(url)?.[0])),
    bodySize: write.bodySize,
  };
  const content = { size: 0, mimeType: '' };
  const entry = {
    startedDateTime: new Date(write.timestamp).toISOString(),
    time: 0,
    // Status 0 is how HAR says that no response came.
    response: { status: 0, statusText: '', ...message, headers: [], content, redirectURL: '', bodySize: -1 },
    cache: {},
    timings: { send: 0, wait: 0, receive: 0 },
    _id: write.id,
    _state: write.state,
    _reason: write.reason,
    _error: write.error && withoutSecretParameters(write.error),
    _maybeApplied: write.maybeApplied,
    _dependsOn: write.dependsOn,
    _kind: write.kind,
    _meta: write.meta,
    _bodyMissing: (!body && write.bodySize > 0) || undefined,
  };
  const rest = body ? [openJson(request, 'postData'), ...body, '}'] : [JSON.stringify(request)];
  return [openJson(entry, 'request'), ...rest, '}'];
}

export async function exportRequests(): Promise<File> {
  const { account } = await ask('GET_STATUS');
  const batches: Blob[] = [];
  let separator = '\n';
  for (let writes = await nextBatch(undefined); writes.length > 0; writes = await nextBatch(writes.at(-1)?.position)) {
    const parts: BlobPart[] = [];
    for (const entry of await Promise.all(writes.map(entryOf))) {
      parts.push(separator, ...entry);
      separator = ',\n';
    }
    batches.push(new Blob(parts));
    await expectAccount(account);
  }
  await expectAccount(account);
  const start = `{"log":${openJson({ version: '1.2', creator: CREATOR }, 'entries')}[`;
  const name = `unsent-changes-${new Date().toISOString().slice(0, 10)}.har`;
  return new File([start, ...batches, '\n]}}\n'], name, { type: 'application/har+json' });
}

async function expectAccount(account: string | null): Promise<void> {
  const status = await ask('GET_STATUS');
  if (status.account !== account) throw outboxError('wrong-state', 'The account changed during the export.');
}
