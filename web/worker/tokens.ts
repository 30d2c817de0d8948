/** Shows the engine the tokens that the app reads with, since a renewed one may free the queued writes. */

import type { CaughtRead } from './bridge.js';
import { tick } from './platform.js';
import { describeRead } from './reads.js';
import type { Routes } from './routes.js';
import type { Supervisor } from './supervisor.js';

let last: string | undefined;

/** Is called with every request. The engine needs no telling of one that it has caught. */
export function noticeToken(event: FetchEvent, caught: boolean, routes: Routes, supervisor: Supervisor): void {
  const { request } = event;
  const authorization = request.headers.get('authorization');
  if (!authorization || authorization === last) return;
  const route = routes.match(new URL(request.url), 'POST');
  if (route < 0) return;
  last = authorization;
  if (caught || request.method !== 'GET') return;
  const description = describeRead(request, route, { tick: tick(), age: 0 }, true, '');
  const end = () => read.settled();
  const read: CaughtRead = {
    deliver: (inputs) => inputs.read(read, description),
    fetch: async () => ['{}', undefined],
    passOn: end,
    respond: end,
    abandon: end,
    settled: () => {},
  };
  supervisor.submit(read);
  event.waitUntil(supervisor.whenIdle());
}
