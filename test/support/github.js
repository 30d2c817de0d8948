// A Site that stands in for api.github.com: its documented CORS and rate-limit rules, issues, and one file.

import { Site } from './site.js';

// Neither Idempotency-Key nor Retry-After is among them.
const CORS = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers':
    'Authorization, Content-Type, If-Match, If-Modified-Since, If-None-Match, If-Unmodified-Since, X-Requested-With',
  'Access-Control-Allow-Methods': 'GET, POST, PATCH, PUT, DELETE',
  'Access-Control-Expose-Headers': 'ETag, Link, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset',
  'Access-Control-Max-Age': '86400',
};

export const SECONDARY_LIMIT = {
  status: 403,
  headers: { 'retry-after': '60', 'x-ratelimit-remaining': '4000' },
  json: { message: 'You have exceeded a secondary rate limit.' },
};

/** @param reset in seconds since the epoch */
export const primaryLimit = (reset) => ({
  status: 403,
  headers: { 'x-ratelimit-limit': '5000', 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset },
  json: { message: 'API rate limit exceeded' },
});

export async function startGitHub(t, token) {
  const github = await Site.start(t, { cors: CORS });
  const shas = new Map(); // by branch
  let version = 0;
  github.rule = ({ method, path, headers, text }) => {
    if (method === 'OPTIONS') return 204;
    if (headers.authorization !== `Bearer ${token}`) return { status: 401, json: { message: 'Bad credentials' } };
    if (path.endsWith('/issues')) return { status: 201, json: { id: 900_001, number: 7 } };
    if (path.endsWith('/issues/7/comments')) return { status: 201, json: { id: 900_002 } };
    if (!path.includes('/contents/')) return { status: 404, json: { message: 'Not Found' } };
    const { sha, branch } = JSON.parse(text);
    if (sha !== (shas.get(branch) ?? 'sha0')) return { status: 409, json: { message: 'sha does not match' } };
    shas.set(branch, `sha${++version}`);
    return { status: 200, json: { content: { sha: shas.get(branch) } } };
  };
  return github;
}
