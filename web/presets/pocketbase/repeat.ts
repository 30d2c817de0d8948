/** Says which PocketBase writes may be sent twice, and recognises the refusal of one that has already arrived. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { HookWrite } from '../../protocol/config.js';
import type { Json } from '../../protocol/write.js';
import { shownFields, successResponse } from './changes.js';
import { storedValue } from './filter.js';
import { isOperator, type Plan, planOf, recordUrl, type Step } from './steps.js';

/** The first step that the server refused, and its errors by field. */
export interface Refusal {
  step: Step | undefined;
  message: string;
  errors: Record<string, { code?: string }>;
}

export async function readRefusal({ isBatch, steps }: Plan, response: Response): Promise<Refusal> {
  const body = await response
    .clone()
    .json()
    .catch(() => null);
  const index = isBatch ? Object.keys(body?.data?.requests ?? {})[0] : 0;
  const error = isBatch ? body?.data?.requests?.[index ?? '']?.response : body;
  return { step: steps[Number(index)], message: String(error?.message), errors: error?.data ?? {} };
}

/** The second code is for an id field with a pattern of the app's own. */
export const isIdTaken = ({ errors }: Refusal): boolean =>
  ['validation_not_unique', 'validation_pk_invalid'].includes(errors.id?.code ?? '');

const stepsOfRecord = (steps: Step[], step: Step): Step[] =>
  steps.filter((other) => recordUrl(other) === recordUrl(step));

/** The creates whose records outlast the write. Any of them makes a repeat fail as a whole. */
const lastingCreates = (steps: Step[]): Step[] =>
  steps.filter((step) => step.method === 'POST' && stepsOfRecord(steps, step).at(-1)?.method !== 'DELETE');

const hasOperator = ({ fields, files }: Step): boolean => Object.keys({ ...fields, ...files }).some(isOperator);

export async function repeatable(write: HookWrite): Promise<boolean> {
  const steps = (await planOf(write))?.steps;
  return steps !== undefined && (lastingCreates(steps).length > 0 || !steps.some(hasOperator));
}

/** PocketBase casts each value to its field's type. */
const comparable = (value: Json | undefined): string => String(storedValue(value) || '');

/** Whether a record is as the write would leave it. Null is one that is not there. */
function isAsWritten(steps: Step[], step: Step, record: JsonRecord | null): boolean {
  const own = stepsOfRecord(steps, step);
  if (own.at(-1)?.method === 'DELETE' || !record) return own.at(-1)?.method === 'DELETE' && !record;
  const fields: JsonRecord = Object.assign({}, ...own.map((other) => other.fields));
  return Object.keys(fields).every(
    (name) => !(name in record) || comparable(record[name]) === comparable(fields[name]),
  );
}

/** Null if the user can see no such record. */
async function readBack(step: Step, request: Request): Promise<JsonRecord | null> {
  const headers = new Headers(request.headers);
  headers.delete('content-type');
  const response = await fetch(recordUrl(step) + step.search, { headers, cache: 'no-store' });
  if ([400, 403, 404].includes(response.status)) return null;
  if (!response.ok) throw new Error(`Reading the record back gave ${response.status}.`);
  return response.json();
}

/** Gives the answer that was lost, if the records show that the refused write has arrived before. */
export async function lostAnswer(
  plan: Plan,
  refusal: Refusal,
  request: Request,
  write: HookWrite,
): Promise<Response | undefined> {
  const { steps } = plan;
  // No other write has a derived id. A browser may repeat a request by itself, so this holds on a first attempt too.
  const isProven = refusal.step?.hasDerivedId && isIdTaken(refusal);
  const creates = lastingCreates(steps);
  const failsIfRepeated = creates.length > 0 || (plan.isBatch && steps.some(({ method }) => method === 'DELETE'));
  if (!isProven && !(write.maybeApplied && failsIfRepeated)) return undefined;

  const records = await Promise.all(steps.map((step) => readBack(step, request)));
  const witnesses = creates.length > 0 ? creates : steps;
  const hasArrived =
    isProven ||
    steps.some((step, i) => step.hasDerivedId && records[i]) ||
    steps.every((step, i) => !witnesses.includes(step) || isAsWritten(steps, step, records[i] ?? null));
  if (!hasArrived) return undefined;
  return successResponse(
    plan,
    steps.map((step, i) => records[i] ?? shownFields(step, write)),
  );
}
