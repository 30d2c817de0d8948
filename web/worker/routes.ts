/** Matches requests to routes. It is done here and not in Go because `respondWith` cannot wait. */

import type { Route, Target, WriteMethod } from '../protocol/index.js';
import { absolute, baseOf, pathOfCollection } from './config.js';

export const isWriteMethod = (method: string): method is WriteMethod => /^(POST|PUT|PATCH|DELETE)$/.test(method);

const pathOf = (url: URL): string => `${url.origin}${url.pathname.replace(/\/?$/, '/')}`;

export class Routes {
  readonly hasCollections: boolean;
  private readonly entries: { route: Route; prefix: string; excluded: string[]; collections: string[][] }[];

  constructor(routes: Route[]) {
    this.entries = routes.map((route) => ({
      route,
      prefix: pathOf(absolute(route.prefix)),
      excluded: Array.isArray(route.exclude) ? route.exclude.map((path) => pathOf(absolute(path, baseOf(route)))) : [],
      collections: (route.collections ?? []).map((entry) => pathOfCollection(entry).split('/')),
    }));
    this.hasCollections = this.entries.some(({ collections }) => collections.length > 0);
  }

  /**
   * The index of the route that covers a request, or -1. With no method, nothing is excluded. A stored write
   * has no headers here. It was not excluded by them when it was caught, so a hook that asks for them excludes nothing.
   */
  match(url: URL, method?: WriteMethod, headers?: Headers): number {
    const path = pathOf(url);
    // A URL that one route excludes can match only a route with a longer prefix.
    let longerThan = 0;
    for (const [index, { route, prefix, excluded }] of this.entries.entries()) {
      if (prefix.length <= longerThan || !path.startsWith(prefix)) continue;
      if (!method) return index;
      if (!excluded.some((other) => path.startsWith(other)) && !ask(route.exclude, url, method, headers)) return index;
      longerThan = prefix.length;
    }
    return -1;
  }

  /** The index of the route that has a list or a record at a URL, or -1. */
  matchCollection(url: URL): number {
    const index = this.match(url);
    const entry = this.entries[index];
    const path = pathOf(url);
    if (!entry || entry.excluded.some((other) => path.startsWith(other))) return -1;
    const segments = path.slice(entry.prefix.length, -1).split('/');
    const fits = (pattern: string[]) =>
      [0, 1].includes(segments.length - pattern.length) &&
      pattern.every((want, i) => want.startsWith(':') || want === segments[i]);
    return entry.collections.some(fits) ? index : -1;
  }

  at(index: number): Route | undefined {
    return this.entries[index]?.route;
  }

  /** Empty for the default lane. */
  lane(index: number, url: URL, method: WriteMethod, headers: Headers): string {
    const lane = this.at(index)?.lane;
    const name = typeof lane === 'string' ? lane : ask(lane, url, method, headers);
    return typeof name === 'string' || typeof name === 'number' ? `${name}` : '';
  }
}

/** A hook that throws must not cost the write, so it is treated as returning undefined. */
function ask(hook: unknown, url: URL, method: WriteMethod, headers?: Headers): unknown {
  if (typeof hook !== 'function') return undefined;
  try {
    let lacksHeaders = false;
    const answer = hook({
      url: new URL(url),
      method,
      get headers() {
        lacksHeaders = !headers;
        return new Headers(headers);
      },
    } satisfies Target);
    return lacksHeaders ? undefined : answer;
  } catch (error) {
    console.error('wasm-outbox: a route hook threw', error);
    return undefined;
  }
}
