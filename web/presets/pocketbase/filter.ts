/** Evaluates PocketBase's `filter` parameter on a record with unsent changes. What only the server can judge counts as true. */

import type { JsonRecord } from '../../protocol/collections.js';
import type { Json } from '../../protocol/write.js';

/** A quoted text, a comment, an operator, a word, or any other character. */
const token = /"(?:\\"|[^"])*"|'(?:\\'|[^'])*'|\/\/.*|&&|\|\||\??(?:[!<>]?=|!?~|[<>])|[\w@#.:-]+|\S/g;
const literals = new Map<string, Json>([
  ['true', true],
  ['false', false],
  ['null', null],
]);

/** Undefined for what is not known here, such as `@now`, `author.name` or a field that the server will fill in. */
function operandValue(word: string, record: JsonRecord): Json | undefined {
  const quote = word[0];
  if (quote === '"' || quote === "'") return word.slice(1, -1).replaceAll(`\\${quote}`, quote);
  if (/^-?\d+(\.\d+)?$/.test(word)) return Number(word);
  return Object.hasOwn(record, word) ? storedValue(record[word]) : literals.get(word);
}

/** PocketBase stores a date with a space in place of the T. */
export const storedValue = (value: Json | undefined): Json | undefined =>
  typeof value === 'string' ? value.replace(/^([\d-]{10})T(?=[\d:.]+Z$)/, '$1 ') : value;

/** As SQLite's LIKE, which ignores the case of ASCII letters alone. A pattern with no % may match anywhere. */
function isLike(text: string, pattern: string): boolean {
  const lower = (letters: string) => letters.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  if (!pattern.includes('%')) return lower(text).includes(lower(pattern));
  const escaped = lower(pattern).replace(/[$()*+.?[\]^{|}]/g, '\\$&');
  return new RegExp(`^${escaped.replaceAll('_', '.').replace(/%+/g, '.*')}$`, 'su').test(lower(text));
}

function compare(left: Json | undefined, operator: string, right: Json | undefined): boolean {
  // A bool field that was left out is false.
  if (left === undefined && typeof right === 'boolean') return compare(false, operator, right);
  if (left === undefined || right === undefined) return true;
  const [a, b] = [left ?? '', right ?? ''];
  if (operator.endsWith('~')) {
    if (typeof b !== 'string' || b.includes('\\')) return true;
    return isLike(typeof a === 'string' ? a : JSON.stringify(a), b) === (operator === '~');
  }
  if (typeof a !== typeof b || typeof a === 'object') return true;
  return { '=': a === b, '!=': a !== b, '<': a < b, '<=': a <= b, '>': a > b, '>=': a >= b }[operator] ?? true;
}

/** Throws at syntax that it does not know, such as a function call. */
function evaluate(words: string[], record: JsonRecord): boolean {
  const take = (word: string) => words[0] === word && words.shift() !== undefined;
  const comparison = (): boolean => {
    if (take('(')) {
      const result = anyOf();
      if (!take(')')) throw new SyntaxError('A parenthesis is not closed.');
      return result;
    }
    const [left = '', operator = '', right = ''] = words.splice(0, 3);
    if (!/^\??[!<>=~]+$/.test(operator)) throw new SyntaxError('An operator is missing.');
    return compare(operandValue(left, record), operator.replace('?', ''), operandValue(right, record));
  };
  const allOf = (): boolean => {
    let result = comparison();
    while (take('&&')) result = comparison() && result;
    return result;
  };
  const anyOf = (): boolean => {
    let result = allOf();
    while (take('||')) result = allOf() || result;
    return result;
  };
  return anyOf() || words.length > 0;
}

export function matches(record: JsonRecord, url: URL): boolean {
  const words = (url.searchParams.get('filter')?.match(token) ?? []).filter((word) => !word.startsWith('//'));
  try {
    return words.length === 0 || evaluate(words, record);
  } catch {
    return true;
  }
}
