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
}

type laneLog struct {
	sending    *write
	endedAt    int
	resumed    bool // the request under way is to an upload's own URL
	asksOffset bool // and is a HEAD
}

func (s *sim) laneOf(w *write) *laneLog {
	name := laneName{w.author, w.lane}
	if s.laneLogs[name] == nil {
		s.laneLogs[name] = new(laneLog)
	}
	return s.laneLogs[name]
}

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

	s.require(w.author != nil && w.author == s.account || s.changing, AsAuthor, "%v of %v is sent while %v is signed in", w, w.author, s.account)
	s.require(!w.barred, AsAuthor, "%v is sent after a change of user", w)
	if name, _ := readToken(token); route >= 0 && !w.route.Cookie {
		s.require(token != "" && name == w.author.name, AsAuthor, "%v of %v is sent with %q", w, w.author, token)
	}
	csrf := request.Headers.Get("x-csrf")
	s.require(csrf == "" || csrf == "of-"+w.author.name, AsAuthor, "%v of %v is sent with the headers %s", w, w.author, csrf)

	lane := s.laneOf(w)
	s.require(lane.sending == nil, InOrder, "%v is sent while %v of its lane is", w, lane.sending)
	lane.resumed, lane.asksOffset = s.uploads[request.URL] != nil, request.Method == "HEAD"
	if !lane.resumed || lane.asksOffset {
		s.checkOrder(w, max(w.caughtAt, lane.endedAt, s.bootedAt))
	}
	if !lane.resumed {
		s.checkIdentity(w, request)
	} else if request.Method == "PATCH" {
		offset, _ := strconv.Atoi(request.Headers.Get("upload-offset"))
		s.matchBody(w, func(body string) bool {
			return offset <= len(body) && strings.HasPrefix(body[offset:], fake.Text(request.Body))
		}, "")
	}
	lane.sending, w.inFlight, w.verdicts = w, true, nil
}

// sawUnstored takes a write that goes out because it could not be stored, and the answer that it will get.
func (s *sim) sawUnstored(w *write, request host.Request, answer *host.Answer) {
	s.counts["writes sent unstored"]++
	s.require(!w.stored && !w.enqueued && w.told == toldNothing, OneOwner, "%v is sent unstored, though it is stored or answered", w)
	s.require(w.unstored == nil, OneOwner, "%v is sent unstored twice", w)
	s.require(request.Headers.Get(w.route.KeyHeader) == w.appKey, Identity, "%v is sent unstored, with a key that is not the app's", w)
	s.require(request.Method == w.method && fake.Text(request.Body) == w.body(temporary, 0, "0"), Identity, "%v is sent unstored with other bytes than the app wrote", w)
	s.require(w.ref == nil && request.URL == w.url(final), Identity, "%v is sent unstored with a temporary id", w)

	token, csrf := request.Headers.Get("authorization"), request.Headers.Get("x-csrf")
	s.require(w.token == "" || token == "Bearer "+w.token, AsAuthor, "%v is sent unstored without its own token", w)
	if w.route.Cookie || token != "" && w.token == "" || csrf != "" {
		s.require(w.author == s.account && !w.barred || s.changing, AsAuthor, "%v of %v is sent unstored while %v is signed in", w, w.author, s.account)
	}
	if name, _ := readToken(token); token != "" && w.token == "" {
		s.require(w.author != nil && name == w.author.name, AsAuthor, "%v of %v is sent unstored with %q", w, w.author, token)
	}
	for _, other := range s.writes {
		queued := other.told == toldQueued && other.live() && other.state != queue.Failed && !s.beingRepaired(other) && !s.mayHaveFailed(other)
		ahead := queued && other.author == w.author && other.handedOver == w.handedOver && other.url(temporary) == request.URL
		s.require(!ahead || other.row == "", InOrder, "%v is sent unstored, past %v", w, other)
	}
	s.stopStoring(w)
	w.unstored = answer
}

// checkOrder is given the earliest tick at which the engine can have chosen w. A write that has become
// sendable since then has not been overtaken.
func (s *sim) checkOrder(w *write, chosenAt int) {
	for _, parent := range w.needs {
		s.require(parent.synced || parent.survivor().may(host.Done), InOrder, "%v is sent before %v, which it needs", w, parent)
	}
	unrecorded := 0
	for _, earlier := range s.writes {
		if earlier.author != w.author || earlier.caughtAt >= w.caughtAt {
			continue
		}
		if earlier.lane == w.lane && earlier.row != "" && earlier.may(host.Done) && !earlier.everFailed && !s.unsure(earlier) {
			unrecorded++
		}
		if !earlier.live() || earlier.streams || earlier.unstuckAt >= chosenAt || s.beingRepaired(earlier) || s.unsure(earlier) {
			continue
		}
		s.require(!earlier.blocks(w) || earlier.state == queue.Failed, InOrder, "%v is sent before %v to its resource", w, earlier)
		if earlier.lane == w.lane && !earlier.state.Stuck() {
			s.require(s.blockedUntil(earlier) >= chosenAt, InOrder, "%v overtakes %v in its lane", w, earlier)
		}
	}
	s.require(unrecorded <= 1, InOrder, "a kill now would repeat %v and %d writes before it", w, unrecorded)
}

func (s *sim) beingRepaired(w *write) bool {
	return slices.ContainsFunc(s.group(w), func(member *write) bool { return member.repair != "" || member.discards > 0 })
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
		w.keys = []string{key}
	case key == w.keys[n-1] && (key != "" || w.retries == 0):
		s.counts["repeated attempts"]++
		s.require(now == w.last || w.uploads(), Identity, "%v is sent as %.200v, and was %.200v", w, now, w.last)
	default:
		corrected := now.correction != w.last.correction || w.damaged || w.corrections > 0 && w.uploads()
		s.require(n <= w.retries+w.expiries || key == "", Identity, "%v has a new key, unasked", w)
		s.require(!w.mayApply || corrected || w.expiries > 0 || key == "" && now == w.last, Identity, "%v may have been applied, and is sent as a new write", w)
		w.keys, w.mayApply = append(w.keys, key), w.mayApply && key == "" && now == w.last && !corrected
	}
	for _, other := range s.writes {
		shared := key != "" && other != w && slices.Contains(other.keys, key)
		s.require(!shared || key == w.appKey, Identity, "%v has the key of %v", w, other)
	}
	w.last = now
}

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
	if group := s.group(w); w.method == "PATCH" && len(group) > 1 {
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
func (s *sim) sawResult(w *write, r *result) {
	lane := s.laneOf(w)
	lane.sending, lane.endedAt, w.inFlight = nil, s.tick, false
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
	case lane.resumed && (gone || lane.asksOffset && r.Status == 403 && r.outcome == host.Reject):
		w.expiries++
		w.verdicts[0], w.mayApply = host.Retry, false
	case lane.resumed:
		or(host.Retry, r.Status == 409, false)
		or(host.Reject, false, r.outcome == host.Auth)
	case gone && w.method == "DELETE":
		or(host.Done, w.mayApply, w.killed || len(s.group(w)) > 1)
	case r.Status == 409 && w.route.KeyHeader != "":
		or(host.Retry, w.mayApply, w.killed)
	}
	w.mayApply = w.mayApply || r.mayApply
	w.failures, w.past = w.failures+1, append(w.past, w.verdicts...)
}
