// @ts-check
// The rows in the order of docs/performance.md.

import { backlog } from './backlog.js';
import { browsers } from './browsers.js';
import { reading } from './collections.js';
import { days } from './day.js';
import { interfaces } from './interfaces.js';
import { scaling } from './scaling.js';
import { online, sending } from './sending.js';
import { size } from './size.js';
import { slow } from './slow.js';
import { cold, starting } from './starting.js';
import { storing } from './storing.js';
import { tasks } from './tasks.js';
import { upload } from './upload.js';

export const sections = {
  'The main figures': [...days, ...storing, sending, cold, size],
  'A slow CPU': slow,
  'Online, and other ways of sending': [...online, ...starting, upload],
  Collections: [...tasks, ...reading],
  'A large outbox': [...scaling, ...backlog],
  'Other interfaces': [...interfaces, ...browsers],
};
