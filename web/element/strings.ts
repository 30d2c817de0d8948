/** Every word that the indicator shows. */

import type { FailureReason, Json, ListedWrite, QueueStatus, WriteSummary } from '../protocol/index.js';
import { capitalize, formatBytes, formatNumber, formatTime, toWords } from './format.js';
import { singular, subjectOf, type WriteSubject } from './subject.js';
import type { Problem } from './summary.js';

type Version = 'mine' | 'theirs' | 'merged';

export interface IndicatorStrings {
  /** The accessible name of the whole. */
  label: string;
  starting: string;
  /** `register` failed, so writes are not protected. */
  unavailable: string;
  synced: string;
  /** Stands in for `synced` while a problem is shown. */
  nothingToSend: string;
  /** Nobody is signed in, so the writes of the last account are out of sight. */
  signedOut: string;
  waiting: (count: number) => string;
  syncing: (count: number) => string;
  /** Failed and conflicting writes. */
  attention: (count: number) => string;
  /** The cause is `token` only when the user must sign in. */
  waitingFor: (cause: NonNullable<QueueStatus['waitingFor']>) => string;
  /** A token is being refreshed, and the user need do nothing. */
  refreshing: string;
  /** The name of a write. `subject` is missing where the write's body has not been read. */
  describe: (write: WriteSummary, subject?: WriteSubject) => string;
  time: (timestamp: number) => string;
  size: (bytes: number) => string;
  sending: (name: string) => string;
  progress: (sentBytes: number, totalBytes: number) => string;
  /** What is said under a write in the list, by its state. */
  states: Partial<Record<ListedWrite['state'], string>>;
  /** Stands in for `states.failed`, by the reason. */
  failures: Partial<Record<FailureReason, string>>;
  /** Picks from those two. */
  state(write: ListedWrite): string;
  /** The server's own words about a failure. Return '' to hide them. */
  explanation: (text: string) => string;
  /** What went wrong outside any one row. */
  problem: (kind: Problem['kind']) => string;
  /** Unfolds the technical cause. */
  cause: string;
  /** A technical cause, which comes in English. Return '' to hide it. */
  error: (message: string) => string;
  /** The button for the next page, and the end of a list that is cut short. */
  more: (count: number) => string;
  previous: string;
  /** The accessible name of the page number. */
  page: string;
  pageCount: (count: number) => string;
  details: string;
  close: string;
  sync: string;
  retry: string;
  retryAll: string;
  /** How many failed writes "Retry all" has left alone. */
  notRetried: (count: number) => string;
  save: string;
  saved: (fileName: string) => string;
  /** "Retry all" or "Save a copy" is under way. */
  working: string;
  /** Offered for an `unconfirmed` write, which the user may have found on the server. */
  arrived: string;
  discard: string;
  discardQuestion: (dependants: number) => string;
  /** Comes before that question if an attempt may have been applied, and the server has not refused the write. */
  mayHaveArrived: string;
  confirmDiscard: string;
  keep: string;
  compare: string;
  version: (version: Version) => string;
  keepVersion: (version: Version) => string;
  /** The server could not be asked for its version. */
  staleVersion: string;
  /** These two stand in for a version that has no record. */
  deleted: string;
  unknown: string;
  /** A member of a record in a comparison, and its value. */
  field: (name: string) => string;
  value: (value: Json, field: string) => string;
  cancel: string;
}

const changes = (count: number, kind = '') => `${formatNumber(count)} ${kind}${count === 1 ? 'change' : 'changes'}`;
const need = (count: number) => (count === 1 ? 'needs' : 'need');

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
  conflict: 'This clashes with a change that was made elsewhere.',
  failed: 'This could not be sent.',
};

const failures: Partial<Record<FailureReason, string>> = {
  rejected: 'The server did not accept this.',
  'max-retries': 'This could not be sent, even after several tries.',
  'auth-failed': 'This was made under another sign-in.',
  'dependency-failed': 'This needs an earlier change that was not sent.',
  expired: 'This waited too long to be sent.',
  unconfirmed: 'This may or may not have arrived. Check before you retry, or it could be saved twice.',
  unreadable: 'This was damaged on this device, and cannot be sent.',
};

