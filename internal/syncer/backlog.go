package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	firstPage = 32  // read before the first write can be stored, so kept short
	loadPage  = 500 // nothing preempts Go here, so this bounds how long a fetch event waits
)

// The backlog is what earlier workers left. It loads while new writes are already being stored.
type backlog struct {
	*parts
	opened bool // the checkpoint has been read
	loaded bool

	end     int64      // the last position that an earlier worker may have used
	stored  int64      // how many writes the checkpoint said there were
	early   queue.List // caught while loading; they join the queue behind it
	merged  queue.List
	exposed queue.List // on the wire when the last worker stopped, and not safe to repeat
	damaged queue.List
	waiting []func()
	// repeats were still being stored when their id turned up in the backlog. They stay repeats if that write leaves.
	repeats map[*queue.Write]bool
	// reported are the damaged records that the app has been told of.
	reported journal.Spans
}

func (b *backlog) open(ready func(error)) {
	b.journal.AddToCheckpoint(func(f *jsontext.Form) { b.reported.Bind(f, "damaged") })
	b.journal.Open(firstPage, func(stored *journal.Stored, err error) {
		if err != nil {
			ready(err)
			return
		}
		b.restore(stored)
		b.redispatch.LoadRecords(b.accounts.Owner(), func(err error) {
			if err == nil {
				b.opened, b.end, b.stored = true, b.journal.LastSeq(), stored.WriteCount
				loaded := loop.Countdown(2, func() { b.loadPage(stored.FirstPage, firstPage) })
				b.redispatch.LoadBodies(loaded)
				if b.config.HasCollections() {
					b.reader.Kept().Load(loaded)
				} else {
					loaded()
				}
			}
			ready(err)
		})
	})
}

func (b *backlog) restore(stored *journal.Stored) {
	notes := &stored.Notes
	b.ageing.restore(stored)
	b.receipts.Restore(stored)
	b.outcomes.Restore(stored)
	b.delays.Restore(notes)
	b.gate.Restore(notes)
	b.puller.Restore(notes)
	b.cleanup.Restore(notes)
	b.bodies.ClearStaged(notes)
	b.accounts.Restore(notes)
	b.delays.AssignOrigins(b.accounts.Owner())
	for _, prefix := range b.stats.DeliveredRoutes() {
		b.prober.SawDelivery(prefix)
	}
	b.reporter.SwitchTo(b.accounts.Owner())
	b.reporter.SetLastError(notes.Damage())
}

func (b *backlog) loadPage(rows []queue.Row, limit int) {
	for _, row := range rows {
		if !b.journal.HasLeft(queue.Number(row.Key)) {
			b.loadWrite(row)
		}
	}
	if len(rows) < limit || queue.KeyAfter(rows) > queue.Key(b.end) {
		b.finish()
		return
	}
	next := queue.Query{Table: queue.Writes, From: queue.KeyAfter(rows), Through: queue.Key(b.end), Limit: loadPage}
	b.journal.Read([]queue.Query{next}, func(rows [][]queue.Row) { b.loadPage(rows[0], loadPage) })
}

func (b *backlog) loadWrite(row queue.Row) {
	w, err := queue.ParseRecord(row.Text)
	if err != nil || queue.Key(w.Seq) != row.Key {
		b.setAside(queue.Number(row.Key))
		return
	}
	if w.Headers.Get("authorization") != "" { // format 1 kept it in the record on a cookie route
		b.accounts.TakeTokenOut(w, b.router.Of(w))
		b.journal.Save(w)
	}
	b.accounts.Retain(w)
	b.assignRole(w)
	b.queue.Intern(w)
	if b.journal.MayHaveSent(w.Seq) && w.State == queue.Queued && !w.MaybeApplied {
		w.Attempted, w.MaybeApplied = true, true
		b.journal.Save(w)
	}
	if b.journal.WasExposed(w.Seq) && w.State == queue.Queued {
		if w.Reached = true; w.Method != "DELETE" {
			b.exposed = append(b.exposed, w)
		}
		b.journal.Save(w)
	}
	if w.Details().InOutage && w.State == queue.Queued && b.router.Of(w) != nil {
		b.prober.AssumeOutage(b.router.Of(w))
	}
	b.admit(w)
}

