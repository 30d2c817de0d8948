/** Checks the config. It is done here and not in Go because a mistake must throw at once. */

import type { Collection, Config, Route } from '../protocol/index.js';
import { messageOf, parseUrl, worker } from './platform.js';

/** Throws, naming the key, unless the value is right. */
type Check = (value: unknown, key: string) => void;

function fail(key: string, problem: string): never {
  throw new TypeError(`${key} ${problem}.`);
}

const is =
  (want: string, test: (value: unknown) => boolean): Check =>
  (value, key) => {
    if (!test(value)) fail(key, `must be ${want}`);
  };

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const object =
  (checks: Record<string, Check>, required: string[] = []): Check =>
  (value, key) => {
    if (!isRecord(value)) fail(key || 'its argument', 'must be an object');
    const path = key ? `${key}.` : '';
    for (const [name, member] of Object.entries(value)) {
      if (!Object.hasOwn(checks, name))
        fail(path + name, `is no known key. The keys are ${Object.keys(checks).join(', ')}`);
      if (member !== undefined) checks[name]?.(member, path + name);
    }
    for (const name of required) if (value[name] === undefined) fail(path + name, 'is required');
  };

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';
const isFunction = (value: unknown) => typeof value === 'function';

function isUrl(value: unknown): boolean {
  return isText(value) && /^https?:/.test(parseUrl(value, worker.location.href)?.href ?? '');
}

