// A stand-in for Supabase Storage. Like the real one, it answers 400 to every refusal, with the true status in the body.

import { transaction } from './postgres.js';

const refusal = (statusCode, error, message) => ({ status: 400, json: { statusCode, error, message } });
const notFound = refusal('404', 'not_found', 'Object not found');

/** supabase-js sends a Blob as the one file of a form, in a field with no name. */
function fileOf({ headers, bytes }) {
  const boundary = headers['content-type']?.match(/^multipart\/form-data; boundary=(.*)/)?.[1];
  if (!boundary) return bytes;
  const start = bytes.indexOf('\r\n\r\n', bytes.indexOf('filename=')) + 4;
  return bytes.subarray(start, bytes.indexOf(`\r\n--${boundary}`, start));
}

async function useObjects(client, request) {
  const { method, headers, url } = request;
  const path = decodeURIComponent(url.pathname.replace('/storage/v1/object/', ''));
  const [, action, key] = path.match(/^(?:(list|sign|info)\/)?(.*)$/);
  const run = async (sql, ...values) => (await client.query(sql, values)).rows;
  const listed = `id, substr(key, strpos(key, '/') + 1) as name`;

  if (action === 'list') {
    return { json: await run(`select ${listed} from storage.objects where starts_with(key, $1)`, `${key}/`) };
  }
  if (method === 'DELETE') {
    const keys = JSON.parse(request.text).prefixes.map((name) => `${key}/${name}`);
    return { json: await run(`delete from storage.objects where key = any($1) returning ${listed}`, keys) };
  }
  if (action || method === 'GET' || method === 'HEAD') {
    const [found] = await run('select id, content from storage.objects where key = $1', key);
    if (!found) return notFound;
    if (action) return { json: action === 'info' ? { id: found.id } : { signedURL: `/object/sign/${key}?token=t` } };
    return { headers: { 'Content-Type': 'application/octet-stream' }, body: found.content };
  }
  const replaces = method === 'PUT' || headers['x-upsert'] === 'true';
  const insert = `insert into storage.objects (key, content) values ($1, $2)
    ${replaces ? 'on conflict (key) do update set content = $2' : ''} returning id`;
  const [{ id }] = await run(insert, key, fileOf(request));
  return { json: { Id: id, Key: key } };
}

export async function answerStorage(pool, claims, request) {
  if (!claims) return refusal('403', 'Unauthorized', '"exp" claim timestamp check failed');
  const answer = await transaction(pool, claims, (client) => useObjects(client, request)).catch((error) => {
    if (error.code === '23505') return refusal('409', 'Duplicate', 'The resource already exists');
    if (error.code === '42501') return refusal('403', 'Unauthorized', 'new row violates row-level security policy');
    throw error;
  });
  return { status: 200, ...answer };
}
