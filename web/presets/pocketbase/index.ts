/** The preset for a PocketBase server. */

import type { Route } from '../../protocol/config.js';
import { changes, queuedResponse } from './changes.js';
import { matches } from './filter.js';
import { read } from './read.js';
import { repeatable } from './repeat.js';
import { sender } from './send.js';
import { isPage } from './session.js';
import { isRecordWrite } from './steps.js';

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
