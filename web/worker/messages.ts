/** Carries a page's messages to the engine, and the replies back. */

import type { ErrorCode, ErrorReply, MessageType, SetToken } from '../protocol/index.js';
import { messageBody, shownBody } from './bodies.js';
import type { EngineFailure, Inputs, PageMessage } from './bridge.js';
import { checkRetrySetting } from './config.js';
import { isBystander } from './ownership.js';
import { inOrder } from './pages.js';
import { messageOf, parseUrl, worker } from './platform.js';
import { isWriteMethod, type Routes } from './routes.js';
import type { Supervisor } from './supervisor.js';
import { replaceToken } from './unstored.js';
import { type PackedView, unpackView } from './views.js';

const knownTypes: Record<MessageType, true> = {
  SET_TOKEN: true,
  FLUSH_QUEUE: true,
  GET_QUEUED_REQUESTS: true,
  GET_REQUEST: true,
  ENQUEUE: true,
  RETRY_REQUEST: true,
  RETRY_ALL: true,
  CONFIRM_REQUEST: true,
  DISCARD_REQUEST: true,
  READ_COLLECTION: true,
  GET_CONFLICT: true,
  RESOLVE_CONFLICT: true,
  GET_OUTCOMES: true,
  ACK_OUTCOMES: true,
  GET_STATUS: true,
  SET_SETTINGS: true,
  GET_STATS: true,
  WAKE: true,
  OUTBOX_CLAIM: true,
  OUTBOX_PING: true,
};

/** The messages that change what is stored. */
const changing: MessageType[] = [
  'ENQUEUE',
  'RETRY_REQUEST',
  'RETRY_ALL',
  'CONFIRM_REQUEST',
  'DISCARD_REQUEST',
  'RESOLVE_CONFLICT',
  'ACK_OUTCOMES',
  'SET_SETTINGS',
];

const uuid = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** The `messageId`s that this worker has had. A PONG can overtake a reply, so ids are kept after the reply. */
const seen = new Set<unknown>();
const rememberMs = 30_000;

export function onMessage(event: ExtendableMessageEvent, routes: Routes, supervisor: Supervisor): void {
  const { data } = event;
  if (typeof data?.type !== 'string' || !Object.hasOwn(knownTypes, data.type)) return;
  if (data.type === 'OUTBOX_PING') {
    post(event, { type: 'PONG', known: seen.has(data.about) });
    return;
  }
  if (isBystander()) {
    post(event, error('wrong-state', 'This worker is not the active one. Send messages to registration.active.'));
    return;
  }
  if (data.follows && !seen.has(data.follows)) return;
  if (data.messageId) seen.add(data.messageId);
  let message: Message;
  try {
    message = new Message(event, routes, supervisor);
  } catch (cause) {
    post(event, error('bad-message', messageOf(cause)));
    return;
  }
  supervisor.submit(message);
  event.waitUntil(supervisor.whenIdle());
}

const error = (code: ErrorCode, message: string): ErrorReply => ({ type: 'ERROR', code, message });

function post(event: ExtendableMessageEvent, reply: object): void {
  (event.ports[0] ?? event.source)?.postMessage(reply);
}

class Message implements PageMessage {
  body: PageMessage['body'];
  settled = () => {};
  private description: string;
  private readonly type: MessageType;
  private readonly payload: { fields: Record<string, unknown> } & Record<string, unknown>;
  private list: Record<string, unknown>[] = [];
  private bodies: Promise<unknown>[] = [];

