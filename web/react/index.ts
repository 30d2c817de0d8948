'use client';

/** The outbox for React: hooks and the indicator. */

import { createElement, type HTMLAttributes, type ReactElement, useCallback, useSyncExternalStore } from 'react';
import '../element/index.js';
import type { IndicatorStrings, SyncQueueIndicatorElement } from '../element/index.js';
import { getSnapshot, initial, type SyncStatus, subscribe } from './store.js';

export { type UsedCollection, useCollection } from './collection.js';
export type { SyncStatus };

export function useSyncStatus(): SyncStatus {
  return useSyncExternalStore(subscribe, getSnapshot, () => initial);
}

export interface SyncQueueIndicatorProps extends Omit<HTMLAttributes<HTMLElement>, 'children'> {
  /** A card in the page's flow, in place of the pill in the corner. */
  inline?: boolean;
  strings?: Partial<IndicatorStrings>;
}

export function SyncQueueIndicator({ inline, strings, className, ...rest }: SyncQueueIndicatorProps): ReactElement {
  // React 18 gives a custom element no properties, and does not turn `className` into `class`.
  const ref = useCallback(
    (element: SyncQueueIndicatorElement | null) => {
      if (element) element.strings = strings;
    },
    [strings],
  );
  // React 18 would write `inline="false"`, which counts as set.
  const attributes = { ...rest, class: className, inline: inline ? '' : undefined };
  // The element sets its own `state` attribute, which the server's HTML does not have.
  return createElement('sync-queue-indicator', { ...attributes, ref, suppressHydrationWarning: true });
}
