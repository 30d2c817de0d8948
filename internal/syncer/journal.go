package syncer

import (
	"errors"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	storageRetryMs = 1000
	// lingerMs is how long a commit that nobody is waiting for waits for company. A transaction costs far
	// more than what is in it.
	lingerMs = 4
	// maxGone is how many writes may have left before their rows are deleted.
	maxGone = 32
)

// The journal brings the disk up to date with memory, one commit at a time. All that happens during
// one commit shares the next.
//
// Changes that memory has made are facts, and are tried until they stick. Offers bring new data, for
// which there may be no room: memory changes only once they are stored.
type journal struct {
	facts   []queue.Op
	frees   []queue.Op // the deletions among the facts that are right without the rest
	gone    queue.List // writes that have left, and whose record and body are yet to be deleted
	offers  []*offer
	waiters []waiter

	needed   bool  // the next commit must be made, and be durable
	wanted   bool  // the next commit should be made, for the head's sake
	urgent   bool  // and someone is waiting for it
	dueAt    int64 // steady: when it is made otherwise
	inFlight bool
	stalled  bool // facts alone have failed, and wait for a timer

	started, durable int64 // commit numbers

	// After a failure the facts go alone, and then each offer of that commit, to find which does not fit.
	factsAlone bool
	suspects   int

	// See reserve.go.
	full      bool // facts have failed for want of room, and none have been stored since
	worthRoom bool // the facts let a write leave, fail or go out anew, or change the account
	filler    queue.Chunk

	// See freeOnly.
	freed      int64 // the commit through which the frees are stored
	cannotFree bool  // even that has failed, and waits for the timer
	intent     bool  // a write is to be sent that only the facts list as armed
	marked     bool  // upToDateNote is stored
}

type offer struct {
	ops  func() []queue.Op // called for each try
	done func(error)
}

type waiter struct {
	commit  int64
	patient bool // it hears only of success
	lenient bool // at a full quota it is content with the frees
	done    func(error)
}

func (j *journal) busy() bool {
	return j.inFlight || len(j.offers) > 0 || (j.needed || j.wanted) && !j.stalled
}

// free adds deletions that may be stored ahead of earlier facts, when those do not fit.
func (j *journal) free(ops ...queue.Op) {
	j.add(ops...)
	j.frees = append(j.frees, ops...)
}

func (j *journal) add(ops ...queue.Op) {
	j.facts, j.needed = append(j.facts, ops...), true
}

// next makes sure of another durable commit, and gives its number.
func (j *journal) next() int64 {
	j.needed = true
	return j.started + 1
}

// await calls done when that commit is durable, or when it is plain that it will not be soon.
func (j *journal) await(commit int64, done func(error)) {
	j.wait(waiter{commit: commit, done: done})
}

func (j *journal) wait(w waiter) {
	if j.satisfies(w) {
		w.done(nil)
	} else {
		j.waiters = append(j.waiters, w)
		j.urgent = j.urgent || w.commit > j.started || !j.inFlight
	}
}

func (j *journal) satisfies(w waiter) bool {
	return w.commit <= j.durable || w.lenient && w.commit <= j.freed
}

// awaitIntent is await for a write that is about to be sent. A full quota does not hold it back.
func (j *journal) awaitIntent(commit int64, done func(error)) {
	if commit > j.durable && j.marked {
		j.intent, j.freed = true, 0
	}
	j.wait(waiter{commit: commit, lenient: true, done: done})
}

// thenFreed is then for a change that its frees are enough to make lasting.
func (j *journal) thenFreed(done func(error)) {
	j.wait(waiter{commit: j.next(), lenient: true, done: done})
}

// then awaits all that has happened so far.
func (j *journal) then(done func(error)) { j.await(j.next(), done) }

// once calls done when all that has happened so far is durable, however long that takes.
func (j *journal) once(done func()) {
	j.waiters = append(j.waiters, waiter{commit: j.next(), patient: true, done: func(error) { done() }})
}

// onceFreed is once, except that at a full quota it waits only for the frees.
func (j *journal) onceFreed(done func()) {
	j.waiters = append(j.waiters, waiter{commit: j.next(), patient: true, lenient: true, done: func(error) { done() }})
}

func (j *journal) offer(ops func() []queue.Op, done func(error)) {
	j.offers = append(j.offers, &offer{ops, done})
}

func (e *Engine) save(w *queue.Write) {
	e.journal.add(queue.Put(queue.Writes, queue.Key(w.Seq), w.Record()))
	if w.Dirty {
		w.Dirty, w.SavedBy = false, e.journal.next()
	}
}

func (e *Engine) saveNote(name, text string) { e.journal.add(queue.Put(queue.Notes, name, text)) }

func (e *Engine) freeNote(name string) { e.journal.free(queue.Delete(queue.Notes, name, name)) }

func (e *Engine) drop(table queue.Table, key string) { e.journal.add(queue.Delete(table, key, key)) }

