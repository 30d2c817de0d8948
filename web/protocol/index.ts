export type * from './collections.js';
export type * from './config.js';
export type * from './events.js';
export type * from './messages.js';
export type * from './write.js';
