package sim

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// sent is what has to be the same in every attempt under one key.
type sent struct {
	url, ifMatch, body string
	correction         int
}

type laneName struct {
	author *account
	name   string
	aside  int64
}

func (w *write) laneName() laneName { return laneName{w.author, w.lane, w.aside} }

func (w *write) may(outcome host.Outcome) bool { return slices.Contains(w.verdicts, outcome) }

// live reports whether w is yet to be delivered, as far as this worker knows.
func (w *write) live() bool {
	return (w.storing && !w.mayJoin || w.row != "") && w.into == nil && !w.may(host.Done)
}

func (s *sim) sawRequest(w *write, request host.Request) {
	token := request.Headers.Get("authorization")
	route := s.worker.RouteOf(request.URL, "")
	s.require(token == "" || route >= 0 && !s.config.Routes[route].Cookie, AsAuthor, "a token goes to %s", request.URL)
	s.requireNoToken(request.HookInput)
	if w == nil {
		return
	}
	s.require(w.stored, Stored, "%v is sent before it is stored", w)
	s.require(w.row != "" && w.into == nil, OneOwner, "%v is sent after it has left", w)
	s.require(!w.state.Stuck() || s.unsure(w), OneOwner, "%v is sent while it is stored as %v", w, w.state)
	s.require(!slices.Equal(w.verdicts, []host.Outcome{host.Done}), OneOwner, "%v is sent again after its delivery", w)

	s.checkAuthor(w, request, route >= 0 && !w.route.Cookie)

	w.resumed, w.asksOffset = s.uploads[request.URL] != nil, request.Method == "HEAD"
	if !w.resumed || w.asksOffset {
		s.checkOrder(w)
	}
	s.checkRepeat(w)
	if !w.resumed {
		s.checkIdentity(w, request)
	} else if request.Method == "PATCH" {
		offset, _ := strconv.Atoi(request.Headers.Get("upload-offset"))
		s.matchBody(w, func(body string) bool {
			return offset <= len(body) && strings.HasPrefix(body[offset:], fake.Text(request.Body))
		}, "")
	}
	w.inFlight, w.verdicts, w.sentMs, w.misled, w.consumed = true, nil, s.clock.Steady, false, false
}

func (s *sim) checkAuthor(w *write, request host.Request, takesToken bool) {
	token := strings.TrimPrefix(request.Headers.Get("authorization"), "Bearer ")
	w.bare = token == ""
	// Another account's write goes out with its own token, while its caller waits.
	visiting := (token != "" || s.uploads[request.URL] != nil) && w.told == toldNothing
	s.require(w.author != nil && w.author == s.account || s.changing || visiting, AsAuthor, "%v of %v is sent while %v is signed in", w, w.author, s.account)
	s.require(!w.barred, AsAuthor, "%v is sent after a change of user", w)
	switch name, _ := readToken(token); {
	case !takesToken:
	case token == "":
		s.counts["attempts with no token"]++
		s.require(w.token == "" && !w.route.Bearer && s.firstSetAt == still, AsAuthor, "%v of %v is sent with no token", w, w.author)
	case token != w.token:
		s.require(w.author != nil && name == w.author.name, AsAuthor, "%v of %v is sent with %q", w, w.author, token)
		s.require(s.given[token] || s.jwts && name != "", AsAuthor, "%v is sent with %q, from the header of another write", w, token)
	}
	csrf := request.Headers.Get("x-csrf")
	s.require(csrf == "" || w.author != nil && csrf == "of-"+w.author.name, AsAuthor, "%v of %v is sent with the headers %s", w, w.author, csrf)
}

