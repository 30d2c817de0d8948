/** The preset for a Supabase project. */

import type { HookWrite, Route, Target } from '../../protocol/config.js';
import type { AttemptOutcome } from '../../protocol/write.js';
import { errorOf } from './answers.js';
import { matches } from './filters.js';
import { read } from './reads.js';
import { changedNothing, repeatable, send } from './send.js';
import { storage } from './storage.js';
import { changes, queuedResponse } from './unsent.js';

async function classify(response: Response, write: HookWrite): Promise<AttemptOutcome | undefined> {
  if (changedNothing(response, write)) return 'reject';
  // PostgREST answers 401 when a guest lacks a privilege. No later token would change that.
  return response.status === 401 && (await errorOf(response)).code === '42501' ? 'reject' : undefined;
}

/** `rollback()` and `explain()` are questions about a write. */
const isTrial = ({ headers }: Target): boolean =>
  /tx=rollback|pgrst\.plan/.test(`${headers.get('prefer')} ${headers.get('accept')}`);

/** Routes for the project at a URL. Only the tables of `schema` can be read offline, since answers are kept by URL. */
export function supabase(url: string, { schema = 'public' }: { schema?: string } = {}): Route[] {
  const base = url.replace(/\/+$/, '');
  const postgrest = { idempotencyHeader: false, exclude: isTrial, classify } as const;
  const isInSchema = (profile?: string | null) => (profile ?? schema) === schema;
  return [
    { ...postgrest, prefix: `${base}/rest/v1/rpc/`, queuedResponse: () => new Response(null, { status: 202 }) },
    {
      ...postgrest,
      prefix: `${base}/rest/v1/`,
      collections: [{ path: ':table', matches }],
      send,
      repeatable,
      queuedResponse,
      changes: (write, response) => (isInSchema(write.headers['content-profile']) ? changes(write, response) : []),
      read: (request, next) =>
        isInSchema(request.headers.get('accept-profile')) ? read(request, next) : fetch(request),
    },
    storage(`${base}/storage/v1/object/`),
    // A sign-out is never stored. The outbox has to see it, to drop the user's kept answers.
    { prefix: `${base}/auth/v1/logout` },
  ];
}
