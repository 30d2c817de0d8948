// A short run of test/soak, and proof that its check can fail.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { browserName } from '../support/suite.js';
import { check } from './check.js';
import { soak } from './soak.js';

const short = { browser: browserName, seed: 1, limitMs: 150_000 };

test('every accepted write has one effect, in order, through every kind of blow', async (t) => {
  const blows = { stopWorker: 10, killBrowser: 2, restartServer: 2, updateWorker: 1 };
  const { figures, violations } = await soak({ ...short, writes: 400, blows });
  t.diagnostic(JSON.stringify(figures));
  assert.deepEqual(violations, []);
  assert.ok(figures.queued + figures.answered > 350, 'nearly every write was accepted');
  assert.ok(figures.queued > 0 && figures.faulty > 0 && figures.tokens > 1, 'the faults were met');
});

test('a server that ignores keys loses no write, and the soak counts its duplicates', async (t) => {
  const { figures, violations } = await soak({ ...short, writes: 120, blows: { stopWorker: 1 }, ignoresKeys: true });
  t.diagnostic(JSON.stringify(figures));
  assert.deepEqual(violations, []);
  assert.ok(figures.duplicates + figures.repeatedPuts > 0, 'a 500 after the commit was retried');
});

test('the check finds each broken promise', () => {
  const ledger = [
    { text: 'a 1', status: 202 },
    { text: 'b 2', status: 201 },
    { text: 'a 3', status: null },
    { text: 'a 10', status: 202 },
  ];
  assert.deepEqual(check(ledger, ['b 2', 'a 1', 'a 3', 'a 10']), []);
  assert.deepEqual(check(ledger, ['a 1', 'a 10', 'b 2']), []);
  assert.deepEqual(check(ledger, ['a 10']), ['lost: a 1', 'lost: b 2']);
  assert.deepEqual(check(ledger, ['a 1', 'a 3', 'a 3', 'b 2', 'a 10']), ['repeated: a 3']);
  assert.deepEqual(check(ledger, ['a 10', 'b 2', 'a 1']), ['out of order: a 1']);
  assert.deepEqual(check([{ ...ledger[0], unconfirmed: true }, ledger[3]], ['a 10', 'a 1']), []);
  assert.deepEqual(check([], ['c 4']), ['never written: c 4']);
  assert.deepEqual(check([{ text: 'a 1', status: 503 }], []), ['refused with 503: a 1']);
  assert.deepEqual(check([{ text: 'a 1', status: 401 }], [], true), []);
  assert.deepEqual(check([{ text: 'a 1', status: 401 }], ['a 1'], true), ['refused with 401: a 1']);
  assert.deepEqual(check([{ text: 'a 1', status: 401, sentTwice: true }], ['a 1', 'a 1']), ['repeated: a 1']);
  assert.deepEqual(check([{ text: 'a 1', status: 202, sentTwice: true }], []), ['lost: a 1']);
});
