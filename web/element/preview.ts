/** Picks the text by which a user will know a write. */

import { FILE_NAME, type Field } from './fields.js';
import { shorten, toWords, UUID } from './format.js';

const MOST_CHARACTERS = 100;
const MOST_VALUES = 3;

const SECRET_NAME = /csrf|xsrf|token|secret|passw|pwd|nonce|signature|authoriz|api ?key|\b(pin|otp|cvc|cvv)\b/;
const ID_NAME = /\b(ids?|uuid|guid|pk|key|etag|rev|version|hash|typename)$/;
/** What forms and GraphQL send beside the user's own words. */
const PLUMBING_NAME = /^(method|utf8|commit|submit|next|query|operation name)$|(created|updated)( at)?$/;
const LEADING_NAME = /^(title|name|subject|text|label|summary)$/;
/** Dates for machines, data URLs, and runs of letters and digits such as ids and base64. */
const MACHINE_VALUE = /^(\d{4}-\d\d-\d\dT|data:|blob:|(?=\S*\d)[\w+/=.-]{15,}$)/;

/** Whether a field's name marks it as a secret, an id or plumbing. */
export const isTechnical = (name: string): boolean =>
  [SECRET_NAME, ID_NAME, PLUMBING_NAME].some((pattern) => pattern.test(toWords(name)));

export function previewOf(fields: Field[]): string {
  const readable = fields.filter(([name, value]) => {
    const start = String(value).trim().slice(0, 200);
    return start && name !== FILE_NAME && !isTechnical(name) && !MACHINE_VALUE.test(start) && start.replace(UUID, '');
  });
  const rank = ([name, value]: Field) => (LEADING_NAME.test(name) ? 0 : Number.isNaN(Number(value)) ? 1 : 2);
  const values = readable
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MOST_VALUES)
    // A number means nothing without its name.
    .map((field) => (rank(field) === 2 && field[0] ? `${toWords(field[0])}: ${field[1]}` : field[1]));
  return shorten(values.join(' · '), MOST_CHARACTERS);
}
