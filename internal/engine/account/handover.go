package account

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Handover moves or fails the writes that an account had when the session changed. It is stored with that
// change, and carried out once those writes are loaded and none is being sent. Nothing is sent until then.
type Handover struct {
	From, To int64 // the same when the unnamed account signs out
	Through  int64 // the last position that it covers
	Fail     bool
}

func (h *Handover) bind(f *jsontext.Form) {
	f.Int("from", &h.From)
	f.Int("to", &h.To)
	f.Int("through", &h.Through)
	f.Bool("fail", &h.Fail)
}

func (a *Accounts) handOver(h Handover) {
	h.Through = a.journal.LastSeq()
	for _, t := range a.kept.all {
		if t.owner == h.From {
			t.owner = h.To
		}
	}
	a.session.handovers = append(a.session.handovers, h)
}

func (a *Accounts) HandoverPending() bool { return len(a.session.handovers) > 0 }

// NextHandover may be called while one is pending.
func (a *Accounts) NextHandover() Handover { return a.session.handovers[0] }

// FinishHandover says that the next one has been carried out.
func (a *Accounts) FinishHandover() {
	a.session.handovers = a.session.handovers[1:]
	a.save()
}

// WillHandOver reports whether a pending handover covers the write.
func (a *Accounts) WillHandOver(w *queue.Write) bool {
	return slices.ContainsFunc(a.session.handovers, func(h Handover) bool { return h.From == w.Owner && w.Seq <= h.Through })
}

// WillReceiveWrites reports whether a pending handover moves writes to the account.
func (a *Accounts) WillReceiveWrites(owner int64) bool {
	return slices.ContainsFunc(a.session.handovers, func(h Handover) bool { return h.To == owner && h.From != owner })
}
