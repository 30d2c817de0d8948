package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// besideReach bounds how far along a lane writes are looked for that may go beside those being sent.
	besideReach = 256
	// multiplexedWrites is how many go at once over HTTP/2 or later, unless the app states its concurrency. Over
	// HTTP/1.1 more than six would only wait in the browser, ahead of the app's own requests.
	multiplexedWrites = 16
)

// startBeside lets the writes of collections go side by side within their lane. An edit may pass any write to another
// record. Creates and deletes keep their order among themselves, and a delete waits for all before it, since it may
// take other records along. A write that is not of a collection keeps its place among all.
func (s *sender) startBeside() {
	if s.queue.RecordWrites == 0 {
		return
	}
	writes := s.writes()
	for _, lane := range slices.Clone(writes.Lanes()) {
		if len(lane.Running) > 0 && len(lane.Waiting) > 0 && namesItsRecords(lane.Running[0]) && s.hasRoomBeside(lane) {
			first := min(lane.Running[0].Seq, lane.Waiting[0].Seq)
			rest := writes.All.After(first - 1)
			s.startBesideIn(lane.Running[0], rest[:min(len(rest), besideReach)].Copy(), lane)
		}
	}
}

// namesItsRecords is also true of a PATCH whose records its route's changes hook has named. That goes as an edit does,
// but passes no create, which may be an upsert of the same record.
func namesItsRecords(w *queue.Write) bool {
	return w.Role != queue.Plain || w.Method == "PATCH" && len(w.Details().Records) > 0
}

// editBefore is a later edit that a delete must wait for, because an earlier one has been merged into it. As with
// any earlier write, a delete does not wait for one that has failed, is overdue or has stepped aside.
func (s *sender) editBefore(w *queue.Write) *queue.Write {
	if w.Role != queue.Deletes || !s.queue.HasMerged() {
		return nil
	}
	for _, edit := range s.queue.MergedAcross(w) {
		if (edit.State == queue.Queued || edit.State == queue.Running) && edit.Aside == w.Aside && !s.isOverdue(edit) {
			return edit
		}
	}
	return nil
}

// startBeforeDeletes sends such an edit in the turn of the delete that waits for it.
func (s *sender) startBeforeDeletes() {
	if !s.queue.HasMerged() {
		return
	}
	for _, lane := range slices.Clone(s.writes().Lanes()) {
		if len(lane.Running) == 0 && len(lane.Waiting) > 0 && s.inTurn < s.config.Concurrency {
			if edit := s.editBefore(lane.Waiting[0]); edit != nil && s.queue.IsReady(edit) && s.mayGo(edit) && s.isVerified(edit) {
				s.start(edit, inTurn)
			}
		}
	}
}

func (s *sender) isMultiplexed(lane *queue.Lane) bool {
	route := s.router.Of(lane.Running[0])
	return !s.config.StatesConcurrency && s.prober.IsMultiplexed(route)
}

func (s *sender) hasRoomBeside(lane *queue.Lane) bool {
	if s.isMultiplexed(lane) {
		return len(lane.Running) < multiplexedWrites
	}
	return s.inTurn < s.config.Concurrency
}

func (s *sender) startBesideIn(running *queue.Write, writes queue.List, lane *queue.Lane) {
	behindAny, behindCreate, behindDelete := false, false, false
	for _, w := range writes {
		if w.Lane != running.Lane || w.Aside != running.Aside || w.State.Stuck() {
			continue
		}
		route := s.router.Of(w)
		if !namesItsRecords(w) || w.Role == queue.Plain && behindCreate || route.Ordered || w.Locked || s.prober.InOutage(route) {
			return
		}
		held := w.Role == queue.Deletes && (behindAny || s.editBefore(w) != nil) || w.Role == queue.Creates && behindCreate || behindDelete && (w.Role == queue.Creates || w.WaitsForDeletes)
		if w.State == queue.Queued {
			// Passing a write that is in trouble, or one that is still being stored, would not be for speed.
			if !s.hasRoomBeside(lane) || (!held || w.Failures > 0) && (!s.mayGo(w) || lane.HasStoringBefore(w) || !s.accounts.Verified()) {
				return
			} else if !held && s.queue.IsReady(w) {
				s.startBesideOthers(w, lane, behindDelete)
			}
		}
		if w.Role == queue.Creates && w.ClientID != "" && w.State != queue.Blocked {
			return // a later body may refer to its record, and nothing would show that
		}
		behindAny, behindCreate, behindDelete = true, behindCreate || w.Role == queue.Creates, behindDelete || w.Role == queue.Deletes
	}
}

func (s *sender) startBesideOthers(w *queue.Write, lane *queue.Lane, passesDelete bool) {
	t := inTurn
	if s.isMultiplexed(lane) {
		t = multiplexed
	}
	if a := s.start(w, t); a != nil {
		a.passedDelete = passesDelete
	}
}

// retryInTurn is for an edit that was refused ahead of an earlier delete. It may need what that frees, such as a
// unique name, so it gets the attempt that it would have had in order.
func (s *settler) retryInTurn(a *attempt, v retry.Verdict) (retried bool) {
	w := a.write
	if !a.passedDelete || v.MaybeApplied || w.MaybeApplied || w.AppKey || w.Awaited {
		return false
	}
	w.WaitsForDeletes = true
	s.renewKey(w, a.route) // the server may have filed its refusal under the old key
	return true
}
