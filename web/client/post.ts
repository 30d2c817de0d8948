import type { ErrorReply, Message, MessageType, Reply } from '../protocol/index.js';

/** Sends a message once. Never settles if the worker dies first, or has no outbox. */
export function post<T extends MessageType>(
  message: Message<T> & { type: T },
  worker = navigator.serviceWorker.controller,
): Promise<Reply<T> | ErrorReply> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => {
      port1.close();
      resolve(data);
    };
    worker?.postMessage(message, [port2]);
  });
}
