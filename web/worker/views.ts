/** Puts together what a page is told of a collection. */

import type { CollectionView, Json, JsonRecord, WatchedRecord } from '../protocol/index.js';

/** A view as Go sends it, with its data as text. A record of a list is null, or the whole entry is just its id. */
export interface PackedView extends Omit<CollectionView, 'data' | 'records'> {
  data: { body: string | null; listAt: string };
  records: (string | WatchedRecord<JsonRecord | null>)[];
}

/** `records` shares its objects with `data`, so `postMessage` copies each once. */
export function unpackView(view: PackedView): CollectionView {
  const data = parseOrNull(view.data.body);
  const list = follow(data, view.data.listAt) as JsonRecord[] | undefined;
  const records: WatchedRecord[] = [];
  for (const [i, entry] of view.records.entries()) {
    const isPlain = typeof entry === 'string';
    const record = (!isPlain && entry.record) || list?.[i];
    if (record) records.push(isPlain ? { id: entry, record, state: 'synced', writes: [] } : { ...entry, record });
  }
  return { ...view, data, records };
}

function parseOrNull(text: string | null): Json {
  try {
    return JSON.parse(text ?? 'null');
  } catch {
    return null;
  }
}

/** Follows a JSON Pointer. */
function follow(value: Json, pointer: string): Json | undefined {
  const steps = pointer.split('/').slice(1);
  const names = steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  return names.reduce<Json | undefined>((at, name) => (at as JsonRecord | undefined)?.[name], value);
}
