/** Reads of a table. The outbox keeps lists, so each read is made as a list and then given the shape that was asked for. */

import type { JsonRecord } from '../../protocol/collections.js';
import { jsonResponse } from '../json.js';
import { wantsOneRow } from './answers.js';
import { idsOf, matches, tableOf } from './filters.js';

type Next = (request: Request) => Promise<Response>;

/** Answers a read by id that was never made before, from any answer that has shown the row. */
async function readKeptRow(request: Request, next: Next): Promise<Response> {
  const url = new URL(request.url);
  const [id, ...others] = idsOf(url) ?? [];
  const embeds = url.searchParams.get('select')?.includes('(');
  if (id === undefined || others.length > 0 || embeds) return Response.error();
  const response = await next(new Request(`${tableOf(url)}/${encodeURIComponent(id)}`, { headers: request.headers }));
  if (!response.ok) return Response.error();
  const row: JsonRecord = await response.json();
  return jsonResponse(matches(row, url) ? [row] : [], 200, Object.fromEntries(response.headers));
}

async function readList(request: Request, next: Next): Promise<Response> {
  const headers = new Headers(request.headers);
  headers.set('accept', (headers.get('accept') ?? '*/*').replace('pgrst.object', 'pgrst.array'));
  const list = new Request(request, { headers });
  return next(list).catch(() => readKeptRow(list, next));
}

/** Brings the count in line with a list that has unsent work in it, or that was kept from a read with no count. */
function countedRange(range: string | null, length: number, isLimited: boolean): string {
  const [, first = 0, last = -1, total] = range?.match(/^(?:(\d+)-(\d+)|\*)\/(\d+)$/) ?? [];
  if (!total) return `*/${isLimited ? '*' : length}`;
  return `*/${Number(total) + length - (Number(last) - Number(first) + 1)}`;
}

/** PostgREST's own error. */
function notOneRow(count: number): Response {
  const message = 'JSON object requested, multiple (or no) rows returned';
  return jsonResponse({ code: 'PGRST116', details: `The result contains ${count} rows`, hint: null, message }, 406);
}

export async function read(request: Request, next: Next): Promise<Response> {
  const accept = request.headers.get('accept');
  if (/csv|geo\+json|pgrst\.plan/.test(accept ?? '')) return fetch(request);
  const response = await readList(request, next);
  const isFromOutbox = response.headers.has('outbox-kept') || response.headers.has('outbox-server-items');
  if (!response.ok || !(isFromOutbox || wantsOneRow(accept))) return response;

  const all: JsonRecord[] = await response.json();
  // Unsent inserts can make a list longer than its limit.
  const limit = new URL(request.url).searchParams.get('limit');
  const rows = limit ? all.slice(0, Number(limit)) : all;
  if (wantsOneRow(accept) && rows.length !== 1) return notOneRow(rows.length);
  const headers = Object.fromEntries(response.headers);
  delete headers['content-length'];
  headers['content-range'] = countedRange(response.headers.get('content-range'), all.length, !!limit);
  return jsonResponse(wantsOneRow(accept) ? rows[0] : rows, response.status, headers);
}
