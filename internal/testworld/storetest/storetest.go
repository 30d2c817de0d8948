// Package storetest holds any queue.Store to what the engine relies on.
package storetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Subject is a Store on an empty disk.
type Subject struct {
	queue.Store
	// Reopen gives the Store that the next worker would have.
	Reopen func() queue.Store
	Chunk  func(text string) queue.Chunk
	// Blob gives bytes that have yet to be loaded.
	Blob func(text string) queue.Bytes
	// Do makes calls as the engine would, and waits until ended is closed.
	Do func(calls func(), ended <-chan struct{})
	// Poison is an Op that makes its commit fail.
	Poison queue.Op
}

// Commit waits for the answer.
func (s Subject) Commit(durable bool, ops ...queue.Op) (err error) {
	ended := make(chan struct{})
	s.Do(func() {
		s.Store.Commit(ops, durable, func(e error) {
			err = e
			close(ended)
		})
	}, ended)
	return err
}

// Read waits for the answer.
func (s Subject) Read(queries ...queue.Query) (rows [][]queue.Row, err error) {
	ended := make(chan struct{})
	s.Do(func() {
		s.Store.Read(queries, func(r [][]queue.Row, e error) {
			rows, err = r, e
			close(ended)
		})
	}, ended)
	return rows, err
}

// Must commits durably, or ends the test.
func (s Subject) Must(t *testing.T, ops ...queue.Op) {
	t.Helper()
	if err := s.Commit(true, ops...); err != nil {
		t.Fatal(err)
	}
}

// Want compares the rows that a query finds, as "key=value key=value".
func (s Subject) Want(t *testing.T, query queue.Query, want string) {
	t.Helper()
	if rows, err := s.Read(query); err != nil {
		t.Fatal(err)
	} else if got := s.show(rows[0]); got != want {
		t.Errorf("%+v finds %.200q, want %.200q", query, got, want)
	}
}

func (s Subject) show(rows []queue.Row) string {
	var shown []string
	for _, row := range rows {
		if row.Bytes != nil {
			row.Text = s.load(row.Bytes)
		}
		shown = append(shown, row.Key+"="+row.Text)
	}
	return strings.Join(shown, " ")
}

func (s Subject) load(bytes queue.Bytes) (text string) {
	ended := make(chan struct{})
	s.Do(func() {
		bytes.Load(func(chunk queue.Chunk, err error) {
			if p := make([]byte, bytes.Size()); err == nil {
				text = "bytes:" + string(p[:chunk.CopyTo(p, 0)])
			}
			close(ended)
		})
	}, ended)
	return text
}

// Body puts bytes.
func Body(key string, bytes queue.Bytes) queue.Op {
	return queue.Op{Table: queue.Bodies, Row: queue.Row{Key: key, Bytes: bytes}}
}

// All asks for a whole table.
func All(table queue.Table) queue.Query { return queue.Query{Table: table, Through: queue.LastKey} }

func note(key, text string) queue.Op { return queue.Put(queue.Notes, key, text) }

func notes(from, through string, limit int) queue.Query {
	return queue.Query{Table: queue.Notes, From: from, Through: through, Limit: limit}
}

