package syncer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// One write never holds the rest for ever. A lane's first write may be stuck for a reason of its own: it earns a 401,
// or its endpoint is down. So a later write is let try out of turn. If the server takes that, the writes before it
// step aside, into a lane of their own, where they keep their order and go on trying.

const (
	// overdueMs is how long a write gets wait answers before it gives the next a turn.
	overdueMs = 120_000
	// overdueAnswers keeps one long Retry-After from counting as that.
	overdueAnswers = 3
	// turnReach bounds the search for a write to another endpoint.
	turnReach = 1000
)

// outOfTurn is the write that may pass the first of an idle lane, or nil. It may have an obstacle of its own.
func (s *sender) outOfTurn(lane *queue.Lane) *queue.Write {
	first := lane.Waiting.First()
	switch {
	case first == nil || first.State != queue.Queued:
		return nil
	case s.obstacleTo(first).WantsToken():
		return s.firstWithToken(lane)
	case first.Details().Yields:
		return s.nextUnrelated(lane)
	}
	return nil
}

func (s *sender) firstWithToken(lane *queue.Lane) *queue.Write {
	if epoch := s.accounts.Epoch(); s.searchedIn != epoch {
		s.searchedIn = epoch
		s.writes().ForgetSearches()
	}
	return lane.Search(func(w *queue.Write) bool { return w.State != queue.Queued || !s.obstacleTo(w).WantsToken() })
}

// nextUnrelated prefers a write to an endpoint that has not been failing, and then one that has not itself.
func (s *sender) nextUnrelated(lane *queue.Lane) (fallback *queue.Write) {
	var failing []string
	for _, w := range lane.Waiting[:min(len(lane.Waiting), turnReach)] {
		switch endpoint := endpointOf(w); {
		case w == lane.Waiting[0] || s.isOverdue(w):
			failing = append(failing, endpoint)
		case !slices.Contains(failing, endpoint):
			return w
		case fallback == nil:
			fallback = w
		}
	}
	return cmp.Or(fallback, lane.Waiting[1:].First())
}

// endpointOf is a write's method and path, without the segments that look like ids.
func endpointOf(w *queue.Write) string {
	segments := slices.DeleteFunc(strings.Split(queue.Path(w.URL), "/"), func(segment string) bool { return strings.ContainsAny(segment, "0123456789") })
	return w.Method + strings.Join(segments, "/")
}

func (s *sender) isOverdue(w *queue.Write) bool {
	since := w.Details().WaitingSince
	return since != 0 && s.loop.Now()-since >= overdueMs && w.Failures >= overdueAnswers
}

// stepAside moves the writes that w has passed to the next lane aside. The blocked ones go along, to keep their
// places among the others.
func (s *sender) stepAside(w *queue.Write) {
	waiting := s.queue.LaneOf(w).Waiting.Before(w.Seq)
	if len(waiting) == 0 {
		return
	}
	for _, passed := range s.queue.Account(w.Owner).All.Before(w.Seq).After(waiting[0].Seq - 1).Copy() {
		if passed.State.Waiting() && passed.Lane == w.Lane && passed.Aside == w.Aside {
			s.log(passed, "steps aside")
			s.queue.Change(passed, func() { passed.Aside, passed.EditDetails().Yields = passed.Aside+1, false })
			s.journal.Save(passed)
		}
	}
	s.awaitNextCommit()
}

// retryAside lets a flush try the writes that stepped aside after a 401.
func (s *sender) retryAside() {
	for _, lane := range s.writes().Lanes() {
		for _, w := range lane.Waiting {
			if w.Aside == 0 {
				break
			}
			w.RefusedWith = 0
		}
	}
}
