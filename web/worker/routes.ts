/** Matches requests to routes. It is done here and not in Go because `respondWith` cannot wait. */

import type { Route, Target, WriteMethod } from '../protocol/index.js';
import { absolute, baseOf } from './config.js';

export const isWriteMethod = (method: string): method is WriteMethod => /^(POST|PUT|PATCH|DELETE)$/.test(method);

const pathOf = (url: URL): string => `${url.origin}${url.pathname.replace(/\/?$/, '/')}`;

export class Routes {
  private readonly entries: { route: Route; prefix: string; excluded: string[] }[];

  constructor(routes: Route[]) {
    this.entries = routes.map((route) => ({
      route,
      prefix: pathOf(absolute(route.prefix)),
      excluded: Array.isArray(route.exclude) ? route.exclude.map((path) => pathOf(absolute(path, baseOf(route)))) : [],
    }));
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
