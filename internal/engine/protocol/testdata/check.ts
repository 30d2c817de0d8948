/** Compares Go's side of the protocol with TypeScript's. An error from tsc names what differs. */

import type * as TS from '../../../../web/protocol/index.js';
import type * as Go from './generated.js';

type None<Differences extends never> = Differences;
type OnOneSide<A, B> = Exclude<A, B> | Exclude<B, A>;
type Keys<T> = T extends unknown ? keyof T & string : never;
type Field<T, K> = T extends unknown ? T[K & keyof T] : never;
type Objects<T> = Exclude<Extract<T extends (infer Item)[] ? Item : T, object>, Blob>;
type OfType<T, Type> = Extract<T, { type: Type }>;

/** The paths of the fields, at any depth, that only one side has. Types that allow any name are not entered. */
type FieldsOnOneSide<G, T, Path extends string> = string extends Keys<T>
  ? never
  :
      | `${Path}.${OnOneSide<Keys<G>, Keys<T>>}`
      | {
          [K in Keys<G> & Keys<T>]: FieldsOnOneSide<Objects<Field<G, K>>, Objects<Field<T, K>>, `${Path}.${K}`>;
        }[Keys<G> & Keys<T>];

// Replies and events. The glue answers a ping itself, and the items of OUTCOMES are stored events.
type Sent = TS.OutboxEvent | TS.ErrorReply | Exclude<TS.Reply, { type: 'PONG' }>;
type SentFields<Type> = Type extends string
  ? FieldsOnOneSide<OfType<Go.Sent, Type>, OfType<Sent, Type>, Type>
  : never;

export type SentTypes = None<OnOneSide<Go.Sent['type'], Sent['type']>>;
export type SentNames = None<Exclude<SentFields<Sent['type']>, `OUTCOMES.outcomes.${string}`>>;
export type SentValues = None<Exclude<Go.Sent, Sent>['type']>;

// Messages. The glue handles two types itself, reads `url` and `body`, and adds `newId`.
type Handled = Exclude<TS.MessageType, 'OUTBOX_CLAIM' | 'OUTBOX_PING'>;
type GlueFields = `${'ENQUEUE' | 'RETRY_REQUEST'}.${'url' | 'body'}` | 'ENQUEUE.newId' | 'READ_COLLECTION.url';
type ReadFields<Type extends Handled, G = OfType<Go.Read, Type>, T = TS.Message<Type>> =
  | `${Type}.${Exclude<OnOneSide<Keys<G>, Keys<T>>, keyof TS.Envelope>}`
  | { [K in Keys<G> & Keys<T>]: NonNullable<Field<T, K>> extends Field<G, K> ? never : `${Type}.${K}` }[Keys<G> & Keys<T>];

export type MessageTypes = None<OnOneSide<Go.Read['type'], Handled>>;
export type MessageFields = None<Exclude<{ [Type in Handled]: ReadFields<Type> }[Handled], GlueFields>>;

// Reasons and codes. Two codes come only from the glue, when there is no engine.
export type QueuedReasons = None<OnOneSide<Go.QueuedReason, TS.QueuedReason>>;
export type FailureReasons = None<OnOneSide<Go.FailureReason, TS.FailureReason>>;
export type WaitingFor = None<OnOneSide<Go.WaitingFor | null, TS.QueueStatus['waitingFor']>>;
export type ErrorCodes = None<OnOneSide<Go.ErrorCode | 'engine-failed' | 'no-answer', TS.ErrorCode>>;
