//go:build js && wasm

package idbstore

import (
	"errors"
	"slices"
	"syscall/js"

	"github.com/hack-pad/go-indexeddb/idb"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Key ranges are raw because go-indexeddb's KeyRange cannot be passed to its Delete, or to a raw getAll.
var keyRange = js.Global().Get("IDBKeyRange")

// Only Chromium has userAgentData.
var isChromium = js.Global().Get("navigator").Get("userAgentData").Truthy()

// Commit stores a Blob as it is in Chromium, which halves the time to store and to send a file. Elsewhere,
// and where IndexedDB refuses Blobs, it stores their bytes: WebKit would store all of the Blob that a slice
// was cut from.
func (s *Store) Commit(ops []queue.Op, durable bool, done func(error)) {
	blobAt := slices.IndexFunc(ops, func(op queue.Op) bool { return jsbytes.IsBlob(op.Bytes) })
	if blobAt >= 0 && (s.refusesBlobs || !isChromium) {
		ops[blobAt].Bytes.Load(func(chunk queue.Chunk, err error) {
			if err == nil && chunk.Size() != ops[blobAt].Bytes.Size() {
				err = errors.New("the browser gave other bytes than the body has")
			}
			if err != nil {
				done(err)
				return
			}
			loaded := slices.Clone(ops)
			loaded[blobAt].Bytes = chunk
			s.Commit(loaded, durable, done)
		})
		return
	}
	s.use(func(c *connection, ended func(error)) error {
		if s.wiped {
			s.wiped = false
			return queue.ErrWiped
		}
		return c.commit(ops, durable, ended)
	}, true, func(err error) {
		if err != nil && blobAt >= 0 && !errors.Is(err, queue.ErrFull) && !errors.Is(err, queue.ErrWiped) {
			s.refusesBlobs = true
			s.Commit(ops, durable, done)
		} else {
			done(err)
		}
	})
}

// tables is a set of queue.Table.
type tables uint8

func (t tables) names() (names []string) {
	for table, name := range queue.TableNames {
		if t&(1<<table) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// commit issues every request, and then waits for the transaction alone: only its end says that it is stored.
func (c *connection) commit(ops []queue.Op, durable bool, ended func(error)) error {
	scope := tables(1 << queue.Notes)
	for _, op := range ops {
		scope |= 1 << op.Table
	}
	options := idb.TransactionOptions{Mode: idb.TransactionReadWrite, Durability: idb.DurabilityRelaxed}
	if durable {
		options.Durability = idb.DurabilityStrict
	}
	names := scope.names()
	txn, err := c.db.TransactionWithOptions(options, names[0], names[1:]...)
	if err != nil {
		return err
	}
	for i := 0; i < len(ops) && err == nil; i++ {
		err = issue(txn, ops[i])
	}
	// An explicit commit saves a round trip. But after one, Firefox drops a put that is over the quota,
	// keeps the others, and reports success.
	if err == nil && isChromium {
		err = txn.Commit()
	}
	if err != nil {
		_ = txn.Abort() // it fails only if the transaction has aborted already
		c.commits = append(c.commits, func(error) { ended(err) })
	} else {
		c.commits = append(c.commits, ended)
	}
	return nil
}

// listen catches the end of every commit with one pair of capturing listeners on the database. They are raw
// because go-indexeddb's Transaction.Await can report an abort as success, and sets up three listeners and four
// goroutines each time.
func (c *connection) listen() {
	for _, event := range []string{"complete", "abort"} {
		c.raw.Call("addEventListener", event, js.FuncOf(func(_ js.Value, args []js.Value) any {
			if c.reads > 0 && !args[0].Get("target").Get("oncomplete").IsNull() { // a read, which listens for itself
				return nil
			}
			var err error
			if event == "abort" {
				err = jsloop.Error(args[0].Get("target").Get("error"))
			}
			jsloop.Run(func() {
				ended := c.commits[0]
				c.commits = c.commits[1:]
				ended(err)
			})
			return nil
		}), true)
	}
}

func issue(txn *idb.Transaction, op queue.Op) error {
	store, err := txn.ObjectStore(queue.TableNames[op.Table])
	switch {
	case err != nil:
	case op.Through == op.Key:
		_, err = store.Delete(js.ValueOf(op.Key))
	case op.Through != "":
		_, err = store.Delete(keyRange.Call("bound", op.Key, op.Through))
	case op.Bytes != nil:
		_, err = store.PutKey(js.ValueOf(op.Key), jsbytes.Storable(op.Bytes))
	default:
		_, err = store.PutKey(js.ValueOf(op.Key), js.ValueOf(op.Text))
	}
	return err
}