// sawUnstored takes a write that goes out because it could not be stored, and the answer that it will get.
func (s *sim) sawUnstored(w *write, request host.Request, answer *host.Answer) {
	s.counts["writes sent unstored"]++
	s.require(!w.secret || w.unstored == nil, NoSecret, "%v is a sign-in, and is replayed", w)
	s.require(!w.secret || w.streams || s.clock.Steady-w.caughtMs <= 4*s.bodyMs, NoSecret, "%v is a sign-in, and is delayed", w)
	s.require(!w.stored && !w.enqueued && w.told == toldNothing, OneOwner, "%v is sent unstored, though it is stored or answered", w)
	s.require(w.unstored == nil, OneOwner, "%v is sent unstored twice", w)
	s.require(request.Headers.Get(w.route.KeyHeader) == w.appKey, Identity, "%v is sent unstored, with a key that is not the app's", w)
	s.require(request.Method == w.method && fake.Text(request.Body) == w.body(temporary, 0, "0"), Identity, "%v is sent unstored with other bytes than the app wrote", w)
	s.require(w.ref == nil && request.URL == w.url(final), Identity, "%v is sent unstored with a temporary id", w)

	token, csrf := request.Headers.Get("authorization"), request.Headers.Get("x-csrf")
	s.require(w.token == "" || token == "Bearer "+w.token, AsAuthor, "%v is sent unstored without its own token", w)
	if !w.secret && (w.route.Cookie || csrf != "") {
		s.require(w.author == s.account && !w.barred || s.changing, AsAuthor, "%v of %v is sent unstored while %v is signed in", w, w.author, s.account)
	}
	if name, _ := readToken(token); token != "" && w.token == "" {
		s.require(w.author != nil && name == w.author.name, AsAuthor, "%v of %v is sent unstored with %q", w, w.author, token)
	}
	for _, other := range s.writes {
		queued := other.told == toldQueued && other.live() && other.state != queue.Failed && !s.beingRepaired(other) && !s.mayHaveFailed(other) && !s.needsDiscarded(other) && !s.mayShareDiscard(other)
		ahead := queued && other.author == w.author && other.handedOver == w.handedOver && other.url(temporary) == request.URL
		s.require(!ahead || other.row == "" || w.secret, InOrder, "%v is sent unstored, past %v", w, other)
	}
	s.stopStoring(w)
	w.unstored = answer
}

// checkOrder works from the earliest tick at which the engine can have chosen w. A write that has become
// sendable, or been queued, since then has not been overtaken.
func (s *sim) checkOrder(w *write) {
	for _, parent := range w.needs {
		s.require(parent.synced || parent.survivor().may(host.Done) || s.mayBeConfirmed(parent), InOrder, "%v is sent before %v, which it needs", w, parent)
	}
	chosenAt := max(w.caughtAt, s.bootedAt)
	if !w.direct {
		chosenAt = max(chosenAt, s.endedAt[w.laneName()])
	}
	unrecorded, allHonoured, overdue, outOfTurn := 0, s.honoursKey(w), false, false
	for _, other := range s.writes {
		if other.author == w.author && other.lane == w.lane && other.caughtAt < w.caughtAt && other.row != "" {
			overdue = overdue || s.isOverdue(other)
			outOfTurn = outOfTurn || overdue || s.mayLackToken(other, w, chosenAt)
		}
	}
	for _, other := range s.writes {
		if other.author != w.author || other == w {
			continue
		}
		// At a full quota the disk may not know who has stepped aside.
		sameLane := other.laneName() == w.laneName() && (!s.refusedRoom || !other.passed && !w.passed)
		sideBySide := w.direct && other.queuedAt >= chosenAt
		if sameLane && other.inFlight && other.unstuckAt < chosenAt {
			s.require(sideBySide, InOrder, "%v is sent while %v of its lane is", w, other)
			s.counts["direct writes side by side"]++
		}
		if other.caughtAt >= w.caughtAt {
			continue
		}
		if sameLane && other.row != "" && other.may(host.Done) && !other.everFailed && !s.unsure(other) && other.queuedAt < other.endedAt && !other.wasDirect {
			unrecorded, allHonoured = unrecorded+1, allHonoured && s.honoursKey(other)
		}
		mayPass := other.lane == w.lane && other.row != "" && (overdue || s.mayLackToken(other, w, chosenAt))
		other.passed = other.passed || outOfTurn && other.lane == w.lane
		if !other.live() || other.streams || other.unstuckAt >= chosenAt || s.beingRepaired(other) || s.unsure(other) {
			continue
		}
		s.require(!other.blocks(w) || other.state == queue.Failed, InOrder, "%v is sent before %v to its resource", w, other)
		if sameLane && !other.state.Stuck() && !sideBySide && !mayPass {
			s.require(s.blockedUntil(other) >= chosenAt, InOrder, "%v overtakes %v in its lane", w, other)
		}
	}
	if unrecorded > 1 {
		s.counts["writes sent in a window"]++
		s.require(allHonoured && unrecorded <= window, InOrder, "a kill now would repeat %v and %d writes before it", w, unrecorded)
	}
}

// window is how many writes of a lane a kill may repeat, where the server is known to honour their keys.
const window = 32

func (s *sim) honoursKey(w *write) bool {
	return w.route.NamesKey || w.appKey != "" || s.echoed[w.route]
}

// isOverdue reports whether a write may have had wait answers for two minutes.
func (s *sim) isOverdue(w *write) bool {
	return w.failures >= 3 && slices.Contains(w.past, host.Wait) && (s.jumped || s.clock.Steady-w.firstWaitMs >= 120_000)
}

