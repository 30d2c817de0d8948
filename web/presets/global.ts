/** outbox-presets.js, for `importScripts` after outbox-sw.js. */

import * as presets from './index.js';

declare const Outbox: object;

Object.assign(Outbox, { presets });
