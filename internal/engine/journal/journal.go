// Package journal brings the disk up to date with memory, one commit at a time. It alone touches the
// queue.Store. It owns batching, what happens when a commit fails, the reserve and the checkpoint.
//
// It takes two kinds of work. A change has been made in memory already, so it is tried until it is stored.
// An insert brings new data, for which there may be no room, so memory changes only once it is stored.
package journal

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// RetryMs is the pause before a failed read or commit is tried again.
const RetryMs = 1000

// Events tell the journal's owner of trouble.
type Events struct {
	// Failing is called when a read or a change has failed, and will be tried again.
	Failing func(error)
	// Wiped is called when the database has been deleted from outside, and is empty.
	Wiped func()
	// MakeRoom is called at a full quota. It gives the deletion of what can be fetched again, or nil.
	MakeRoom func() []queue.Op
}

type Journal struct {
	store  queue.Store
	loop   *loop.Loop
	events Events

	// What the next commit is to hold.
	changes  []queue.Op
	frees    []queue.Op // the deletions among the changes that are right without the rest
	removed  queue.List // writes that have left, and whose rows are yet to be deleted
	inserts  []*insert
	progress bool // the changes are worth spending the reserve on

	// When it is to be made.
	needed bool  // it must be made, and be durable
	wanted bool  // it should be made, to refresh the checkpoint
	urgent bool  // someone is waiting for it
	dueAt  int64 // steady: when it is made otherwise

	// Commits are numbered from 1.
	inFlight                bool
	started, durable, freed int64
	waiters                 []waiter

	trouble    trouble
	checkpoint checkpoint
	intents    intents
	reserve    reserve
}

type insert struct {
	ops      func() []queue.Op
	done     func(error)
	optional bool
}

func isOptional(in *insert) bool { return in.optional }

// New takes a function that makes bytes of text, for the reserve.
func New(store queue.Store, l *loop.Loop, bytesOf func(string) queue.Chunk, events Events) *Journal {
	return &Journal{
		store: store, loop: l, events: events, dueAt: loop.Never,
		intents: intents{commitOf: map[*queue.Write]int64{}}, reserve: reserve{bytesOf: bytesOf},
	}
}

// Add adds changes to the next commit.
func (j *Journal) Add(ops ...queue.Op) { j.changes, j.needed = append(j.changes, ops...), true }

// Free adds deletions that may be stored ahead of earlier changes, when those do not fit.
func (j *Journal) Free(ops ...queue.Op) {
	j.Add(ops...)
	j.frees = append(j.frees, ops...)
}

func (j *Journal) SaveNote(name, text string) { j.Add(queue.Put(queue.Notes, name, text)) }
func (j *Journal) DeleteNote(name string)     { j.Add(queue.DeleteOne(queue.Notes, name)) }
func (j *Journal) FreeNote(name string)       { j.Free(queue.DeleteOne(queue.Notes, name)) }

// Save stores a write's record as it is now.
func (j *Journal) Save(w *queue.Write) {
	j.Add(queue.Put(queue.Writes, queue.Key(w.Seq), w.Record()))
	if w.Dirty {
		w.Dirty, w.SavedBy = false, j.Next()
	}
}

// Remove deletes a write's record, and the body that is stored under its position.
func (j *Journal) Remove(w *queue.Write) {
	j.removed, j.needed, j.progress = j.removed.With(w), true, true
}

// Insert stores new data, or gives done the reason why not. It calls ops for each try.
func (j *Journal) Insert(ops func() []queue.Op, done func(error)) {
	j.inserts = append(j.inserts, &insert{ops: ops, done: done})
}

// InsertIfRoom is Insert for data that can be fetched again. Nothing gives way to it, and it need not be durable.
func (j *Journal) InsertIfRoom(ops func() []queue.Op, done func(error)) {
	j.inserts = append(j.inserts, &insert{ops: ops, done: done, optional: true})
}

// MarkProgress says that the changes so far get something done, so that at a full quota they are worth the reserve.
func (j *Journal) MarkProgress() { j.progress = true }

// Busy reports whether a commit is under way or due.
func (j *Journal) Busy() bool {
	return j.inFlight || len(j.inserts) > 0 || (j.needed || j.wanted) && !j.trouble.stalled
}

// DueAt is the steady time at which Commit must next be called.
func (j *Journal) DueAt() int64 { return j.dueAt }

// Read asks the store until it answers, so that an error is never taken for an empty table.
func (j *Journal) Read(queries []queue.Query, done func([][]queue.Row)) {
	j.TryRead(queries, func(rows [][]queue.Row, err error) {
		if err == nil {
			done(rows)
		} else {
			j.RetryLater(err, func() { j.Read(queries, done) })
		}
	})
}

// TryRead asks the store once.
func (j *Journal) TryRead(queries []queue.Query, done func([][]queue.Row, error)) {
	job := j.loop.Begin()
	j.store.Read(queries, func(rows [][]queue.Row, err error) {
		job.End()
		done(rows, err)
	})
}

// RetryLater reports a failure of the store, and calls retry after a pause.
func (j *Journal) RetryLater(err error, retry func()) {
	j.events.Failing(err)
	j.loop.After(RetryMs, retry)
}

// Prune deletes the rows of a table that are old, reading it a page at a time.
func (j *Journal) Prune(table queue.Table, old func(queue.Row) bool) { j.pruneFrom(table, "", old) }

func (j *Journal) pruneFrom(table queue.Table, from string, old func(queue.Row) bool) {
	query := queue.Query{Table: table, From: from, Through: queue.LastKey, Limit: 100}
	j.Read([]queue.Query{query}, func(results [][]queue.Row) {
		rows := results[0]
		for _, row := range rows {
			if old(row) {
				j.Add(queue.DeleteOne(table, row.Key))
			}
		}
		if len(rows) == query.Limit {
			j.pruneFrom(table, queue.KeyAfter(rows), old)
		}
	})
}
