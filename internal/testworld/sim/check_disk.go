package sim

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// An outcome is a row of queue.Outcomes.
type outcome struct {
	*reply
	unnamed bool // a sign-out may drop it
	read    bool
}

// sawCommit judges each commit as a whole, at the moment when it becomes durable.
func (s *sim) sawCommit(ops []queue.Op) {
	var left, stuck, merged, added []*write
	reported := map[*write]*reply{}
	leave := func(from, through string) {
		for _, w := range s.writes {
			if w.row != "" && from <= w.row && w.row <= through {
				w.row, w.clearedAt, left = "", s.tick, append(left, w)
			}
		}
	}
	for _, op := range ops {
		s.require(!strings.Contains(op.Text, password) && (op.Bytes == nil || op.Bytes.Size() > 200 || !strings.Contains(fake.Text(op.Bytes), password)), NoSecret, "a password is stored")
		if op.Table != queue.Notes {
			s.trace("   disk: %s %s..%s %.500s", queue.TableNames[op.Table], op.Key, op.Through, op.Text)
			s.requireNoToken(op.Text)
		}
		switch put := op.Through == ""; {
		case op.Table == queue.Notes && op.Key == "signedIn":
			s.sawSessionNote(put)
		case op.Table == queue.Writes && put:
			isNew := s.byRow[op.Key] == nil
			if w := s.sawRecord(op.Key, op.Text); w != nil && w.state == queue.Merged {
				merged = append(merged, w)
			} else if w != nil {
				stuck = append(stuck, w)
			} else if w := s.byRow[op.Key]; isNew && w != nil {
				added = append(added, w)
			}
		case op.Table == queue.Writes:
			leave(op.Key, op.Through)
		case op.Table == queue.Notes && op.Key == "head":
			var checkpoint struct{ Gone []struct{ From, To int64 } }
			s.require(json.Unmarshal([]byte(op.Text), &checkpoint) == nil, Stored, "the checkpoint %s is not JSON", op.Text)
			for _, gone := range checkpoint.Gone {
				leave(queue.Key(gone.From), queue.Key(gone.To))
			}
		case op.Table == queue.Outcomes && put:
			r := s.parse(op.Text)
			reported[s.sawOutcome(op.Key, r)] = r
		case op.Table == queue.Outcomes:
			s.sawOutcomesDropped(op.Key, op.Through)
		}
	}
	if s.refusedRoom && onlyDeletes(ops) {
		s.sawDeletionsAtQuota(ops, left)
		return
	}
	for _, w := range added {
		s.requireKeyIsFree(w)
	}
	for _, w := range merged {
		s.requireNoneBetween(w, w.into)
	}
	for _, w := range slices.Concat(s.leftEarly, left) {
		s.sawLeave(w, reported[w])
	}
	for _, w := range stuck {
		s.require(reported[w] != nil || s.mayHaveSignedOut(w), OneOwner, "%v is stuck, with no outcome in that commit", w)
	}
	s.behind, s.leftEarly, s.unstoredTokens = false, nil, nil
}

// requireKeyIsFree checks that a write is not stored while another one waits under its key.
func (s *sim) requireKeyIsFree(w *write) {
	for _, other := range s.writes {
		waits := other != w && other.row != "" && other.author == w.author && other.handedOver == w.handedOver && other.retries == 0
		s.require(!waits || w.appKey == "" || w.appKey != other.appKey, Identity, "%v is stored under the key of %v", w, other)
	}
}

// sawRecord returns the write if it has now become stuck or merged.
func (s *sim) sawRecord(key, text string) *write {
	record, err := queue.ParseRecord(text)
	s.require(err == nil, Stored, "the record %s cannot be read back: %v", text, err)
	w := s.numbered(record.Headers, record.Options)
	switch {
	case !w.stored:
		s.require(w.told != toldRefused, OneOwner, "%v is stored after it was refused", w)
		s.require(w.unstored == nil, OneOwner, "%v is stored after it was sent unstored", w)
		s.name(w, record.ID.String())
		w.stored, w.row, w.storing, s.byRow[key] = true, key, false, w
	case w.row != key:
		// A repeated ENQUEUE may be stored before the first is found. It must never be sent.
		s.require(w.id == record.ID.String(), Identity, "%v is stored twice, under two ids", w)
		return nil
	}
	if record.Aside != w.aside {
		s.counts["steps aside"]++
		s.require(w.passed || record.Aside == 0, InOrder, "%v steps aside for no cause", w)
		w.aside, w.unstuckAt = record.Aside, s.tick
	}
	w.inOutage, w.unconfirmed = record.Details().InOutage, record.Details().Reason == "unconfirmed"
	was := w.state
	switch w.state = record.State; {
	case was == w.state:
	case w.state == queue.Merged:
		s.require(s.byID[record.Details().Into.String()] != nil, Stored, "%v is merged into a write that is not stored", w)
		if w.into == nil {
			s.sawMerge(w, s.byID[record.Details().Into.String()])
		}
		return w
	case w.state.Stuck():
		w.everFailed, w.clearedAt = true, s.tick
		if !s.behind {
			w.verdicts = slices.DeleteFunc(w.verdicts, func(o host.Outcome) bool { return o == host.Done })
		}
		return w
	case s.behind: // it may have been sent since
		w.unstuckAt = s.tick
	default:
		w.unstuckAt, w.verdicts = s.tick, nil
	}
	return nil
}

