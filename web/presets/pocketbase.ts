/** The preset for a PocketBase server. */

import type { Route } from '../protocol/config.js';
import { changes, queuedResponse } from './pocketbase-changes.js';
import { matches } from './pocketbase-filter.js';
import { read } from './pocketbase-read.js';
import { repeatable } from './pocketbase-repeat.js';
import { sender } from './pocketbase-send.js';
import { isPage } from './pocketbase-session.js';
import { isRecordWrite } from './pocketbase-steps.js';

/** Routes for the PocketBase server at the URL that the SDK is given. */
export function pocketbase(url: string): Route[] {
  const prefix = `${url.replace(/\/$/, '')}/api/`;
  return [
    {
      prefix,
      exclude: (target) => !isRecordWrite(target.url),
      idempotencyHeader: false,
      collections: [{ path: 'collections/:name/records', list: '/items', total: '/totalItems', matches }],
      send: sender(prefix),
      classify: (response) => (isPage(response) ? 'wait' : undefined),
      repeatable,
      changes,
      queuedResponse,
      read,
    },
  ];
}
