// @ts-check
// CPU profiles of a Service Worker, in Chromium.

import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root } from './lab.js';

/** @param {import('puppeteer-core').Protocol.Profiler.Profile} profile */
function topSelfTimes({ nodes, samples = [], timeDeltas = [] }) {
  const names = new Map(nodes.map(({ id, callFrame: at }) => [id, at.functionName || `(anonymous) ${at.url}`]));
  /** @type {Map<string | undefined, number>} */
  const selfMs = new Map();
  let totalMs = 0;
  for (const [i, id] of samples.entries()) {
    const ms = (timeDeltas[i + 1] ?? 0) / 1000;
    selfMs.set(names.get(id), (selfMs.get(names.get(id)) ?? 0) + ms);
    totalMs += ms;
  }
  return [...selfMs]
    .sort(([, a], [, b]) => b - a)
    .slice(0, 30)
    .map(([name, ms]) => `${ms.toFixed(1).padStart(9)} ms ${((100 * ms) / totalMs).toFixed(1).padStart(5)}%  ${name}`);
}

/**
 * Starts profiling. The function that it returns saves the profile and prints where the time went.
 * If the worker is stopped meanwhile, the profile is of its last life.
 * @param {import('puppeteer-core').Browser} browser
 * @param {string} origin
 * @param {string} name
 */
export async function profileWorker(browser, origin, name) {
  const target = await browser.waitForTarget((t) => t.type() === 'service_worker' && t.url().startsWith(`${origin}/`));
  const session = await target.createCDPSession();
  session.on('Inspector.targetReloadedAfterCrash', () => session.send('Runtime.runIfWaitingForDebugger'));
  await session.send('Profiler.enable');
  await session.send('Profiler.setSamplingInterval', { interval: 250 });
  await session.send('Profiler.start');
  return async () => {
    const { profile } = await session.send('Profiler.stop');
    await session.detach();
    const folder = join(root, '.tools', 'profiles');
    const path = join(folder, `${name.replace(/\W+/g, '-')}.cpuprofile`);
    await mkdir(folder, { recursive: true });
    await writeFile(path, JSON.stringify(profile));
    console.error(['', path, ...topSelfTimes(profile), ''].join('\n'));
  };
}
