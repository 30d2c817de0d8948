package sim

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The server takes writes, tus uploads and pulls, and fails in every way that the outcome table names.
type server struct {
	portal   bool    // a Wi-Fi portal answers in its place
	refusal  *result // what it gives every request to one endpoint, if anything
	refusing bool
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

const (
	changesEach = 7
	emptyList   = "[]"
)

func newServer() server { return server{uploads: map[string]*upload{}} }

// A result is an answer, and what the outcome table says of it.
type result struct {
	host.Answer
	outcome host.Outcome // empty for a step of an upload that goes on
	// mayApply is for answers that leave open whether the server has acted.
	mayApply bool
	// misleads is for a 2xx that shows signs of not being the write's delivery.
	misleads bool
	// doubtful is for an answer that may make a write unconfirmed, even one that is safe to repeat.
	doubtful bool
}

// refusedEndpoint ends the URLs that the server may refuse while it takes all others.
const refusedEndpoint = "/tags"

const (
	html         = "content-type:text/html\n"
	webPage      = "<!doctype html><title>Welcome</title>"
	passwordPage = webPage + `<input type="password">`
)

func misleading(code int, headers queue.Headers, body, redirectedTo string, outcome host.Outcome) result {
	answer := host.Answer{Status: code, Headers: headers, Body: fake.Chunk(body), RedirectedTo: redirectedTo}
	return result{Answer: answer, outcome: outcome, mayApply: outcome == host.Reject && headers == html, misleads: true, doubtful: headers == html}
}

// isSilent is for no answer, and for a gateway that got none.
func (r *result) isSilent() bool {
	return r.Failure == host.NetworkFailure || r.Failure == host.Timeout || r.Status == 504 || r.Status == 524
}

func status(code int, headers queue.Headers, outcome host.Outcome) result {
	return result{Answer: host.Answer{Status: code, Headers: headers}, outcome: outcome, mayApply: code >= 500 || code < 300}
}

var (
	noAnswer     = result{Answer: host.Answer{Failure: host.NetworkFailure}, outcome: host.Wait, mayApply: true}
	silence      = result{Answer: host.Answer{Failure: host.Timeout}, outcome: host.Wait, mayApply: true}
	unavailable  = status(503, "", host.Wait)
	portalPage   = misleading(200, html, webPage, "", host.Wait)
	unauthorized = status(401, "", host.Auth)
	badResults   = []result{
		noAnswer, noAnswer, noAnswer, noAnswer,
		silence, status(521, "", host.Wait), status(524, "", host.Wait),
		status(408, "", host.Wait), status(425, "", host.Wait), status(429, "", host.Wait),
		status(429, "retry-after:2\n", host.Wait), status(503, "retry-after:1\n", host.Wait),
		status(502, "", host.Wait), status(503, "", host.Wait), status(504, "", host.Wait),
		status(403, "retry-after:1\n", host.Wait), status(403, "x-ratelimit-remaining:0\n", host.Wait),
		status(500, "", host.Retry), status(500, "", host.Retry), status(501, "", host.Retry), status(409, "retry-after:1\n", host.Retry),
		unauthorized,
		status(409, "", host.Conflict), status(412, "", host.Conflict), status(412, "", host.Conflict),
		status(400, "", host.Reject), status(403, "", host.Reject), status(404, "", host.Reject),
		status(410, "", host.Reject), status(422, "", host.Reject),
		misleading(200, html, passwordPage, loginURL, host.Auth), misleading(200, html, passwordPage, appOrigin+"/enter?next=/", host.Auth),
		misleading(200, html, passwordPage, appOrigin+"/settings", host.Reject), misleading(200, html, webPage, "", host.Reject),
		misleading(200, "", `{"errors":[{"message":"No."}],"data":null}`, "", host.Reject), misleading(207, "", "{}", "", host.Reject),
	}
	hookResults = []result{
		{Answer: host.Answer{Failure: host.BeforeSendHook, Error: "It threw."}, outcome: host.Retry},
		{Answer: host.Answer{Failure: host.AfterSendHook, Error: "It threw.", Status: 200}, outcome: host.Retry, mayApply: true},
		{Answer: host.Answer{Status: 200, Classified: host.Conflict}, outcome: host.Conflict, mayApply: true},
		{Answer: host.Answer{Status: 418, Classified: host.Wait}, outcome: host.Wait},
	}
)

// writeOf is nil for a probe, a read, or a request to drop an upload.
func (s *sim) writeOf(request host.Request) *write {
	if request.Method == "GET" {
		return nil
	}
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
	case s.offline && s.hangsOffline:
		return silence
	case s.offline, s.dropsHEAD && s.isProbe(request):
		return noAnswer
	case s.portal:
		r = portalPage
	case s.refusing && strings.HasSuffix(request.URL, refusedEndpoint):
		r = *s.refusal
	case token != "" && number < s.goodFrom, token == "" && request.Pull:
		r = unauthorized
	case request.HookInput != "" && s.chance(s.badHooks/2):
		r = pick(s.dice, hookResults...)
	case s.isProbe(request) && s.chance(0.7): // most faults are those of one request
		return s.serve(nil, request)
	case w != nil && w.method == "POST" && !w.uploads() && s.chance(s.badAnswers/20): // a 301 turns it into a GET
		r = misleading(200, "", emptyList, request.URL+"/", host.Reject)
		r.doubtful = true
	case request.Method == "GET" && !request.Pull: // it is compared with the answer to a redirected POST
		if r = pick(s.dice, noAnswer, unavailable, unauthorized); !s.chance(s.badAnswers) {
			return s.serve(nil, request)
		}
	case s.chance(s.badAnswers):
		r = pick(s.dice, badResults...)
	default:
		return s.serve(w, request)
	}
	if r.misleads && request.Pull {
		r.Failure, r.Error = host.AfterSendHook, "It is no page of changes."
	} else if r.misleads && !r.doubtful && w != nil && w.uploads() { // a tus server has no such answers
		r = unavailable
	}
	if r.mayApply && s.chance(0.5) {
		s.counts["answers lost after the effect"]++
		s.serve(w, request)
	}
	if r.Status != 0 {
		s.counts["status "+strconv.Itoa(r.Status)]++
		r.Body, r.Response = cmp.Or[queue.Chunk](r.Body, fake.Chunk("Sorry, "+token)), w
	}
	return r
}

func (s *sim) serve(w *write, request host.Request) result {
	r := status(200, "", host.Done)
	r.Response = w
	switch {
	case request.Pull:
		r.Page = s.changes(request)
	case request.Method == "GET":
		r.Body = fake.Chunk(emptyList)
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
		} else if s.chance(s.badAnswers / 10) {
			r.Body, r.Cut = fake.Chunk(`{"re`), true
		}
		if key := request.Headers.Get(w.route.KeyHeader); s.echoesKeys && key != "" {
			r.Headers, s.echoed[w.route] = r.Headers.With(w.route.KeyHeader, key), true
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
