package sim

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// At a full quota the engine makes commits that only delete. All else waits in memory, and a kill loses it.
// This file says what that excuses. It never excuses a lost write, or one that goes as another author.
type quota struct {
	refusedRoom bool // a commit of this worker has failed with ErrFull
	behind      bool // deletions have been stored ahead of other changes
	// leftEarly are the writes whose rows have been deleted ahead of their outcomes.
	leftEarly []*write
	// mergedEarly are those whose merge has found no room.
	mergedEarly []*write
	// lostCredentials is set once a kill may have lost a token for which there was no room.
	lostCredentials bool
	// accountUnrecorded is set while the disk knows that the account has changed, but not to which.
	accountUnrecorded bool
	// These count the sign-ins that were made before the last commit began, and those that are stored.
	signInsAtCommit, signInsStored int
	// The outbox takes an opaque token that it has never stored for that of whoever is signed in.
	unstoredTokens, lostTokens []string
}

func (s *sim) sawSessionNote(put bool) {
	if s.accountUnrecorded = !put; put {
		s.signInsStored = s.signInsAtCommit
	}
}

// sawRefusedRoom learns of the merges in a commit that does not fit, since the engine goes on with them.
func (s *sim) sawRefusedRoom(ops []queue.Op) {
	s.refusedRoom = true
	for _, op := range ops {
		w := s.byRow[op.Key]
		if op.Table != queue.Writes || op.Through != "" || w == nil || w.into != nil {
			continue
		}
		if record, err := queue.ParseRecord(op.Text); err == nil && record.State == queue.Merged {
			s.sawMerge(w, s.byID[record.Details().Into.String()])
			s.mergedEarly = append(s.mergedEarly, w)
		}
	}
}

func (s *sim) sawDeletionsAtQuota(ops []queue.Op, left []*write) {
	if len(ops) == 1 && ops[0].Key > queue.LastKey { // a piece of the reserve
		return
	}
	s.behind, s.leftEarly = true, append(s.leftEarly, left...)
	for _, w := range left {
		s.counts["writes that left at a full quota"]++
		sent := w.survivor()
		handedBack := w.told != toldQueued && (sent.may(host.Reject) || sent.may(host.Conflict))
		replaced := (sent.state == queue.Failed || s.mayHaveFailed(sent)) && s.superseded(w)
		s.require(sent.may(host.Done) || handedBack || replaced || s.hasCause(w, "discarded") || s.mayBeConfirmed(w), Stored, "%v is deleted undelivered at a full quota", w)
	}
}

func (s *sim) sawKillAtQuota() {
	for _, w := range s.mergedEarly {
		if w.row != "" && w.state != queue.Merged {
			w.survivor().keys, w.into = nil, nil
		}
	}
	s.mergedEarly = nil
	if s.behind {
		s.counts["kills that lost changes waiting for room"]++
		for _, w := range s.writes {
			if w.row != "" {
				w.forget()
			}
		}
		s.lostCredentials = true
		s.lostTokens = append(s.lostTokens, s.unstoredTokens...)
		for _, w := range s.leftEarly {
			w.forgotten, w.receiptLost, w.synced = true, true, w.survivor().may(host.Done) || s.mayBeConfirmed(w)
		}
	}
	if s.accountUnrecorded {
		s.trace("the last change of account was not stored, so nobody is signed in")
		s.sawAccountLost()
	}
	s.refusedRoom, s.behind, s.leftEarly, s.unstoredTokens = false, false, nil, nil
}

// forget allows for the loss of a new key, a correction or a chained version that w was sent with.
func (w *write) forget() {
	if w.forgotten = true; w.retries+w.expiries > 0 || w.route.ChainETag || w.route.ChainTo != "" {
		w.keys, w.minCorrection = nil, 0
	}
}

// sawAccountLost signs out whoever the disk has as signed in. Nobody knows who came after, so what is written
// until the next sign-in must not go out unasked.
func (s *sim) sawAccountLost() {
	stored := s.signIns[s.signInsStored-1]
	for _, w := range s.writes {
		if w.handedOver && w.adoptedBy >= s.signInsStored {
			w.author = nil
		}
		w.barred = w.barred || stored != nil && stored.name == "" && w.author == stored
	}
	if stored != nil && stored.name == "" {
		stored.signOuts++
	}
	s.account, s.last, s.signIns = nil, nil, append(s.signIns, nil)
}

// mayHaveFailed reports whether the engine has had cause to fail w.
func (s *sim) mayHaveFailed(w *write) bool {
	reasons := []string{"rejected", "conflict", "max-retries", "expired", "unreadable", "auth-failed", "dependency-failed", "unconfirmed"}
	return slices.ContainsFunc(reasons, func(reason string) bool { return s.hasCause(w, reason) })
}

// unsure reports whether w may have failed, or been retried, without the disk's knowing.
func (s *sim) unsure(w *write) bool {
	return s.behind && (s.mayHaveFailed(w) || w.retries > 0 || w.state.Stuck() && w.appKey != "")
}
