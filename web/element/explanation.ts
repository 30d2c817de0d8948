/** Finds the server's own words in a response that refused a write. */

import type { KeptResponse } from '../protocol/index.js';
import { parseJson } from './fields.js';
import { capitalize, shorten, toWords } from './format.js';

const MOST_CHARACTERS = 300;
const MOST_DEPTH = 6;

/** Members that hold a message, the most telling first. */
const MESSAGE_KEYS = ['message', 'msg', 'detail', 'error_description', 'reason', 'error', 'title'];
/** Members that hold messages for each field. */
const LIST_KEYS = ['errors', 'invalid-params', 'issues', 'data'];
/** Members whose name is no field's. */
const GENERAL_KEY = /^(non_field_errors|__all__|base|\d*)$/;

const withField = (field: string, message: string) =>
  GENERAL_KEY.test(field) ? message : `${capitalize(toWords(field))}: ${message}`;

/** @param amongErrors whether any text here is an error. Elsewhere it may be a record that the server sent back. */
function jsonMessages(value: unknown, amongErrors: boolean, depth = 0): string[] {
  if (typeof value === 'string') return amongErrors ? [value] : [];
  if (!value || typeof value !== 'object' || depth > MOST_DEPTH) return [];
  const within = (member: unknown, areErrors = true) => jsonMessages(member, areErrors, depth + 1);
  if (Array.isArray(value)) return value.flatMap((item) => within(item, amongErrors));

  const object = value as Record<string, unknown>;
  const isRecord = 'id' in object && !amongErrors;
  // A list under `title` is the errors of a field with that name.
  const holdsMessage = (key: string) => key !== 'title' || (!isRecord && !Array.isArray(object.title));
  const [message = []] = MESSAGE_KEYS.filter(holdsMessage)
    .map((key) => within(object[key]))
    .filter((found) => found.length > 0);
  const field = Array.isArray(object.loc) ? object.loc.at(-1) : (object.field ?? '');
  const named = [
    ...message.map((text) => withField(String(field), text)),
    ...LIST_KEYS.flatMap((key) => within(object[key], key !== 'data')),
  ];
  if (named.length > 0 || isRecord) return named;
  return Object.entries(object).flatMap(([key, member]) =>
    within(member, amongErrors || Array.isArray(member)).map((text) => withField(key, text)),
  );
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: ' ' };

function textOf(html: string): string {
  return html.replace(/<[^<>]*>/g, ' ').replace(/&(#?)(\w+);/g, (entity, isNumber, name: string) => {
    const code = Number(`0${name}`);
    return isNumber && code <= 0x10ffff ? String.fromCodePoint(code) : (ENTITIES[name] ?? entity);
  });
}

/** How Django, Rails, Laravel, ASP.NET and Bootstrap mark an error. */
const ERROR_MARK =
  /\srole=["']?alert|\s(?:class|id)=["']?[^"'=]*(?<![a-z]|with_|has-)(?:error|invalid-feedback|alert-danger)/i;

/** `DOMParser` would break a Trusted Types policy, so this reads the tags itself. */
function htmlMessages(page: string): string[] {
  const html = page.replace(/<(script|style|template)\b.*?(<\/\1>|$)/gis, '');
  const messages: string[] = [];
  let end = 0;
  for (const { 0: tag, 1: name, index } of html.matchAll(/<(div|p|ul|li|span|small|strong)\s[^<>]*>/gi)) {
    if (index < end || !ERROR_MARK.test(tag)) continue;
    end = html.indexOf(`</${name}`, index);
    if (end < 0) break;
    messages.push(textOf(html.slice(index, end)).trim());
  }
  return messages.some(Boolean) ? messages : [textOf(/<title[^<>]*>([^<]*)/i.exec(html)?.[1] ?? '')];
}

function messagesOf({ body, headers }: KeptResponse): string[] {
  const json = parseJson(body);
  if (json !== undefined) return jsonMessages(json, typeof json === 'string' || Array.isArray(json));
  if (/^\s*</.test(body)) return htmlMessages(body);
  // What follows the first line of plain text is often a stack trace.
  return /json|^image|octet/.test(headers['content-type'] ?? '') ? [] : body.trim().split('\n', 1);
}

/** Empty if the server gave no reason. */
export function explanationOf(response: KeptResponse): string {
  const messages = [...new Set(messagesOf(response).map((text) => withoutErrorPrefix(text.trim())))].filter(Boolean);
  return shorten(messages.join(' · '), MOST_CHARACTERS);
}

export const withoutErrorPrefix = (text: string): string => text.replace(/(\b\w*Error: )+/g, '');
