/** Sends a queued write to a table, so that its answer says what it did. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { HookWrite } from '../../protocol/config.js';
import type { Json } from '../../protocol/write.js';
import { jsonResponse } from '../json.js';
import { errorOf, matchedNothing, readAs, requireAnswer } from './answers.js';
import { compare, filtersOf, splitList, tableOf } from './filters.js';
import { hasId, isUpsert, keyOf, rowsOf } from './unsent.js';

const UNIQUE_VIOLATION = '23505';
const INSUFFICIENT_PRIVILEGE = '42501';
/** How many ids fit in a URL, with room to spare. */
const IDS_IN_A_URL = 50;

export async function repeatable(write: HookWrite): Promise<boolean> {
  const rows = await rowsOf(write);
  if (write.method === 'POST') {
    return rows.length > 0 && rows.every((row) => keyOf(write).every((column) => (row[column] ?? null) !== null));
  }
  // An update that changes what it filters by would match nothing the second time, whether or not it did the first.
  const filters = filtersOf(new URL(write.url));
  const filtered = filters.flatMap(([name, filter]) => (/^(not\.)?(and|or)$/.test(name) ? filter : name).split(/\W/));
  return !Object.keys(rows[0] ?? {}).some((column) => filtered.includes(column));
}

/** Sends a copy of a request, with one preference in place of any other of its kind. */
async function sendPreferring(request: Request, kind: string, value: string, url = request.url): Promise<Response> {
  const headers = new Headers(request.headers);
  const others = (headers.get('prefer') ?? '').split(/,\s*/).filter((item) => item && !item.startsWith(`${kind}=`));
  headers.set('prefer', [...others, `${kind}=${value}`].join());
  const { method, credentials, signal } = request;
  const body = method === 'DELETE' ? null : await request.clone().arrayBuffer();
  return fetch(url, { method, headers, credentials, signal, body });
}

/** Asks for the new rows, to learn their ids. */
async function insertReturningIds(request: Request): Promise<Response> {
  const url = new URL(request.url);
  const columns = splitList(url.searchParams.get('select') ?? '');
  if (!columns.includes('id') && !columns.includes('*')) url.searchParams.set('select', '*');
  const response = await sendPreferring(request, 'return', 'representation', url.href);
  // A role may be allowed to insert but not to select. The refusal has rolled the insert back.
  return (await errorOf(response)).code === INSUFFICIENT_PRIVILEGE ? fetch(request.clone()) : response;
}

/** Whether a stored value is the one that was sent, as PostgreSQL spells it. */
function isStoredAs(sent: Json | undefined, stored: Json | undefined): boolean {
  if (sent === undefined || stored === undefined || sent === null || stored === null) return sent === stored;
  if (typeof sent !== 'object') return compare(stored, String(sent)) === 0;
  return Object.entries(sent).every(([name, value]) => isStoredAs(value, (stored as JsonRecord)[name]));
}

/** Whether the table has these rows as they were sent. An insert is all or nothing, so the first few are enough. */
async function areStored(request: Request, rows: JsonRecord[]): Promise<boolean> {
  const sample = rows.slice(0, IDS_IN_A_URL);
  const query = new URLSearchParams({ id: `in.(${sample.map(({ id }) => JSON.stringify(id))})` });
  const response = requireAnswer(await readAs(request, `${tableOf(new URL(request.url))}?${query}`));
  const stored: JsonRecord[] = response.ok ? await response.json() : [];
  return sample.every((row) => stored.some((other) => isStoredAs(row, other)));
}

async function insert(request: Request, write: HookWrite): Promise<Response> {
  const rows = await rowsOf(write);
  if (!rows.every(hasId)) return insertReturningIds(request);
  const response = await fetch(request.clone());
  const mayBeOwn = write.maybeApplied && !isUpsert(write) && (await errorOf(response)).code === UNIQUE_VIOLATION;
  return mayBeOwn && (await areStored(request, rows)) ? jsonResponse(rows, 201) : response;
}

async function noRowIsLeft(request: Request): Promise<boolean> {
  const url = new URL(request.url);
  url.searchParams.set('limit', '1');
  const response = requireAnswer(await readAs(request, url));
  return response.ok && (await response.json()).length === 0;
}

/** PostgREST reports success when a filter or a policy leaves no row, so the rows are counted. */
async function updateOrDelete(request: Request, write: HookWrite): Promise<Response> {
  const response = await sendPreferring(request, 'count', 'exact');
  const { code, details } = await errorOf(response);
  const matchedNoRow = response.ok
    ? response.headers.get('content-range')?.endsWith('/0')
    : code === 'PGRST116' && / 0 rows/.test(details ?? '');
  if (!matchedNoRow) return response;
  return matchedNothing('row', write.method === 'DELETE' && write.maybeApplied && (await noRowIsLeft(request)));
}

/** A caller that still waits gets the server's own answer. Its delete is counted too, in case it leaves meanwhile. */
export function send(request: Request, write: HookWrite | undefined): Promise<Response> {
  const { method } = request;
  if (write?.queued && method === 'POST') return insert(request, write);
  if (write?.queued && (method === 'PATCH' || method === 'DELETE')) return updateOrDelete(request, write);
  return write && method === 'DELETE' ? sendPreferring(request, 'count', 'exact') : fetch(request);
}

/** Judges an update or a delete that was sent for a waiting caller. An update's range is empty even with no count. */
export function changedNothing(response: Response, { method }: HookWrite): boolean {
  const range = response.headers.get('content-range');
  return response.ok && method !== 'POST' && (range === '*/0' || (method === 'PATCH' && range === '*/*'));
}
