/** Starts the engine when it is needed, hands it calls in order, and starts it again if it dies. */

import type { RefusalCode } from '../protocol/index.js';
import type { Call, Inputs } from './bridge.js';
import { Instance, type Services } from './instance.js';
import type { ModuleCache } from './module.js';
import { activated, takeOwnership } from './ownership.js';
import { inOrder } from './pages.js';
import { messageOf } from './platform.js';
import { forgetToken } from './unstored.js';

/** After this many crashes in a row, waiting calls are answered without the engine. The next call restarts it. */
const maxDeaths = 3;
const healthyAfterMs = 10_000;
/** Browsers kill a worker whose event lasts too long: three minutes, for Background Sync. */
const maxEventMs = 150_000;
/** Calls that nobody waits for go to the engine once none has come for the first of these, or after the second. */
const quietMs = 25;
const latestMs = 1000;

export class Supervisor {
  /** Whether any write to a collection is stored. Undefined until an engine has said. */
  unsent?: boolean;
  unsentChanges = 0;
  /** Every call that has not been answered, and whether an engine has had it. */
  private readonly calls = new Map<Call, boolean>();
  /** Calls that were answered with no engine, and that the next one must still get. */
  private readonly deferred: Call[] = [];
  /** Calls that nobody waits for, by name. */
  private readonly later = new Map<string, Call>();
  private laterTimer = 0;
  private laterSince = 0;
  private readonly services: Services;
  private instance?: Instance;
  private inputs?: Inputs;
  /** Waits for the call's body, which saves a call into Go, but never lets a later call overtake it. */
  private held?: Call;
  private ownership?: Promise<void>;
  private deaths = 0;
  private lastDeath = 0;
  private busy = false;
  private idle?: { promise: Promise<void>; resolve(): void };

  constructor(
    private readonly module: ModuleCache,
    services: Omit<Services, 'setBusy' | 'setUnsent'>,
  ) {
    this.services = {
      ...services,
      setBusy: (busy) => {
        this.busy = busy;
        this.checkRest();
      },
      setUnsent: (unsent) => {
        this.unsent = unsent;
        this.unsentChanges++;
      },
    };
  }

  get memoryBytes(): number {
    return this.instance?.memoryBytes ?? 0;
  }

  /** Lets a burst of reads go ahead of keeping their answers. A call replaces the one of its name, and any other submits them all. */
  submitLater(name: string, call: Call): Promise<void> {
    const now = performance.now();
    if (this.later.size === 0) this.laterSince = now;
    this.later.set(name, call);
    clearTimeout(this.laterTimer);
    if (now - this.laterSince > latestMs) this.submitWaiting();
    else this.laterTimer = setTimeout(() => this.submitWaiting(), quietMs);
    return this.whenIdle();
  }

  private submitWaiting(): void {
    const calls = [...this.later.values()];
    this.later.clear();
    for (const call of calls) this.submit(call);
  }

  submit(call: Call): void {
    if (this.later.size > 0) this.submitWaiting();
    call.settled = () => {
      this.calls.delete(call);
      this.checkRest();
    };
    this.deliverHeld();
    this.calls.set(call, false);
    if (!this.inputs) {
      this.start();
      return;
    }
    this.held = call;
    if (call.whole) call.whole.then(() => this.held === call && this.deliverHeld());
    else this.deliverHeld();
  }

  deferToNextEngine(call: Call): void {
    this.deferred.push(call);
  }

  private deliverHeld(): void {
    const { held, inputs } = this;
    this.held = undefined;
    if (!held || !inputs) return;
    this.calls.set(held, true);
    held.deliver(inputs, false);
  }

  /** For `waitUntil`: resolves when there is nothing to do, or when an event has lasted long enough. */
  whenIdle(): Promise<void> {
    if (!this.idle) {
      let done = () => {};
      const promise = new Promise<void>((resolve) => {
        done = resolve;
      });
      const resolve = () => {
        clearTimeout(timer);
        this.idle = undefined;
        done();
      };
      const timer = setTimeout(resolve, maxEventMs);
      this.idle = { promise, resolve };
      this.checkRest();
    }
    return this.idle.promise;
  }

  /** Checks only after Go's step has ended and the replies are sent, since an idle worker may be stopped at once. */
  private checkRest(): void {
    if (this.idle) inOrder(() => this.busy || this.calls.size + this.later.size > 0 || this.idle?.resolve());
  }

  async start(): Promise<void> {
    if (this.instance) return;
    const instance = new Instance({
      ready: (inputs) => this.ready(inputs),
      failed: (code, message) => this.abandonAll(code, message),
      died: (message) => this.died(message),
    });
    this.instance = instance;
    try {
      await activated();
      this.ownership ??= takeOwnership(() => this.retire()).catch((error) => {
        this.ownership = undefined;
        throw error;
      });
      const [module] = await Promise.all([this.module.compile(), this.ownership]);
      await instance.run(module, this.services);
    } catch (error) {
      this.abandonAll('engine-failed', `The outbox's engine could not start. ${messageOf(error)}`);
    }
  }

  private ready(inputs: Inputs): void {
    this.inputs = inputs;
    for (const call of this.deferred.splice(0)) call.deliver(inputs, true);
    forgetToken();
    for (const [call, again] of [...this.calls]) {
      if (this.inputs !== inputs) return;
      this.calls.set(call, true);
      call.deliver(inputs, again);
    }
  }

  private forget(): void {
    this.instance = this.inputs = this.held = this.unsent = undefined;
    this.services.setBusy(false);
  }

  private died(message: string): void {
    this.deaths = performance.now() - this.lastDeath < healthyAfterMs ? this.deaths + 1 : 1;
    this.lastDeath = performance.now();
    if (this.deaths > maxDeaths) {
      this.deaths = 0;
      this.abandonAll('engine-failed', message);
      return;
    }
    console.error(`wasm-outbox: ${message} Starting it again.`);
    this.forget();
    this.start();
  }

  private retire(): void {
    this.ownership = undefined;
    this.instance?.stop();
    this.forget();
    if (this.calls.size > 0) this.start();
  }

  private abandonAll(code: RefusalCode, message: string): void {
    console.error(`wasm-outbox: ${message}`);
    this.forget();
    for (const [call, delivered] of [...this.calls]) call.abandon({ code, message }, delivered);
  }
}
