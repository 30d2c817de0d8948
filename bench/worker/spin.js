// Times a fixed loop inside the worker, to show how much its CPU has been slowed.

addEventListener('message', ({ data, source }) => {
  if (data !== 'spin') return;
  const start = performance.now();
  let hash = 1;
  for (let i = 0; i < 2e7; i++) hash = Math.imul(hash ^ (hash >>> 7), 31) + 1;
  source?.postMessage({ spinMs: performance.now() - start, hash });
});
