// A stand-in for PostgREST 12, after its reference: one request is one SQL statement, in one transaction.
// It has columns, aliases and simple filters, and no embedding.

import pg from 'pg';
import { transaction } from './postgres.js';

const { escapeIdentifier: name, escapeLiteral: literal } = pg;
const OBJECT = 'application/vnd.pgrst.object+json';
const OPERATORS = { eq: '=', neq: '<>', gt: '>', gte: '>=', lt: '<', lte: '<=', like: 'like', ilike: 'ilike' };
const NOT_FILTERS = ['select', 'order', 'limit', 'offset', 'columns', 'on_conflict'];
const STATUS_BY_CODE = { 23503: 409, 23505: 409, 42501: 403, 42883: 404, '42P01': 404, PGRST116: 406 };

const split = (list) => list.match(/"[^"]*"|[^,]+/g).map((item) => item.replace(/^"|"$/g, ''));
const aliased = (column) => column.split(':').reverse().map(name).join(' as ');
const names = (columns) => columns.map((column) => (column === '*' ? column : aliased(column))).join();

function condition([column, filter]) {
  const [, not, operator, value] = filter.match(/^(not\.)?(\w+)\.(.*)$/s);
  const operand = literal(operator.endsWith('like') ? value.replaceAll('*', '%') : value);
  let test = `${OPERATORS[operator]} ${operand}`;
  if (operator === 'in') test = `in (${split(value.slice(1, -1)).map(literal)})`;
  if (operator === 'is') test = `is ${value.match(/^(null|true|false)$/)[0]}`;
  return `${not ? 'not' : ''} (${name(column)} ${test})`;
}

function where(query) {
  const filters = [...query].filter(([key]) => !NOT_FILTERS.includes(key));
  return `where ${['true', ...filters.map(condition)].join(' and ')}`;
}

function select(table, query) {
  const [column, direction] = query.get('order')?.split('.') ?? [];
  return `select ${names(split(query.get('select') ?? '*'))} from ${table} ${where(query)}
    ${column ? `order by ${name(column)} ${direction === 'desc' ? 'desc' : ''}` : ''}
    limit ${Number(query.get('limit') ?? 1e6)} offset ${Number(query.get('offset'))}`;
}

function change(table, query, { method, text }, prefer) {
  if (method === 'DELETE') return `delete from ${table} ${where(query)}`;
  const rows = [JSON.parse(text)].flat();
  const columns = query.has('columns') ? split(query.get('columns')) : Object.keys(rows[0]);
  const values = `select ${names(columns)} from json_populate_recordset(null::${table}, ${literal(JSON.stringify(rows))})`;
  if (method === 'PATCH') return `update ${table} set (${names(columns)}) = (${values}) ${where(query)}`;
  const insert = `insert into ${table} (${names(columns)}) ${values}`;
  if (!prefer.resolution) return insert;
  const merge = `update set ${columns.map((column) => `${name(column)} = excluded.${name(column)}`)}`;
  const key = names(split(query.get('on_conflict') ?? 'id'));
  return `${insert} on conflict (${key}) do ${prefer.resolution === 'merge-duplicates' ? merge : 'nothing'}`;
}

async function callFunction(client, routine, { method, text, url }) {
  const given = method === 'POST' ? Object.entries(JSON.parse(text)) : [...url.searchParams];
  const values = given.map(([key, value]) => `${name(key)} => ${literal(String(value))}`);
  const { rows } = await client.query(`select to_json(${name(routine)}(${values})) as result`);
  return { status: 200, body: JSON.stringify(rows[0].result) };
}

async function useTable(client, table, request) {
  const { method, headers, url } = request;
  const query = url.searchParams;
  const prefer = Object.fromEntries((headers.prefer ?? '').split(/,\s*/).map((item) => item.split('=')));
  const isRead = method === 'GET' || method === 'HEAD';
  const hasBody = isRead || prefer.return === 'representation';
  const returned = hasBody ? names(split(query.get('select') ?? '*')) : 1;
  const source = isRead ? select(table, query) : `${change(table, query, request, prefer)} returning ${returned}`;
  const { rows } = await client.query(`with source as (${source}) select to_json(source)::text as json from source`);

  const isSingle = headers.accept?.startsWith(OBJECT);
  if (isSingle && rows.length !== 1) {
    const details = `The result contains ${rows.length} rows`;
    throw { code: 'PGRST116', message: 'JSON object requested, multiple (or no) rows returned', detail: details };
  }
  let total = prefer.count ? rows.length : '*';
  if (prefer.count && isRead) total = (await client.query(`select from ${table} ${where(query)}`)).rowCount;
  const first = Number(query.get('offset'));
  const hasRange = rows.length > 0 && (isRead || method === 'PATCH');
  const range = { 'Content-Range': `${hasRange ? `${first}-${first + rows.length - 1}` : '*'}/${total}` };
  if (!hasBody) return { status: method === 'POST' ? 201 : 204, headers: range, body: '' };
  return {
    status: method === 'POST' ? 201 : rows.length < total ? 206 : 200,
    headers: { ...range, 'Content-Type': `${isSingle ? OBJECT : 'application/json'}; charset=utf-8` },
    body: isSingle ? rows[0].json : `[${rows.map(({ json }) => json).join(', \n ')}]`,
  };
}

export async function answerRest(pool, claims, request) {
  const failure = (status, { code, message, detail = null, hint = null }) => ({
    status,
    json: { code, details: detail, hint, message },
  });
  if (!claims) return failure(401, { code: 'PGRST301', message: 'JWT expired' });
  const [table, routine] = request.url.pathname.split('/').slice(3);
  if (routine && table !== 'rpc') return failure(404, { code: 'PGRST125', message: 'Invalid path' });
  const work = (client) => (routine ? callFunction(client, routine, request) : useTable(client, name(table), request));
  return transaction(pool, claims, work).catch((error) =>
    failure(error.code === '42501' && claims.role === 'anon' ? 401 : (STATUS_BY_CODE[error.code] ?? 400), error),
  );
}
