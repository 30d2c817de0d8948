// Puts the demo's server behind a Site, which then sees, holds and cuts what goes between it and the browser:
//
//   site.rule = (arrival) => forward(server, arrival);

import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';

function open(server, { method, path, headers }) {
  return request(server.origin + path, { method, headers, agent: false });
}

/** Gives the server's answer, as a Site takes it. The Host header is kept, so upload URLs lead back to the site. */
export async function forward(server, arrival) {
  const [response] = await once(open(server, arrival).end(arrival.bytes), 'response');
  const { connection, 'transfer-encoding': _, ...headers } = response.headers;
  arrival.status = response.statusCode;
  return { status: response.statusCode, headers, body: await buffer(response), effect: false };
}

/** The server gets only the first bytes of the body, and then the end of its connection. */
export async function forwardPart(server, arrival, byteCount) {
  const outgoing = open(server, arrival);
  const closed = new Promise((resolve) => outgoing.on('close', resolve));
  outgoing.on('error', () => {}).on('response', (response) => response.resume());
  outgoing.write(arrival.bytes.subarray(0, byteCount), () => outgoing.socket.end());
  await closed;
}
