package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// shortPaceMs is the longest pause between paced sends that a flush, and the worker, stay for.
const shortPaceMs = 10_000

// The sender chooses the writes to send, and makes the attempts. Direct writes, whose callers wait while nothing
// is queued in their lane, go side by side. Otherwise a lane sends one write at a time.
type sender struct {
	*parts
	running, inTurn, uploads int64
	pacing                   bool // a write is waiting out a short minIntervalMs
	wantsToken               bool
	windowed                 bool          // a lane has a window of intents
	searchedIn               account.Epoch // see firstWithToken
	stopping                 queue.List    // running, and wanted for something else; see afterAttempt
	afterAttempts            loop.Waiters
}

func (s *sender) isSending() bool  { return s.running > 0 }
func (s *sender) isWindowed() bool { return s.windowed }
func (s *sender) isPacing() bool   { return s.pacing }

// isPushing leaves out uploads, which take too long for a pull to wait for.
func (s *sender) isPushing() bool { return s.running > s.uploads }

// dispatch starts every attempt that may start. It reports whether a write is waiting for a token.
func (s *sender) dispatch() (wantsToken bool) {
	s.pacing, s.wantsToken = false, false
	s.startDirect()
	s.startOutOfTurn()
	for s.inTurn < s.config.Concurrency {
		w := s.queue.Next(s.accounts.Owner(), s.mayGo)
		if w == nil || !s.isVerified(w) {
			break
		}
		s.start(w, inTurn)
	}
	s.startBeforeDeletes()
	s.startBeside()
	s.updateIntents()
	return s.wantsToken
}

func (s *sender) mayGo(w *queue.Write) bool {
	o := s.obstacleTo(w)
	s.wantsToken = s.wantsToken || o.WantsToken() && w.Owner == s.accounts.Owner()
	s.pacing = s.pacing || o.Reason == "" && o.Until > 0 && o.Until-s.loop.Now() <= shortPaceMs
	return !o.Stands && !s.callers.InHook().Contains(w)
}

// isVerified consults currentAccount for the signed-in account's writes. Any other goes only with its own token.
func (s *sender) isVerified(w *queue.Write) bool {
	return w.Owner != s.accounts.Owner() || w.Owner == queue.Nobody || s.accounts.Verified()
}

func (s *sender) startDirect() {
	if len(s.callers.Waiting()) == 0 {
		return
	}
	for _, w := range s.queue.Direct() {
		// On a route that states its lane, another account's write goes only when nothing of it is being sent.
		route, lane := s.router.Of(w), s.queue.LaneOf(w)
		inOrder := route == nil || route.Ordered && (len(lane.Running) > 0 || lane.Waiting[0] != w || w.Owner == s.accounts.Owner())
		if !inOrder && lane.IsDirect() && s.queue.IsReady(w) && s.mayGo(w) && s.isVerified(w) {
			s.start(w, direct)
		}
	}
}

func (s *sender) startOutOfTurn() {
	var passing queue.List
	for _, lane := range s.writes().Lanes() {
		if len(lane.Running) > 0 {
			continue
		}
		if w := s.outOfTurn(lane); w != nil && w != lane.Waiting[0] {
			passing = append(passing, w)
		}
	}
	for _, w := range passing {
		if s.inTurn < s.config.Concurrency && s.queue.IsReady(w) && s.mayGo(w) && s.isVerified(w) {
			s.queue.LaneOf(w).Waiting[0].EditDetails().Yields = false
			s.start(w, outOfTurn)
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
	if first := s.firstAhead(w); first != nil {
		if reason := s.obstacleTo(first).Reason; reason != "" {
			return reason
		}
	}
	if w.State == queue.Blocked && !s.isBehindCallers(w) || s.backlog.isLong() {
		return protocol.Waiting
	}
	return ""
}

// firstAhead is the queued write that has to go before w can, if that is not under way.
func (s *sender) firstAhead(w *queue.Write) *queue.Write {
	lane := s.queue.LaneOf(w)
	if lane == nil || lane.IsDirect() || len(lane.Waiting) == 0 {
		return nil
	}
	first := lane.Waiting[0]
	if len(lane.Running) > 0 && lane.Running[0].Seq < first.Seq {
		return nil
	} else if s.obstacleTo(first).WantsToken() && w.Owner == s.accounts.Owner() {
		first = s.firstWithToken(lane)
	}
	if first == nil || first.Seq >= w.Seq || first.State != queue.Queued {
		return nil
	}
	return first
}

// isBehindCallers reports whether all that block w have callers waiting, so that it is free once they are answered.
func (s *sender) isBehindCallers(w *queue.Write) bool {
	for _, id := range w.Parents {
		if parent := s.queue.Get(id); parent == nil || !parent.Awaited {
			return false
		}
	}
	return w.Blocker() == nil || w.Blocker().Awaited
}

// mayWaitLonger reports whether w's caller should wait past the default respondWithinMs. A slow answer is no outage.
func (s *sender) mayWaitLonger(w *queue.Write) bool {
	route, lane := s.router.Of(w), s.queue.LaneOf(w)
	if route == nil || route.StatesRespondWithin || !s.prober.IsAlive(route) {
		return false
	}
	return w.State == queue.Running || (lane == nil || lane.IsDirect()) && route.MinIntervalMs == 0
}
