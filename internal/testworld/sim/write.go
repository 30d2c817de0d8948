package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	jsonType   = "application/json"
	formType   = "application/x-www-form-urlencoded"
	binaryType = "application/octet-stream"
	// numberHeader tells the checker which write a record or a request is. A lookalike has that of its
	// model, and its own number in its fetch options.
	numberHeader = "x-write"
	// password is in the body of every sign-in, and nowhere else.
	password  = "open-sesame"
	loginPath = "login"
	// A long body is more than a fingerprint covers. All have the same start, and differ in the last bytes.
	longBytes, ownBytes = 17 << 10, 8
)

// A write is one thing that the app wants done, and all that has been seen of it.
type write struct {
	number       int
	route        *config.Route
	routeIndex   int
	method, lane string
	resource     string // its URL, with @ and a number for the id of base
	contentType  string // empty for no body
	size         int    // of a binary body
	long         bool
	page         string

	base      *write   // the POST whose id is in its URL
	ref       *write   // the POST whose id is in its body
	needs     []*write // those two, and its dependsOn
	sameKeyAs *write   // the write whose body the app repeats
	model     *write   // the write that it is a lookalike of
	appKey    string
	token     string // in its own Authorization header, if it has one
	secret    bool   // it is a sign-in, by its path or by a field of its body
	noID      bool   // the server will not say what id it gave

	history
}

func (w *write) String() string { return "w" + strconv.Itoa(w.number) }

// repeats reports whether the two are one write to the outbox: the app has given them one key and one body.
func (w *write) repeats(other *write) bool {
	return w.appKey != "" && w.appKey == other.appKey && cmp.Or(w.sameKeyAs, w) == cmp.Or(other.sameKeyAs, other)
}

func (w *write) uploads() bool { return w.route.Upload }

// blocks reports whether later has to stay behind w, in any lane.
func (w *write) blocks(later *write) bool {
	rest, ok := strings.CutPrefix(later.resource, w.resource)
	return w.method != "POST" && ok && (rest == "" || rest[0] == '/')
}

// ids give the id of a POST, as JSON: its temporary one when the app writes, and the server's when the
// request goes out.
type ids func(*write) string

func temporary(w *write) string { return `"` + w.id + `"` }
func final(w *write) string     { return w.serverID }

func (w *write) url(id ids) string {
	if w.base == nil {
		return w.resource
	}
	return strings.Replace(w.resource, "@"+w.base.String(), strings.Trim(id(w.base), `"`), 1)
}

