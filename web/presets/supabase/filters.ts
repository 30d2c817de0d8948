/** PostgREST's query string, and its filters applied to one row. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { Json } from '../../protocol/write.js';

/** Marks a URL as the filter of a write. It is never sent. */
export const WRITE_MARK = 'outbox.write';

/** A name with a dot is about an embedded table, and leaves the rows as they are. */
const isFilter = (name: string): boolean =>
  /^not\.(and|or)$/.test(name) || !/^(select|order|limit|offset|columns|on_conflict)$|\./.test(name);

export const filtersOf = (url: URL): [column: string, filter: string][] =>
  [...url.searchParams].filter(([name]) => isFilter(name));

export const tableOf = (url: URL): string => url.origin + url.pathname;

/** Splits at commas, except inside quotes. */
export const splitList = (list: string): string[] =>
  (list.match(/"(?:\\.|[^"\\])*"|[^,]+/g) ?? []).map((item) => item.replace(/^"(.*)"$/s, '$1'));

/** The ids that a URL's filters name, if they do. */
export function idsOf(url: URL): string[] | undefined {
  const [, one, many] = url.searchParams.get('id')?.match(/^eq\.(.*)$|^in\.\((.*)\)$/s) ?? [];
  if (many !== undefined) return splitList(many);
  return one === undefined ? undefined : [one];
}

const isTime = (text: string): boolean => /^\d{4}-\d\d-\d\d[T ]\d\d:/.test(text);

/** Negative, zero or positive. Times are compared as instants, since the server respells them. */
export function compare(value: Json, operand: string): number {
  const text = String(value);
  if (text === operand) return 0;
  if (typeof value === 'number') return value - Number(operand);
  if (isTime(text) && isTime(operand)) return Date.parse(text) - Date.parse(operand);
  return text < operand ? -1 : 1;
}

function isLike(value: Json, pattern: string, flags: string): boolean {
  const escaped = pattern.replace(/[.+?^${}()|[\]\\]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/[%*]+/g, '.*').replaceAll('_', '.')}$`, flags).test(String(value));
}

const operators: Record<string, (value: Json, operand: string) => boolean> = {
  eq: (value, operand) => compare(value, operand) === 0,
  neq: (value, operand) => compare(value, operand) !== 0,
  gt: (value, operand) => compare(value, operand) > 0,
  gte: (value, operand) => compare(value, operand) >= 0,
  lt: (value, operand) => compare(value, operand) < 0,
  lte: (value, operand) => compare(value, operand) <= 0,
  in: (value, operand) => splitList(operand.slice(1, -1)).some((item) => compare(value, item) === 0),
  is: (value, operand) => (operand === 'null' ? value === null : String(value) === operand),
  like: (value, operand) => isLike(value, operand, 's'),
  ilike: (value, operand) => isLike(value, operand, 'si'),
};

/** A filter that only the server understands passes nothing. As in SQL, null passes no test but `is`. */
function passes(value: Json, filter: string): boolean {
  const [, not, name = '', operand = ''] = filter.match(/^(not\.)?(\w+)\.(.*)$/s) ?? [];
  const test = operators[name];
  return !!test && (value !== null || name === 'is') && test(value, operand) === !not;
}

/** The usual defaults are null, false and the signed-in user. */
const asksForUsualDefault = (column: string, filter: string): boolean =>
  /^(is\.null|is\.false|eq\.false)$/.test(filter) ||
  (filter.startsWith('eq.') && /^(user|owner|author|profile|created_by)(_?id)?$/i.test(column));

/**
 * A row may lack a column that was not selected, or is yet to get its default. A write then applies only to a row
 * that it names, or one delete could empty the screen.
 */
export function matches(row: JsonRecord, url: URL): boolean {
  return filtersOf(url).every(([column, filter]) => {
    const value = row[column];
    if (value !== undefined) return passes(value, filter);
    if (/->|^(not\.)?(and|or)$/.test(column)) return false;
    return url.searchParams.has(WRITE_MARK) ? idsOf(url) !== undefined : asksForUsualDefault(column, filter);
  });
}
