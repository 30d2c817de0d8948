/**
 * In WebKit, a worker that reads a request holding a slice of a picked file gets the whole file, and cannot tell.
 * The page reads the slice correctly. So there, `fetch` and XHR are wrapped to send a copy from memory instead.
 */

/** A named slice looks just like a picked file. One this large is assumed to be a whole file, and is not copied. */
const LARGEST_COPIED_FILE = 64 << 20;

const mayBeSlice = (value: unknown): value is Blob =>
  value instanceof Blob && !(value instanceof File && value.size > LARGEST_COPIED_FILE);

async function copyBlob(blob: Blob): Promise<Blob> {
  return new Blob([await blob.arrayBuffer()], { type: blob.type });
}

async function copyForm(entries: [string, FormDataEntryValue][]): Promise<FormData> {
  const form = new FormData();
  for (const [name, value] of entries) {
    if (mayBeSlice(value)) form.append(name, await copyBlob(value), value.name);
    else form.append(name, value);
  }
  return form;
}

/** Undefined if the body needs no copy. One that cannot be read is kept, so that the browser reports the error. */
function copyBody<Body>(body: Body): Promise<Body | Blob | FormData> | undefined {
  if (mayBeSlice(body)) return copyBlob(body).catch(() => body);
  if (!(body instanceof FormData)) return undefined;
  const entries = [...body];
  return entries.some(([, value]) => mayBeSlice(value)) ? copyForm(entries).catch(() => body) : undefined;
}

/** Resolves once the latest write that had to wait has been made. Undefined when none is waiting. */
let lastTurn: Promise<void> | undefined;

/** Calls `send` when the body is ready and all earlier writes have been made, since a copy must not reorder them. */
function inOrder<Body>(body: Body | Promise<Body>, send: (body: Body) => void): void {
  const turn = Promise.all([body, lastTurn])
    .then(([ready]) => send(ready))
    .catch(reportError)
    .then(() => {
      if (lastTurn === turn) lastTurn = undefined;
    });
  lastTurn = turn;
}

const isRead = (method = 'GET'): boolean => /^(GET|HEAD)$/i.test(method);

function wrapFetch(): void {
  const { fetch } = window;
  window.fetch = async (input, init) => {
    const copy = copyBody(init?.body);
    if (!copy && (!lastTurn || isRead(init?.method ?? (input as Request).method))) return fetch(input, init);
    // The caller may change its arguments while the request waits.
    const request = new Request(input, copy ? { ...init, body: null } : init);
    const { referrer, referrerPolicy } = request;
    return new Promise((resolve) => {
      inOrder(copy, (body) => resolve(fetch(request, body ? { body, referrer, referrerPolicy } : undefined)));
    });
  };
}

function wrapXhr(): void {
  const { prototype } = XMLHttpRequest;
  const { open, send, abort } = prototype;
  /** The asynchronous writes. Each `open` makes a new entry, which cancels a `send` that is still waiting. */
  const writes = new WeakMap<XMLHttpRequest, { waiting: boolean }>();

  prototype.open = function (this: XMLHttpRequest, ...args: [string, string | URL, boolean?]) {
    if (isRead(args[0]) || (args.length > 2 && !args[2])) writes.delete(this);
    else writes.set(this, { waiting: false });
    Reflect.apply(open, this, args);
  };

  prototype.send = function (body) {
    const write = writes.get(this);
    const copy = write && copyBody(body);
    if (!write || !(copy || lastTurn)) return send.call(this, body);
    write.waiting = true;
    inOrder(copy ?? body, (ready) => {
      if (writes.get(this) !== write || !write.waiting) return;
      write.waiting = false;
      send.call(this, ready);
    });
  };

  prototype.abort = function () {
    const write = writes.get(this);
    if (!write?.waiting) return abort.call(this);
    write.waiting = false;
    for (const type of ['abort', 'loadend']) this.dispatchEvent(new ProgressEvent(type));
  };
}

/** Call once. It changes nothing in other browsers. */
export function protectSlices(): void {
  if (!navigator.vendor.startsWith('Apple')) return;
  wrapFetch();
  wrapXhr();
}
