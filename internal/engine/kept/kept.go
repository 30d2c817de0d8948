// Package kept holds the answers to reads of collections, and the changes that the server has had since. It owns
// the rows of queue.Kept. All of it can be fetched again, so it has a size limit, and gives way to writes.
//
// Answers and changes are ordered by stamps. A read is stamped as it begins, and a delivery as it ends. So a change
// with a later stamp than an answer's may be missing from it, and one with an earlier stamp is not.
package kept

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// MaxAnswerBytes is the largest answer that is kept.
	MaxAnswerBytes = 24 << 20
	maxTotalBytes  = 48 << 20
	maxAnswers     = 2000

	entryPrefix  = "a/"
	changePrefix = "c/"
	bodyPrefix   = "d/"
)

// Needs are what the store uses of the engine.
type Needs struct {
	Loop    *loop.Loop
	Journal *journal.Journal
	// Tick is the worker's counter, which the glue also reads as a read begins.
	Tick func() int64
	// Misshapen is told of an answer that is not of its collection's shape.
	Misshapen func(url string, why error)
}

type Store struct {
	needs Needs

	entries map[entryKey]*Entry
	changes []*change // by stamp
	readers []reader
	// cleared are the changes that have made room. Reads that were under way may still lack them.
	cleared   []*change
	clearedAt int64 // steady

	bytes, changeBytes int64
	lastStamp, base    int64
	floor              int64 // an answer with an earlier stamp may lack a change that is no longer here
	version            int64

	saving saving
	cache  cache
}

// A reader is the token that an account's answers were last read with, where that names nobody.
type reader struct {
	owner int64
	mark  string
}

func New(needs Needs) *Store {
	s := &Store{needs: needs, entries: map[entryKey]*Entry{}}
	needs.Journal.AddToCheckpoint(func(f *jsontext.Form) {
		f.Int("lastStamp", &s.lastStamp)
		jsontext.Objects(f, "readers", &s.readers, func(r *reader, f *jsontext.Form) {
			f.Int("owner", &r.owner)
			f.Str("mark", &r.mark)
		})
	})
	return s
}

// Load reads all but the answers' bodies. A row that is damaged is left out.
func (s *Store) Load(done func()) {
	s.needs.Journal.Read([]queue.Query{
		{Table: queue.Kept, From: entryPrefix, Through: entryPrefix + queue.LastKey},
		{Table: queue.Kept, From: changePrefix, Through: changePrefix + queue.LastKey},
	}, func(rows [][]queue.Row) {
		if s.version > 0 { // it has been cleared meanwhile
			rows = make([][]queue.Row, 2)
		}
		for _, row := range rows[0] {
			if e := (&Entry{saved: true}); jsontext.Decode(row.Text, e.bind) == nil {
				s.entries[e.entryKey], s.bytes, s.lastStamp = e, s.bytes+e.size, max(s.lastStamp, e.Stamp)
			}
		}
		for _, row := range rows[1] {
			if c := (&change{key: row.Key, size: int64(len(row.Text)), addedAt: -recentMs}); jsontext.Decode(row.Text, c.bind) == nil {
				s.changes, s.changeBytes, s.lastStamp = append(s.changes, c), s.changeBytes+c.size, max(s.lastStamp, c.stamp)
			}
		}
		s.base = s.lastStamp
		done()
	})
}

// Stamp gives the stamp of a tick.
func (s *Store) Stamp(tick int64) int64 {
	s.lastStamp = max(s.lastStamp, s.base+tick)
	return s.base + tick
}

// Now gives a stamp that is later than all before it.
func (s *Store) Now() int64 { return s.Stamp(s.needs.Tick()) }

// Version changes whenever anything here does.
func (s *Store) Version() int64 { return s.version }

// Clear forgets everything, and gives the deletion for the caller to store. It gives none if there is nothing.
func (s *Store) Clear() []queue.Op {
	had := len(s.entries)+len(s.changes) > 0
	s.forgetCleared()
	if len(s.changes) > 0 {
		s.cleared, s.clearedAt = append(s.cleared, s.changes...), s.needs.Loop.Steady()
		s.cleared = s.cleared[max(0, len(s.cleared)-spareChanges):]
	}
	clear(s.entries)
	s.changes, s.saving.waiting, s.cache, s.bytes, s.changeBytes = nil, nil, cache{}, 0, 0
	s.floor = s.needs.Tick()
	if s.version++; !had {
		return nil
	}
	return []queue.Op{deleteAll}
}

func (s *Store) forgetCleared() {
	if s.needs.Loop.Steady()-s.clearedAt > recentMs {
		s.cleared = nil
	}
}

var deleteAll = queue.Delete(queue.Kept, "", queue.LastKey)

// Erase is for a sign-out. It works before Load too, and at a full quota.
func (s *Store) Erase() {
	s.Clear()
	s.cleared = nil
	s.needs.Journal.Free(deleteAll)
}

// CheckReader erases everything if an account is being read with another token that names nobody, since that
// may be another user's. An empty mark is no such token.
func (s *Store) CheckReader(owner int64, mark string) {
	i := slices.IndexFunc(s.readers, func(r reader) bool { return r.owner == owner })
	switch {
	case mark == "" || i >= 0 && s.readers[i].mark == mark:
	case i < 0:
		s.readers = append(s.readers, reader{owner, mark})
	default:
		floor := s.floor // the read that has shown the change of token is itself still good
		s.readers[i].mark = mark
		s.Erase()
		s.floor = floor
	}
}
