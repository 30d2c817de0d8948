/** Makes sure that one worker at a time runs the engine, through an update too. */

import { storageName, worker } from './platform.js';

/** Firefox has no `self.serviceWorker`. There a worker learns which one it is only from its install or activate event. */
let me: ServiceWorker | null | undefined = worker.serviceWorker;

export function onLifecycleEvent(type: 'install' | 'activate'): void {
  me ??= type === 'install' ? worker.registration.installing : worker.registration.active;
}

/** Resolves once this worker is the registration's active one. Until then the last one is in charge. */
export function activated(): Promise<void> {
  return new Promise((resolve) => {
    const check = () => (!me || me.state === 'activated') && resolve();
    me?.addEventListener('statechange', check);
    check();
  });
}

/** Whether this worker may start the engine before any call needs it. */
export function isSurelyActive(): boolean {
  const { installing, waiting, active } = worker.registration;
  return me ? me.state === 'activated' : Boolean(active && !installing && !waiting);
}

/** Whether another worker of this registration is the one to talk to. */
export function isBystander(): boolean {
  return Boolean(me && worker.registration.active && !me.state.startsWith('activat'));
}

/**
 * Resolves once this worker holds the lock. A replaced worker can linger, and its timers with it, so it
 * is asked to stop, and lets go only when it has.
 */
export function takeOwnership(stop: () => void): Promise<void> {
  const name = storageName();
  const channel = new BroadcastChannel(name);
  return new Promise((owned, failed) => {
    const asking = setInterval(() => channel.postMessage('stop'), 100);
    const hold = () =>
      new Promise<void>((release) => {
        clearInterval(asking);
        channel.onmessage = () => {
          channel.close();
          stop();
          release();
        };
        owned();
      });
    navigator.locks.request(name, hold).catch((error) => {
      clearInterval(asking);
      failed(error);
    });
  });
}
