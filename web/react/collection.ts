import { useEffect, useState } from 'react';
import { type CollectionView, type JsonRecord, swManager } from '../client/index.js';

export interface UsedCollection<T> extends CollectionView<T> {
  /** Nothing is known of the URL yet. */
  loading: boolean;
}

const loading = { data: null, records: [], deleted: [], keptAt: null, error: null, loading: true };

/** The answer of a collection's list or record, with the undelivered writes applied. A null URL watches nothing. */
export function useCollection<T = JsonRecord>(url: string | URL | null): UsedCollection<T> {
  const href = url && String(url);
  const [latest, setLatest] = useState<{ href: string; view: UsedCollection<T> }>();
  useEffect(() => {
    return href
      ? swManager.watch<T>(href, (view) => setLatest({ href, view: { ...view, loading: false } }))
      : undefined;
  }, [href]);
  return latest?.href === href ? latest.view : loading;
}
