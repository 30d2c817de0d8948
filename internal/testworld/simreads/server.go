package simreads

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The server is a plain REST API. Each account has its own notes.
type server struct {
	offline, unavailable bool
	feed                 []*record // one entry for each version
	byKey                map[string]host.Answer
}

func etagOf(n note) string { return fmt.Sprintf(`"%d"`, n.Rev) }

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func answerOf(status int, body any) host.Answer {
	answer := host.Answer{Status: status, Headers: "content-type:application/json\n", Body: fake.Chunk(asJSON(body))}
	if n, ok := body.(note); ok {
		answer.Headers = answer.Headers.With("etag", etagOf(n))
	}
	return answer
}

// carry takes a request to the server, and its answer back to the worker that sent it.
func (s *sim) carry(request host.Request, done func(*host.Answer)) {
	s.trace("-> %s %s %q %s", request.Method, request.URL, request.Headers, fake.Text(request.Body))
	worker, e := s.worker, &host.Answer{Failure: host.NetworkFailure}
	lost := s.chance(s.lostAnswers)
	s.clock.After(s.upTo(s.networkMs), func() {
		if worker.Dead { // HTTP keeps no order between a dead worker's request and the next one's
			return
		}
		if !s.offline {
			before := len(s.feed)
			if answer := s.serve(request); !lost {
				*e = answer
			} else if s.counts["answers lost"]++; request.Method == "POST" && len(s.feed) > before {
				s.feed[before].inDoubt = true
			}
		}
		s.clock.After(s.upTo(s.networkMs), func() {
			if !worker.Dead {
				s.trace("<- %d%s %s to %s %s", e.Status, e.Failure, fake.Text(e.Body), request.Method, request.URL)
				done(e)
			}
		})
	})
}

func (s *sim) versions() (latest []int) {
	for _, r := range s.records {
		latest = append(latest, len(r.versions)-1)
	}
	return latest
}

func (s *sim) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	worker, signIns, versions, ended := s.worker, s.signIns, s.versions(), false
	end := func(answer *host.Answer) {
		if !ended {
			ended = true
			done(answer)
		}
	}
	s.carry(request, func(e *host.Answer) {
		if request.Pull && e.Status == 200 && signIns == s.signIns && !s.quotaFull {
			s.counts["pulls"]++
			for i, version := range versions {
				if r := s.records[i]; r.owner == s.account && slices.Contains(s.feed[cursorOf(request):], r) {
					r.floor = max(r.floor, version)
				}
			}
		}
		if request.Unstored {
			s.forgetKept()
		}
		var answered note
		if request.Method != "GET" && json.Unmarshal([]byte(fake.Text(e.Body)), &answered) == nil && answered.Rev > 0 {
			s.clock.After(settleMs, func() { s.records[answered.Name].sawAnswer(answered.Rev) })
			s.records[answered.Name].sawAnswer(answered.Rev)
		}
		worker.Step(func() { end(e) })
	})
	return func() { worker.Later(0, func() { end(&host.Answer{Failure: host.Timeout}) }) }
}

// settleMs is time enough for the engine to act on an answer.
const settleMs = 5

func (r *record) sawAnswer(rev int) {
	if r.overtaken == 0 && rev < r.current().Rev {
		r.overtaken = rev
	}
}

func cursorOf(pull host.Request) int64 { return queue.Number(strings.TrimPrefix(pull.URL, feedURL)) }

func (s *sim) serve(request host.Request) host.Answer {
	owner := strings.TrimPrefix(request.Headers.Get("authorization"), "Bearer token-of-")
	if s.Served != nil && s.Served(request.Method) != 0 {
		return answerOf(s.Served(request.Method), fields{})
	}
	switch {
	case s.unavailable:
		return answerOf(503, fields{})
	case request.Method == "HEAD":
		return host.Answer{Status: 200}
	case owner == "":
		return answerOf(401, fields{})
	case request.Pull:
		answer := answerOf(200, fields{})
		answer.Page = asJSON(fields{"cursor": len(s.feed), "changes": s.notes(func(r *record) bool {
			return r.owner == owner && slices.Contains(s.feed[cursorOf(request):], r)
		})})
		return answer
	case request.Method == "GET" && request.URL == listURL:
		return answerOf(200, s.notes(func(r *record) bool { return r.owner == owner && !r.current().Deleted }))
	case request.Method == "GET" || !s.honoursKeys:
		return s.serveRecord(owner, request)
	}
	key := request.Headers.Get("idempotency-key")
	answer, isRepeat := s.byKey[key]
	if !isRepeat {
		answer = s.serveRecord(owner, request)
		if answer.Headers = answer.Headers.With("idempotency-key", key); answer.Status < 300 && key != "" {
			s.byKey[key] = answer
		}
	}
	return answer
}

