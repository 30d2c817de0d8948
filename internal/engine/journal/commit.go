package journal

import (
	"errors"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// lingerMs is how long a commit that nobody is waiting for is put off, so that more can share it. A
	// transaction costs far more than what is in it.
	lingerMs = 4
	// windowLingerMs takes its place while a window of writes is being sent, none of which waits for a commit.
	windowLingerMs = 100
	// storingLingerMs takes its place while there is no delivery to record. What is left over from storing one write
	// then shares the commit of the next, which it would otherwise hold up.
	storingLingerMs = 10
	// maxRemoved is how many writes may have left before their rows are deleted.
	maxRemoved = 32
)

// Load is what the journal needs to know of the queue.
type Load struct {
	Writes     int64 // stored, or about to be
	Queued     int64 // of those, the ones whose callers no longer wait
	SmallBytes int64 // in bodies of up to queue.SmallBody
	Sending    bool
	Windowed   bool // the next writes have their intents already
}

// trouble is the state of recovering from a failed commit.
type trouble struct {
	stalled    bool // the changes have failed by themselves, and wait for a timer
	full       bool // they failed for want of room, and nothing has been stored since
	cannotFree bool // a commit that only deletes has failed too

	// After a failure the changes go alone, and then each insert of that commit, to find which does not fit.
	changesAlone bool
	suspects     int
}

// Broken reports whether changes cannot be stored, for another reason than a full quota.
func (j *Journal) Broken() bool { return j.trouble.stalled && !j.trouble.full }

// Full reports whether changes are waiting for room.
func (j *Journal) Full() bool { return j.trouble.full }

// Commit begins the next commit, if one is due. It is called at the end of every step.
func (j *Journal) Commit(load Load) {
	t := &j.trouble
	j.wanted = j.wanted || len(j.removed) > 0 && !load.Sending
	if t.stalled && t.full && j.progress && j.reserve.pieces > 0 {
		t.stalled = false
	}
	if j.inFlight || t.stalled && t.full && !t.cannotFree && j.commitFrees(load) || !j.Busy() {
		return
	}
	now, linger := j.loop.Steady(), int64(lingerMs)
	if load.Windowed {
		linger = windowLingerMs
	} else if !load.Sending && len(j.removed) == 0 {
		linger = storingLingerMs
	}
	if j.dueAt = min(j.dueAt, now+linger); len(j.inserts) == 0 && !j.urgent && j.dueAt > now {
		return
	}
	switch {
	case t.changesAlone:
		j.begin(nil, load)
	case t.suspects > 0:
		j.begin(j.inserts[:1], load)
	default:
		j.begin(j.inserts, load)
	}
}

func (j *Journal) begin(inserts []*insert, load Load) {
	needed, progress, hadPieces := j.needed, j.progress, j.reserve.pieces
	j.deleteRemoved(load, len(inserts) > 0)
	changes, frees := j.changes, j.frees
	j.changes, j.frees, j.inserts = nil, nil, j.inserts[len(inserts):]
	j.needed, j.wanted, j.urgent, j.dueAt = false, false, false, loop.Never
	j.trouble.changesAlone, j.inFlight = false, true
	j.progress = j.trouble.full && progress // at a full quota it holds until the changes are stored
	j.started++

	ops := changes
	for _, in := range inserts {
		ops = append(ops, in.ops()...)
	}
	if len(inserts) > 0 {
		ops = append(ops, j.reserve.fill(piecesFor(load, len(inserts)))...)
	}
	ops = append(ops, j.checkpointOps(load)...)
	durable := needed || slices.ContainsFunc(inserts, func(in *insert) bool { return !in.optional })
	j.store.Commit(ops, durable, func(err error) {
		j.inFlight = false
		if err == nil {
			j.succeeded(inserts, durable)
			return
		}
		j.reserve.pieces = hadPieces
		j.changes, j.frees = append(slices.Clip(changes), j.changes...), append(frees, j.frees...)
		j.needed, j.progress = j.needed || needed, j.progress || progress
		j.failed(inserts, err)
	})
}

