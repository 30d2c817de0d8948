package simreads

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// act is the next thing that the user, the other device or the weather does.
func (s *sim) act() {
	switch roll := s.IntN(100); {
	case roll < 8:
		s.offline = !s.offline
		s.trace("offline: %t", s.offline)
		s.ask("WAKE", fields{"online": !s.offline}, func(*reply) {})
	case roll < 11:
		s.unavailable = !s.unavailable && s.chance(0.4)
	case roll < 15:
		s.quotaFull = s.fillsQuota && !s.quotaFull && s.account != "" && s.chance(0.5)
	case roll < 23:
		s.actAsRival()
	case s.account == "":
	case roll < 26 && s.switches && !s.quotaFull:
		s.switchAccount()
	case roll < 35:
		s.repair()
	case roll < 45:
		s.write(s.newRecord(), "POST", nil, "")
	case roll < 72:
		s.edit()
	case roll < 80:
		if r := s.someRecord(); r != nil {
			s.read(r, func(*note, string) {})
		}
	default:
		s.read(nil, func(*note, string) {})
	}
}

func (s *sim) switchAccount() {
	s.counts["changes of account"]++
	if s.chance(0.5) {
		s.signIn(pick(s, accounts...))
		return
	}
	s.setToken(fields{"token": nil}, func() { s.signIn(pick(s, accounts...)) })
}

func (s *sim) signIn(account string) {
	s.setToken(fields{"token": "token-of-" + account, "account": account}, func() { s.account = account })
}

// setToken tries until it is confirmed. The app does nothing meanwhile.
func (s *sim) setToken(f fields, then func()) {
	s.account = ""
	s.signIns++
	s.forgetKept()
	s.ask("SET_TOKEN", f, func(r *reply) {
		if r.Type == "ERROR" {
			s.clock.After(1000, func() { s.setToken(f, then) })
		} else {
			then()
		}
	})
}

func (s *sim) newRecord() *record {
	r := &record{name: len(s.records), owner: s.account, versions: []note{{Deleted: true}}, creates: 1}
	if s.clientIDs {
		r.appID = fmt.Sprint("note-", 1000+r.name)
	}
	s.records = append(s.records, r)
	return r
}

// someRecord favours the latest, so that writes pile up on them. It may give nil.
func (s *sim) someRecord() *record {
	if len(s.records) > 0 {
		if r := pick(s, s.records[max(0, len(s.records)-4):]...); r.owner == s.account && r.appID != "" && !r.busy {
			return r
		}
	}
	return nil
}

// edit reads a record, and then changes or deletes it.
func (s *sim) edit() {
	r, signIns := s.someRecord(), s.signIns
	if r == nil {
		return
	}
	r.busy = true
	s.read(r, func(shown *note, etag string) {
		if r.busy = false; shown != nil && signIns == s.signIns {
			s.write(r, pick(s, "PATCH", "PATCH", "PATCH", "PUT", "PUT", "DELETE"), shown, cmp.Or(etag, etagOf(*shown)))
		}
	})
}

func (s *sim) write(r *record, method string, shown *note, etag string) {
	n := s.now()
	w := &write{method: method, note: note{Name: r.name, Last: n}, answeredAt: never, droppedAt: never}
	url, headers, body := listURL, s.headers(), ""
	if shown != nil {
		if url, w.seenRemark = listURL+"/"+r.appID, shown.Remark; s.ifMatch {
			headers = headers.With("if-match", etag)
		}
	}
	switch {
	case method == "POST":
		w.note.ID, w.note.Title, w.note.Text = r.appID, n, n
		body = asJSON(w.note)
	case method == "PUT":
		w.note = *shown
		w.note.Title, w.note.Last = n, n
		body = asJSON(w.note)
	case method == "PATCH" && s.chance(0.5):
		w.note.Title, body = n, asJSON(fields{"title": n, "last": n})
	case method == "PATCH":
		w.note.Text, body = n, asJSON(fields{"text": n, "last": n})
	}
	if body != "" {
		headers = headers.With("content-type", "application/json")
	}
	s.counts["writes"]++
	w.optional = method == "DELETE" && r.writes[0].optional // without its create it fails, and is rolled back
	r.writes, r.busy = append(r.writes, w), true
	c := &caller{sim: s, record: r, write: w}
	giveUp := func() { w.optional, r.busy, r.inDoubt = true, false, r.inDoubt || method == "POST" }
	c.deliver = func(again bool) {
		s.trace("the app sends %s %s %q %s", method, url, headers, body)
		if again || s.chance(0.5) { // only Chromium dispatches a fetch again, and only once
			c.lost = giveUp
		}
		s.worker.Step(func() {
			s.worker.Engine.Catch(host.Incoming{
				Method: method, URL: url, Headers: headers, Page: "page", Caller: c,
				Read: func(done func(queue.Bytes, error)) { done(fake.Body(body), nil) },
			})
		})
	}
	s.submit(&c.call)
}

type caller struct {
	call
	sim    *sim
	record *record
	write  *write
}

func (c *caller) Present(done func(bool)) { c.sim.worker.Later(1, func() { done(true) }) }
func (c *caller) Heard(done func())       { c.sim.worker.Later(1, done) }
func (c *caller) Stored(id queue.ID)      { c.write.id = id.String() }

func (c *caller) Answer(answer *host.Answer) {
	if answer.Status == 0 || answer.Status >= 300 {
		c.Refuse(fmt.Sprint(answer.Status), "", answer.Status == 0)
	} else {
		c.end(answer.Body)
	}
}

func (c *caller) Queued(id queue.ID, _, _ string, made *host.Made) {
	c.sim.counts["writes queued"]++
	if c.write.id = id.String(); made == nil {
		c.sim.require(c.again, ReadsMatch, "a queued write gets the plain 202; %v", c.record)
		made = new(host.Made)
	}
	c.end(made.Body)
}

func (c *caller) Refuse(code, _ string, maybeApplied bool) {
	c.sim.trace("the write is refused: %s", code)
	if c.write.optional = true; c.record.current().Last < c.write.note.Last && !c.again && !maybeApplied {
		c.write.droppedAt = c.sim.now()
	}
	c.end(nil)
}

func (c *caller) end(body queue.Bytes) {
	c.sim.trace("write %d is answered: %s", c.write.note.Last, fake.Text(body))
	var answered note
	if c.write.answeredAt = c.sim.now(); c.write.method == "POST" && json.Unmarshal([]byte(fake.Text(body)), &answered) == nil {
		c.record.appID = answered.ID
	}
	c.sim.settle(&c.call, func() { c.record.busy = false })
}
