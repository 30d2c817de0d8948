import assert from 'node:assert/strict';
import { stopWorker } from '../support/browser.js';
import { assertHas, exceptInWebKit, inAll, inWorker, start, texts, tokens, topic } from '../support/suite.js';

const keyed = (key) => ({ headers: { 'Idempotency-Key': key } });

/** Two bodies that differ only in their last byte. */
const alike = (size) => ['a', 'b'].map((last) => last.padStart(size, 'x'));

const endings = (arrivals) => arrivals.map(({ text }) => text.at(-1));

/** Runs in the worker. The next write is stored and nothing after it, as if the worker were killed at its 202. */
function loseLaterCommits() {
  const { put } = IDBObjectStore.prototype;
  let last;
  IDBObjectStore.prototype.put = function (value, key) {
    const request = put.call(this, value, key);
    if (this.name === 'writes') last ??= this.transaction;
    if (last && last !== this.transaction) this.transaction.abort();
    return request;
  };
}

/** Leaves a stored write whose caller, for all that the next worker knows, has had no answer. */
async function queueAndKill(t, body, init) {
  const { site, tab } = await start(t, { signIn: { token: 'ann-token', account: 'Ann' } });
  await tab.pause();
  await inWorker(tab, loseLaterCommits);
  const id = await tab.queue('POST', '/api/orders', body, init);
  await stopWorker(tab.page);
  return { site, tab, id };
}

/** Runs in the page. Each request has a boundary of its own, and in Firefox their lengths vary. */
function postForm(note) {
  const form = new FormData();
  form.append('file', new File(['x'.repeat(20_000)], 'a.txt'));
  form.append('note', note);
  return window.write('POST', '/api/forms', form, { headers: { 'Idempotency-Key': 'form-1' } });
}

topic('When two writes are one', () => {
  for (const size of [17 << 10, (4 << 20) + 1000]) {
    inAll(`under one key, ${size} equal bytes are joined, and another last byte gets 422`, async (t) => {
      const { site, tab } = await start(t);
      const [a, b] = alike(size);
      await tab.pause();
      const id = await tab.queue('PUT', '/api/notes/1', a, keyed('k'));
      for (const worker of ['the same worker', 'a new worker']) {
        const { status, json } = await tab.write('PUT', '/api/notes/1', b, keyed('k'));
        assert.deepEqual([status, json.error], [422, 'key-reused'], worker);
        assert.equal(await tab.queue('PUT', '/api/notes/1', a, keyed('k')), id, worker);
        await stopWorker(tab.page);
      }
      await tab.resume();
      await tab.drained();
      assert.deepEqual(endings(site.arrivals), ['a']);
    });
  }

  inAll('of two bodies sent at once under one key, one gets 422 and the other arrives', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    const bodies = alike(17 << 10);
    const putAll = (bodies, init) => Promise.all(bodies.map((body) => window.write('PUT', '/api/notes/1', body, init)));
    const answers = await tab.page.evaluate(putAll, bodies, keyed('k'));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [202, 422]);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(endings(site.arrivals), [bodies[answers.findIndex(({ queued }) => queued)].at(-1)]);
  });

  inAll('equal bodies sent at once under one key arrive once', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    const putTwice = (body, init) => Promise.all([1, 2].map(() => window.write('PUT', '/api/notes/1', body, init)));
    for (const answer of await tab.page.evaluate(putTwice, alike(17 << 10)[0], keyed('k'))) {
      assertHas(answer, { status: 202 });
    }
    await tab.resume();
    await tab.drained();
    assert.deepEqual(endings(site.arrivals), ['a']);
  });

  inAll('a form that is repeated under its key is joined whatever its boundary, and another form is not', async (t) => {
    const { site, tab } = await start(t);
    await tab.pause();
    const first = await tab.page.evaluate(postForm, 'a');
    for (let i = 0; i < 40; i++)
      assertHas(await tab.page.evaluate(postForm, 'a'), { status: 202, queued: first.queued });
    assertHas(await tab.page.evaluate(postForm, 'b'), { status: 422 });
    await tab.resume();
    await tab.drained();
    assert.equal(site.arrivals.length, 1);
  });

  inAll('two authors who use one key and one body make two writes', async (t) => {
    const { site, tab } = await start(t);
    const signIn = (account) => tab.tell('SET_TOKEN', { token: account, account });
    await tab.pause();
    for (const account of ['Ann', 'Bob']) {
      await signIn(account);
      await tab.queue('POST', '/api/orders', 'a', keyed('k'));
    }
    await tab.resume();
    await tab.drained();
    await signIn('Ann');
    await tab.drained();
    assert.deepEqual(tokens(site.arrivals), ['Bearer Bob', 'Bearer Ann']);
  });

  exceptInWebKit(
    'WebKit dispatches no request twice',
    'after a kill, the very same request is taken for a second dispatch of the first',
    async (t) => {
      const [body] = alike(17 << 10);
      const { site, tab, id } = await queueAndKill(t, body);
      assert.equal(await tab.queue('POST', '/api/orders', body), id);
      await tab.resume();
      await tab.drained();
      assert.equal(site.arrivals.length, 1);
    },
  );

  for (const [difference, [first, second]] of Object.entries({
    key: ['k1', 'k2'].map((key) => ['a', keyed(key)]),
    header: ['1', '2'].map((shop) => ['a', { headers: { 'X-Shop': shop } }]),
    'last byte': alike(17 << 10).map((body) => [body]),
  })) {
    inAll(`after a kill, a request with another ${difference} is a second write`, async (t) => {
      const { site, tab, id } = await queueAndKill(t, ...first);
      assert.notEqual(await tab.queue('POST', '/api/orders', ...second), id);
      await tab.resume();
      await tab.drained();
      assert.deepEqual(texts(site.effects), [first[0], second[0]]);
    });
  }

  inAll("after a kill, another author's equal request is a second write", async (t) => {
    const { site, tab, id } = await queueAndKill(t, 'a');
    await tab.tell('SET_TOKEN', { token: 'bob-token', account: 'Bob' });
    assert.notEqual(await tab.queue('POST', '/api/orders', 'a'), id);
    await tab.resume();
    await tab.drained();
    assert.deepEqual(tokens(site.arrivals), ['Bearer bob-token']);
  });
});
