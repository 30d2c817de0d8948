import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves with the first truthy result of `check`, and fails if there is none in time. */
export async function until(check, timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Still false after ${timeoutMs} ms: ${check}`);
    await sleep(20);
  }
}
