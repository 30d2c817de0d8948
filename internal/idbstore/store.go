//go:build js && wasm

package idbstore

import (
	"context"
	"syscall/js"

	"github.com/hack-pad/go-indexeddb/idb"
	"github.com/hack-pad/safejs"

	"github.com/wasm-outbox/wasm-outbox/internal/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

var keyRange = js.Global().Get("IDBKeyRange")

func (s *Store) Commit(ops []queue.Op, durable bool, done func(error)) {
	go func() {
		err := s.use(func(c *connection) error {
			if s.wiped {
				s.wiped = false
				return queue.ErrWiped
			}
			return c.commit(ops, durable)
		})
		jsloop.Run(func() { done(err) })
	}()
}

func (s *Store) Read(queries []queue.Query, done func([][]queue.Row, error)) {
	go func() {
		var rows [][]queue.Row
		err := s.use(func(c *connection) (err error) {
			rows, err = c.read(queries)
			return err
		})
		jsloop.Run(func() { done(rows, err) })
	}()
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

// commit issues every request and then awaits the transaction alone: only its end says that it is stored.
func (c *connection) commit(ops []queue.Op, durable bool) error {
	var scope tables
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
	for _, op := range ops {
		if err := issue(txn, op); err != nil {
			_ = txn.Abort() // it fails only if the transaction has aborted already
			return err
		}
	}
	if err := txn.Commit(); err != nil {
		return err
	}
	ctx, releaseListeners := context.WithCancel(context.Background())
	defer releaseListeners()
	return txn.Await(ctx)
}

func issue(txn *idb.Transaction, op queue.Op) error {
	store, err := txn.ObjectStore(queue.TableNames[op.Table])
	switch {
	case err != nil:
	case op.Through == op.Key:
		_, err = store.Delete(js.ValueOf(op.Key))
	case op.Through != "":
		_, err = store.Delete(keyRange.Call("bound", op.Key, op.Through))
	case op.Chunk != nil:
		_, err = store.PutKey(js.ValueOf(op.Key), jsbytes.Buffer(op.Chunk))
	default:
		_, err = store.PutKey(js.ValueOf(op.Key), js.ValueOf(op.Text))
	}
	return err
}

func (c *connection) read(queries []queue.Query) ([][]queue.Row, error) {
	var scope tables
	for _, q := range queries {
		scope |= 1 << q.Table
	}
	var names []any
	for _, name := range scope.names() {
		names = append(names, name)
	}
	opened, err := safejs.Safe(c.raw).Call("transaction", names)
	if err != nil {
		return nil, err
	}
	txn := safejs.Unsafe(opened)
	var stores [len(queue.TableNames)]js.Value
	requests := make([]struct{ keys, values js.Value }, len(queries))
	for i, q := range queries {
		if stores[q.Table].IsUndefined() {
			stores[q.Table] = txn.Call("objectStore", queue.TableNames[q.Table])
		}
		if store := stores[q.Table]; q.From == q.Through {
			requests[i].values = store.Call("get", q.From)
		} else if q.From < q.Through {
			keys := keyRange.Call("bound", q.From, q.Through)
			requests[i].keys, requests[i].values = store.Call("getAllKeys", keys, q.Limit), store.Call("getAll", keys, q.Limit)
		}
	}
	if err := awaitEnd(txn); err != nil {
		return nil, err
	}

	results := make([][]queue.Row, len(queries))
	for i, q := range queries {
		if q.From > q.Through {
			continue
		}
		values := requests[i].values.Get("result")
		if q.From < q.Through {
			keys := requests[i].keys.Get("result")
			results[i] = make([]queue.Row, keys.Length())
			for n := range results[i] {
				results[i][n] = row(keys.Index(n).String(), values.Index(n))
			}
		} else if !values.IsUndefined() {
			results[i] = []queue.Row{row(q.From, values)}
		}
	}
	return results, nil
}

func row(key string, value js.Value) queue.Row {
	if value.Type() == js.TypeString {
		return queue.Row{Key: key, Text: value.String()}
	}
	return queue.Row{Key: key, Chunk: jsbytes.OfBuffer(value)}
}

func awaitEnd(txn js.Value) error {
	ended := make(chan string, 1)
	listener := js.FuncOf(func(_ js.Value, args []js.Value) any {
		ended <- args[0].Get("type").String()
		return nil
	})
	defer listener.Release()
	txn.Set("oncomplete", listener)
	txn.Set("onabort", listener)
	if <-ended == "complete" {
		return nil
	}
	return jsloop.Error(txn.Get("error"))
}
