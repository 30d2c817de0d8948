package sim

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The server takes writes, tus uploads and pulls, and fails in every way that the outcome table names.
type server struct {
	offline  bool
	goodFrom int                // tokens with a lower number have expired
	uploads  map[string]*upload // by URL
}

type upload struct {
	write          *write
	length, offset int
}

type change struct {
	Account string
	Number  int
}

const changesEach = 7

func newServer() server { return server{uploads: map[string]*upload{}} }

// A result is an answer, and what the outcome table says of it.
type result struct {
	host.Answer
	outcome host.Outcome // empty for a step of an upload that goes on
	// mayApply is for answers that leave open whether the server has acted.
	mayApply bool
}

func status(code int, headers queue.Headers, outcome host.Outcome) result {
	return result{host.Answer{Status: code, Headers: headers}, outcome, code >= 500 || code < 300}
}

var (
	noAnswer     = result{host.Answer{Failure: host.NetworkFailure}, host.Wait, true}
	unauthorized = status(401, "", host.Auth)
	badResults   = []result{
		noAnswer, noAnswer, noAnswer, noAnswer,
		{host.Answer{Failure: host.Timeout}, host.Wait, true},
		status(408, "", host.Wait), status(425, "", host.Wait), status(429, "", host.Wait),
		status(429, "retry-after:2\n", host.Wait), status(503, "retry-after:1\n", host.Wait),
		status(502, "", host.Wait), status(503, "", host.Wait), status(504, "", host.Wait),
		status(403, "retry-after:1\n", host.Wait), status(403, "x-ratelimit-remaining:0\n", host.Wait),
		status(500, "", host.Retry), status(500, "", host.Retry), status(501, "", host.Retry), status(409, "retry-after:1\n", host.Retry),
		unauthorized,
		status(409, "", host.Conflict), status(412, "", host.Conflict), status(412, "", host.Conflict),
		status(400, "", host.Reject), status(403, "", host.Reject), status(404, "", host.Reject),
		status(410, "", host.Reject), status(422, "", host.Reject),
		{host.Answer{Status: 200, Headers: "content-type:text/html\n", RedirectedTo: loginURL}, host.Reject, true},
	}
	hookResults = []result{
		{host.Answer{Failure: host.BeforeSendHook, Error: "It threw."}, host.Retry, false},
		{host.Answer{Failure: host.AfterSendHook, Error: "It threw.", Status: 200}, host.Retry, true},
		{host.Answer{Status: 200, Classified: host.Conflict}, host.Conflict, true},
		{host.Answer{Status: 418, Classified: host.Wait}, host.Wait, false},
	}
)

func (s *sim) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	s.trace("-> %s %s %q %.200q", request.Method, request.URL, request.Headers, fake.Text(request.Body))
	s.counts["requests"]++
	w := s.writeOf(request)
	if request.Unstored {
		s.sendUnstored(w, request, done)
		return
	}
	s.sawRequest(w, request)
	r := s.resultOf(w, request)
	took := s.upTo(s.networkMs)
	if r.Failure == host.Timeout {
		took = min(request.TimeoutMs, 5000)
	}
	s.worker.Later(took, func() {
		s.trace("<- %d%s %q to %s %s (%v)", r.Status, r.Failure, r.Headers, request.Method, request.URL, w)
		if w != nil {
			s.sawResult(w, &r)
		}
		done(&r.Answer)
	})
	return func() {}
}

// sendUnstored gives any answer, since only the caller will act on it.
func (s *sim) sendUnstored(w *write, request host.Request, done func(*host.Answer)) {
	answer := s.resultOf(nil, request).Answer
	s.sawUnstored(w, request, &answer)
	s.worker.Later(s.upTo(s.networkMs), func() { done(&answer) })
}

// writeOf is nil for a probe, a pull, or a request to drop an upload.
func (s *sim) writeOf(request host.Request) *write {
	if u := s.uploads[request.URL]; u != nil {
		if request.Method == "DELETE" {
			return nil
		}
		return u.write
	}
	return s.numbered(request.Headers, request.Options)
}