// Run runs the suite, on a new Subject for each test.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*testing.T, Subject){
		"tables are apart":                  tablesAreApart,
		"queries are sorted and inclusive":  queries,
		"ops apply in order":                opsInOrder,
		"a failed commit leaves nothing":    failedCommit,
		"text and bytes come back the same": values,
		"a durable commit covers the rest":  durability,
		"a read sees one state":             isolation,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func tablesAreApart(t *testing.T, s Subject) {
	var ops []queue.Op
	var queries []queue.Query
	for table, name := range queue.TableNames {
		s.Want(t, All(queue.Table(table)), "")
		ops, queries = append(ops, queue.Put(queue.Table(table), "k", name)), append(queries, All(queue.Table(table)))
	}
	s.Must(t, ops...)
	results, err := s.Read(queries...)
	if err != nil || len(results) != len(queries) {
		t.Fatalf("%d queries get %d results: %v", len(queries), len(results), err)
	}
	for table, name := range queue.TableNames {
		if got := s.show(results[table]); got != "k="+name {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func queries(t *testing.T, s Subject) {
	s.Must(t, note("b", "4"), note("a/1", "3"), note("10", "1"), note("9", "2"), note("c", "5"))
	s.Want(t, All(queue.Notes), "10=1 9=2 a/1=3 b=4 c=5")
	s.Want(t, notes("9", "b", 0), "9=2 a/1=3 b=4")
	s.Want(t, notes("9+", queue.LastKey, 2), "a/1=3 b=4")
	s.Want(t, notes("c", "b", 0), "")
	s.Want(t, queue.One(queue.Notes, "b"), "b=4")
	s.Want(t, queue.One(queue.Notes, "a"), "")
}

func opsInOrder(t *testing.T, s Subject) {
	s.Must(t, note("a", "1"), note("b", "1"), note("c", "1"), note("d", "1"), note("e", "1"))
	s.Must(t, note("a", "2"), note("a", "3"), queue.Delete(queue.Notes, "b", "d"), note("c", "4"),
		note("f", "5"), queue.Delete(queue.Notes, "f", "f"), queue.Delete(queue.Notes, "x", "x"))
	s.Want(t, All(queue.Notes), "a=3 c=4 e=1")
}

func failedCommit(t *testing.T, s Subject) {
	s.Must(t, note("a", "1"))
	if s.Commit(true, queue.Delete(queue.Notes, "a", "a"), queue.Put(queue.Writes, "b", "2"), s.Poison) == nil {
		t.Fatal("the commit succeeds")
	}
	s.Want(t, All(queue.Writes), "")
	s.Must(t, note("c", "3"))
	s.Want(t, All(queue.Notes), "a=1 c=3")
}

func values(t *testing.T, s Subject) {
	const text = "\x00\ufeffЖ😀\"\\\n"
	var every []byte
	for b := range 256 {
		every = append(every, byte(b))
	}
	full := strings.Repeat(string(every), queue.ChunkSize/256)
	s.Must(t, note("text", text), note("empty", ""), Body("full", s.Chunk(full)), Body("slice", s.Chunk("abcdef").Slice(2, 4)),
		Body("unread", s.Blob("abcdef").Slice(1, 3)))
	s.Want(t, All(queue.Notes), "empty= text="+text)
	s.Want(t, queue.One(queue.Notes, "empty"), "empty=")
	s.Want(t, All(queue.Bodies), "full=bytes:"+full+" slice=bytes:cd unread=bytes:bc")
}

func durability(t *testing.T, s Subject) {
	if err := s.Commit(false, note("a", "1")); err != nil {
		t.Fatal(err)
	}
	s.Want(t, All(queue.Notes), "a=1")
	s.Must(t, note("b", "2"))
	s.Store = s.Reopen()
	s.Want(t, All(queue.Notes), "a=1 b=2")
}

// isolation also holds that no call is answered before it returns.
func isolation(t *testing.T, s Subject) {
	const rounds = 10
	left, returned, ended := 2*rounds, false, make(chan struct{})
	answered := func(err error) {
		if err != nil || !returned {
			t.Errorf("an answer has the error %v, and its call has returned: %t", err, returned)
		}
		if left--; left == 0 {
			close(ended)
		}
	}
	s.Do(func() {
		for n := range int64(rounds) {
			s.Store.Commit([]queue.Op{note(queue.Key(n), "x"), queue.Put(queue.Writes, queue.Key(n), "x")}, n%2 == 0, answered)
			s.Store.Read([]queue.Query{All(queue.Notes), All(queue.Writes)}, func(rows [][]queue.Row, err error) {
				if err == nil && !slices.Equal(rows[0], rows[1]) {
					t.Errorf("a read sees half of a commit: %v", rows)
				}
				answered(err)
			})
		}
		returned = true
	}, ended)
}
