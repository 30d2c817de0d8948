// A Supabase project on loopback, and an app on another origin that uses it as docs/recipes/supabase.md says.
// PostgreSQL and its row-level security are real. PostgREST, Auth and Storage are stand-ins.
//
//   const rig = await startSupabase(t);
//   const page = await rig.open(profile);        // `supabase` and `auth` are globals in it
//   rig.api.down = true;                         // `api` and `app` are Sites
//   rig.losesFirstAnswers = true;                // each write's first success is cut off after the commit
//   rig.auth.expireTokens();
//   await rig.rows('select text from notes');    // as the superuser

import { readFile } from 'node:fs/promises';
import { openPage } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { Auth } from './supabase/auth.js';
import { startPostgres } from './supabase/postgres.js';
import { answerRest } from './supabase/rest.js';
import { answerStorage } from './supabase/storage.js';

const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
const recipe = await read('../../docs/recipes/supabase.md');
const [worker, register, expiredSessionClient] = [...recipe.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
const plainClient = 'const supabase = createClient(url, anonKey); const { auth } = supabase;';
const sdk = await read('node_modules/@supabase/supabase-js/dist/umd/supabase.js');

class Rig {
  losesFirstAnswers = false;
  #lost = new Set();

  constructor(pool, api, app) {
    Object.assign(this, { pool, api, app, auth: new Auth(api.url) });
    api.rule = (arrival) => this.#answer(arrival);
  }

  /** Each row is an array. */
  async rows(text) {
    return (await this.pool.query({ text, rowMode: 'array' })).rows;
  }

  /**
   * @param options.outbox false registers no worker
   * @param options.pageCode true makes the client with the recipe's code for expired sessions
   */
  async open(profile, { outbox = true, pageCode = false } = {}) {
    const page = await openPage({ after() {} }, profile, this.app.url);
    if (outbox) {
      await page.evaluate(`(async () => { ${register}; await navigator.serviceWorker.ready; })()`);
      if (await page.evaluate(() => !navigator.serviceWorker.controller)) await page.reload();
    }
    await page.evaluate(`(() => {
      ${sdk};
      const { createClient } = supabase, url = '${this.api.url}', anonKey = '${this.auth.anonKey}';
      { ${pageCode ? expiredSessionClient : plainClient}; Object.assign(window, { supabase, auth }); }
    })()`);
    return page;
  }

  async #answer(arrival) {
    const { method, path, headers, bytes, text } = arrival;
    if (method === 'OPTIONS') return { status: 204, body: '' };
    if (headers.apikey !== this.auth.anonKey) return { status: 401, json: { message: 'No API key found in request' } };
    const request = { method, headers, bytes, text, url: new URL(path, this.api.url) };
    if (path.startsWith('/auth/')) return this.auth.answer(request);
    if (path.startsWith('/functions/')) return { status: 200, json: {} };

    const service = path.startsWith('/rest/') ? answerRest : answerStorage;
    const answer = await service(this.pool, this.auth.claimsOf(headers.authorization), request);
    const write = `${method} ${path} ${text}`;
    const isSuccess = method !== 'GET' && method !== 'HEAD' && answer.status < 300;
    if (!this.losesFirstAnswers || !isSuccess || this.#lost.has(write)) return answer;
    this.#lost.add(write);
    return { ...answer, cut: true };
  }
}

/** Everything stops when `t` ends. */
export async function startSupabase(t) {
  const pool = await startPostgres(t);
  await pool.query(await read('supabase/schema.sql'));
  const cors = { 'Access-Control-Expose-Headers': 'Content-Range', 'Access-Control-Max-Age': '3600' };
  const api = await Site.start(t, { cors, honoursKeys: false });
  const app = await Site.start(t, { files: { '/sw.js': worker.replace('https://abc.supabase.co', api.url) } });
  return new Rig(pool, api, app);
}
