// @ts-check

/** The milliseconds that `work` takes, as the page sees them. @param {() => Promise<unknown>} work */
export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
