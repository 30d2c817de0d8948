/** Reads of PocketBase's records: keeps a user's data from guests, and puts lists with unsent work in order. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { Json } from '../../protocol/write.js';
import { storedValue } from './filter.js';
import { derivedId } from './steps.js';

type Next = (request: Request) => Promise<Response>;

interface Page {
  page: number;
  perPage: number;
  /** -1 with `skipTotal`, as `totalPages` is. */
  totalItems: number;
  totalPages: number;
  items: JsonRecord[];
}

const temporaryId = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** While the answer to a create is lost, the server lists the record that is also shown under its temporary id. */
async function withoutDoubles(items: JsonRecord[]): Promise<JsonRecord[]> {
  const unsent = items.map(({ id }) => String(id)).filter((id) => temporaryId.test(id));
  const finalIds = new Set(await Promise.all(unsent.map((id) => derivedId(id, 0))));
  return items.filter(({ id }) => !finalIds.has(String(id)));
}

function blankLike(value: Json): Json {
  if (typeof value === 'object') return Array.isArray(value) ? [] : null;
  return typeof value === 'string' ? '' : typeof value === 'number' && 0;
}

/** Gives a record the fields of one from the server, blank where it has none, as PocketBase will. */
function completed(record: JsonRecord, model: JsonRecord): JsonRecord {
  const whole = { ...record };
  for (const [name, example] of Object.entries(model)) {
    const value = record[name];
    if (name === 'expand') continue;
    if (value === undefined) whole[name] = name === 'collectionId' ? example : blankLike(example);
    // A form does not show whether its one file is for a field that takes several.
    else if (Array.isArray(example) && typeof value === 'string' && value) whole[name] = [value];
  }
  return whole;
}

/** Stops at the first key that is no plain field, such as `@random` or `author.name`. */
function sorted(items: JsonRecord[], sort: string): JsonRecord[] {
  const keys = sort.split(',').map((key) => ({ name: key.replace(/[\s+-]/g, ''), sign: key.includes('-') ? -1 : 1 }));
  return items.sort((a, b) => {
    for (const { name, sign } of keys) {
      if (!(name in a || name in b)) break;
      const [x, y] = [storedValue(a[name]) ?? '', storedValue(b[name]) ?? ''];
      if (x < y || x > y) return x < y ? -sign : sign;
    }
    return 0;
  });
}

/** `serverItems` is how many records the server's own page had. */
async function tidied(response: Response, query: URLSearchParams, serverItems: number): Promise<Response> {
  const list: Page = await response.json();
  const unique = await withoutDoubles(list.items);
  const model = unique.find((record) => record.collectionId);
  const items = sorted(model ? unique.map((record) => completed(record, model)) : unique, query.get('sort') ?? '');
  const page = { ...list, items };
  if (list.totalItems >= 0) {
    page.totalItems -= list.items.length - items.length;
    page.totalPages = Math.ceil(page.totalItems / list.perPage);
  } else if (serverItems === list.perPage) {
    // getFullList asks for another page if, and only if, this one has exactly `perPage` records.
    page.perPage = items.length;
  } else if (items.length === list.perPage) {
    page.perPage++;
  }
  return new Response(JSON.stringify(page), response);
}

/** A list such as `project = "<id>"` was never fetched if that project is new. It starts empty. */
async function listOfNewRecord(request: Request, next: Next): Promise<Response | undefined> {
  const url = new URL(request.url);
  const query = url.searchParams;
  const filter = query.get('filter') ?? '';
  const ids = [...filter.matchAll(/(?<![!<>])[=~]\s*["']([\w-]{15,})["']/g)];
  if (ids.length === 0 || filter.includes('||')) return undefined;
  // The outbox looks for a parameter whose whole value is the id. PocketBase ignores it.
  for (const [, id = ''] of ids) query.append('parent', id);
  const response = await next(new Request(url, { headers: request.headers })).catch(() => undefined);
  if (!response?.ok) return undefined;
  const { items } = await response.json();
  const counts = !/^(1|t)/i.test(query.get('skipTotal') ?? '');
  const [page, perPage] = [Number(query.get('page')) || 1, Number(query.get('perPage')) || 30];
  const list: Page = { page, perPage, totalItems: counts ? items.length : -1, totalPages: -1, items };
  return tidied(new Response(JSON.stringify(list), response), query, 0);
}

/** Without a token, a read would be shown the last user's unsent work. PocketBase takes any invalid token for a guest's. */
function signed(request: Request): Request {
  if (request.headers.has('authorization')) return request;
  const headers = new Headers(request.headers);
  headers.set('authorization', 'guest');
  return new Request(request, { headers, referrer: request.referrer });
}

export async function read(original: Request, next: Next): Promise<Response> {
  const request = signed(original);
  const response = await next(request).catch(() => Response.error());
  if (response.type === 'error') return (await listOfNewRecord(request, next)) ?? response;
  const serverItems = response.headers.get('outbox-server-items');
  return serverItems ? tidied(response, new URL(request.url).searchParams, Number(serverItems)) : response;
}
