/** What a PocketBase write does to its records, and the answer that the SDK gets while it is queued. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { HookWrite, RecordChange } from '../../protocol/config.js';
import { jsonResponse } from '../json.js';
import { isOperator, type Plan, planOf, recordUrl, type Step } from './steps.js';

/** One step's answer, in the shape that a batch gives it. */
export interface Result {
  status: number;
  body: JsonRecord | null;
}

/** The fields that a step is known to set. Only the server knows what an operator does. */
export function shownFields(step: Step, write: HookWrite): JsonRecord {
  const given = Object.entries({ ...step.fields, ...step.files }).filter(([name]) => !isOperator(name));
  const now = new Date(write.timestamp).toISOString().replace('T', ' ');
  const defaults = step.method === 'PATCH' ? {} : { collectionName: step.collection, created: now, updated: now };
  return { ...(defaults as JsonRecord), ...Object.fromEntries(given), id: step.id };
}

/** PocketBase's answer to a write that has succeeded, given the record of each step. */
export function successResponse({ isBatch, steps }: Plan, records: JsonRecord[]): Response {
  const results = steps.map(
    ({ method }, i): Result =>
      method === 'DELETE' ? { status: 204, body: null } : { status: 200, body: records[i] ?? null },
  );
  if (isBatch) return jsonResponse(results);
  return results[0]?.body ? jsonResponse(results[0].body) : new Response(null, { status: 204 });
}

/** A write has one temporary id, which goes to its first create. A batch's other creates show their final ids at once. */
function withTemporaryId(steps: Step[], write: HookWrite): Step[] {
  const first = steps.find(({ method }) => method === 'POST');
  return steps.map((step) => (step === first && step.hasDerivedId ? { ...step, id: write.id } : step));
}

export async function changes(write: HookWrite, response?: Response): Promise<RecordChange[] | undefined> {
  const plan = write.method === 'DELETE' ? undefined : await planOf(write);
  if (!plan) return undefined;
  const answer = await response?.json().catch(() => undefined);
  const results: Partial<Result>[] | undefined = plan.isBatch ? answer : [{ body: answer }];
  return (response ? plan.steps : withTemporaryId(plan.steps, write)).map((step, i) => {
    const { method } = step;
    if (method === 'DELETE') return { method, url: recordUrl(step) };
    const saved = results?.[i]?.body;
    // With `?fields=`, the server's record may lack what was sent, even its id.
    const isWhole = saved?.id && !new URLSearchParams(step.search).has('fields');
    const record = isWhole ? saved : { ...shownFields(step, write), ...saved };
    return { method, url: method === 'POST' ? step.list : recordUrl(step), record };
  });
}

export async function queuedResponse(write: HookWrite, shown: JsonRecord[]): Promise<Response | undefined> {
  const plan = await planOf(write);
  if (!plan) return undefined;
  const records = withTemporaryId(plan.steps, write).map((step) => ({
    collectionName: step.collection,
    ...(shown.find(({ id }) => id === step.id) ?? shownFields(step, write)),
  }));
  return successResponse(plan, records);
}
