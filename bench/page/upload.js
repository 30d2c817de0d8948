// @ts-check
// The page's part in a large upload. Times are in milliseconds.

import { expect } from './checks.js';
import { time } from './time.js';
import { ask } from './transports.js';

/** @typedef {{ url: string, token: string }} Tus */

/** The outbox's default. */
const chunkBytes = 4 * 2 ** 20;

let file = new Blob();
let fileDigest = '';
let uploadUrl = '';

/** @param {Response} response */
async function digest(response) {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', await response.arrayBuffer())).join();
}

/** Random bytes, which compress as badly as a video's. @param {number} mebibytes */
export async function prepareFile(mebibytes) {
  const parts = Array.from({ length: mebibytes * 16 }, () => crypto.getRandomValues(new Uint8Array(2 ** 16)));
  file = new Blob(parts, { type: 'video/mp4' });
  fileDigest = await digest(new Response(file));
}

/** @param {Tus} tus */
export function storeFile({ url, token }) {
  return time(async () => {
    const response = await fetch(url, { method: 'POST', headers: { authorization: `Bearer ${token}` }, body: file });
    await response.text();
    expect(response.status, 202, 'The answer to the file');
  });
}

/** Creation, then each chunk in turn, with no worker and no storage. @param {Tus} tus */
export function uploadFile({ url, token }) {
  const common = { authorization: `Bearer ${token}`, 'tus-resumable': '1.0.0' };
  return time(async () => {
    const created = await fetch(url, { method: 'POST', headers: { ...common, 'upload-length': `${file.size}` } });
    expect(created.status, 201, 'The answer to the creation');
    uploadUrl = created.headers.get('location') ?? '';
    for (let offset = 0; offset < file.size; offset += chunkBytes) {
      const headers = { ...common, 'content-type': 'application/offset+octet-stream', 'upload-offset': `${offset}` };
      const body = file.slice(offset, offset + chunkBytes);
      expect((await fetch(uploadUrl, { method: 'PATCH', headers, body })).status, 204, 'The answer to a chunk');
    }
  });
}

/** Reads the file back from the worker. */
export async function checkFileStored() {
  const { requests } = await ask('GET_QUEUED_REQUESTS', { withBody: true });
  expect(await digest(new Response(requests.at(-1)?.body)), fileDigest, "The stored file's digest");
}

/** Reads the file back from the server. @param {Tus} tus @param {'outbox' | 'page'} sender */
export async function checkFileArrived({ url, token }, sender) {
  if (sender === 'outbox') {
    const outcome = (await ask('GET_OUTCOMES', {})).outcomes.at(-1);
    if (outcome?.type !== 'REQUEST_SYNCED') throw new Error(`The upload came to ${JSON.stringify(outcome)}`);
    uploadUrl = `${url}/${outcome.serverId}`;
  }
  const response = await fetch(uploadUrl, { headers: { authorization: `Bearer ${token}` }, cache: 'no-store' });
  expect(await digest(response), fileDigest, "The uploaded file's digest");
}
