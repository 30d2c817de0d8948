package sim

import (
	"math"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// still is the tick at which something ends that has not ended.
const still = math.MaxInt

type checker struct {
	writes   []*write
	byID     map[string]*write
	byRow    map[string]*write
	outcomes map[string]*outcome // on the disk, by key
	lastSeq  int64
	endedAt  map[laneName]int // when each lane last had an answer
	bootedAt int
	jumped   bool // the clock has
	quota
	repeatChecker
}

func newChecker() checker {
	return checker{byID: map[string]*write{}, byRow: map[string]*write{}, outcomes: map[string]*outcome{}, endedAt: map[laneName]int{}, repeatChecker: newRepeatChecker()}
}

// told is what a write's caller has heard.
type told uint8

const (
	toldNothing told = iota
	toldQueued
	toldAnswer
	toldRefused
	callerGone
)

// history is what has been seen of a write.
type history struct {
	id         string
	enqueued   bool
	author     *account // nil until someone signs in
	barred     bool     // it must not go out unless the app retries it
	handedOver bool     // it was made while signed out
	adoptedBy  int      // which of the sign-ins gave it its author then
	caughtAt   int      // its place
	caughtMs   int64
	storing    bool // this worker has caught it, and has yet to store or refuse it
	told       told
	queuedAt   int  // when its caller stopped waiting in this worker, or still
	direct     bool // its next or running attempt may go side by side with others
	streams    bool // its body takes longer than timeoutMs to come, so others may pass it
	mayJoin    bool // an earlier write has its key
	// repeatedUntil is when a repeat of it was last recognised. Until then the repeat blocks as any write does.
	repeatedUntil int
	// outlived is set if a kill came after its caller's answer and before the outbox had forgotten it.
	outlived  bool
	idIsKnown bool // the app has read its serverID

	// On the disk.
	stored      bool   // ever
	row         string // empty before it is stored, and after it has left
	state       queue.State
	into        *write
	aside       int64 // how many times it has stepped aside
	inOutage    bool
	unconfirmed bool
	unstuckAt   int
	clearedAt   int // when it last left, or failed
	everFailed  bool
	synced      bool // it has left as delivered
	reported    bool // it has had an outcome
	killed      bool // it was there at a kill
	damaged     bool // a chunk of it has been read with the wrong length
	receiptLost bool // it left at a full quota, and a kill came before there was room
	forgotten   bool // it was there at a kill that lost what had waited for room

	// From the app.
	repair                      string // the message that is unanswered
	retries, discards, confirms int    // asked for, and not refused
	corrections, minCorrection  int

	// On the wire.
	unstored            *host.Answer // if this worker has sent it without storing it
	keys                []string
	last                sent
	mayApply            bool           // under the last key, by an attempt that has ended
	inFlight            bool           // in this worker
	verdicts            []host.Outcome // what its last answer may be taken for; none once its worker has died
	past                []host.Outcome // the same for all its answers
	sentMs              int64
	endedAt             int
	wasDirect           bool // its last attempt may have been
	resumed, asksOffset bool // its last request was to an upload's own URL, and a HEAD of that
	bare                bool // its last request had no token
	misled              bool // its last answer was a 2xx with signs of not being its delivery
	consumed            bool // that answer has been read, so no caller can have it
	precondition        bool // it has had a 412, which shows that no attempt was applied
	passed              bool // a later write has had cause to go ahead of it
	firstWaitMs         int64
	exposure            exposure
	failures            int
	expiries            int // of its upload
	effects             int
	serverID            string
}

func (w *write) survivor() *write {
	for w.into != nil {
		w = w.into
	}
	return w
}

// group is w and all that has been merged with it.
func (s *sim) group(w *write) (group []*write) {
	for _, other := range s.writes {
		if other.survivor() == w.survivor() {
			group = append(group, other)
		}
	}
	return group
}

func (s *sim) name(w *write, id string) { w.id, s.byID[id] = id, w }

// sawCatch gives a write its place and its author. One that a kill cut off before it was stored is, to
// the outbox, made when it is dispatched again. So is one that was turned down or discarded
// before its caller heard.
func (s *sim) sawCatch(w *write) {
	if w.enqueued && w.receiptLost { // the outbox cannot know it for a repeat
		w.history = history{id: w.id, enqueued: true, forgotten: true, serverID: w.serverID}
	}
	if w.stored && w.row == "" && !w.enqueued && !w.synced {
		s.require(w.effects == 0 || w.everFailed, Identity, "%v has had its effect, and is dispatched again", w)
		earlier := *w // its outcome is still that of the account that it had then
		s.byID[w.id], w.history = &earlier, history{}
	}
	for _, other := range s.writes {
		if other != w && w.appKey != "" && other.appKey == w.appKey {
			w.mayJoin = true
			other.barred = other.barred && !w.repeats(other) // joining a stuck write retries it
		}
	}
	w.unstored = nil
	if w.repeatedUntil = still; !w.stored {
		w.repeatedUntil = 0
		w.author, w.barred, w.caughtAt, w.caughtMs, w.storing = s.authorOf(w), false, s.tick, s.clock.Steady, true
		if w.told != toldQueued {
			w.told = toldNothing
		}
		if w.queuedAt, w.direct = 0, false; !w.enqueued && w.route.RespondWithinMs > 0 {
			w.queuedAt, w.direct = still, !w.route.Ordered
		}
	}
}

func (s *sim) stopStoring(w *write) {
	w.repeatedUntil = min(w.repeatedUntil, s.tick)
	if w.storing {
		w.storing, w.clearedAt = false, s.tick
	}
}

func (s *sim) sawCallerGo(w *write) {
	if w.told == toldNothing {
		w.told = callerGone
	}
}

func (s *sim) requireStoredAs(w *write, id string) *write {
	stored := s.byID[id]
	s.require(stored != nil && stored.stored, Stored, "%v is accepted before it is stored", w)
	s.require(stored == w || w.repeats(stored), Identity, "%v is taken for %v", w, stored)
	return stored
}

func (s *sim) sawQueued(w *write, id, reason string) {
	s.trace("%v is queued as %s: %s", w, id, reason)
	stored := s.requireStoredAs(w, id)
	w.queuedAt = min(w.queuedAt, s.tick)
	s.require(w.told != toldAnswer, OneOwner, "%v is both answered and queued", w)
	s.require(stored.row != "" || stored.reported || s.behind || stored.forgotten || s.mayHaveSignedOut(stored), OneOwner, "%v is told queued, and has left with no outcome", w)
	s.stopStoring(w)
	w.told = toldQueued
}

func (s *sim) sawAnswerToCaller(w *write, answer *host.Answer) {
	s.trace("%v gets the answer %d", w, answer.Status)
	if w.unstored != nil {
		s.require(answer.Status == w.unstored.Status, OneOwner, "%v is sent unstored, and gets another answer than the server's", w)
		w.told = toldAnswer
		return
	}
	sent, _ := answer.Response.(*write)
	if answer.Status == 0 { // a network error names no write
		sent = s.sentFor(w)
	}
	s.require(sent != nil && (sent == w.survivor() || w.repeats(sent)), OneOwner, "%v gets the answer to %v", w, sent)
	s.require(sent.may(host.Done) || sent.may(host.Conflict) || sent.may(host.Reject), OneOwner, "%v gets an answer that is not final", w)
	s.require(!sent.consumed, Invisible, "%v gets an answer whose body has been used up", w)
	s.require(!w.reported, OneOwner, "%v has both an outcome and an answer", w)
	s.stopStoring(w)
	w.told = toldAnswer
	s.counts["real answers"]++
}

// sentFor is the write whose attempts stand for w.
func (s *sim) sentFor(w *write) *write {
	for _, other := range s.writes {
		if !w.stored && w.repeats(other) && other.may(host.Reject) {
			return other
		}
	}
	return w.survivor()
}

func (s *sim) sawRefusal(w *write, code string, maybeApplied bool) {
	s.trace("%v is refused: %s", w, code)
	s.counts["refusals: "+code]++
	s.require(!w.secret || w.unstored == nil, NoSecret, "%v is a sign-in, and does not fail as it would without the outbox", w)
	sent := w.unstored != nil && w.unstored.Failure != host.BeforeSendHook
	s.require(maybeApplied == sent, OneOwner, "%v is refused with maybeApplied %t, which is untrue", w, maybeApplied)
	s.require(!sent || w.unstored.Status == 0, OneOwner, "%v is refused, though the server has answered", w)
	s.stopStoring(w)
	if w.enqueued && w.stored {
		return // it is the repetition that is refused
	}
	s.require(!w.stored, OneOwner, "%v is refused, and yet stored", w)
	cause := false
	switch code {
	case "storage-failed":
		cause = !s.healed || w.caughtAt < s.healedAt || s.quotaFilled
	case "bad-dependency":
		cause = s.hasBadParent(w)
	case "key-reused":
		cause = slices.ContainsFunc(s.writes, func(o *write) bool { return o.stored && w.reusesKeyOf(o) })
	}
	s.require(cause, Progress, "%v is refused for no cause: %s", w, code)
	w.told = toldRefused
}

func (w *write) reusesKeyOf(other *write) bool {
	return w.appKey != "" && w.appKey == other.appKey && !w.repeats(other)
}

func (s *sim) sawRepairAsked(w *write) {
	switch w.repair {
	case "DISCARD_REQUEST":
		w.discards++
		return
	case "CONFIRM_REQUEST":
		w.confirms++
		return
	}
	for _, member := range s.group(w) {
		member.retries, member.barred, member.exposure.holds = member.retries+1, false, false
	}
}

func (s *sim) sawRepairReply(w *write, r *reply, corrected bool) {
	discard, confirm := w.repair == "DISCARD_REQUEST", w.repair == "CONFIRM_REQUEST"
	w.repair = ""
	switch {
	case r.Type == "ERROR" && r.Code != "storage-failed" && discard:
		w.discards--
	case r.Type == "ERROR" && r.Code != "storage-failed" && confirm:
		w.confirms--
	case r.Type == "OK" && corrected:
		w.minCorrection = w.corrections
	}
}

func (s *sim) sawKill() {
	for _, w := range s.writes {
		s.stopStoring(w)
		if w.queuedAt, w.direct = 0, false; w.row != "" {
			s.sawKillOf(w)
			w.outlived = w.outlived || w.told == toldAnswer
			w.mayApply, w.inFlight, w.verdicts, w.killed = w.mayApply || w.inFlight, false, nil, true
		}
	}
	clear(s.endedAt)
	s.sawKillAtQuota()
}

func (s *sim) sawSignIn(a *account) {
	if a == s.account {
		return
	}
	s.counts["account changes"]++
	if a == nil && s.account.name == "" {
		s.account.signOuts++
	}
	for _, w := range s.writes {
		if w.author == nil && w.caughtAt > 0 {
			w.author, w.barred, w.handedOver = a, a != s.last, true
			w.adoptedBy = len(s.signIns)
		}
	}
	if s.account, s.signIns = a, append(s.signIns, a); a != nil {
		s.last = a
	}
}

func (s *sim) sawSignedOut() {
	for _, w := range s.writes {
		if w.author == s.last && s.last != nil {
			s.require(!w.inFlight || !w.route.Cookie && w.token != "" && w.told == toldNothing, AsAuthor, "the sign-out is confirmed while %v is being sent", w)
			w.barred = w.barred || s.last.name == ""
		}
	}
}

func (s *sim) requireNoToken(text string) {
	if strings.Contains(text, tokenMark) {
		s.require(false, AsAuthor, "a token is in %s", text)
	}
}

func (s *sim) sawEvent(event *reply) {
	viewers := s.signIns[len(s.signIns)-1:]
	if s.changing { // a kill may have undone the change
		viewers = s.signIns[max(0, len(s.signIns)-2):]
	}
	s.sawReport(event, viewers)
	s.require(event.Seq <= s.lastSeq || s.behind, OneOwner, "the outcome %d is announced before it is stored", event.Seq)
}

// sawReport takes what pages are shown, and the accounts that were signed in while it was made.
func (s *sim) sawReport(r *reply, viewers []*account) {
	if r == nil {
		return
	}
	if r.ID != "" {
		w := s.byID[r.ID]
		s.require(w != nil, Stored, "a page is told of %s, which is not stored", r.ID)
		// The unnamed account hears of its own sign-out, and whoever is signed out of what was written so.
		signedOut := slices.Contains(viewers, nil) && (w.author == nil || w.handedOver || w.author.name == "")
		s.require(signedOut || slices.Contains(viewers, w.author), AsAuthor, "%v of %v is shown to %v", w, w.author, viewers)
	}
	for _, c := range r.Changes {
		own := slices.ContainsFunc(viewers, func(a *account) bool { return a != nil && a.name == c.Account })
		s.require(own, AsAuthor, "a change of %q is shown to %v", c.Account, viewers)
	}
	for _, part := range slices.Concat(r.Requests, r.Outcomes, []*reply{r.Request, r.Current}) {
		s.sawReport(part, viewers)
	}
}