// admit puts a stored write into the queue. One that was stored during loading may prove to repeat one in the backlog.
func (b *backlog) admit(w *queue.Write) {
	if b.queue.Get(w.ID) != nil || b.repeats[w] {
		b.settler.deleteRows(w)
		b.callers.Release(w, protocol.Waiting)
		return
	}
	if b.queue.Add(w); w.State == queue.Merged {
		b.merged = append(b.merged, w)
	} else {
		b.linker.link(w)
	}
}

// setAside lists a record that cannot be read as a failed write. The record itself is left as it is, until
// the app discards it.
func (b *backlog) setAside(seq int64) {
	id := queue.ID{6: 0x80, 8: 0x80}
	for i := range 7 {
		id[15-i] = byte(seq >> (8 * i))
	}
	w := &queue.Write{Seq: seq, ID: id, Owner: b.accounts.Owner(), Method: "POST", State: queue.Failed, BodyID: seq}
	w.SetProblem(protocol.Unreadable, "Its stored record is damaged, so it has been set aside.")
	b.queue.Add(w)
	b.damaged = append(b.damaged, w)
	if !b.reported.Contains(seq) {
		b.reporter.Failed(w, queue.List{w}, protocol.Response{})
	}
}

func (b *backlog) finish() {
	for _, w := range b.queue.Regroup(b.merged) {
		b.queue.Change(w, func() { w.State = queue.Queued })
		b.settler.fail(w, protocol.Unreadable, "The write that it was merged into is damaged.")
	}
	for _, w := range b.exposed {
		if b.queue.Contains(w) && w.State.Waiting() {
			b.settler.fail(w, protocol.Unconfirmed, retry.StoppedOnTheWire)
		}
	}
	b.reported = journal.Spans(nil).With(b.damaged)
	b.loaded, b.repeats = true, map[*queue.Write]bool{}
	b.journal.BacklogLoaded()
	b.accounts.BacklogLoaded()
	b.settler.backlogLoaded()
	b.requeueRouted()
	b.ageing.rescan()
	for _, w := range b.early {
		if w.State != queue.Storing {
			b.admit(w)
		} else if b.queue.Get(w.ID) == nil {
			b.queue.Add(w)
		} else {
			b.repeats[w] = true
		}
	}
	waiting := b.waiting
	b.early, b.merged, b.damaged, b.exposed, b.waiting = nil, nil, nil, nil, nil
	b.callers.Recheck()
	for _, run := range waiting {
		run()
	}
}

// requeueRouted lets the writes go on whose route was removed from the config, and is back.
func (b *backlog) requeueRouted() {
	for _, owner := range b.accounts.Owners() {
		for _, w := range b.queue.Account(owner).ByState[queue.Failed].Copy() {
			if w.Details().Error == noRoute && b.router.Of(w) != nil {
				b.settler.requeue(w)
			}
		}
	}
}

func (b *backlog) whenLoaded(run func()) {
	if b.loaded {
		run()
	} else {
		b.waiting = append(b.waiting, run)
	}
}

// place gives a new write its place in the queue, or behind the backlog that is still loading.
func (b *backlog) place(w *queue.Write) {
	if b.loaded {
		b.queue.Add(w)
	} else {
		b.early = append(b.early, w)
	}
}

// unplace is for a write that will not be stored after all.
func (b *backlog) unplace(w *queue.Write) { b.early = b.early.Without(w) }

// find gives a write that is in the queue, or will join it when the backlog has loaded.
func (b *backlog) find(id queue.ID) *queue.Write {
	for _, w := range b.early {
		if w.ID == id {
			return w
		}
	}
	return b.queue.Get(id)
}

func (b *backlog) isRepeat(w *queue.Write) bool { return b.repeats[w] }

// isLong reports whether loading will take longer than a caller should wait.
func (b *backlog) isLong() bool { return !b.loaded && b.stored > loadPage }

// count is how many writes are stored, or about to be.
func (b *backlog) count() int64 {
	if b.loaded {
		return int64(b.queue.Len())
	}
	return b.stored + int64(len(b.early))
}
