/** Reads a PocketBase write as a list of steps, one for each record that it changes, and gives ids to its creates. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { HookWrite } from '../../protocol/config.js';
import type { Json, WriteMethod } from '../../protocol/write.js';

export interface Step {
  /** PUT is a batch's upsert. */
  method: WriteMethod;
  collection: string;
  /** The URL of the collection's records. */
  list: string;
  /** The query, such as `?expand=author`. */
  search: string;
  id: string;
  /** True for a create that the app gave no id. Its id then comes from the write's. */
  hasDerivedId: boolean;
  fields: JsonRecord;
  /** The names of the uploaded files, by field. */
  files: JsonRecord;
}

export interface Plan {
  isBatch: boolean;
  steps: Step[];
  /** The write's body, with the derived ids in it. */
  bodyWithIds(): string | FormData;
}

/** One of a batch's requests. */
type Item = { method: string; url: string; body?: JsonRecord };

const recordPath = /^(.*\/api\/collections\/([^/]+)\/records)(?:\/([^/]+))?$/;
const batchPath = /\/api\/batch$/;
const systemPath = /\/api\/collections\/_(superusers|externalAuths|authOrigins|mfas|otps)\//;
const payloadField = '@jsonPayload';

export const isRecordWrite = ({ pathname }: URL): boolean =>
  batchPath.test(pathname) || (recordPath.test(pathname) && !systemPath.test(pathname));

/** Whether a field's name is such as `stock+`, `stock-`, `+tags` or `slug:autogenerate`. */
export const isOperator = (name: string): boolean => /^\+|[+-]$|:/.test(name);

export const recordUrl = (step: Step): string => `${step.list}/${encodeURIComponent(step.id)}`;

/** An id in PocketBase's default form, which is the same on every attempt. `index` counts the write's creates. */
export async function derivedId(writeId: string, index: number): Promise<string> {
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(`${writeId}/${index}`));
  return Array.from(new Uint8Array(digest, 0, 15), (byte) => (byte % 36).toString(36)).join('');
}

/** The type that PocketBase infers for a form's text. */
function inferred(text: string): Json {
  if (text === 'true' || text === 'false') return text === 'true';
  return /^-?[\d.]+$/.test(text) && `${Number(text)}` === text ? Number(text) : text;
}

function formFields(form: FormData): JsonRecord {
  const fields: JsonRecord = {};
  const texts = (name: string) => form.getAll(name).filter((value) => typeof value === 'string');
  form.forEach((value, name) => {
    if (typeof value !== 'string' || name === payloadField) return;
    fields[name] = texts(name).length > 1 ? texts(name).map(inferred) : inferred(value);
  });
  return Object.assign(fields, ...texts(payloadField).map((text) => JSON.parse(text)));
}

function fileNames(form: FormData | undefined, prefix: string): JsonRecord {
  const files: JsonRecord = {};
  form?.forEach((value, key) => {
    if (typeof value === 'string' || !key.startsWith(prefix)) return;
    const name = key.slice(prefix.length);
    files[name] = name in files ? [files[name] ?? [], value.name].flat() : value.name;
  });
  return files;
}

function stepOf({ method, url, body: fields = {} }: Item, files: JsonRecord): Step {
  const { origin, pathname, search } = new URL(url);
  const [, list, collection, idInPath] = recordPath.exec(pathname) ?? [];
  if (!collection) throw new TypeError(`${url} is no collection`);
  const id = idInPath ? decodeURIComponent(idInPath) : String(fields?.id ?? '');
  return {
    method: id ? (method.toUpperCase() as WriteMethod) : 'POST',
    collection: decodeURIComponent(collection),
    list: origin + list,
    search,
    id,
    hasDerivedId: !id,
    fields: { ...fields },
    files,
  };
}

async function readPlan(write: HookWrite, source: Request | Response): Promise<Plan> {
  const form = /form-data|urlencoded/.test(source.headers.get('content-type') ?? '')
    ? await source.formData()
    : undefined;
  const payload: JsonRecord = form ? formFields(form) : JSON.parse((await source.text()) || '{}');
  const { origin, pathname } = new URL(write.url);
  const isBatch = batchPath.test(pathname);
  const items = isBatch ? (payload.requests as Item[]) : [{ method: write.method, url: write.url, body: payload }];
  const base = isBatch ? origin + pathname.replace(batchPath, '') : '';
  const steps = items.map((item, i) =>
    stepOf({ ...item, url: base + item.url }, fileNames(form, isBatch ? `requests.${i}.` : '')),
  );
  for (const [index, step] of steps.filter(({ method }) => method === 'POST').entries()) {
    step.id ||= await derivedId(write.id, index);
  }

  function bodyWithIds(): string | FormData {
    const requests = steps.map(({ hasDerivedId, fields, id }, i) =>
      // An upsert with no id is a create. As a POST, it fails when it is repeated.
      hasDerivedId ? { ...items[i], method: 'POST', body: { ...fields, id } } : items[i],
    );
    const json = JSON.stringify(isBatch ? { ...payload, requests } : requests[0]?.body);
    // PocketBase reads this field last, so it overrules the others.
    form?.set(payloadField, json);
    return form ?? json;
  }
  return { isBatch, steps, bodyWithIds };
}

/** Undefined for a body that makes no sense, which is left for the server to refuse. */
export function planOf(write: HookWrite, request?: Request): Promise<Plan | undefined> {
  const headers = { 'content-type': write.headers['content-type'] ?? '' };
  return readPlan(write, request?.clone() ?? new Response(write.body, { headers })).catch(() => undefined);
}