// mayLackToken reports whether w may be waiting for a token while later can go: it has been refused, or the two
// need not have the same credential.
func (s *sim) mayLackToken(w, later *write, chosenAt int) bool {
	if w.author == nil { // while signed out, only a write with its own token can go
		return true
	}
	unset := s.firstSetAt >= chosenAt
	own := w.token != later.token || w.author.name == "" || w.handedOver || w.route.Cookie != later.route.Cookie || w.route.Bearer != later.route.Bearer && unset
	own = own || s.jwts && w.author.refused // its own may have given way to another of its author's
	return slices.Contains(w.past, host.Auth) || s.jwts && s.jumped || s.lostCredentials || own && (w.author.refused || s.jwts || unset)
}

func (s *sim) beingRepaired(w *write) bool {
	return slices.ContainsFunc(s.group(w), func(member *write) bool { return member.repair != "" || member.discards+member.confirms > 0 })
}

// mayShareDiscard reports whether the app has discarded a write that w may have been merged into, before the disk knows of either.
func (s *sim) mayShareDiscard(w *write) bool {
	return w.route.Coalesce && w.method != "POST" && slices.ContainsFunc(s.writes, func(later *write) bool {
		replaces := later.method != "POST" && later.url(temporary) == w.url(temporary) && later.author == w.author && later.caughtAt > w.caughtAt
		return replaces && later.row != "" && later.discards > 0
	})
}

// needsDiscarded reports whether the app has discarded a write that w needs. That fails w, before the disk knows of either.
func (s *sim) needsDiscarded(w *write) bool {
	return slices.ContainsFunc(w.needs, func(parent *write) bool { return !parent.synced && s.hasCause(parent, "discarded") })
}

// blockedUntil is the last tick at which w may have had to wait for another write.
func (s *sim) blockedUntil(w *write) (until int) {
	for _, other := range s.writes {
		if other != w && other.blocks(w) {
			until = max(until, other.repeatedUntil)
		}
		needed := slices.Contains(w.needs, other)
		switch {
		case needed && !other.synced:
			return still
		case needed:
			until = max(until, other.clearedAt)
		case other.author != w.author || other.caughtAt >= w.caughtAt || !other.blocks(w):
		case other.live() && (other.state != queue.Failed || s.beingRepaired(other) || s.unsure(other)), other.row != "" && other.may(host.Done):
			return still
		default:
			until = max(until, other.clearedAt)
		}
	}
	return until
}

func (s *sim) checkIdentity(w *write, request host.Request) {
	now := sent{request.URL, request.Headers.Get("if-match"), fake.Text(request.Body), w.minCorrection}
	s.require(request.Method == w.method && now.url == w.url(final), Identity, "%v is sent as %s %s", w, request.Method, now.url)
	if !w.uploads() {
		s.require(request.Headers.Get("content-type") == w.contentType, Identity, "%v is sent with another type", w)
		now.correction = s.checkContent(w, now)
	}
	key := request.Headers.Get(w.route.KeyHeader)
	s.require(key != "" || w.route.KeyHeader == "", Identity, "%v is sent with no key", w)
	switch n := len(w.keys); {
	case n == 0:
		// Its keys may have been forgotten at a full quota, and the app may have corrected it since.
		w.keys, w.mayApply = []string{key}, w.mayApply && now.correction == w.last.correction && !w.precondition
	case key == w.keys[n-1] && (key != "" || w.retries == 0):
		s.counts["repeated attempts"]++
		s.require(now == w.last || w.uploads(), Identity, "%v is sent as %.200v, and was %.200v", w, now, w.last)
	default:
		corrected := now.correction != w.last.correction || w.damaged || w.corrections > 0 && w.uploads()
		s.require(n <= w.retries+w.expiries || key == "", Identity, "%v has a new key, unasked", w)
		s.require(!w.mayApply || corrected || w.precondition || w.expiries > 0 || key == "" && now == w.last, Identity, "%v may have been applied, and is sent as a new write", w)
		w.keys, w.mayApply = append(w.keys, key), w.mayApply && key == "" && now == w.last && !corrected && !w.precondition
	}
	for _, other := range s.writes {
		shared := key != "" && other != w && slices.Contains(other.keys, key)
		s.require(!shared || key == w.appKey, Identity, "%v has the key of %v", w, other)
	}
	w.last = now
}

// hasLeftUnrecorded is true of a write whose receipt a kill has lost. A repeated ENQUEUE is then stored anew, alone.
func hasLeftUnrecorded(w *write) bool { return w.receiptLost && w.row == "" }