func (s *sim) numbered(headers queue.Headers, options string) *write {
	number, err := strconv.Atoi(headers.Get(numberHeader))
	if err != nil {
		return nil
	}
	_, _ = fmt.Sscanf(options, optionsFormat, &number) // only a lookalike has them
	return s.writes[number]
}

func (s *sim) resultOf(w *write, request host.Request) result {
	token := request.Headers.Get("authorization")
	var r result
	switch _, number := readToken(token); {
	case s.offline:
		return noAnswer
	case token != "" && number < s.goodFrom:
		r = unauthorized
	case request.HookInput != "" && s.chance(s.badHooks/2):
		r = pick(s.dice, hookResults...)
	case s.chance(s.badAnswers):
		r = pick(s.dice, badResults...)
	default:
		return s.serve(w, request)
	}
	if r.RedirectedTo != "" && w != nil && w.route.Cookie {
		r.outcome, r.mayApply = host.Auth, false
	}
	if r.mayApply && s.chance(0.5) {
		s.counts["answers lost after the effect"]++
		s.serve(w, request)
	}
	if r.Status != 0 {
		s.counts["status "+strconv.Itoa(r.Status)]++
		r.Body, r.Response = fake.Chunk("Sorry, "+token), w
	}
	return r
}

func (s *sim) serve(w *write, request host.Request) result {
	r := status(200, "", host.Done)
	r.Response = w
	switch {
	case request.Pull:
		r.Page = s.changes(request)
	case w == nil:
	case w.uploads():
		s.serveUpload(w, request, &r)
	default:
		// A write's version is its number, plus one.
		version := strconv.Itoa(w.number + 1)
		w.effects++
		r.Headers, r.Body = r.Headers.With("etag", version), fake.Chunk(`{"rev":`+version+`}`)
		if w.method == "POST" && !w.noID {
			if w.serverID = `"n` + version + `"`; w.number%2 == 0 {
				w.serverID = version
			}
			r.Status, r.Body = 201, fake.Chunk(`{"id":`+w.serverID+`,"rev":`+version+`}`)
		}
	}
	return r
}

func (s *sim) serveUpload(w *write, request host.Request, r *result) {
	u := s.uploads[request.URL]
	if u == nil {
		name := fmt.Sprintf("%v-%d", w, len(w.keys))
		if r.Status, r.Location = 201, w.route.Prefix+name; w.number%3 == 0 {
			r.Location = filesURL + name
		}
		if s.uploads[r.Location] == nil {
			length, _ := strconv.Atoi(request.Headers.Get("upload-length"))
			s.uploads[r.Location] = &upload{write: w, length: length}
		}
		r.outcome, w.serverID = "", `"`+name+`"`
		return
	}
	if request.Method == "PATCH" {
		if request.Headers.Get("upload-offset") != strconv.Itoa(u.offset) {
			*r = status(409, "", host.Retry)
			return
		}
		u.offset += int(request.Body.Size())
	}
	if r.Headers = r.Headers.With("upload-offset", strconv.Itoa(u.offset)); u.offset < u.length {
		r.outcome = ""
	} else {
		w.effects++
		s.counts["uploads finished"]++
	}
}

// changes gives the next two changes of the token's account.
func (s *sim) changes(request host.Request) string {
	name, _ := readToken(request.Headers.Get("authorization"))
	cursor, _ := strconv.Atoi(strings.TrimPrefix(request.URL, changesURL))
	var page []string
	for ; cursor < changesEach && len(page) < 2; cursor++ {
		page = append(page, fmt.Sprintf(`{"account":%q,"number":%d}`, name, cursor+1))
	}
	return fmt.Sprintf(`{"changes":[%s],"cursor":%d,"hasMore":%t}`, strings.Join(page, ","), cursor, cursor < changesEach)
}