func (s *sim) sawMerge(w, into *write) {
	s.counts["merges"]++
	s.require((!w.mayApply || w.precondition) && !w.inFlight, Identity, "%v may have reached the server, and is merged", w)
	s.require(into.survivor() != w, Stored, "%v and %v are merged into each other", w, into)
	w.into, w.clearedAt = into, s.tick
	replaces := into.method == "DELETE" || into.method == w.method
	s.require(w.route.Coalesce && w.resource == into.resource && w.method != "POST" && replaces && w.caughtAt < into.caughtAt && w.author == into.author,
		Stored, "%v cannot stand for %v", into, w)
}

func (s *sim) requireNoneBetween(w, into *write) {
	for _, other := range s.writes {
		between := other.author == w.author && other.handedOver == w.handedOver && w.caughtAt < other.caughtAt && other.caughtAt < into.caughtAt && other.live() && !other.streams
		orderMatters := w.blocks(other) || other.blocks(w) || other.lane == w.lane && other.method == "POST"
		s.require(!between || !orderMatters, InOrder, "%v is merged into %v, past %v", w, into, other)
	}
}

// sawLeave takes the outcome that came in the same commit, or nil.
func (s *sim) sawLeave(w *write, r *reply) {
	sent := w.survivor()
	answered := w.told == toldAnswer && !w.outlived
	switch {
	case r != nil && (r.Type == "REQUEST_SYNCED" || r.Reason == "discarded"):
	case sent.state == queue.Failed && (!s.behind || !sent.may(host.Done)) || r != nil:
		s.require(s.superseded(w), Stored, "%v has failed, and is deleted unasked", w)
		s.counts["superseded"]++
	case sent.may(host.Done) && answered:
		w.synced = true
	case sent.may(host.Done), sent.may(host.Reject), sent.may(host.Conflict):
		// A caller hears of a refusal once that is stored.
		s.require(w.told == toldNothing && !w.enqueued || answered, OneOwner, "%v leaves with no outcome and no caller", w)
	default:
		s.require(false, Stored, "%v is deleted undelivered", w)
	}
}

func (s *sim) superseded(w *write) bool {
	return slices.ContainsFunc(s.writes, func(o *write) bool {
		replaces := (o.method == "PUT" || o.method == "DELETE") && o.resource == w.resource && o.author == w.author
		return replaces && o.caughtAt > w.survivor().caughtAt && o.may(host.Done)
	})
}

