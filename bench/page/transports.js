// @ts-check
// The ways in which a page hands over a write.

/** @import { Exchanges, MessageType, Reply } from '../../web/protocol/index.js' */
/** @import { Write } from './writes.js' */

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

/** @param {Write} write @returns {Record<string, string>} */
function headersOf({ n, file }) {
  return {
    authorization: `Bearer ${anyToken}`,
    'x-write': `${n}`,
    ...(!file && { 'content-type': 'application/json' }),
  };
}

/** @param {Write} write */
function bodyOf({ text, file }) {
  if (!file) return text;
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

/**
 * Each resolves with the status once the whole answer is read.
 * @satisfies {Record<string, (write: Write) => Promise<number>>}
 */
export const transports = {
  async fetch(write) {
    const response = await fetch(write.url, { method: write.method, headers: headersOf(write), body: bodyOf(write) });
    await response.text();
    return response.status;
  },

  xhr: (write) =>
    new Promise((resolve) => {
      const request = new XMLHttpRequest();
      request.open(write.method, write.url);
      for (const [name, value] of Object.entries(headersOf(write))) request.setRequestHeader(name, value);
      request.onloadend = () => resolve(request.status);
      request.send(bodyOf(write));
    }),

  enqueue: (write) => enqueue(write, write.id),
  enqueueUnnamed: (write) => enqueue(write),
};
