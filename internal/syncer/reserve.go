package syncer

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Sending a write takes room before it frees any, so an outbox that had filled its quota could never
// drain. It keeps a reserve against that: rows of filler, which a new write must leave room for, and
// which are given up one by one when facts that get something done do not fit.
//
// Chromium frees a large body at once. A small row it copies as it deletes it, and frees only after
// some 4 MB more have been written.
const (
	reservePieceBytes = 128 << 10
	reservePerWrite   = 2 << 10 // besides a small body
	maxReservePieces  = 48
)

// reserveKey sorts after queue.LastKey, so that a new worker does not read the filler.
func reserveKey(piece int64) string { return queue.LastKey + "reserve/" + queue.Key(piece) }

// reserveWanted is for the queued writes, and that many more.
func (e *Engine) reserveWanted(more int) int64 {
	queued := max(0, e.count()+int64(more-len(e.callers.waiting)))
	return min(1+(queued*reservePerWrite+e.queue.SmallBytes)/reservePieceBytes, maxReservePieces)
}

// reserveOps make the reserve whole. The head counts it from now on, unless undo is called.
func (e *Engine) reserveOps(offers int) (ops []queue.Op, undo func()) {
	had := e.head.Reserve
	for ; e.head.Reserve < e.reserveWanted(offers); e.head.Reserve++ {
		ops = append(ops, queue.Op{Table: queue.Notes, Row: queue.Row{Key: reserveKey(e.head.Reserve), Bytes: e.filler()}})
	}
	return ops, func() { e.head.Reserve = had }
}

// filler is random, because browsers compress what they store.
func (e *Engine) filler() queue.Chunk {
	if e.journal.filler == nil {
		noise, source := make([]byte, 0, reservePieceBytes), rand.NewPCG(1, 2)
		for len(noise) < reservePieceBytes {
			noise = binary.LittleEndian.AppendUint64(noise, source.Uint64())
		}
		e.journal.filler = e.host.Text(string(noise))
	}
	return e.journal.filler
}

// onlySetbacks reports whether the quota is full, and all that the disk lacks is that attempts have
// failed. That is not worth the reserve, which a long outage would use up.
func (j *journal) onlySetbacks() bool { return j.full && !j.worthRoom }

// spendReserve gives up one piece, in a commit that only deletes, since no other would fit.
func (e *Engine) spendReserve() {
	e.head.Reserve--
	e.journal.inFlight = true
	key := reserveKey(e.head.Reserve)
	e.store.Commit([]queue.Op{queue.Delete(queue.Notes, key, key)}, true, func(error) { e.journal.inFlight = false })
}

// trimReserve frees what a queue that has drained no longer needs.
func (e *Engine) trimReserve() {
	if wanted := e.reserveWanted(0); wanted == 1 && e.head.Reserve > 2 && !e.journal.inFlight {
		e.journal.add(queue.Delete(queue.Notes, reserveKey(wanted), reserveKey(maxReservePieces)))
		e.head.Reserve = wanted
	}
}

// freeOnly gets on without room, once the reserve is spent, by a commit that only deletes. The other facts
// wait in memory. It reports whether it has begun such a commit.
//
// It cannot arm a write or store a receipt, so it deletes upToDateNote. The next worker then takes every
// write for armed, and knows that receipts may be missing.
func (e *Engine) freeOnly() (begun bool) {
	j := &e.journal
	j.free(e.sweep(false)...)
	if len(j.frees) == 0 && !slices.ContainsFunc(j.waiters, func(w waiter) bool { return w.lenient }) {
		return false
	}
	frees := j.frees
	unmarks := j.intent || slices.ContainsFunc(frees, func(op queue.Op) bool { return op.Table == queue.Writes })
	ops := slices.Clip(frees)
	if unmarks {
		ops = append(ops, queue.Delete(queue.Notes, upToDateNote, upToDateNote))
	}
	j.frees, j.inFlight = nil, true
	j.started++
	e.store.Commit(ops, true, func(err error) {
		j.inFlight = false
		if err != nil {
			j.frees, j.cannotFree = append(frees, j.frees...), true
			j.wake(func(w waiter) bool { return !w.patient }, err)
			return
		}
		j.marked = j.marked && !unmarks
		if !j.intent || !j.marked {
			j.freed = j.started
		}
		j.wake(j.satisfies, nil)
	})
	return true
}