// sawOutcome returns the write that it is of, or nil for a pulled page.
func (s *sim) sawOutcome(key string, r *reply) *write {
	s.require(r.Seq > s.lastSeq, OneOwner, "the outcome %d comes after %d", r.Seq, s.lastSeq)
	o := &outcome{reply: r}
	s.lastSeq, s.outcomes[key] = r.Seq, o
	if r.Type == "CHANGES_PULLED" {
		o.unnamed = s.sawPage(r.Changes).name == ""
		return nil
	}
	w := s.byID[r.ID]
	s.require(w != nil, Stored, "%s has an outcome, and was never stored", r.ID)
	s.require(!w.synced, OneOwner, "%v has an outcome after its delivery", w)
	s.require(w.told != toldAnswer || w.outlived, OneOwner, "%v has both an answer and an outcome", w)
	o.unnamed, w.reported = w.author == nil || w.author.name == "", true
	sent := w.survivor()
	if r.Type == "REQUEST_SYNCED" {
		s.counts["queued writes delivered"]++
		if s.mayBeConfirmed(w) && !sent.may(host.Done) {
			s.counts["confirmed by the app"]++
		}
		s.require(!sent.misled || s.mayBeConfirmed(w), Evidence, "%v is reported as delivered, on an answer that shows otherwise", w)
		s.require(sent.may(host.Done) || s.mayBeConfirmed(w), Stored, "%v is reported as delivered, and is not", w)
		s.require(sent.method != "POST" || string(r.ServerID) == sent.serverID, OneOwner, "%v is reported with the id %s", w, r.ServerID)
		w.synced = true
		return w
	}
	s.counts["failed: "+r.Reason]++
	w.everFailed = true
	s.require(s.hasCause(sent, r.Reason), Progress, "%v fails for no cause: %s", w, r.Reason)
	renewed := sent.precondition && sent.retries >= len(sent.keys) // a retry after a 412 gives it a new key, which has yet to be sent
	s.require(r.MaybeApplied || !sent.mayApply || renewed || sent.repair != "" || s.behind && (sent.retries > 0 || sent.appKey != "") || (sent.damaged || sent.forgotten) && sent.retries > 0 || sent.corrections > sent.last.correction, Identity, "%v may have been applied, and the app is told otherwise", w)
	return w
}

func (s *sim) hasCause(w *write, reason string) bool {
	may := func(o host.Outcome) bool { return w.may(o) || s.behind && slices.Contains(w.past, o) }
	switch reason {
	case "unreadable":
		return w.damaged
	case "rejected":
		return may(host.Reject)
	case "unconfirmed":
		return w.exposure.doubted || w.killed && !w.isAlwaysSafe()
	case "conflict":
		return may(host.Conflict) || may(host.Retry) && w.failures > int(s.config.Retry.MaxRetries)
	case "max-retries":
		return w.failures > int(s.config.Retry.MaxRetries) || s.jwts
	case "expired":
		return w.route.MaxAgeMs > 0 && (s.jumped || s.clock.Steady-w.caughtMs >= w.route.MaxAgeMs)
	case "dependency-failed":
		return s.hasBadParent(w)
	case "auth-failed":
		return w.handedOver || s.mayHaveSignedOut(w) || s.mayBeErased(w)
	case "discarded":
		return slices.ContainsFunc(s.group(w), func(member *write) bool { return member.discards > 0 })
	}
	return false
}

func (s *sim) mayBeConfirmed(w *write) bool {
	return slices.ContainsFunc(s.group(w), func(member *write) bool { return member.confirms > 0 })
}

func (s *sim) mayHaveSignedOut(w *write) bool { return w.author != nil && w.author.signOuts > 0 }

func (s *sim) hasBadParent(w *write) bool {
	for _, member := range s.group(w) {
		for _, p := range member.needs {
			lost := !p.synced && (p.row == "" || p.survivor().everFailed)
			if lost || p.forgotten || p.survivor() != w.survivor() && s.unsure(p) || p.noID || p.author != w.author || p.handedOver || p.caughtAt > member.caughtAt {
				return true
			}
		}
	}
	return false
}

// sawPage checks that each account's changes are stored once each, in order.
func (s *sim) sawPage(changes []change) *account {
	s.counts["pages pulled"]++
	a := s.accounts[slices.IndexFunc(s.accounts, func(a *account) bool { return a.name == changes[0].Account })]
	first := changes[0].Number
	s.require(first == a.pulled+1 || first == 1 && a.signOuts > 0, OneOwner, "%v has change %d stored after %d", a, first, a.pulled)
	a.pulled = changes[len(changes)-1].Number
	return a
}

func (s *sim) sawOutcomesRead(read []*reply) {
	for _, r := range read {
		if w := s.byID[r.ID]; w != nil && r.ServerID != nil {
			w.idIsKnown = true
		}
		for _, o := range s.outcomes {
			o.read = o.read || o.Seq == r.Seq
		}
	}
}

func (s *sim) sawOutcomesDropped(from, through string) {
	unread := 0
	for key, o := range s.outcomes {
		if from <= key && key <= through {
			if delete(s.outcomes, key); !o.read && (!o.unnamed || s.accounts[0].signOuts == 0) {
				unread++
			}
		}
	}
	s.require(unread == 0, OneOwner, "%d outcomes are dropped unread", unread)
}

// mayBeErased reports whether a sign-out may have erased w's token: one that named nobody, or any at a full quota.
func (s *sim) mayBeErased(w *write) bool {
	return slices.Contains(s.signIns, nil) && (s.lostCredentials || w.author != nil && w.author.name == "")
}
