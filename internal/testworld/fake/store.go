package fake

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Fate is what becomes of one call to a Store. It takes effect after WorkMs, unless it fails, and is
// answered AnswerMs after that.
type Fate struct {
	WorkMs, AnswerMs int64
	Err              error
}

// A Store is one worker's connection to a Disk. It keeps to no more than queue.Store promises: calls
// that overlap may take effect, and be answered, in any order.
type Store struct {
	Disk  *Disk
	Clock *Clock
	// Step runs each answer.
	Step func(func())
	// Without these, each call succeeds in a millisecond.
	CommitFate func([]queue.Op) Fate
	ReadFate   func([]queue.Query) Fate
	// Damage, if set, may change each row that a read is about to return.
	Damage func(queue.Table, *queue.Row)

	closed    bool
	unapplied []*commit
}

type commit struct {
	ops     []queue.Op
	durable bool
}

func (s *Store) Commit(ops []queue.Op, durable bool, done func(error)) {
	fate := Fate{WorkMs: 1}
	if s.CommitFate != nil {
		fate = s.CommitFate(ops)
	}
	c := &commit{slices.Clone(ops), durable}
	if fate.Err == nil {
		s.unapplied = append(s.unapplied, c)
	}
	s.serve(fate, func() {
		s.unapplied = slices.DeleteFunc(s.unapplied, func(other *commit) bool { return other == c })
		s.Disk.Apply(c.ops, c.durable)
	}, done)
}

func (s *Store) Read(queries []queue.Query, done func([][]queue.Row, error)) {
	fate := Fate{WorkMs: 1}
	if s.ReadFate != nil {
		fate = s.ReadFate(queries)
	}
	var results [][]queue.Row
	s.serve(fate, func() {
		for _, q := range queries {
			rows := s.Disk.Query(q)
			for i := 0; i < len(rows) && s.Damage != nil; i++ {
				s.Damage(q.Table, &rows[i])
			}
			results = append(results, rows)
		}
	}, func(err error) { done(results, err) })
}

func (s *Store) serve(fate Fate, work func(), done func(error)) {
	s.Clock.After(fate.WorkMs, func() {
		if !s.closed && fate.Err == nil {
			work()
		}
		s.Clock.After(fate.AnswerMs, func() {
			if !s.closed {
				s.Step(func() { done(fate.Err) })
			}
		})
	})
}

// Close ends the connection with no more answers. Commits that have begun are finished, or lost.
func (s *Store) Close(finish bool) {
	s.closed = true
	for _, c := range s.unapplied {
		if finish {
			s.Disk.Apply(c.ops, c.durable)
		}
	}
}
