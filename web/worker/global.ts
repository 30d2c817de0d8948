/** outbox-sw.js, for `importScripts`. */

import { start } from './index.js';

Object.assign(globalThis, { Outbox: { start } });
