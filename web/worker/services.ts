/** What the engine needs of the browser and of the app's hooks. */

import type { Config, Json, WriteMethod } from '../protocol/index.js';
import { withBody } from './bodies.js';
import type { Glue, HookInput, Outgoing } from './bridge.js';
import { absolute, configForEngine } from './config.js';
import { exchange } from './exchange.js';
import type { Services } from './instance.js';
import { announce, anyPage, tokenFromPage } from './pages.js';
import { askHook, parseUrl, storageName, tick, within, worker } from './platform.js';
import type { Routes } from './routes.js';

export const syncTag = 'wasm-outbox';

export function services(config: Config, routes: Routes): Omit<Services, 'setBusy' | 'setUnsent'> {
  const questions: Record<Parameters<Glue['ask']>[0], (argument: Json) => unknown> = {
    refreshToken: async (account) => (await tokenFromPage(account as string | null)) || config.refreshToken?.(),
    currentAccount: () => config.currentAccount?.(),
    pullUrl: async (cursor) => absolute(String(await config.pull?.url(cursor))).href,
  };
  return {
    config: configForEngine(config),
    database: storageName(),
    tick,
    matches(route, collection, record, url) {
      const entry = routes.at(route)?.collections?.[collection];
      try {
        return typeof entry === 'object' && !!entry.matches?.(JSON.parse(record), new URL(url));
      } catch (error) {
        console.error('wasm-outbox: the matches hook threw', error);
        return true; // an unsent record must not seem lost
      }
    },
    routeOf(text, method) {
      const url = parseUrl(text);
      return url ? routes.match(url, (method as WriteMethod) || undefined) : -1;
    },
    send(abort, json, body, bodyOf) {
      const request: Outgoing = JSON.parse(json);
      const hooks = request.pull ? { readPage: config.pull?.read } : (routes.at(request.route) ?? {});
      return exchange(request, body, bodyOf?.original, hooks, abort);
    },
    async ask(hook, argument, timeoutMs) {
      return JSON.stringify((await within(timeoutMs, () => questions[hook](JSON.parse(argument)))) ?? null);
    },
    async askAbout(hook, route, hookInput, body) {
      const input: HookInput = JSON.parse(hookInput);
      const ask = async () => JSON.stringify(await routes.at(route)?.[hook]?.(await withBody(input, body)));
      return (await askHook(hook, input.timeoutMs, ask)) ?? 'null';
    },
    announce,
    anyPage,
    // Background Sync is optional: it is absent in most browsers, and refused when no window is open.
    requestSync: () => void (async () => worker.registration.sync?.register(syncTag))().catch(() => {}),
    warn: (line) => console.warn(`wasm-outbox: ${line}`),
    log: (line) => console.log(`wasm-outbox: ${line}`),
  };
}
