package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A handover moves or fails the writes that an account had when the session changed. It is stored with
// that change, and carried out once those writes are loaded and at rest. Nothing is sent until then.
type handover struct {
	From, To int64 // the same when the unnamed account signs out
	Through  int64 // the last position that it covers
	Fail     bool
}

func (h *handover) bind(f *jsontext.Form) {
	f.Int("from", &h.From)
	f.Int("to", &h.To)
	f.Int("through", &h.Through)
	f.Bool("fail", &h.Fail)
}

// A signOut waits for the account's requests to end.
type signOut struct {
	owner int64
	done  func()
}

func (e *Engine) handOver(h handover) {
	h.Through = e.head.LastSeq
	e.session.Handovers = append(e.session.Handovers, h)
}

func (e *Engine) applyHandovers() {
	s := &e.session
	for len(s.Handovers) > 0 && e.atRest(s.Handovers[0]) {
		e.applyHandover(s.Handovers[0])
		s.Handovers = s.Handovers[1:]
		e.saveSession()
		e.tokens.handedOverBy = e.journal.next()
	}
	for t := &e.tokens; len(t.signOuts) > 0 && len(s.Handovers) == 0; t.signOuts = t.signOuts[1:] {
		if next := t.signOuts[0]; next.owner != s.Owner && len(e.queue.Account(next.owner).ByState[queue.Running]) > 0 {
			break
		}
		t.signOuts[0].done()
	}
}

func (e *Engine) atRest(h handover) bool {
	for _, lane := range e.queue.Account(h.From).Lanes() {
		if lane.Running != nil {
			return false
		}
	}
	for _, w := range e.callers.waiting.Before(h.Through + 1) {
		if w.State == queue.Storing && w.Owner == h.From {
			return false
		}
	}
	return true
}

func (e *Engine) applyHandover(h handover) {
	writes := e.queue.Account(h.From).All.Before(h.Through + 1).Copy()
	for _, w := range writes {
		for _, member := range e.queue.Group(w) {
			if h.From != h.To && member.URL != "" {
				e.queue.Change(member, func() { member.Owner = h.To })
				e.save(member)
			}
		}
	}
	problem := "It was made while signed out, and another account has signed in."
	if h.From == h.To {
		problem = "Its author signed out, and has no account name to return under."
		e.dropOutcomes(h.From)
		e.status.eventsOnly = true
	}
	for _, w := range writes {
		if h.Fail && w.State.Waiting() {
			e.fail(w, authFailed, problem, nil)
		} else if w.State.Waiting() {
			e.queue.Requeue(w)
		}
	}
	e.status.eventsOnly, e.backlog.nextExpiry = false, 0
}