/** A prefix is no pattern, and `api.example.com/v1` would be taken for a path. */
function isPrefix(value: unknown): boolean {
  return isUrl(value) && !/[*?#]|^\s*([\w-]+\.)+[a-z]{2,}(:\d+)?(\/|$)/i.test(value as string);
}

export const absolute = (url: string, base = worker.location.href): URL => new URL(url, base);

const hook = is('a function', isFunction);
const flag = is('true or false', (value) => typeof value === 'boolean');
const whole = (least: number) =>
  is(`a whole number, ${least} or more`, (value) => Number.isSafeInteger(value) && (value as number) >= least);
const pointer = is("a JSON Pointer, such as '/id'", (value) => isText(value) && value.startsWith('/'));
const prefixWanted = "a path such as '/api/' or a URL that starts with https://, with no *, ? or #";

const collectionPath = is(
  "a path under the prefix, such as 'notes' or 'sites/:site/visits', that does not end in a :name",
  (value) => isText(value) && !/[*?#{}]|\/\/|(^|\/)\.\.?(\/|$)|.\/:[^/]*\/?$|^\/$/.test(value.trim()),
);

const collectionKeys = object(
  {
    path: collectionPath,
    id: pointer,
    list: pointer,
    total: pointer,
    record: pointer,
    ids: is("'server' or 'client'", (value) => value === 'server' || value === 'client'),
    matches: hook,
  },
  ['path'],
);

/** Without slashes at its ends, and encoded as in a URL. */
export function pathOfCollection(entry: string | Collection): string {
  const path = (typeof entry === 'string' ? entry : entry.path).trim().replace(/^\/|\/$/g, '');
  return absolute(`/${path}`).pathname.slice(1);
}

function checkCollections(value: unknown, key: string): void {
  if (!Array.isArray(value)) fail(key, "must be an array such as ['notes']");
  for (const [i, entry] of value.entries()) {
    (isRecord(entry) ? collectionKeys : collectionPath)(entry, `${key}[${i}]`);
    const path = pathOfCollection(entry);
    if (value.findIndex((other) => pathOfCollection(other) === path) < i) fail(`${key}[${i}]`, `repeats '${path}'`);
  }
}

const routeKeys = object(
  {
    prefix: is(prefixWanted, isPrefix),
    exclude: is(
      `a function, or an array in which each is ${prefixWanted}`,
      (value) => isFunction(value) || (Array.isArray(value) && value.every(isPrefix)),
    ),
    auth: is("'bearer' or 'cookie'", (value) => value === 'bearer' || value === 'cookie'),
    loginUrl: is('a URL or false', (value) => value === false || isUrl(value)),
    idempotencyHeader: is(
      "a header's name or false",
      (value) => value === false || (isText(value) && /^[\w!#$%&'*+.^`|~-]+$/.test(value)),
    ),
    quoteKey: flag,
    respondWithinMs: whole(0),
    timeoutMs: whole(1),
    minIntervalMs: whole(0),
    maxAgeMs: whole(1),
    lane: is('a name or a function', (value) => isText(value) || isFunction(value)),
    priority: is('a number', Number.isFinite),
    serverId: pointer,
    coalesce: flag,
    chain: (value, key) => {
      if (isRecord(value)) object({ from: pointer, to: pointer }, ['from', 'to'])(value, key);
      else if (value !== 'etag' && value !== false) fail(key, "must be 'etag' or {from, to}");
    },
    upload: object({ protocol: is("'tus'", (value) => value === 'tus'), chunkBytes: whole(1) }, ['protocol']),
    collections: checkCollections,
    navigations: flag,
    beforeSend: hook,
    send: hook,
    repeatable: hook,
    classify: hook,
    queuedResponse: hook,
    changes: hook,
    read: hook,
  },
  ['prefix'],
);

function checkRoutes(value: unknown, key: string): void {
  if (!Array.isArray(value) || value.length === 0) fail(key, "must be an array such as [{ prefix: '/api/' }]");
  for (const [i, route] of value.entries()) routeKeys(route, `${key}[${i}]`);
  const routes = value as Route[];
  const origins = routes.map((route) => absolute(route.prefix).origin);
  for (const [i, route] of routes.entries()) {
    const name = `${key}[${i}]`;
    const prefix = absolute(route.prefix).pathname.replace(/\/?$/, '/');
    for (const [j, entry] of (route.collections ?? []).entries()) {
      const path = `/${pathOfCollection(entry)}`;
      if (prefix !== '/' && path.startsWith(prefix)) {
        fail(`${name}.collections[${j}]`, `must be relative to the prefix, as in '${path.slice(prefix.length)}'`);
      }
    }
    if (route.auth === undefined && new Set(origins).size > 1) {
      fail(`${name}.auth`, 'must be stated when routes span origins, so that the token goes only where you mean it to');
    }
  }
}

const retry = object({
  maxRetries: whole(0),
  baseDelayMs: whole(1),
  maxDelayMs: whole(1),
  jitter: is('from 0 to 1', (value) => typeof value === 'number' && value >= 0 && value <= 1),
});

const configKeys = object(
  {
    routes: checkRoutes,
    wasmUrl: is('a URL', isUrl),
    retry,
    concurrency: whole(1),
    refreshToken: hook,
    currentAccount: hook,
    pull: object({ url: hook, read: hook, intervalMs: whole(1), collection: collectionPath }, ['url', 'read']),
    debug: flag,
  },
  ['routes'],
);

export function checkConfig(config: unknown): asserts config is Config {
  try {
    configKeys(config, '');
    pullCollectionUrl(config as Config);
  } catch (error) {
    throw new TypeError(`Outbox.start: ${messageOf(error)}`);
  }
}

/** Checks the `retry` of a SET_SETTINGS, which may be left out or null. */
export function checkRetrySetting(value: unknown): void {
  if (value !== undefined && value !== null) retry(value, 'retry');
}

function pullCollectionUrl({ pull, routes }: Config): string | undefined {
  if (pull?.collection === undefined) return undefined;
  const path = pathOfCollection(pull.collection);
  const route = routes.find(({ collections }) => collections?.some((entry) => pathOfCollection(entry) === path));
  if (!route || /(^|\/):/.test(path)) fail('pull.collection', "must be one of a route's collections, with no :name");
  return `${absolute(route.prefix).href.replace(/\/$/, '')}/${path}`;
}

/** The config as Go reads it: URLs are absolute, and each function is `true`. */
export function configForEngine(config: Config): string {
  const routes = config.routes.map((route) => ({
    ...route,
    prefix: absolute(route.prefix).href,
    sameOrigin: absolute(route.prefix).origin === worker.location.origin,
    loginUrl: route.loginUrl && absolute(route.loginUrl, baseOf(route)).href,
    collections: route.collections?.map((entry) => ({
      ...(typeof entry === 'object' && entry),
      path: pathOfCollection(entry),
    })),
  }));
  const pull = config.pull && { ...config.pull, collection: pullCollectionUrl(config) };
  return JSON.stringify({ ...config, routes, pull }, (_, value) => isFunction(value) || value);
}

/** What a route's own paths are relative to. */
export function baseOf(route: Route): string {
  const prefix = absolute(route.prefix);
  return prefix.origin === worker.location.origin ? worker.location.href : prefix.href;
}
