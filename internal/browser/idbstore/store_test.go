//go:build js && wasm

package idbstore

import (
	"errors"
	"strings"
	"syscall/js"
	"testing"
	"time"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/storetest"
)

// prelude gives each script its helpers. A put under the key "poison" aborts its transaction once that
// has been told to commit, as a failing disk would.
const prelude = `
	const settled = (request) => new Promise((resolve, reject) => {
		request.onsuccess = () => resolve(request.result);
		request.onerror = () => reject(request.error);
	});
	const wrap = (prototype, method, around) => {
		const original = prototype[method];
		prototype[method] = function (...args) { return around(this, args, () => original.apply(this, args)); };
		(globalThis.undo ??= []).push(() => { prototype[method] = original; });
	};`

// script runs the body of an async function that has the database's name and its connection.
func (d *database) script(body string) js.Value {
	d.t.Helper()
	var value js.Value
	var err error
	ended := make(chan struct{})
	promise := js.Global().Get("Function").New("name", "db", prelude+"return (async () => {"+body+"})()").Invoke(d.t.Name(), d.raw)
	d.Do(func() {
		jsloop.Await(promise, func(v js.Value, e error) {
			value, err = v, e
			close(ended)
		})
	}, ended)
	if err != nil {
		d.t.Fatal(err)
	}
	return value
}

type database struct {
	storetest.Subject
	t   *testing.T
	raw js.Value
}

func open(t *testing.T) *database {
	d := &database{t: t}
	d.Chunk, d.Poison = jsbytes.OfText, queue.Put(queue.Notes, "poison", "")
	d.Blob = func(text string) queue.Bytes { return jsbytes.Of(js.Global().Get("Blob").New([]any{text})) }
	d.Reopen = func() queue.Store { return New(t.Name(), func(raw js.Value) { d.raw = raw }) }
	d.Store = d.Reopen()
	d.Do = func(calls func(), ended <-chan struct{}) {
		jsloop.Run(calls)
		select {
		case <-ended:
		case <-time.After(time.Minute):
			t.Fatal("a call is never answered")
		}
	}
	d.script(`wrap(IDBObjectStore.prototype, 'put', (store, [value, key], put) => {
		if (key !== 'poison') return put();
		store.add(value, key);
		return store.add(value, key);
	});`)
	t.Cleanup(func() { d.script(`while (undo.length > 0) undo.pop()();`) })
	return d
}

func note(key, text string) queue.Op { return queue.Put(queue.Notes, key, text) }

var notes = storetest.All(queue.Notes)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject { return open(t).Subject })
}

func TestClosedConnectionIsReopened(t *testing.T) {
	d := open(t)
	d.Must(t, note("a", "1"))
	d.script(`db.close();`)
	d.Must(t, note("b", "2"))
	d.script(`db.close();`)
	d.Want(t, notes, "a=1 b=2")
}

func TestDeletedDatabaseFailsOneCommit(t *testing.T) {
	d := open(t)
	d.Must(t, note("a", "1"))
	d.script(`await settled(indexedDB.deleteDatabase(name));`)
	d.Want(t, notes, "")
	if err := d.Commit(true, note("b", "2")); !errors.Is(err, queue.ErrWiped) {
		t.Errorf("the first commit gives %v", err)
	}
	d.Must(t, note("c", "3"))
	d.Want(t, notes, "c=3")
}

func TestNewerVersionIsLeftUntouched(t *testing.T) {
	d := open(t)
	d.Must(t, note("a", "1"))
	d.script(`(await settled(indexedDB.open(name, 99))).close();`)
	_, readErr := d.Read(notes)
	for _, err := range []error{readErr, d.Commit(true, note("a", "2"))} {
		if err == nil || !strings.Contains(err.Error(), "newer version") {
			t.Errorf("the error is %v", err)
		}
	}
	found := d.script(`const newer = await settled(indexedDB.open(name));
		return newer.version + ' ' + await settled(newer.transaction('notes').objectStore('notes').getAll());`)
	if found.String() != "99 1" {
		t.Errorf("its version and notes are %v", found)
	}
}

func TestValuesOfTheWrongTypeReadAsEmpty(t *testing.T) {
	d := open(t)
	d.Must(t, note("z", "kept"))
	d.script(`const other = await settled(indexedDB.open(name));
		const store = other.transaction('notes', 'readwrite').objectStore('notes');
		const values = [null, 7, new Date(), true, { a: 1 }, ['x'], new Map(), new Uint8Array(1), undefined, 1n];
		await Promise.all(values.map((value, i) => settled(store.put(value, 'k' + i))));`)
	d.Want(t, notes, "k0= k1= k2= k3= k4= k5= k6= k7= k8= k9= z=kept")
	d.Want(t, queue.One(queue.Notes, "k2"), "k2=")
}

func TestDurableCommitsAreStrict(t *testing.T) {
	d := open(t)
	d.script(`globalThis.asked = [];
		wrap(IDBDatabase.prototype, 'transaction', (db, args, begin) => {
			const transaction = begin();
			asked.push(transaction.durability);
			return transaction;
		});`)
	if err := errors.Join(d.Commit(true, note("a", "1")), d.Commit(false, note("a", "2"))); err != nil {
		t.Fatal(err)
	}
	if asked := d.script(`return asked.join(' ');`).String(); asked != "strict relaxed" {
		t.Errorf("the transactions are %s", asked)
	}
}

func TestBytesAreStoredWhereBlobsAreRefused(t *testing.T) {
	d := open(t)
	d.script(`wrap(IDBObjectStore.prototype, 'put', (store, [value], put) => {
		if (value instanceof Blob) throw new DOMException('Blobs are not supported.', 'DataCloneError');
		return put();
	});`)
	d.Must(t, storetest.Body("a", d.Blob("1")), storetest.Body("b", d.Blob("2")))
	d.Want(t, storetest.All(queue.Bodies), "a=bytes:1 b=bytes:2")
}

func TestOpThatThrowsUndoesItsCommit(t *testing.T) {
	d := open(t)
	d.script(`wrap(IDBObjectStore.prototype, 'put', (store, [, key], put) => {
		if (key === 'large') throw new DOMException('It cannot be cloned.', 'DataCloneError');
		return put();
	});`)
	if err := d.Commit(true, note("a", "1"), note("large", "")); err == nil {
		t.Error("the commit succeeds")
	}
	d.Want(t, notes, "")
}
