//go:build js && wasm

// Package idbstore is the queue.Store in IndexedDB.
package idbstore

import (
	"context"
	"errors"
	"strings"
	"syscall/js"

	"github.com/hack-pad/go-indexeddb/idb"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// migrations[n] takes the schema from version n to n+1. A change to the tables, or one to the records
// that an older engine would misread, adds one. Those that are released never change.
var migrations = []func(*idb.Database) error{
	addTables("writes", "bodies", "responses", "receipts", "outcomes", "notes"),
	addTables("kept", "bases"),
}

func addTables(names ...string) func(*idb.Database) error {
	return func(db *idb.Database) error {
		for _, name := range names {
			if _, err := db.CreateObjectStore(name, idb.ObjectStoreOptions{}); err != nil {
				return err
			}
		}
		return nil
	}
}

// openTimeoutMs ends the wait behind a deletion that some other connection blocks. It is JavaScript's
// timer, because while one of Go's is set, every return to the event loop sets and clears another.
const openTimeoutMs = 10_000

// A Store opens its database when first used, and again whenever the connection is lost.
type Store struct {
	name   string
	opened func(raw js.Value)

	current *connection
	waiting []func(*connection, error) // callers that wait for the database to open
	used    bool                       // it has been open before
	wiped   bool                       // it was deleted and created again since then

	refusesBlobs bool
}

type connection struct {
	db  *idb.Database
	raw js.Value // for the calls that go-indexeddb cannot make

	commits []func(error) // of running commits, which end in order because each has Notes in its scope
	reads   int           // how many read transactions are running
}

// New calls opened with each IDBDatabase, so that the glue can close it if Go crashes.
func New(name string, opened func(raw js.Value)) *Store { return &Store{name: name, opened: opened} }

// A transaction either fails at once, or calls ended later.
type transaction func(c *connection, ended func(error)) error

// use runs a transaction. A connection can be closed at any time without notice, so after a failure it
// tries once more on a new one.
func (s *Store) use(run transaction, again bool, done func(error)) {
	s.connect(func(c *connection, err error) {
		if err != nil {
			done(err)
			return
		}
		ended := func(err error) {
			switch {
			case err == nil || errors.Is(err, queue.ErrWiped):
				done(err)
			case strings.Contains(err.Error(), "Quota"): // errors.Is misses the library's DOM exceptions
				done(queue.ErrFull)
			case again:
				_ = c.db.Close() // the connection is being replaced, so an error here changes nothing
				if s.current == c {
					s.current = nil
				}
				s.use(run, false, done)
			default:
				done(err)
			}
		}
		if err := run(c, ended); err != nil {
			jsloop.Run(func() { ended(err) })
		}
	})
}

func (s *Store) connect(done func(*connection, error)) {
	if s.current != nil {
		done(s.current, nil)
		return
	}
	if s.waiting = append(s.waiting, done); len(s.waiting) > 1 {
		return
	}
	go func() {
		c, err := s.open()
		jsloop.Run(func() {
			waiting := s.waiting
			s.current, s.waiting = c, nil
			for _, done := range waiting {
				done(c, err)
			}
		})
	}()
}

func (s *Store) open() (*connection, error) {
	// This check is raw because idb.Global panics where there is no IndexedDB.
	if !js.Global().Get("indexedDB").Truthy() {
		return nil, errors.New("this browser has no IndexedDB here")
	}
	// The library's Await reports success on a cancelled context, so it never gets one that is.
	request, err := idb.Global().Open(context.Background(), s.name, uint(len(migrations)), s.upgrade)
	if err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() {
		_, err := request.Await(context.Background())
		result <- err
	}()
	timeout := js.FuncOf(func(js.Value, []js.Value) any {
		result <- errors.New("the database " + s.name + " did not open: another connection may be blocking it")
		return nil
	})
	timer := js.Global().Call("setTimeout", timeout, openTimeoutMs)
	err = <-result
	js.Global().Call("clearTimeout", timer)
	timeout.Release()
	if err != nil && strings.Contains(err.Error(), "VersionError") {
		return nil, errors.New("the database " + s.name + " was written by a newer version of wasm-outbox, and is left untouched: deploy that version or a later one")
	} else if err != nil {
		return nil, err
	}
	c := new(connection)
	if c.db, err = request.Result(); err == nil {
		c.raw, err = request.Request.Result()
	}
	if err != nil {
		return nil, err
	}
	c.listen()
	s.used = true
	s.opened(c.raw)
	return c, nil
}

func (s *Store) upgrade(db *idb.Database, from, _ uint) error {
	s.wiped = s.wiped || s.used && from == 0
	for _, migrate := range migrations[from:] {
		if err := migrate(db); err != nil {
			return err
		}
	}
	return nil
}