// checkContent checks that a request says what the app wrote, with the server's ids and a version that
// the account's own writes made. It returns which correction that is.
func (s *sim) checkContent(w *write, now sent) int {
	version := "0"
	if w.route.ChainETag && w.method != "POST" {
		version = now.ifMatch
	} else if rest, ok := strings.CutPrefix(now.body, `{"rev":`); ok && w.route.ChainTo != "" {
		version, _, _ = strings.Cut(rest, ",")
	}
	if number, _ := strconv.Atoi(version); version != "0" {
		s.counts["versions chained"]++
		s.require(number > 0 && s.writes[number-1].resource == w.resource && s.writes[number-1].author == w.author, Identity, "%v names the version %s", w, version)
	}
	if w.route.ChainETag {
		version = "0"
	}
	if len(w.needs) > 0 {
		s.counts["attempts of dependent writes"]++
	}
	if group := s.group(w); w.method == "PATCH" && len(group) > 1 && !slices.ContainsFunc(group, hasLeftUnrecorded) {
		slices.SortFunc(group, func(a, b *write) int { return a.caughtAt - b.caughtAt })
		got, want := members(now.body), map[string]string{}
		for _, member := range group {
			maps.Copy(want, members(member.body(final, 0, version)))
		}
		s.require(maps.Equal(got, want), Identity, "%v is merged to %v, not %v", w, got, want)
		return 0
	}
	return s.matchBody(w, func(body string) bool { return body == now.body }, version)
}

func (s *sim) matchBody(w *write, matches func(string) bool, version string) int {
	for ; w.minCorrection <= w.corrections; w.minCorrection++ {
		if matches(w.body(final, w.minCorrection, version)) {
			return w.minCorrection
		}
	}
	panic(&Violation{Identity, w.String() + " is sent with other bytes than the app wrote"})
}

func members(object string) map[string]string {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal([]byte(object), &raw) // what is not an object has no members
	texts := map[string]string{}
	for name, value := range raw {
		texts[name] = string(value)
	}
	return texts
}

// sawResult works out what the engine may make of an answer. After a kill it cannot know whether a
// write went out, so it may take one for maybeApplied that the server never saw.
func (s *sim) sawResult(w *write, r *result, forCaller bool) {
	s.endedAt[w.laneName()], w.endedAt, w.inFlight = s.tick, s.tick, false
	w.wasDirect, w.direct = w.direct, w.direct && r.outcome == ""
	s.sawEnd(w, r)
	if r.outcome == "" {
		w.mayApply = true
		return
	}
	w.verdicts = []host.Outcome{r.outcome}
	or := func(outcome host.Outcome, certain, possible bool) {
		if certain {
			w.verdicts[0] = outcome
		} else if possible {
			w.verdicts = append(w.verdicts, outcome)
		}
	}
	gone := r.Status == 404 || r.Status == 410
	switch {
	case r.isSilent():
		or(host.Retry, false, r.Status == 0)
		or(host.Reject, false, !w.isAlwaysSafe())
	case r.misleads && r.outcome != host.Auth && r.doubtful && r.RedirectedTo == "": // what the probe gets decides
		w.verdicts = []host.Outcome{host.Wait, host.Reject}
	case r.misleads: // a caller that waits gets the answer as it is
		or(host.Done, false, forCaller && r.outcome == host.Reject && r.Headers != html)
		or(host.Reject, false, w.resumed)
	case w.resumed && (gone || w.asksOffset && r.Status == 403 && r.outcome == host.Reject):
		w.expiries++
		w.verdicts[0], w.mayApply = host.Retry, false
	case w.resumed:
		or(host.Retry, r.Status == 409, false)
		or(host.Reject, false, r.outcome == host.Auth)
	case gone && w.method == "DELETE":
		or(host.Done, r.Status == 410, w.mayApply || w.killed || len(s.group(w)) > 1)
	case r.Status == 409 && w.route.KeyHeader != "":
		or(host.Retry, w.mayApply && !w.precondition, w.killed || len(w.past) > 0)
	}
	w.mayApply, w.misled, w.precondition = w.mayApply || r.mayApply, r.misleads, w.precondition || r.Status == 412
	if w.may(host.Wait) && !slices.Contains(w.past, host.Wait) {
		w.firstWaitMs = s.clock.Steady
	}
	if w.may(host.Reject) && !r.mayApply && (w.author == nil || w.author.refused || w.bare || w.method == "DELETE") {
		w.retries++ // it may have been refused for want of a good token, so the next one retries it
	}
	w.failures, w.past = w.failures+1, append(w.past, w.verdicts...)
}
