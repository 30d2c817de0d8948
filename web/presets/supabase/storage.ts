/** Uploads to Supabase Storage, and removals from it. */

import type { HookWrite, Route } from '../../protocol/config.js';
import type { AttemptOutcome } from '../../protocol/write.js';
import { jsonResponse } from '../json.js';
import { errorOf, matchedNothing, readAs, requireAnswer } from './answers.js';

const OBJECTS = '/storage/v1/object/';
const NOT_UPLOADS = ['sign', 'upload/sign', 'list', 'list-v2', 'move', 'copy'];

/** The bucket and the path. */
const keyOf = (url: string): string => decodeURIComponent(new URL(url).pathname.split(OBJECTS)[1] ?? '');

/** Storage answers 400 to nearly everything, a dead token included. The body tells them apart. */
async function classify(response: Response): Promise<AttemptOutcome | undefined> {
  const { code, statusCode = '', message = '' } = await errorOf(response);
  if (code === 'InvalidJWT' || /^(jwt |invalid signature|signature verification|"exp" claim)/i.test(message))
    return 'auth';
  if (statusCode === '409') return 'conflict';
  return /^(423|429|503|544)$/.test(statusCode) ? 'wait' : undefined;
}

/** supabase-js sends a Blob in a form, and other data as it is. */
async function fileOf(upload: Request): Promise<Blob> {
  if (!upload.headers.get('content-type')?.startsWith('multipart/form-data')) return upload.blob();
  return [...(await upload.formData()).values()].find((value) => typeof value !== 'string') ?? new Blob();
}

async function isStored(upload: Request): Promise<boolean> {
  const response = requireAnswer(await readAs(upload, upload.url));
  if (!response.ok) return false;
  const stored = new Uint8Array(await response.arrayBuffer());
  const sent = new Uint8Array(await (await fileOf(upload)).arrayBuffer());
  return sent.length === stored.length && sent.every((byte, index) => byte === stored[index]);
}

/** A repeat is refused as a duplicate. If the stored file is this very one, the earlier attempt has arrived. */
async function uploadAgain(request: Request): Promise<Response> {
  const response = await fetch(request.clone());
  if ((await errorOf(response)).statusCode !== '409' || !(await isStored(request))) return response;
  const info = requireAnswer(await readAs(request, request.url.replace(OBJECTS, `${OBJECTS}info/`)));
  return jsonResponse({ Id: (await info.json()).id, Key: keyOf(request.url) }, 200);
}

async function noFileIsLeft(removal: Request): Promise<boolean> {
  const { prefixes }: { prefixes: string[] } = await removal.json();
  for (const path of prefixes) {
    const url = `${removal.url}/${path.split('/').map(encodeURIComponent).join('/')}`;
    if (requireAnswer(await readAs(removal, url, 'HEAD')).ok) return false;
  }
  return true;
}

/** Storage reports success when a policy leaves nothing to remove. */
async function remove(request: Request, write: HookWrite): Promise<Response> {
  const response = await fetch(request.clone());
  if (!response.ok || (await response.clone().text()) !== '[]') return response;
  return matchedNothing('file', write.maybeApplied && (await noFileIsLeft(request)));
}

function send(request: Request, write: HookWrite | undefined): Promise<Response> {
  if (write?.queued && request.method === 'DELETE') return remove(request, write);
  return write?.maybeApplied && request.method === 'POST' ? uploadAgain(request) : fetch(request);
}

export const storage = (prefix: string): Route => ({
  prefix,
  exclude: NOT_UPLOADS.map((path) => prefix + path),
  idempotencyHeader: false,
  serverId: '/Id',
  send,
  classify,
  repeatable: () => true,
  queuedResponse: (write) =>
    jsonResponse(write.method === 'DELETE' ? [] : { Id: write.id, Key: keyOf(write.url) }, 202),
});
