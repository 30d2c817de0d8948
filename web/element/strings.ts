/** Every word that the indicator shows. */

import type { FailureReason, ListedWrite, QueueStatus, WriteSummary } from '../protocol/index.js';

export interface IndicatorStrings {
  /** The accessible name of the whole. */
  label: string;
  starting: string;
  /** `register` failed, so writes are not protected. */
  unavailable: string;
  synced: string;
  /** Nobody is signed in, so the writes of the last account are out of sight. */
  signedOut: string;
  waiting: (count: number) => string;
  syncing: (count: number) => string;
  /** Failed and conflicting writes. */
  attention: (count: number) => string;
  waitingFor: (cause: NonNullable<QueueStatus['waitingFor']>) => string;
  /** The name of a write. */
  describe: (write: WriteSummary) => string;
  sending: (name: string) => string;
  progress: (sentBytes: number, totalBytes: number) => string;
  /** What is said under a write in the list. */
  state: (write: ListedWrite) => string;
  /** An error, which comes in English. Return '' to hide it. */
  error: (message: string) => string;
  more: (count: number) => string;
  details: string;
  sync: string;
  retry: string;
  /** Offered for an `unconfirmed` write, which the user may have found on the server. */
  arrived: string;
  discard: string;
  confirmDiscard: string;
  keep: string;
}

const changes = (count: number) => `${count.toLocaleString('en')} ${count === 1 ? 'change' : 'changes'}`;

function bytes(count: number): string {
  const power = Math.min(3, Math.floor(Math.log10(count || 1) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

const causes = {
  network: 'Waiting for a connection',
  token: 'Waiting for you to sign in',
  server: 'Waiting for the server',
  resume: 'Sync is paused',
};

const states = {
  queued: 'Waiting',
  blocked: 'Waiting for an earlier change',
  running: 'Sending',
  done: 'Sent',
  conflict: 'Conflict: it was also changed elsewhere',
  failed: 'Failed',
};

const failures: Partial<Record<FailureReason, string>> = {
  rejected: 'the server refused it',
  'max-retries': 'it was tried too many times',
  'auth-failed': 'it was made under another sign-in',
  'dependency-failed': 'a change that it needs was not sent',
  expired: 'it waited too long',
  unconfirmed: 'it may or may not have arrived',
  unreadable: 'it could not be read',
};

export const defaultStrings: IndicatorStrings = {
  label: 'Sync status',
  starting: 'Checking for changes…',
  unavailable: 'Offline saving is unavailable',
  synced: 'All changes synced',
  signedOut: 'Not signed in',
  waiting: (count) => `${changes(count)} waiting`,
  syncing: (count) => `Syncing ${changes(count)}`,
  attention: (count) => `${changes(count)} ${count === 1 ? 'needs' : 'need'} attention`,
  waitingFor: (cause) => causes[cause],
  describe: ({ kind, method, url }) => kind ?? `${method} ${pathOf(url)}`,
  sending: (name) => `Sending ${name}`,
  progress: (sent, total) => `${bytes(sent)} of ${bytes(total)}`,
  state: ({ state, reason }) => {
    const why = state === 'failed' && reason && failures[reason];
    return why ? `${states.failed}: ${why}` : states[state];
  },
  error: (message) => message,
  more: (count) => `and ${count.toLocaleString('en')} more`,
  details: 'Details',
  sync: 'Sync',
  retry: 'Retry',
  arrived: 'It arrived',
  discard: 'Discard',
  confirmDiscard: 'Discard for good',
  keep: 'Keep',
};

function pathOf(url: string): string {
  try {
    return new URL(url).pathname;
  } catch {
    return url;
  }
}