func (s *sim) notes(test func(*record) bool) []note {
	found := []note{}
	for _, r := range s.records {
		if test(r) {
			found = append(found, r.current())
		}
	}
	return found
}

func (s *sim) serveRecord(owner string, request host.Request) host.Answer {
	body := []byte(fake.Text(request.Body))
	var sent note
	_ = json.Unmarshal(body, &sent) // a GET or a DELETE has none
	i := sent.Name
	if request.Method != "POST" {
		i = slices.IndexFunc(s.records, func(r *record) bool { return listURL+"/"+r.serverID == request.URL })
	}
	if i < 0 {
		return answerOf(404, fields{})
	}
	r, version := s.records[i], request.Headers.Get("if-match")
	s.require(r.owner == owner, Private, "%s sends %s for %v", owner, request.Method, r)
	next := r.current()
	switch {
	case request.Method == "POST":
		if request.Unstored { // the outbox has no part in it, so a second dispatch repeats it
			r.creates += 2
		}
		return s.create(r, sent)
	case next.Deleted:
		return answerOf(404, fields{})
	case request.Method == "GET":
		return answerOf(200, next)
	case version != "" && version != etagOf(next):
		r.sawRefusal(request.Method)
		return answerOf(412, next)
	case s.chance(s.refusals):
		r.sawRefusal(request.Method)
		return answerOf(422, fields{})
	}
	for _, w := range r.writes {
		if w.method == "DELETE" && request.Method == "DELETE" {
			sent.Last = w.note.Last
		}
	}
	if request.Method == "DELETE" {
		s.store(r, note{ID: next.ID, Name: r.name, Last: sent.Last, Deleted: true})
		return host.Answer{Status: 204}
	}
	_ = json.Unmarshal(body, &next)
	s.require(next.Last >= r.current().Last, InOrder, "%s arrives for %v", body, r)
	seen := slices.ContainsFunc(r.writes, func(w *write) bool { return w.note.Last == next.Last && w.seenRemark >= r.current().Remark })
	s.require(seen || !s.ifMatch || next.Last == r.current().Last, SeenVersion, "%s arrives for %v", body, r)
	return answerOf(200, s.store(r, next))
}

// sawRefusal allows for a failed delete to be rolled back.
func (r *record) sawRefusal(method string) {
	for _, w := range r.writes {
		w.optional = w.optional || method == "DELETE" && w.method == "DELETE"
	}
}

func (s *sim) create(r *record, sent note) host.Answer {
	if !s.clientIDs && r.serverID != "" { // only a key can keep this from being repeated, so names are unique
		return answerOf(201, r.versions[1])
	} else if s.chance(s.refusals) {
		return answerOf(422, fields{})
	}
	// If the record is gone, reading it cannot show that an earlier attempt made it.
	r.creates--
	s.require(r.creates >= 0 || r.rivalDeleted && r.current().Deleted, CreatedOnce, "%v", r)
	if r.serverID = sent.ID; !s.clientIDs {
		r.serverID = fmt.Sprint(100 + r.name)
	}
	return answerOf(201, s.store(r, sent))
}

func (s *sim) store(r *record, n note) note {
	n.ID, n.Rev = r.serverID, len(r.versions)
	r.versions, s.feed = append(r.versions, n), append(s.feed, r)
	s.trace("the server has %+v", n)
	return n
}

// actAsRival edits or deletes a note from another device.
func (s *sim) actAsRival() {
	if len(s.records) == 0 || !s.hasRival {
		return
	}
	r := pick(s, s.records...)
	if next := r.current(); !next.Deleted {
		s.counts["changes by another device"]++
		next.Remark, next.Deleted = s.now(), s.chance(0.2)
		r.rivalDeleted = r.rivalDeleted || next.Deleted
		s.store(r, next)
	}
}
