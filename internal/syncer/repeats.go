package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// One write can arrive twice: the browser dispatches its fetch again after a worker has stopped, or the app
// repeats it under its own idempotency key. A fingerprint or a key only nominates the stored write. The two
// are one write if their authors, their keys and all their bytes agree.

// unlessRepeat calls store if the arrival is a new write. Otherwise it answers its caller.
func (in *intake) unlessRepeat(a *arrival, store func()) {
	if !in.redispatch.Suspects(a.write) && !a.write.AppKey {
		store()
		return
	}
	in.backlog.whenLoaded(func() {
		in.redispatch.Claim(a.write, a.body, a.route, func(first *queue.Write) {
			if first == nil {
				in.joinSameKey(a, store)
				return
			}
			for _, c := range in.withdraw(a) {
				in.callers.TellQueuedAs(a.write, first, c)
			}
		})
	})
}

// joinSameKey hands the caller to the stored write that has the same key from the app, if there is one. It waits
// until that can be told.
func (in *intake) joinSameKey(a *arrival, store func()) {
	w, again := a.write, func() { in.joinSameKey(a, store) }
	earlier := in.queue.SameKey(w)
	mustWait := func() bool {
		if in.isKeyBeingStored(w) {
			return true
		} else if earlier == nil { // a handover that covers w waits for it
			return in.accounts.WillReceiveWrites(w.Owner) && !in.accounts.WillHandOver(w)
		}
		return earlier.State == queue.Storing && in.queue.Contains(earlier)
	}
	if w.AppKey && mustWait() {
		in.repeats.When(func() bool { return !mustWait() }, again)
		return
	} else if !w.AppKey {
		store()
		return
	} else if earlier == nil {
		in.keyed = in.keyed.With(w)
		store()
		return
	}
	bodyID, _ := earlier.OriginalBody()
	in.bodies.LoadOriginal(earlier, func(stored queue.Bytes, err error) {
		theirs := body.Typed{Bytes: stored, ContentType: earlier.Headers.Get("content-type")}
		body.Equal(theirs, body.Typed{Bytes: a.body, ContentType: w.Headers.Get("content-type")}, func(equal bool) {
			switch nowID, _ := earlier.OriginalBody(); {
			case in.queue.SameKey(w) != earlier || nowID != bodyID: // it has left, or has been corrected
				again()
			case err != nil: // it is damaged, and this may be the only good copy
				store()
			case !equal:
				in.refuse(a, protocol.KeyReused)
			default:
				in.join(a, earlier)
			}
		})
	})
}

// isKeyBeingStored finds what the queue cannot, since a write whose body was slow is out of it until it is stored.
func (in *intake) isKeyBeingStored(w *queue.Write) bool {
	return slices.ContainsFunc(in.keyed, func(other *queue.Write) bool {
		return other.Key == w.Key && other.Owner == w.Owner && other.Method == w.Method && other.URL == w.URL
	})
}

func (in *intake) join(a *arrival, earlier *queue.Write) {
	for _, c := range in.withdraw(a) {
		c.Stored(earlier.ID)
		in.callers.Join(earlier, c)
	}
	if survivor := in.queue.Survivor(earlier); survivor.State.Stuck() && !survivor.Locked {
		in.settler.requeue(survivor)
	}
}