var noise = sync.OnceValue(func() string {
	p := make([]byte, 2*queue.ChunkSize+1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return string(p)
})

// body is w's body after that many corrections, naming a version.
func (w *write) body(id ids, correction int, version string) string {
	if w.sameKeyAs != nil {
		return w.sameKeyAs.body(id, correction, version)
	}
	ref := `"none"`
	if w.ref != nil {
		ref = id(w.ref)
	}
	switch {
	case w.secret && strings.HasSuffix(w.resource, loginPath):
		return fmt.Sprintf(`{"user":"%v","pin":%q}`, w, password)
	case w.secret && w.contentType == formType:
		return fmt.Sprintf("user=%v&user%%5Bpassword%%5D=%s", w, password)
	case w.secret:
		return fmt.Sprintf(`{"user":{"name":"%v","newPassword":%q}}`, w, password)
	}
	switch w.contentType {
	case jsonType:
		// The UUID is the app's own, and must be left alone.
		return fmt.Sprintf(`{"rev":%s,"last":%d,"own":"00000000-0000-4000-8000-%012d","%v":%s,"fix":%d}`, version, w.number, w.number, w, ref, correction)
	case formType:
		return fmt.Sprintf("%v=%s&fix=%d", w, strings.Trim(ref, `"`), correction)
	case binaryType:
		own := noise()[w.number*100+correction:]
		if w.long {
			return noise()[:w.size-ownBytes] + own[:ownBytes]
		}
		return own[:w.size]
	}
	return ""
}

func (w *write) headers() queue.Headers {
	h := queue.Headers("").With(numberHeader, strconv.Itoa(cmp.Or(w.model, w).number)).With("accept", jsonType)
	if w.contentType != "" {
		h = h.With("content-type", w.contentType)
	}
	if w.route.ChainETag && w.method != "POST" {
		h = h.With("if-match", "0")
	}
	if w.appKey != "" {
		h = h.With(w.route.KeyHeader, w.appKey)
	}
	if w.token != "" {
		h = h.With("authorization", "Bearer "+w.token)
	}
	return h
}

const optionsFormat = `{"referrer":"%d"}`

func (w *write) options() string {
	if w.model == nil {
		return ""
	}
	return fmt.Sprintf(optionsFormat, w.number)
}

// drawLookalike makes a new write that differs from a recent fetch of its page only in the end of a long
// body, or only in its key. It gives nil if there is no such fetch.
func (s *sim) drawLookalike() *write {
	model := s.someWrite(func(o *write) bool {
		return (o.long || o.appKey != "") && !o.enqueued && o.sameKeyAs == nil && o.author == s.account
	})
	if model == nil {
		return nil
	}
	w := *model
	w.number, w.model, w.history = len(s.writes), cmp.Or(model.model, model), history{}
	switch {
	case w.appKey == "":
		s.counts["lookalikes: another end"]++
	case w.long && s.chance(0.6):
		s.counts["lookalikes: another end, under the same key"]++
	default:
		s.counts["lookalikes: another key"]++
		w.sameKeyAs, w.appKey = model, "app-"+w.String()
	}
	return &w
}

func (s *sim) drawWrite() *write {
	if s.chance(s.lookalikes) {
		if w := s.drawLookalike(); w != nil {
			return w
		}
	}
	w := &write{number: len(s.writes), page: "tab" + strconv.Itoa(s.IntN(2))}
	if first := s.someWrite(func(o *write) bool { return o.appKey != "" && o.sameKeyAs == nil && o.author == s.account }); first != nil && s.chance(s.repeats) {
		*w = *first
		w.number, w.sameKeyAs, w.model, w.history = len(s.writes), first, nil, history{}
		w.page = "tab of " + w.String()
		return w
	}
	if s.chance(0.5) {
		w.routeIndex = s.IntN(len(s.config.Routes))
	}
	s.drawLane(w)
	w.method, w.noID = pick(s.dice, s.methods...), s.chance(0.05)
	w.contentType, w.size = pick(s.dice, jsonType, jsonType, jsonType, jsonType, jsonType, formType, binaryType), 20+s.IntN(100)
	if s.chance(s.larges) {
		w.contentType, w.size = binaryType, queue.ChunkSize+s.IntN(queue.ChunkSize+1000)
	} else if s.chance(s.longs) {
		w.contentType, w.size, w.long = binaryType, pick(s.dice, longBytes, longBytes, queue.SmallBody+longBytes), true
	}
	if w.uploads() {
		w.method, w.resource, w.contentType, w.noID = "POST", w.route.Prefix, binaryType, false
		return w
	}
	s.drawTarget(w)
	// A second dispatch is known by its content, so no two writes have quite the same.
	if w.method == "DELETE" && s.someWrite(func(o *write) bool { return o.method == "DELETE" && o.resource == w.resource }) == nil {
		w.contentType, w.long = "", false
	}
	if w.contentType == jsonType || w.contentType == formType {
		w.ref = s.drawParent(w, true)
	}
	if w.method == "POST" && w.route.KeyHeader != "" && w.needs == nil && s.chance(s.repeats+s.lookalikes) {
		w.appKey = "app-" + w.String()
	}
	return w
}

func (s *sim) drawLane(w *write) {
	w.route = &s.config.Routes[w.routeIndex]
	if w.lane = queue.Origin(w.route.Prefix); s.lanes > 1 {
		w.lane = "lane" + strconv.Itoa(s.IntN(s.lanes))
	}
}

// drawPost gives a POST on the first route that depends on nothing.
func (s *sim) drawPost(path string) *write {
	w := &write{number: len(s.writes), page: "tab0", method: "POST", contentType: pick(s.dice, jsonType, formType)}
	s.drawLane(w)
	w.resource = w.route.Prefix + path
	return w
}

func (s *sim) drawSecret() *write {
	w := s.drawPost(pick(s.dice, loginPath, "users", "notes/a"))
	w.secret = true
	s.counts["secrets"]++
	return w
}

func (s *sim) drawTarget(w *write) {
	if w.base = s.drawParent(w, true); w.base != nil {
		w.resource = w.route.Prefix + "notes/@" + w.base.String()
	} else {
		w.resource = w.route.Prefix + "notes/" + pick(s.dice, "a", "a", "b")
	}
	if w.method == "POST" && w.base == nil && s.chance(0.7) {
		w.resource = w.route.Prefix + "notes"
	} else if w.method == "POST" || s.chance(0.15) {
		w.resource += refusedEndpoint
	}
}

// drawParent may make w need an earlier write, now and then another account's. Only a POST that the app
// was told is queued has a temporary id.
func (s *sim) drawParent(w *write, byID bool) *write {
	if !s.chance(s.depends) {
		return nil
	}
	foreign := s.chance(0.05)
	parent := s.someWrite(func(o *write) bool {
		usable := o.told == toldQueued && (o.method == "POST" || !byID) || o.enqueued && !byID
		return usable && o.appKey == "" && (foreign || o.author == s.account || s.account == nil)
	})
	if parent != nil && !slices.Contains(w.needs, parent) {
		w.needs = append(w.needs, parent)
	}
	return parent
}

// someWrite picks one of the last few writes that fit, or nil.
func (s *sim) someWrite(fits func(*write) bool) (found *write) {
	for _, w := range slices.Backward(s.writes) {
		if fits(w) {
			if found = w; s.chance(0.5) {
				break
			}
		}
	}
	return found
}
