/** Talks to the open pages. */

import type { FreshToken, InstallFailed, TokenAnswer, TokenNeeded } from '../protocol/index.js';
import { worker } from './platform.js';

/** A page that does not use `swManager` never answers, so the worker waits only this long. */
const offerMs = 500;

/** After a first visit or a hard reload a page has no controller, yet it is this worker's. */
async function pages(): Promise<Client[]> {
  const all = await worker.clients.matchAll({ includeUncontrolled: true });
  return all.filter((client) => client.url.startsWith(worker.registration.scope));
}

export const anyPage = async (): Promise<boolean> => (await pages()).length > 0;

let outgoing: Promise<unknown> = Promise.resolve();

/** Events and replies leave in the order that they were made, though finding the pages takes time. */
export function inOrder(post: () => unknown): void {
  outgoing = outgoing.then(post).catch((error) => console.error('wasm-outbox: a page could not be told', error));
}

export function announce(json: string): void {
  inOrder(async () => {
    const clients = await pages();
    if (clients.length === 0) return;
    for (const event of JSON.parse(json)) for (const client of clients) client.postMessage(event);
  });
}

export function announceInstallFailure(message: string): void {
  const event: InstallFailed = { type: 'INSTALL_FAILED', scope: worker.registration.scope, message };
  const channel = new BroadcastChannel('wasm-outbox');
  channel.postMessage(event);
  channel.close();
}

/** Asks one page for a new token, as `TokenNeeded` describes. Undefined if no page has a handler. */
export async function tokenFromPage(account: string | null): Promise<FreshToken> {
  const offers = (await pages()).map((client) => {
    const { port1, port2 } = new MessageChannel();
    client.postMessage({ type: 'TOKEN_NEEDED', account } satisfies TokenNeeded, [port2]);
    return new Promise<MessagePort>((resolve, reject) => {
      port1.onmessage = ({ data }) => (data === true ? resolve(port1) : reject());
      setTimeout(reject, offerMs);
    });
  });
  const port = await Promise.any(offers).catch(() => undefined);
  if (!port) return undefined;
  const answer = await new Promise<TokenAnswer>((resolve) => {
    port.onmessage = ({ data }) => resolve(data);
    port.postMessage(true);
  });
  if ('error' in answer) throw new Error(answer.error);
  return answer.fresh;
}
