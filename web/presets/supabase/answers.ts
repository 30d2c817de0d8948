/** Reads and makes the answers of Supabase's services. */

import { jsonResponse } from '../json.js';

export interface SupabaseError {
  code?: string;
  message?: string;
  details?: string | null;
  /** Storage's true status. */
  statusCode?: string;
}

/** Empty for a success. The response stays unread. */
export async function errorOf(response: Response): Promise<SupabaseError> {
  if (response.ok) return {};
  const copy = response.clone();
  return (await copy.json().catch(() => null)) ?? {};
}

/**
 * The failure of a queued write that the server took, though it changed nothing. If a delete may have arrived before
 * and has left nothing, this is a 404, which the outbox takes for a delivery if that earlier attempt probably did arrive.
 */
export function matchedNothing(what: 'row' | 'file', mayBeDeleted: boolean): Response {
  const message = `It matched no ${what}. The ${what} is gone, or a policy does not let this user change it.`;
  return jsonResponse({ message }, mayBeDeleted ? 404 : 406, { 'outbox-error': message });
}

/** Whether an `Accept` header is that of `single()`. */
export const wantsOneRow = (accept?: string | null): boolean => !!accept?.includes('vnd.pgrst.object');

/** Reads from the server with a write's credentials. */
export function readAs(write: Request, url: string | URL, method = 'GET'): Promise<Response> {
  const headers = new Headers(write.headers);
  const schema = headers.get('content-profile');
  if (schema) headers.set('accept-profile', schema);
  for (const name of ['accept', 'prefer', 'content-type', 'content-profile', 'x-upsert']) headers.delete(name);
  return fetch(url, { method, headers, credentials: write.credentials, cache: 'no-store', signal: write.signal });
}

/** Throws if a read was not really answered, so that the attempt counts as unanswered and is made again. */
export function requireAnswer(response: Response): Response {
  if (response.status >= 500 || response.status === 429) throw new Error(`Reading back gave ${response.status}`);
  return response;
}
