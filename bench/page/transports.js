// @ts-check
// The ways in which a page hands over a write.

/** @import { Exchanges, MessageType, Reply } from '../../web/protocol/index.js' */
/** @import { Write } from './writes.js' */
/** @typedef {{ method: string, url: string, n?: number, text?: string, file?: string }} Call */

export const anyToken = 'bench-token';

/**
 * @template {MessageType} T
 * @param {T} type
 * @param {Exchanges[T]['fields']} [fields]
 * @returns {Promise<Reply<T>>}
 */
export function ask(type, fields) {
  return new Promise((resolve, reject) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => {
      port1.close();
      if (data.type === 'ERROR') reject(new Error(`${type}: ${data.message}`));
      else resolve(data);
    };
    const worker = /** @type {ServiceWorker} */ (navigator.serviceWorker.controller);
    worker.postMessage({ type, ...fields }, [port2]);
  });
}

/** @param {Call} call @returns {Record<string, string>} */
function headersOf({ n, text, file }) {
  return {
    authorization: `Bearer ${anyToken}`,
    ...(n !== undefined && { 'x-write': `${n}` }),
    ...(text && !file && { 'content-type': 'application/json' }),
  };
}

/** @param {Call} call */
function bodyOf({ text, file }) {
  if (!text || !file) return text;
  const form = new FormData();
  form.append('note', text);
  form.append('attachment', new Blob([file]), 'attachment.bin');
  return form;
}

/** @param {Write} write @param {string} [id] */
async function enqueue(write, id) {
  await ask('ENQUEUE', { id, url: write.url, method: write.method, headers: headersOf(write), body: write.text });
  return 202;
}

/** @satisfies {Record<string, (call: Call) => Promise<{ status: number, text: string }>>} */
export const requesters = {
  async fetch(call) {
    const response = await fetch(call.url, { method: call.method, headers: headersOf(call), body: bodyOf(call) });
    return { status: response.status, text: await response.text() };
  },

  xhr: (call) =>
    new Promise((resolve) => {
      const request = new XMLHttpRequest();
      request.open(call.method, call.url);
      for (const [name, value] of Object.entries(headersOf(call))) request.setRequestHeader(name, value);
      request.onloadend = () => resolve({ status: request.status, text: request.responseText });
      request.send(bodyOf(call));
    }),
};

/**
 * Each resolves with the status once the whole answer is read.
 * @satisfies {Record<string, (write: Write) => Promise<number>>}
 */
export const transports = {
  fetch: async (write) => (await requesters.fetch(write)).status,
  xhr: async (write) => (await requesters.xhr(write)).status,
  enqueue: (write) => enqueue(write, write.id),
  enqueueUnnamed: (write) => enqueue(write),
};

export async function loadManager() {
  const client = '/outbox/outbox-client.js';
  return (await import(client)).swManager;
}
