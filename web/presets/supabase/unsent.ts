/** What a write to a table does to its rows, and what its caller is told while it is queued. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { HookWrite, RecordChange } from '../../protocol/config.js';
import { jsonResponse } from '../json.js';
import { wantsOneRow } from './answers.js';
import { filtersOf, idsOf, splitList, tableOf, WRITE_MARK } from './filters.js';

/** The rows in a body, which may be one row, an array, or nothing that can be read. */
async function rowsIn(body: Response): Promise<JsonRecord[]> {
  const rows = [await body.json().catch(() => null)].flat();
  return rows.filter((row) => typeof row === 'object' && row !== null);
}

export const rowsOf = (write: HookWrite): Promise<JsonRecord[]> => rowsIn(new Response(write.body));

export const hasId = (row: JsonRecord): boolean => row.id !== undefined && row.id !== null;

export const isUpsert = (write: HookWrite): boolean => !!write.headers.prefer?.includes('resolution=');

/** The columns by which an upsert finds its rows. */
export const keyOf = (write: HookWrite): string[] =>
  splitList(new URL(write.url).searchParams.get('on_conflict') ?? 'id').map((column) => column.trim());

const rowUrl = (table: string, id: unknown): string => `${table}/${encodeURIComponent(String(id))}`;

const filterUrl = (table: string, filters: string[][]): string =>
  `${table}?${new URLSearchParams([...filters, [WRITE_MARK, '']])}`;

/** A write has one temporary id, which its first row gets. The others get a label that is good only as a list's key. */
const unsentRows = (write: HookWrite, rows: JsonRecord[]): JsonRecord[] =>
  rows.map((row, index) =>
    hasId(row) ? row : { ...row, id: index === 0 ? write.id : `unsent${index}.${write.id.replaceAll('-', '')}` },
  );

/** The answer has the rows in the order sent, or none if they were not asked for. `ignoreDuplicates` may leave some out. */
async function deliveredRows(write: HookWrite, sent: JsonRecord[], response: Response): Promise<JsonRecord[]> {
  const stored = await rowsIn(response);
  const mayLackRows = write.headers.prefer?.includes('ignore-duplicates');
  return (mayLackRows ? stored : sent.map((row, index) => ({ ...row, ...stored[index] }))).filter(hasId);
}

function inserted(write: HookWrite, table: string, rows: JsonRecord[]): RecordChange[] {
  const key = keyOf(write);
  return rows.flatMap((record): RecordChange[] => {
    const create = { method: 'POST', url: table, record } as const;
    if (!isUpsert(write) || key.includes('id') || !key.every((column) => column in record)) return [create];
    // The id of the row that this one replaces is not known, so that row is hidden by its key.
    const sameKey = key.map((column) => [column, `eq.${record[column]}`]);
    return [{ method: 'DELETE', url: filterUrl(table, [...sameKey, ['id', `neq.${record.id}`]]) }, create];
  });
}

export async function changes(write: HookWrite, response?: Response): Promise<RecordChange[]> {
  const url = new URL(write.url);
  const table = tableOf(url);
  const rows = await rowsOf(write);
  if (write.method === 'POST') {
    return inserted(write, table, response ? await deliveredRows(write, rows, response) : unsentRows(write, rows));
  }
  const filters = filtersOf(url);
  const ids = filters.length === 1 ? idsOf(url) : undefined;
  const targets = ids?.map((id) => rowUrl(table, id)) ?? [filterUrl(table, filters)];
  return targets.map((target) => ({ method: write.method, url: target, record: rows[0] }));
}

/** Columns that only the server can fill are null. Embedded tables are left out. */
function selected(row: JsonRecord, select: string): JsonRecord {
  let columns = select;
  while (/\([^()]*\)/.test(columns)) columns = columns.replace(/[^,()]*\([^()]*\)/g, '');
  const result: JsonRecord = {};
  for (const item of splitList(columns)) {
    const [alias = '', column = alias] = item.replace(/::.*/, '').split(':');
    Object.assign(result, column === '*' ? row : { [alias]: row[column] ?? null });
  }
  return result;
}

async function affectedRows(write: HookWrite, shown: JsonRecord[]): Promise<JsonRecord[]> {
  const rows = await rowsOf(write);
  if (write.method === 'POST') return unsentRows(write, rows);
  // A row that no read has shown is known only by what the write says of it.
  return shown.length > 0 ? shown : (idsOf(new URL(write.url)) ?? []).map((id) => ({ id, ...rows[0] }));
}

/** supabase-js takes 202 for a success, and gives it to the app as `status`. */
export async function queuedResponse(write: HookWrite, shown: JsonRecord[]): Promise<Response> {
  const rows = await affectedRows(write, shown);
  const headers = { 'content-range': `*/${rows.length}` };
  if (!write.headers.prefer?.includes('return=representation')) return new Response(null, { status: 202, headers });
  const select = new URL(write.url).searchParams.get('select') ?? '*';
  const data = rows.map((row) => selected(row, select));
  return jsonResponse(wantsOneRow(write.headers.accept) ? (data[0] ?? null) : data, 202, headers);
}
