package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// besideReach bounds how far along a lane writes are looked for that may go beside those being sent.
const besideReach = 256

// startBeside lets the writes of collections go side by side within their lane. Edits of different records may pass
// each other, and creates too. Creates keep their order among themselves. A delete keeps its place among all, since
// it may take other records along. So does any write that is not of a collection.
func (s *sender) startBeside() {
	if s.queue.RecordWrites == 0 {
		return
	}
	writes := s.writes()
	for _, lane := range slices.Clone(writes.Lanes()) {
		if len(lane.Running) > 0 && len(lane.Waiting) > 0 && lane.Running[0].Role != queue.Plain {
			first := min(lane.Running[0].Seq, lane.Waiting[0].Seq)
			rest := writes.All.After(first - 1)
			s.startBesideIn(lane.Running[0], rest[:min(len(rest), besideReach)].Copy(), lane)
		}
	}
}

func (s *sender) startBesideIn(running *queue.Write, writes queue.List, lane *queue.Lane) {
	behindCreate := false
	for _, w := range writes {
		if w.Lane != running.Lane || w.Aside != running.Aside || w.State.Stuck() {
			continue
		}
		route := s.router.Of(w)
		if s.inTurn >= s.config.Concurrency || w.Role == queue.Plain || w.Role == queue.Deletes || route.Ordered || w.Locked || s.prober.InOutage(route) {
			return
		}
		if w.State == queue.Queued && (w.Role == queue.Edits || !behindCreate) {
			// Passing a write that is in trouble, or one that is still being stored, would not be for speed.
			if lane.HasStoringBefore(w) || !s.mayGo(w) || !s.accounts.Verified() {
				return
			} else if s.queue.IsReady(w) {
				s.start(w, inTurn)
			}
		}
		if w.Role == queue.Creates && w.ClientID != "" && w.State != queue.Blocked {
			return // a later body may refer to its record, and nothing would show that
		}
		behindCreate = behindCreate || w.Role == queue.Creates
	}
}
