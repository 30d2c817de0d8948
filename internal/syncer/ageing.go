package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	dayMs = 24 * 60 * 60 * 1000
	// expirySweepMs bounds how often the whole queue is looked through for old writes.
	expirySweepMs = 250
)

// ageing fails the writes that are older than their route allows, and prunes what is kept for a time.
type ageing struct {
	*parts
	nextExpiry int64
	prunedAt   int64
}

func newAgeing(p *parts) *ageing {
	a := &ageing{parts: p}
	p.journal.AddToCheckpoint(func(f *jsontext.Form) { f.Int("prunedAt", &a.prunedAt) })
	return a
}

func (a *ageing) restore(stored *journal.Stored) {
	if stored.Lost || a.prunedAt == 0 {
		a.prunedAt = a.loop.Now()
	}
}

// dueAt is the wall time at which expireOldWrites must next be called.
func (a *ageing) dueAt() int64 {
	if !a.backlog.loaded {
		return loop.Never
	}
	return a.nextExpiry
}

func (a *ageing) expiresAt(w *queue.Write) int64 {
	// A write made while signed out expires once it has an account to tell.
	if route := a.router.Of(w); route != nil && route.MaxAgeMs > 0 && w.Owner != queue.Nobody {
		return max(w.Created, w.Details().Requeued) + route.MaxAgeMs
	}
	return loop.Never
}

// watch makes sure that a write is looked at when it expires.
func (a *ageing) watch(w *queue.Write) {
	a.nextExpiry = min(a.nextExpiry, max(a.expiresAt(w), a.loop.Now()+expirySweepMs))
}

// rescan has every write of the signed-in account looked at.
func (a *ageing) rescan() { a.nextExpiry = 0 }

// expire fails a write that is older than its route allows, and reports whether it did.
func (a *ageing) expire(w *queue.Write) bool {
	old := w.State.Waiting() && a.expiresAt(w) <= a.loop.Now()
	if old {
		a.settler.fail(w, protocol.Expired, "It is older than its route's maxAgeMs.")
	}
	return old
}

func (a *ageing) expireOldWrites() {
	if a.nextExpiry > a.loop.Now() {
		return
	}
	a.nextExpiry = loop.Never
	if !a.config.AnyRoute(func(r *config.Route) bool { return r.MaxAgeMs > 0 }) {
		return
	}
	for _, w := range a.writes().All.Copy() {
		if !w.State.Stuck() && !a.expire(w) {
			a.watch(w)
		}
	}
}

// pruneIfDue drops old receipts and outcomes, once a day. It is called when there is nothing else to do.
func (a *ageing) pruneIfDue() (started bool) {
	if since := a.loop.Now() - a.prunedAt; since >= 0 && since < dayMs {
		return false
	}
	a.prunedAt = a.loop.Now()
	a.journal.RefreshCheckpoint(false)
	a.outcomes.Prune()
	a.receipts.Prune()
	return true
}