// deleteRemoved deletes the rows of the writes that have left. A deletion is the slowest request of a commit,
// and takes as long for one row as for a run of them. So while more writes are coming or going, the checkpoint
// only lists those that have left, and their rows are deleted together later.
func (j *Journal) deleteRemoved(load Load, inserting bool) {
	c := &j.checkpoint
	c.removed = c.removed[:0].With(j.removed)
	large := slices.ContainsFunc(j.removed, func(w *queue.Write) bool { return w.BodySize > queue.SmallBody })
	roomy := !j.trouble.full && j.reserve.pieces >= piecesFor(load, 0)
	if (inserting || load.Sending) && len(j.removed) < maxRemoved && !large && roomy {
		return
	}
	j.deleteRows(c.removed)
	j.removed, c.removed = nil, nil
}

func (j *Journal) deleteRows(positions Spans) {
	for _, s := range positions {
		j.Free(queue.Delete(queue.Writes, queue.Key(s.from), queue.Key(s.to)), queue.DeleteBodies(s.from, s.to))
	}
}

func (j *Journal) succeeded(inserts []*insert, durable bool) {
	j.trouble = trouble{suspects: max(0, j.trouble.suspects-len(inserts))}
	j.checkpoint.upToDate, j.freed = true, 0
	if durable {
		j.durable = j.started
	}
	for _, in := range inserts {
		in.done(nil)
	}
	j.wake(j.satisfies, nil)
	j.intents.awaited = j.intents.awaited && len(j.waiters) > 0
}

func (j *Journal) failed(inserts []*insert, err error) {
	t := &j.trouble
	if errors.Is(err, queue.ErrWiped) {
		j.inserts = append(slices.Clip(inserts), j.inserts...)
		j.reserve.pieces, j.checkpoint.upToDate = 0, false
		j.events.Wiped()
		return
	}
	if errors.Is(err, queue.ErrFull) && !slices.ContainsFunc(inserts, isOptional) && j.makeRoom() {
		j.inserts = append(slices.Clip(inserts), j.inserts...)
		return
	}
	t.changesAlone = len(inserts) > 0 && j.needed && !t.stalled
	switch {
	case len(inserts) == 1:
		t.suspects = max(0, t.suspects-1)
		inserts[0].done(err)
	case len(inserts) > 1:
		j.inserts, t.suspects = append(slices.Clip(inserts), j.inserts...), len(inserts)
	case j.needed && j.progress && j.reserve.pieces > 0 && errors.Is(err, queue.ErrFull):
		j.spendReserve()
	case j.needed && !t.stalled:
		t.stalled, t.full, t.cannotFree = true, errors.Is(err, queue.ErrFull), false
		j.RetryLater(err, func() { t.stalled = false })
	}
	if t.stalled {
		j.wake(func(w waiter) bool { return !w.patient && (!w.freesSuffice || !t.full) }, err)
	}
}

// commitFrees gets on without room, by a commit that only deletes. The other changes wait in memory. It
// reports whether it has begun such a commit.
//
// It cannot store an intent or a receipt, so it deletes upToDateNote. The next worker then assumes that any
// write may have been sent, and that receipts may be missing.
func (j *Journal) commitFrees(load Load) (begun bool) {
	j.deleteRemoved(load, false)
	if len(j.frees) == 0 && !slices.ContainsFunc(j.waiters, func(w waiter) bool { return w.freesSuffice }) {
		return false
	}
	frees, c := j.frees, &j.checkpoint
	outdates := j.intents.awaited || slices.ContainsFunc(frees, func(op queue.Op) bool { return op.Table == queue.Writes })
	ops := slices.Clip(frees)
	if outdates {
		ops = append(ops, queue.DeleteOne(queue.Notes, upToDateNote))
	}
	j.frees, j.inFlight = nil, true
	j.started++
	j.store.Commit(ops, true, func(err error) {
		j.inFlight = false
		if err != nil {
			j.frees, j.trouble.cannotFree = append(frees, j.frees...), true
			j.wake(func(w waiter) bool { return !w.patient }, err)
			return
		}
		c.upToDate = c.upToDate && !outdates
		if !j.intents.awaited || !c.upToDate {
			j.freed = j.started
		}
		j.wake(j.satisfies, nil)
	})
	return true
}
