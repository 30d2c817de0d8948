/** The outbox in a Service Worker: `start` adds its listeners. */

import type { Config } from '../protocol/index.js';
import type { SyncCall } from './bridge.js';
import { catchWrite } from './caught.js';
import { absolute, checkConfig } from './config.js';
import { onMessage } from './messages.js';
import { ModuleCache } from './module.js';
import { isSurelyActive, onLifecycleEvent } from './ownership.js';
import { announceInstallFailure } from './pages.js';
import { messageOf, type SyncEvent, worker } from './platform.js';
import { catchRead } from './reads.js';
import { Routes } from './routes.js';
import { services, syncTag } from './services.js';
import { Supervisor } from './supervisor.js';
import { noticeToken } from './tokens.js';

export type * from '../protocol/index.js';

/** Starting Go takes the worker's thread for a moment. If a read woke the worker, that read goes first. */
const idleStartMs = 150;

let started = false;

/** Call it once, as the worker's script first runs. A wrong config throws. */
export function start(config: Config): void {
  if (!('ServiceWorkerGlobalScope' in globalThis)) throw new Error('Outbox.start must be called in a Service Worker.');
  try {
    if (started) throw new Error('Outbox.start was called twice. Give one call all the routes.');
    checkConfig(config);
  } catch (error) {
    reportAndThrow(error);
  }
  started = true;

  const routes = new Routes(config.routes);
  const wasmUrl = absolute(config.wasmUrl ?? 'outbox/outbox.wasm');
  const module: ModuleCache = new ModuleCache(wasmUrl, !!config.debug, () => supervisor.start());
  const supervisor = new Supervisor(module, services(config, routes));

  worker.addEventListener('install', (event) => {
    onLifecycleEvent('install');
    event.waitUntil(module.install().catch(reportAndThrow));
  });
  worker.addEventListener('activate', (event) => {
    onLifecycleEvent('activate');
    event.waitUntil(module.activate());
    supervisor.start();
  });
  worker.addEventListener('message', (event) => onMessage(event, routes, supervisor));
  worker.addEventListener('sync', (event) => event.tag === syncTag && event.waitUntil(sync(event, supervisor)));
  worker.addEventListener('fetch', (event) => {
    const read = catchRead(event, routes, supervisor);
    const write = catchWrite(event, routes);
    noticeToken(event, !!(read ?? write), routes, supervisor);
    if (read) event.respondWith(read);
    if (!write) return;
    event.respondWith(write.response);
    supervisor.submit(write);
    event.waitUntil(supervisor.whenIdle());
  });
  setTimeout(() => isSurelyActive() && supervisor.start(), idleStartMs);
}

function reportAndThrow(error: unknown): never {
  announceInstallFailure(messageOf(error));
  throw error;
}

/** Rejecting asks the browser to try again later. */
async function sync({ lastChance }: SyncEvent, supervisor: Supervisor): Promise<void> {
  let workRemains = true;
  const call: SyncCall = {
    lastChance,
    deliver: (inputs) => inputs.sync(call),
    abandon: () => call.settled(),
    settled: () => {},
    end(remains) {
      workRemains = remains;
      call.settled();
    },
  };
  supervisor.submit(call);
  await supervisor.whenIdle();
  if (workRemains) throw new Error('wasm-outbox: writes are still waiting.');
}
