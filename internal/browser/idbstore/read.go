//go:build js && wasm

package idbstore

import (
	"syscall/js"

	"github.com/hack-pad/safejs"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func (s *Store) Read(queries []queue.Query, done func([][]queue.Row, error)) {
	var rows [][]queue.Row
	s.use(func(c *connection, ended func(error)) error {
		return c.read(queries, func(read [][]queue.Row, err error) {
			rows = read
			ended(err)
		})
	}, true, func(err error) { checkBlobs(rows, func() { done(rows, err) }) })
}

// checkBlobs makes sure that the size of each row is its real length, and empties a row that cannot be read.
// WebKit's sizes can be wrong, so outside Chromium a Blob is read whole. In Chromium its last byte is enough.
func checkBlobs(results [][]queue.Row, done func()) {
	left := 1
	checked := func() {
		if left--; left == 0 {
			done()
		}
	}
	for _, rows := range results {
		for i := range rows {
			row := &rows[i]
			if !jsbytes.IsBlob(row.Bytes) || row.Bytes.Size() == 0 {
				continue
			}
			part := row.Bytes
			if isChromium {
				part = part.Slice(part.Size()-1, part.Size())
			}
			left++
			part.Load(func(chunk queue.Chunk, err error) {
				if err != nil || isChromium && chunk.Size() != 1 {
					row.Bytes = nil
				} else if !isChromium {
					row.Bytes = chunk
				}
				checked()
			})
		}
	}
	checked()
}

// read uses a raw transaction because go-indexeddb has no getAll, and does not expose its own transaction to call
// that on. Its cursors would cost a round trip for each row.
func (c *connection) read(queries []queue.Query, ended func([][]queue.Row, error)) error {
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
		return err
	}
	txn := safejs.Unsafe(opened)
	var stores [len(queue.TableNames)]js.Value
	requests := make([]request, len(queries))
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
	var listener js.Func
	listener = js.FuncOf(func(_ js.Value, args []js.Value) any {
		listener.Release()
		c.reads--
		jsloop.Run(func() {
			if args[0].Get("type").String() == "complete" {
				ended(rowsOf(queries, requests), nil)
			} else {
				ended(nil, jsloop.Error(txn.Get("error")))
			}
		})
		return nil
	})
	c.reads++
	txn.Set("oncomplete", listener)
	txn.Set("onabort", listener)
	return nil
}

type request struct{ keys, values js.Value }

func rowsOf(queries []queue.Query, requests []request) [][]queue.Row {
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
	return results
}

func row(key string, value js.Value) (r queue.Row) {
	defer func() { _ = recover() }() // syscall/js panics at a BigInt, which is only one more wrong type
	if r.Key = key; value.Type() == js.TypeString {
		r.Text = value.String()
	} else {
		r.Bytes = jsbytes.Of(value)
	}
	return r
}
