/** One run of the Go program, from its start until it stops or crashes. */

import '../wasm_exec.js';
import type { RefusalCode } from '../protocol/index.js';
import type { Bytes, CaughtWrite, Exchanged, Glue, Inputs } from './bridge.js';
import { messageOf, timerMs } from './platform.js';

/** The runtime that wasm_exec.js defines, with the private parts that stopping it takes. */
interface GoRuntime {
  env: Record<string, string>;
  importObject: WebAssembly.Imports;
  exit(code: number): void;
  run(instance: WebAssembly.Instance): Promise<void>;
  _resume(): void;
  _scheduledTimeouts: Map<number, number>;
}

const globals = globalThis as unknown as { Go: new () => GoRuntime; process: { env?: object }; wasmOutboxGlue?: Glue };
const { Go } = globals;
// wasm_exec.js defines `process`, and scripts that find one go on to read `process.env`.
globals.process.env ??= {};

/** The part of the glue that outlives an instance. */
export type Services = Omit<Glue, 'opened' | 'ready' | 'failed' | 'wakeIn' | 'send' | 'abort'> & {
  send(abort: AbortController, request: string, body: Bytes | null, bodyOf?: CaughtWrite): Promise<Exchanged>;
};

export interface Watcher {
  ready(inputs: Inputs): void;
  /** It could not start, and starting it again at once would not help. */
  failed(code: RefusalCode, message: string): void;
  died(message: string): void;
}

export class Instance {
  private readonly go = new Go();
  private readonly attempts = new Map<number, AbortController>();
  private memory?: WebAssembly.Memory;
  private database?: IDBDatabase;
  private alarm = 0;
  private stopped = false;

  constructor(private readonly watcher: Watcher) {}

  get memoryBytes(): number {
    return this.memory?.buffer.byteLength ?? 0;
  }

  async run(module: WebAssembly.Module, services: Services): Promise<void> {
    const { go } = this;
    // WebAssembly memory never shrinks, so with a full queue Go collects garbage more often instead of growing.
    // With a small one it collects less often than it would, or each long list would cost a collection.
    go.env = { GOMEMLIMIT: '80MiB', GOGC: '300' };
    const instance = await WebAssembly.instantiate(module, go.importObject);
    if (this.stopped) return;
    this.memory = instance.exports.mem as WebAssembly.Memory;

    // A panic exits. An exception from JavaScript may instead unwind through Go, and leave it broken.
    const resume = go._resume.bind(go);
    go._resume = () => {
      try {
        if (!this.stopped) resume();
      } catch (error) {
        this.die(messageOf(error));
      }
    };
    go.exit = () => this.die('it panicked; the console has the details');

    globals.wasmOutboxGlue = this.glue(services);
    go.run(instance).catch((error) => this.die(messageOf(error)));
    delete globals.wasmOutboxGlue;
  }

  /** To the queue this is the same as a kill. Transactions that have begun end before the next owner's. */
  stop(): void {
    this.stopped = true;
    clearTimeout(this.alarm);
    for (const timer of this.go._scheduledTimeouts.values()) clearTimeout(timer);
    this.go._scheduledTimeouts.clear();
    for (const attempt of this.attempts.values()) attempt.abort();
    this.database?.close();
  }

  private die(cause: string): void {
    if (this.stopped) return;
    this.stop();
    this.watcher.died(`The outbox's engine stopped: ${cause}.`);
  }

  private glue(services: Services): Glue {
    let inputs: Inputs | undefined;
    return {
      ...services,
      opened: (database) => {
        this.database = database;
      },
      ready: (given) => {
        inputs = given;
        queueMicrotask(() => this.stopped || this.watcher.ready(given));
      },
      failed: (code, message) => {
        this.stop();
        this.watcher.failed(code, message);
      },
      wakeIn: (ms) => {
        clearTimeout(this.alarm);
        this.alarm = setTimeout(() => inputs?.alarm(), timerMs(ms));
      },
      send: async (ticket, request, body, bodyOf) => {
        const abort = new AbortController();
        this.attempts.set(ticket, abort);
        const exchanged = await services.send(abort, request, body, bodyOf);
        this.attempts.delete(ticket);
        inputs?.answer(ticket, ...exchanged);
      },
      abort: (ticket) => this.attempts.get(ticket)?.abort(),
    };
  }
}
