package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// shortPaceMs is the longest pause between paced sends that a flush, and the worker, stay for.
const shortPaceMs = 10_000

// The sender chooses the writes to send, and makes the attempts.
//
// A write goes out only once the journal has the intent to send it. That costs no commit of its own, because the
// intent is added as the write is stored, or as the one before it starts. So recording one delivery overlaps the
// next send, and the one after that waits for the record.
type sender struct {
	*parts
	running, uploads int64
	pacing           bool // a write is waiting out a short minIntervalMs
}

func (s *sender) isSending() bool { return s.running > 0 }
func (s *sender) isPacing() bool  { return s.pacing }

// isPushing leaves out uploads, which take too long for a pull to wait for.
func (s *sender) isPushing() bool { return s.running > s.uploads }

// dispatch starts every attempt that may start. It reports whether a write is waiting for a token.
func (s *sender) dispatch() (wantsToken bool) {
	s.pacing = false
	mayGo := func(w *queue.Write) bool {
		o := s.obstacleTo(w)
		wantsToken = wantsToken || o.WantsToken()
		s.pacing = s.pacing || o.Reason == "" && o.Until > 0 && o.Until-s.loop.Now() <= shortPaceMs
		return !o.Stands && !s.callers.InHook().Contains(w)
	}
	for s.running < s.config.Concurrency {
		w := s.queue.Next(s.accounts.Owner(), mayGo)
		if w == nil || !s.accounts.Verified() {
			break
		}
		s.start(w)
	}
	s.updateIntents()
	return wantsToken
}

// updateIntents adds one for the write behind each that is being sent, and cancels those that no longer hold.
func (s *sender) updateIntents() {
	writes := s.writes()
	for _, running := range writes.ByState[queue.Running] {
		if next := writes.Lane(running.Lane).Waiting.First(); next != nil && next.State == queue.Queued && !next.Locked {
			s.journal.Intend(next)
		}
	}
	for _, w := range s.journal.Intended().Copy() {
		if !s.isNext(w) {
			s.journal.CancelIntent(w)
		}
	}
}

func (s *sender) isNext(w *queue.Write) bool {
	if !s.queue.Contains(w) || w.State != queue.Queued {
		return s.queue.Contains(w) && (w.State == queue.Running || w.State == queue.Storing)
	}
	lane := s.queue.Account(w.Owner).Lane(w.Lane)
	return lane.Waiting[0] == w && (lane.Running != nil || w.Locked)
}

// intendIfNext adds the intent to the commit that stores a write, if it is likely to go out right after.
func (s *sender) intendIfNext(w *queue.Write) {
	if !s.queue.Contains(w) || len(w.Parents) > 0 || int64(len(s.journal.Intended())) >= 2*s.config.Concurrency {
		return
	}
	if s.queue.Account(w.Owner).Lane(w.Lane).Waiting[0] == w && !s.obstacleTo(w).Stands {
		s.journal.Intend(w)
	}
}

// awaitNextCommit keeps the next write of every lane back until what has just happened is on record. After a
// crash only a delivery may be repeated behind a later write, since only a delivery is sure to have no second effect.
func (s *sender) awaitNextCommit() {
	for _, w := range s.journal.Intended().Copy() {
		if w.State != queue.Running {
			s.journal.CancelIntent(w)
		}
	}
}

// whyQueued gives the reason for a 202, or nothing while w is on its way.
func (s *sender) whyQueued(w *queue.Write) string {
	if w.State == queue.Running {
		return ""
	}
	if reason := s.obstacleTo(w).Reason; reason != "" {
		return reason
	}
	if lane := s.queue.Account(w.Owner).Lane(w.Lane); lane != nil && lane.Running == nil && lane.Waiting[0].Seq < w.Seq {
		if reason := s.obstacleTo(lane.Waiting[0]).Reason; reason != "" {
			return reason
		}
	}
	// A block behind a write whose own caller still waits will be over as soon as that one is answered.
	blocked := w.State == queue.Blocked && (len(w.Parents) > 0 || !s.callers.Waits(w.Blocker()))
	if blocked || s.backlog.isLong() {
		return protocol.Waiting
	}
	return ""
}
