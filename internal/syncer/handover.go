package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// handovers carries out what a change of account means for the writes: see account.Handover.
type handovers struct {
	*parts
	waiting  []handoverWaiter
	storedBy int64 // the commit of the last handover
}

type handoverWaiter struct {
	owner int64 // whose attempts must have ended too
	done  func()
}

// afterSignOut calls done once every handover is carried out, and no write of the account that left is being sent.
func (h *handovers) afterSignOut(owner int64, done func()) {
	h.waiting = append(h.waiting, handoverWaiter{owner, done})
}

// whenStored keeps the next user of the unnamed account from outcomes that are about to be dropped.
func (h *handovers) whenStored(run func()) {
	if h.accounts.HandoverPending() {
		h.afterSignOut(queue.Nobody, func() { h.whenStored(run) })
	} else {
		h.journal.AwaitFrees(h.storedBy, func(error) { run() })
	}
}

func (h *handovers) carryOut() {
	for h.accounts.HandoverPending() && h.isAtRest(h.accounts.NextHandover()) {
		h.apply(h.accounts.NextHandover())
		h.accounts.FinishHandover()
		h.storedBy = h.journal.Next()
	}
	for ; len(h.waiting) > 0 && !h.accounts.HandoverPending(); h.waiting = h.waiting[1:] {
		if owner := h.waiting[0].owner; owner != h.accounts.Owner() && h.isSending(owner) {
			break
		}
		h.waiting[0].done()
	}
}

func (h *handovers) isSending(owner int64) bool {
	return len(h.queue.Account(owner).ByState[queue.Running]) > 0
}

func (h *handovers) isAtRest(handover account.Handover) bool {
	storing := func(w *queue.Write) bool { return w.State == queue.Storing && w.Owner == handover.From }
	return !h.isSending(handover.From) && !slices.ContainsFunc(h.callers.Waiting().Before(handover.Through+1), storing)
}

func (h *handovers) apply(handover account.Handover) {
	writes := h.queue.Account(handover.From).All.Before(handover.Through + 1).Copy()
	signOut := handover.From == handover.To
	if signOut {
		h.outcomes.Delete(handover.From, loop.Never)
		h.puller.Forget(handover.From)
		h.stats.Reset(handover.From)
		h.reader.Kept().Erase() // a write that was being sent may have added to it
	} else {
		h.changeOwner(writes, handover.To)
	}
	for _, w := range writes {
		// A failed write that would go on by itself would do so under the next user.
		resumes := handover.Fail && w.State == queue.Failed && (w.Details().RetryOnToken || w.Details().Error == noRoute)
		if resumes {
			w.EditDetails().RetryOnToken = false
		}
		switch {
		case !w.State.Waiting() && !resumes:
		case signOut:
			h.settler.markFailed(w, protocol.AuthFailed, "Its author signed out, and has no account name to return under.")
			h.reporter.FailedAtSignOut(w, h.queue.Group(w))
		case handover.Fail:
			h.settler.fail(w, protocol.AuthFailed, "It was made while signed out, and another account has signed in.")
		default:
			h.queue.Requeue(w)
		}
	}
	h.ageing.rescan()
}

func (h *handovers) changeOwner(writes queue.List, owner int64) {
	for _, w := range writes {
		for _, member := range h.queue.Group(w) {
			if member.URL != "" { // a damaged record is left as it is
				h.queue.Change(member, func() { member.Owner = owner })
				h.journal.Save(member)
			}
		}
	}
}