func (e *Engine) commit() {
	j := &e.journal
	j.wanted = j.wanted || len(j.gone) > 0 && e.lanes.running == 0
	if j.stalled && j.full && j.worthRoom && e.head.Reserve > 0 {
		j.stalled = false
	}
	if j.stalled && j.full && !j.cannotFree && !j.inFlight && e.freeOnly() {
		return
	}
	if j.inFlight || !j.busy() {
		return
	}
	if j.dueAt = min(j.dueAt, e.steady+lingerMs); len(j.offers) == 0 && !j.urgent && j.dueAt > e.steady {
		return
	}
	offers := j.offers
	switch {
	case j.factsAlone:
		offers = nil
	case j.suspects > 0:
		offers = offers[:1]
	}
	worthRoom := j.worthRoom
	needed := j.needed
	j.free(e.sweep(len(offers) > 0)...)
	facts, frees := j.facts, j.frees
	j.facts, j.frees, j.offers = nil, nil, j.offers[len(offers):]
	j.needed, j.wanted, j.factsAlone, j.inFlight = false, false, false, true
	j.urgent, j.dueAt = false, never
	j.worthRoom = j.full && worthRoom // while full, it must hold until they are stored
	j.started++

	ops := facts
	for _, o := range offers {
		ops = append(ops, o.ops()...)
	}
	unreserve := func() {}
	if len(offers) > 0 {
		var filler []queue.Op
		filler, unreserve = e.reserveOps(len(offers))
		ops = append(ops, filler...)
	}
	ops = append(ops, queue.Put(queue.Notes, headNote, e.headRecord()))
	if !j.marked {
		ops = append(ops, queue.Put(queue.Notes, upToDateNote, "{}"))
	}
	durable := needed || len(offers) > 0
	e.store.Commit(ops, durable, func(err error) {
		j.inFlight = false
		if err == nil {
			e.committed(offers, durable)
			return
		}
		unreserve()
		j.facts = append(facts[:len(facts):len(facts)], j.facts...)
		j.frees = append(frees, j.frees...)
		j.needed, j.worthRoom = j.needed || needed, j.worthRoom || worthRoom
		e.commitFailed(offers, err)
	})
}

// sweep deletes the rows of the writes that have left. Deleting is the slowest part of a commit, and as
// slow for one write as for a run of them. So while there is work and room, head.Gone stands in for it.
func (e *Engine) sweep(storing bool) []queue.Op {
	j := &e.journal
	e.head.Gone = e.head.Gone[:0].with(j.gone)
	large := slices.ContainsFunc(j.gone, func(w *queue.Write) bool { return w.BodySize > queue.SmallBody })
	roomy := !j.full && e.head.Reserve >= e.reserveWanted(0)
	if (storing || e.lanes.running > 0) && len(j.gone) < maxGone && !large && roomy {
		return nil
	}
	ops := deletions(e.head.Gone)
	j.gone, e.head.Gone = nil, nil
	return ops
}

func deletions(gone spans) (ops []queue.Op) {
	for _, s := range gone {
		ops = append(ops, queue.Delete(queue.Writes, queue.Key(s.From), queue.Key(s.To)), queue.DeleteBodies(s.From, s.To))
	}
	return ops
}

func (e *Engine) committed(offers []*offer, durable bool) {
	j := &e.journal
	j.stalled, j.full, j.marked, j.freed = false, false, true, 0
	j.suspects = max(0, j.suspects-len(offers))
	if durable {
		j.durable = j.started
	}
	for _, o := range offers {
		o.done(nil)
	}
	j.wake(j.satisfies, nil)
	j.intent = j.intent && len(j.waiters) > 0
}

func (e *Engine) commitFailed(offers []*offer, err error) {
	j := &e.journal
	if errors.Is(err, queue.ErrWiped) {
		// Who is signed in is still true. Writes that have lost their bodies fail when their turn comes.
		j.offers = append(offers[:len(offers):len(offers)], j.offers...)
		clear(e.pull.feeds)
		e.head.Reserve, j.marked = 0, false
		e.saveSession()
		e.saveKeptTokens()
		e.saveSettings()
		return
	}
	j.factsAlone = len(offers) > 0 && j.needed && !j.stalled
	switch {
	case len(offers) == 1:
		j.suspects = max(0, j.suspects-1)
		offers[0].done(err)
	case len(offers) > 1:
		j.offers, j.suspects = append(offers[:len(offers):len(offers)], j.offers...), len(offers)
	case j.needed && j.worthRoom && e.head.Reserve > 0 && errors.Is(err, queue.ErrFull):
		e.spendReserve()
	case j.needed && !j.stalled:
		j.stalled, j.full, j.cannotFree = true, errors.Is(err, queue.ErrFull), false
		e.storageTrouble(err)
		e.after(storageRetryMs, func() { j.stalled = false })
	}
	if j.stalled {
		j.wake(func(w waiter) bool { return !w.patient && (!w.lenient || !j.full) }, err)
	}
}

// wake calls the waiters that are due, in order.
func (j *journal) wake(due func(waiter) bool, err error) {
	var called, kept []waiter
	for _, w := range j.waiters {
		if due(w) {
			called = append(called, w)
		} else {
			kept = append(kept, w)
		}
	}
	j.waiters = kept
	for _, w := range called {
		w.done(err)
	}
}

func (e *Engine) storageTrouble(err error) {
	e.status.lastError = "The outbox's storage failed, and is being tried again: " + err.Error()
	e.callers.recheck = true
}
