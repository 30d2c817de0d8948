/** The preset for a GraphQL endpoint. */

import type { Route } from '../../protocol/config.js';
import type { AttemptOutcome, ListedWrite } from '../../protocol/write.js';
import { jsonResponse } from '../json.js';
import { type Field, mutationSelection, type Values } from './selection.js';

interface Result {
  data?: Values | null;
  errors?: { extensions?: { code?: string } }[];
}

/** The usual names of an argument that holds a record's new values, or its key. */
const INPUTS = ['input', 'data', 'patch', 'object', '_set', 'pk_columns'];

/** The engine itself keeps a write whose answer has errors and no data. */
async function classify(response: Response): Promise<AttemptOutcome | undefined> {
  const result: Result | null = await response.json().catch(() => null);
  if (!Array.isArray(result?.errors) || result.errors.length === 0) return undefined;
  const answered = Object.keys(result.data ?? {}).filter((name) => result.data?.[name] !== null);
  // A mutation that has partly run must not be sent again.
  const hasRun = answered.some((name) => name !== '__typename');
  if (!hasRun && result.errors.some((error) => error.extensions?.code === 'UNAUTHENTICATED')) return 'auth';
  return answered.length > 0 ? 'reject' : undefined;
}

/** An object, such as `{increment: 1}`, is more likely an instruction than the field's new value. */
const isScalar = (value: unknown): boolean =>
  Array.isArray(value) ? value.every(isScalar) : value === null || typeof value !== 'object';

/**
 * What a top-level field is expected to give: the values that it was sent, and null for the rest.
 * `__typename` is always null. A normalising cache then cannot identify the object, so it neither adds a record
 * nor writes these nulls over a real one.
 */
function expectedValue({ args, selection }: Field, temporaryId?: string): Values | null {
  if (selection.size === 0) return null;
  const sent: Values = Object.assign(Object.create(null), ...INPUTS.map((name) => args[name]), args);
  const id = sent.id ?? (args.where as Values | null | undefined)?.id;
  const value: Values = {};
  for (const [key, field] of selection) {
    const isPlain = field.name !== '__typename' && field.selection.size + Object.keys(field.args).length === 0;
    const echo = field.name === 'id' ? id : sent[field.name];
    value[key] = isPlain && isScalar(echo) ? (echo ?? null) : null;
  }
  if (selection.get('id')?.name === 'id') value.id ??= temporaryId ?? null;
  return value;
}

/** Only the first field gets the temporary id, since a write has one and `serverId` looks there. */
async function queuedResponse({ id, body }: ListedWrite): Promise<Response | undefined> {
  const request = await new Response(body as BodyInit | null).json().catch(() => null);
  const fields = typeof request?.query === 'string' ? [...mutationSelection(request)] : [];
  if (fields.length === 0) return undefined;
  const data = Object.fromEntries(fields.map(([key, field], i) => [key, expectedValue(field, i ? undefined : id)]));
  const result = { data, extensions: { outbox: { queued: true, id } } };
  return jsonResponse(result);
}

/** Routes for the GraphQL endpoint at a path or an absolute URL. */
export function graphql(path: string): Route[] {
  return [{ prefix: path, serverId: '/data/*/id', classify, queuedResponse }];
}
