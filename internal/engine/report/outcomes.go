// Package report tells the app what has happened: events for open pages, stored outcomes for pages that open
// later, and each account's totals. It owns the rows of queue.Outcomes. Nothing that it holds decides what is sent.
package report

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	outcomePage   = 100
	keepOutcomeMs = 30 * 24 * 60 * 60 * 1000
)

// Outcomes are the final events, stored until the app acknowledges them.
type Outcomes struct {
	loop    *loop.Loop
	journal *journal.Journal
	last    int64
}

func NewOutcomes(l *loop.Loop, j *journal.Journal) *Outcomes {
	o := &Outcomes{loop: l, journal: j}
	j.AddToCheckpoint(func(f *jsontext.Form) { f.Int("lastOutcome", &o.last) })
	return o
}

func (o *Outcomes) Restore(stored *journal.Stored) {
	if stored.Lost {
		o.last = o.journal.LastSeq()
	}
}

// Number makes an event an outcome. The caller stores the row, in the commit that makes the event true.
func (o *Outcomes) Number(owner int64, event *jsontext.Object) (seq int64, row queue.Op) {
	o.last++
	return o.last, queue.Put(queue.Outcomes, queue.OutcomeKey(owner, o.last), protocol.Outcome(event, o.last, o.loop.Now()))
}

// Reply answers GET_OUTCOMES with up to limit of an account's.
func (o *Outcomes) Reply(reply host.Reply, owner, limit int64) {
	o.replyFrom(reply, queue.OutcomeKey(owner, 0), queue.OutcomeKey(owner, loop.Never), limit)
}

func (o *Outcomes) replyFrom(reply host.Reply, from, through string, left int64) {
	query := queue.Query{Table: queue.Outcomes, From: from, Through: through, Limit: int(max(1, min(left, outcomePage)))}
	o.journal.TryRead([]queue.Query{query}, func(results [][]queue.Row, err error) {
		if err != nil {
			protocol.ReplyError(reply, protocol.StorageFailed(err))
			return
		}
		rows := results[0]
		var items []string
		for _, row := range rows {
			if left > 0 && jsontext.IsObject(row.Text) { // a damaged row must not make the whole reply unreadable
				items, left = append(items, row.Text), left-1
			}
		}
		if reply.Items(items, nil); left > 0 && len(rows) == query.Limit {
			o.replyFrom(reply, queue.KeyAfter(rows), through, left)
		} else {
			protocol.EndOutcomes(reply)
		}
	})
}

// WasGiven reports whether any outcome has had this number.
func (o *Outcomes) WasGiven(seq int64) bool { return seq > 0 && seq <= o.last }

// FindOwner says which of the accounts has the outcome, if it is still stored.
func (o *Outcomes) FindOwner(seq int64, owners []int64, done func(owner int64, found bool, err error)) {
	queries := make([]queue.Query, len(owners))
	for i, owner := range owners {
		queries[i] = queue.One(queue.Outcomes, queue.OutcomeKey(owner, seq))
	}
	o.journal.TryRead(queries, func(results [][]queue.Row, err error) {
		if i := slices.IndexFunc(results, func(rows []queue.Row) bool { return len(rows) > 0 }); i >= 0 {
			done(owners[i], true, err)
		} else {
			done(0, false, err)
		}
	})
}

// Delete removes an account's outcomes, up to and including one.
func (o *Outcomes) Delete(owner, upTo int64) {
	o.journal.Free(queue.Delete(queue.Outcomes, queue.OutcomeKey(owner, 0), queue.OutcomeKey(owner, upTo)))
}

// Prune deletes the old outcomes of writes. Pulled pages stay until they are read.
func (o *Outcomes) Prune() {
	o.journal.Prune(queue.Outcomes, func(row queue.Row) bool {
		at, isPage := protocol.ReadOutcome(row.Text)
		return !isPage && at < o.loop.Now()-keepOutcomeMs
	})
}
