/** Learns from the timing of finished requests which origins speak HTTP/2 or later. */

/** The protocol is '' for another origin that sends no `Timing-Allow-Origin`. */
const protocols = new Map<string, string>();

/** Failed requests have no protocol either, so the search is given up only after this many. */
const enoughEntries = 100;

export function isMultiplexed(url: string): boolean {
  const origin = /^https:\/\/[^/]+\//.exec(url)?.[0];
  if (!origin) return false;
  if (!protocols.has(origin)) {
    const entries = performance.getEntriesByType('resource') as PerformanceResourceTiming[];
    const entry = entries.find(({ name, nextHopProtocol }) => nextHopProtocol && name.startsWith(origin));
    if (entry) protocols.set(origin, entry.nextHopProtocol);
    else if (entries.length > enoughEntries) protocols.set(origin, '');
  }
  return /^h[23]/.test(protocols.get(origin) ?? '');
}
