// Stands before the demo's server, and makes it one that ignores idempotency keys. It can also go down.

import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { pipeline } from 'node:stream';

export class Gateway {
  #down = false;

  /** @param {string} upstream The server's origin. */
  static async open(upstream) {
    const gateway = new Gateway();
    gateway.server = createServer((incoming, response) => forward(upstream, incoming, response));
    gateway.server.on('connection', (socket) => gateway.#down && socket.destroy());
    await once(gateway.server.listen(0, '127.0.0.1'), 'listening');
    gateway.origin = `http://127.0.0.1:${gateway.server.address().port}`;
    return gateway;
  }

  /** Cuts every connection, those in use too, until `comeUp`. */
  goDown() {
    this.#down = true;
    this.server.closeAllConnections();
  }

  comeUp() {
    this.#down = false;
  }

  close() {
    this.goDown();
    this.server.close();
  }
}

function forward(upstream, incoming, response) {
  const { 'idempotency-key': _, ...headers } = incoming.headers;
  const cut = (error) => error && response.destroy();
  const outgoing = request(upstream + incoming.url, { method: incoming.method, headers, agent: false }, (answer) => {
    // A browser silently repeats a write when a reused connection dies. Those duplicates would not be the outbox's.
    response.writeHead(answer.statusCode, { ...answer.headers, connection: 'close' });
    pipeline(answer, response, cut);
  });
  pipeline(incoming, outgoing.on('error', cut), cut);
}