const problems = {
  unavailable: 'Changes that you make without a connection may be lost.',
  action: 'That did not work. Please try again.',
  sending: 'The last try did not work. Your changes are kept, and will be sent again.',
  pull: 'Updates from the server could not be fetched.',
};

function nameOf({ action, name }: WriteSubject): string {
  if (action === 'upload') return name ? `Upload of ${name}` : 'File upload';
  if (action === 'operation') return capitalize(toWords(name));
  return `${{ create: 'New', update: 'Change to', delete: 'Deletion of' }[action]} ${singular(name) || 'item'}`;
}

function valueInWords(value: Json): string {
  if (typeof value === 'boolean') return value ? 'Yes' : 'No';
  if (value === null || typeof value !== 'object') return `${value ?? ''}` || '(empty)';
  const members = Array.isArray(value)
    ? value.map(valueInWords)
    : Object.entries(value).map(([name, member]) => `${toWords(name)}: ${valueInWords(member)}`);
  return members.join(', ') || '(empty)';
}

export const defaultStrings: IndicatorStrings = {
  label: 'Sync status',
  starting: 'Checking for changes…',
  unavailable: 'Offline saving is unavailable',
  synced: 'All changes synced',
  nothingToSend: 'Nothing to send',
  signedOut: 'Not signed in',
  waiting: (count) => `${changes(count)} waiting`,
  syncing: (count) => `Syncing ${changes(count)}`,
  attention: (count) => `${changes(count)} ${need(count)} attention`,
  waitingFor: (cause) => causes[cause],
  refreshing: 'Reconnecting',
  describe: (write, subject) => write.kind ?? nameOf(subject ?? subjectOf(write)),
  time: formatTime,
  size: formatBytes,
  sending: (name) => `Sending: ${name}`,
  progress: (sent, total) => `${formatBytes(sent)} of ${formatBytes(total)}`,
  states,
  failures,
  state({ state, reason }) {
    return (state === 'failed' && reason && this.failures[reason]) || (this.states[state] ?? '');
  },
  explanation: (text) => `The server says: “${text}”`,
  problem: (kind) => problems[kind],
  cause: 'Technical details',
  error: (message) => message,
  more: (count) => `${formatNumber(count)} more`,
  previous: 'Previous',
  page: 'Page',
  pageCount: (count) => `of ${formatNumber(count)}`,
  details: 'Details',
  close: 'Close',
  sync: 'Sync',
  retry: 'Retry',
  retryAll: 'Retry all',
  notRetried: (count) =>
    `${changes(count)} ${need(count)} your decision, and ${count === 1 ? 'was' : 'were'} left out.`,
  save: 'Save a copy',
  saved: (fileName) => `Look for ${fileName} in your downloads.`,
  working: 'One moment…',
  arrived: 'It arrived',
  discard: 'Discard',
  discardQuestion: (count) =>
    count > 0
      ? `Discard this, and ${changes(count, 'other ')} that ${need(count)} it? That cannot be undone.`
      : 'Discard this? That cannot be undone.',
  mayHaveArrived: 'The server may already have this, and would keep it.',
  confirmDiscard: 'Discard for good',
  keep: 'Keep',
  compare: 'Compare versions',
  version: (version) => ({ mine: 'Your version', theirs: 'Their version', merged: 'Both together' })[version],
  keepVersion: (version) => ({ mine: 'Keep mine', theirs: 'Keep theirs', merged: 'Keep both' })[version],
  staleVersion: 'The server could not be reached, so their version may be out of date.',
  deleted: 'Deleted',
  unknown: 'Not known',
  field: (name) => capitalize(toWords(name)),
  value: valueInWords,
  cancel: 'Cancel',
};

export const withDefaults = (strings?: Partial<IndicatorStrings>): IndicatorStrings => ({
  ...defaultStrings,
  ...strings,
  states: { ...states, ...strings?.states },
  failures: { ...failures, ...strings?.failures },
});