  constructor(
    private event: ExtendableMessageEvent | undefined,
    routes: Routes,
    private readonly supervisor: Supervisor,
  ) {
    const { data, source } = event as ExtendableMessageEvent;
    const { type, body, ...fields } = data;
    const [bytes, bodyType] = messageBody(body) ?? [];
    if (bytes === undefined) throw new TypeError('body must be a string, a Blob, bytes, or a plain object or array');
    this.type = type;
    this.body = bytes;
    // A claim goes to the engine as a WAKE, so that its reply proves that the engine is running.
    this.payload = { type: type === 'OUTBOX_CLAIM' ? 'WAKE' : type, fields, bodyType };
    if (type === 'SET_SETTINGS') checkRetrySetting(fields.retry);
    if (type === 'READ_COLLECTION' || (type === 'RETRY_REQUEST' && fields.url !== undefined)) {
      this.payload.url = urlOf(fields, source)?.href;
      if (!this.payload.url) throw new TypeError('url must be a URL');
    }
    if (type === 'ENQUEUE') {
      // With the same id, a message that the page or the supervisor repeats adds nothing.
      fields.newId = uuid.test(data.messageId) ? data.messageId : crypto.randomUUID();
      Object.assign(this.payload, locate(fields, source, routes), { page: (source as Client | null)?.id });
    }
    this.description = JSON.stringify(this.payload);
  }

  deliver(inputs: Inputs, again: boolean): void {
    if (again) {
      this.payload.fields.repeat = true;
      this.description = JSON.stringify(this.payload);
      this.list = [];
    }
    inputs.message(this, this.description);
  }

  items(...[json, bodies]: Parameters<PageMessage['items']>): void {
    for (const [i, item] of JSON.parse(json).entries()) {
      this.list.push(item);
      const body = bodies[i];
      if (body) this.bodies.push(shownBody(...body).then((shown) => Object.assign(item, { body: shown })));
    }
  }

  send(json: string, listName: string): void {
    const reply = JSON.parse(json);
    if (listName) reply[listName] = listName === 'request' || listName === 'data' ? this.list[0] : this.list;
    if (reply.type === 'STATS') reply.memoryBytes = this.supervisor.memoryBytes;
    this.end(reply);
  }

  abandon({ code, message }: EngineFailure, delivered: boolean): void {
    const { fields } = this.payload;
    if (this.type === 'SET_TOKEN') {
      // An online app must be able to sign in and out with no engine.
      const replaced = replaceToken(fields as SetToken);
      inOrder(() => replaced);
      this.supervisor.deferToNextEngine(this);
      this.end({ type: 'OK' });
    } else if (changing.includes(this.type) && (delivered || fields.repeat)) {
      this.end(error('no-answer', `${message} The message may have been carried out.`));
    } else {
      this.end(error(code, message));
    }
  }

  private end(reply: { type: string }): void {
    const { event, bodies } = this;
    if (!event) return;
    // Every page is told of SYNC_COMPLETE, and one that gave no port should not hear it twice.
    const told = reply.type === 'SYNC_COMPLETE' && event.ports.length === 0;
    inOrder(async () => {
      await Promise.allSettled(this.type === 'OUTBOX_CLAIM' ? [worker.clients.claim()] : bodies);
      if (!told) post(event, reply.type === 'COLLECTION' ? unpackView(reply as unknown as PackedView) : reply);
    });
    const { messageId } = this.payload.fields;
    if (messageId) setTimeout(() => seen.delete(messageId), rememberMs);
    this.event = undefined;
    this.body = null;
    this.list = [];
    this.settled();
  }
}

type Sender = ExtendableMessageEvent['source'];

/** A message's `url`, which is relative to the page that sent it. */
function urlOf({ url: text }: Record<string, unknown>, source: Sender): URL | undefined {
  const base = source && 'url' in source ? source.url : worker.location.href;
  const url = typeof text === 'string' && text.trim() ? parseUrl(text, base) : undefined;
  if (url?.username || url?.password) throw new TypeError('url must hold no user name or password');
  if (url) url.hash = '';
  return url;
}

/** Where an ENQUEUE is to go. Go names what is wrong with its fields. */
function locate(fields: Record<string, unknown>, source: Sender, routes: Routes): object {
  const url = urlOf(fields, source);
  const method = String(fields.method).trim().toUpperCase();
  if (!url || !isWriteMethod(method)) return { url: url?.href };
  const headers = new Headers();
  for (const [name, value] of Object.entries(fields.headers ?? {})) {
    try {
      headers.set(name.trim(), value);
    } catch {} // Go names a header that is wrong
  }
  const route = routes.match(url, method, headers);
  return { url: url.href, route, lane: routes.lane(route, url, method, headers) };
}
