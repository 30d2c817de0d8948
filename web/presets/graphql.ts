/** The preset for a GraphQL endpoint. */

import type { Route } from '../protocol/config.js';
import type { AttemptOutcome, ListedWrite } from '../protocol/write.js';
import { mutationSelection, type Selection } from './selection.js';

interface Result {
  data?: Record<string, unknown> | null;
  errors?: { extensions?: { code?: string } }[];
}

async function classify(response: Response): Promise<AttemptOutcome | undefined> {
  const result: Result | null = await response.json().catch(() => null);
  if (!Array.isArray(result?.errors) || result.errors.length === 0) return undefined;
  // A mutation that has partly run must not be sent again.
  const hasRun = Object.entries(result.data ?? {}).some(([name, value]) => name !== '__typename' && value !== null);
  if (hasRun) return 'reject';
  if (result.errors.some((error) => error.extensions?.code === 'UNAUTHENTICATED')) return 'auth';
  return response.ok ? 'reject' : undefined;
}

const nulls = (fields: Selection): Record<string, unknown> =>
  Object.fromEntries([...fields.keys()].map((name) => [name, null]));

/** Only the first field gets the temporary id, since a write has one and `serverId` looks there. */
function queuedResponse(write: ListedWrite): Response {
  const { query, operationName } = JSON.parse(String(write.body));
  const fields = mutationSelection(query, operationName);
  const data = nulls(fields);
  const [first] = fields;
  if (first?.[1]) data[first[0]] = { ...nulls(first[1]), id: write.id };
  const result = { data, extensions: { outbox: { queued: true, id: write.id } } };
  return new Response(JSON.stringify(result), { headers: { 'content-type': 'application/json' } });
}

/** Routes for the GraphQL endpoint at a path or an absolute URL. */
export function graphql(path: string): Route[] {
  return [{ prefix: path, serverId: '/data/*/id', classify, queuedResponse }];
}
