package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A write goes out only once the journal has the intent to send it. That intent is added as the write is stored,
// or as those before it are sent. How far ahead depends on what a repeat after a crash would do:
//
//   - Where the server honours keys it does nothing, so a window of writes shares one commit.
//   - Any other write that is safe to repeat gets its intent as the one before it starts.
//   - The rest each get a commit of their own, since we must know whether that very write was on the wire.

const (
	// windowSize is how many writes of a lane have an intent, besides those being sent.
	windowSize = 32
	// windowLow is how many intents are left when more are added, so that the commit ends before they run out.
	windowLow = 6
)

// isExposed reports whether a crash while w is on the wire must be known as such: to keep it from being repeated,
// or to take a 404 to a DELETE for its delivery.
func (s *sender) isExposed(w *queue.Write, route *config.Route) bool {
	return w.Method == "DELETE" || !s.prober.SafeToRepeat(w, route)
}

// updateIntents adds them for the writes behind those being sent, and cancels those that no longer hold.
func (s *sender) updateIntents() {
	s.windowed = false
	for _, lane := range s.writes().Lanes() {
		next := lane.Waiting.First()
		if len(lane.Running) == 0 || next == nil || next.State != queue.Queued || next.Locked || next.Seq < lane.Running[0].Seq {
			continue
		}
		switch route := s.router.Of(next); {
		case !lane.IsDirect() && s.fitsWindow(lane.Running[0]) && s.fitsWindow(next):
			s.fillWindow(lane.Waiting)
		case len(lane.Running) == 1 && route != nil && !s.isExposed(next, route):
			s.journal.Intend(next)
		}
	}
	for _, w := range s.journal.Intended().Copy() {
		if !s.isNext(w) {
			s.journal.CancelIntent(w)
		}
	}
}

func (s *sender) fitsWindow(w *queue.Write) bool {
	route := s.router.Of(w)
	return route != nil && w.Method != "DELETE" && w.Failures == 0 && !route.Uploads(w) && route.MinIntervalMs == 0 && s.prober.HonoursKey(w, route)
}

func (s *sender) fillWindow(waiting queue.List) {
	s.windowed = true
	if s.journal.Intended().Contains(waiting[min(len(waiting), windowLow)-1]) {
		return
	}
	for _, w := range waiting[:min(len(waiting), windowSize)] {
		if w.State != queue.Queued || w.Locked || !s.fitsWindow(w) {
			return
		} else if !s.journal.Intended().Contains(w) {
			s.journal.Intend(w)
			s.journal.RefreshCheckpoint(true)
		}
	}
}

func (s *sender) isNext(w *queue.Write) bool {
	if !s.queue.Contains(w) || w.State != queue.Queued {
		return s.queue.Contains(w) && (w.State == queue.Running || w.State == queue.Storing)
	}
	lane := s.queue.LaneOf(w)
	if s.journal.IsExposed(w) || len(lane.Running) == 0 && !lane.Waiting[0].Locked {
		return false
	}
	return lane.Waiting[0] == w || s.windowed && len(lane.Running) > 0 && s.fitsWindow(lane.Running[0]) && s.fitsWindow(w)
}

// intendIfNext adds the intent to the commit that stores a write, if it is likely to go out right after.
func (s *sender) intendIfNext(w *queue.Write, route *config.Route) {
	if !s.queue.Contains(w) || len(w.Parents) > 0 || s.prober.InOutage(route) || s.queue.WouldBlock(w) || s.obstacleTo(w).Stands {
		return
	}
	lane, exposed := s.queue.LaneOf(w), s.isExposed(w, route) && !route.RepeatableHook // the hook is asked first
	first := lane.Waiting[0] == w && int64(len(s.journal.Intended())) < 2*s.config.Concurrency
	atOnce := lane.IsDirect() && !route.Ordered && route.MinIntervalMs == 0 || first && len(lane.Running) == 0 && s.inTurn < s.config.Concurrency
	switch {
	case exposed && atOnce && len(w.Mentions) == 0 && !s.config.ChecksAccount:
		if s.journal.Intend(w); s.prober.Expose(route).Holds() {
			s.journal.Expose(w)
		}
	case !exposed && (atOnce || first):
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
