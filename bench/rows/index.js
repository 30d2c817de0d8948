// @ts-check

import { reading } from './collections.js';
import { days } from './day.js';
import { interfaces } from './interfaces.js';
import { scaling } from './scaling.js';
import { sending } from './sending.js';
import { starting } from './starting.js';
import { storing } from './storing.js';
import { upload } from './upload.js';

export const rows = [...days, ...storing, ...sending, ...starting, ...reading, ...scaling, upload, ...interfaces];
