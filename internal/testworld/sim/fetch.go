package sim

import (
	"encoding/json"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// newWrite makes a write, by fetch or by ENQUEUE.
func (s *sim) newWrite() {
	if s.chance(s.secrets) {
		s.make(s.drawSecret())
	} else {
		s.make(s.drawWrite())
	}
}

// killAndImitate makes a lookalike while the next worker expects second dispatches.
func (s *sim) killAndImitate() {
	s.kill()
	if w := s.drawLookalike(); w != nil {
		s.make(w)
	}
}

func (s *sim) make(w *write) {
	s.writes = append(s.writes, w)
	s.counts["writes"]++
	s.drawToken(w)
	// The app uses the server's id for a URL once it has read it in an outcome.
	url := w.url(temporary)
	if w.base != nil && w.base.idIsKnown && w.base.author == s.account && s.chance(0.5) {
		url = w.url(final)
	}
	if w.appKey == "" && w.model == nil && !w.secret && s.chance(s.enqueues) {
		s.enqueue(w, url)
	} else {
		s.fetch(w, url)
	}
}

func (s *sim) fetch(w *write, url string) {
	c := &caller{sim: s, write: w, gone: s.chance(s.goneCallers)}
	c.survives = func(k kill) bool {
		// Chromium gives up on a fetch that a second worker has failed to answer.
		if k == chromiumStop && !c.again && !c.gone {
			s.counts["second dispatches"]++
			return true
		}
		s.sawCallerGo(w)
		return false
	}
	c.deliver = func(again bool) {
		s.trace("%v: fetch %s %s in %s; again: %t", w, w.method, url, w.lane, again)
		s.sawCatch(w)
		in := host.Incoming{Method: w.method, URL: url, Headers: w.headers(), Options: w.options(), Route: w.routeIndex, Lane: w.lane, Page: w.page, Caller: c}
		in.Read = func(done func(queue.Bytes, error)) {
			body := s.blob(w.body(temporary, 0, "0"), !again)
			took := s.upTo(s.bodyMs)
			if !again && s.chance(s.badBodies) {
				took, w.streams = 2*w.route.TimeoutMs, true
			}
			if took == 0 {
				done(body, nil)
			} else {
				s.worker.Later(took, func() { done(body, nil) })
			}
		}
		if s.Catch != nil {
			s.Catch(&in)
		}
		s.worker.Engine.Catch(in)
	}
	s.submit(&c.call)
}

type caller struct {
	call
	sim   *sim
	write *write
	gone  bool // its page has closed
	hear  func()
}

func (c *caller) Present(done func(bool)) {
	c.sim.worker.Later(c.sim.upTo(3), func() { done(!c.gone) })
}

func (c *caller) Answer(answer *host.Answer) {
	c.sim.settled(&c.call)
	// One that has joined another caller may come after the pages were counted.
	c.sim.require(!c.gone || c.write.appKey != "" || c.write.unstored != nil, OneOwner, "%v: the answer goes to a page that has closed", c.write)
	c.sim.sawAnswerToCaller(c.write, answer)
}

func (c *caller) Queued(id queue.ID, reason, listed string, _ *host.Made) {
	c.sim.requireNoToken(listed)
	c.hear = func() {
		c.sim.settled(&c.call)
		c.sim.sawQueued(c.write, id.String(), reason)
	}
	if listed == "" {
		c.hear()
	} else {
		c.sim.stopStoring(c.write)
	}
}

// Heard gives the route's queuedResponse hook its time.
func (c *caller) Heard(done func()) {
	c.sim.worker.Later(c.sim.upTo(c.sim.bodyMs), func() {
		c.hear()
		done()
	})
}

func (c *caller) Stored(id queue.ID) { c.sim.requireStoredAs(c.write, id.String()) }

func (c *caller) Refuse(code, _ string, maybeApplied bool) {
	c.sim.settled(&c.call)
	c.sim.sawRefusal(c.write, code, maybeApplied)
}

func (s *sim) enqueue(w *write, url string) {
	id := queue.ID{0xe0, 6: 0x40, 8: 0x80, 14: byte(w.number >> 8), 15: byte(w.number)}
	if s.sharesQuota { // without its receipt, an id of the app's own is like any other UUID
		id = receipt.Tag(id)
	}
	s.name(w, id.String())
	dependsOn := []string{}
	if parent := s.drawParent(w, false); parent != nil {
		dependsOn = append(dependsOn, parent.id)
	}
	w.enqueued = true
	fields, _ := json.Marshal(map[string]any{
		"id": w.id, "method": w.method, "headers": json.RawMessage(w.headers().JSON()), "dependsOn": dependsOn, "priority": s.IntN(3),
	})
	var send func()
	send = func() {
		s.post(message{
			Message: host.Message{Type: "ENQUEUE", Fields: string(fields), URL: url, Route: w.routeIndex, Lane: w.lane},
			body:    w.body(temporary, 0, "0"),
			handled: func() { s.sawCatch(w) },
			lost:    func() { s.sawCallerGo(w) },
			replied: func(r *reply) {
				if r.Type == "ERROR" {
					s.sawRefusal(w, r.Code, false)
					return
				}
				s.sawQueued(w, r.ID, "by ENQUEUE")
				if s.chance(s.repeats) && !s.healed {
					s.clock.After(s.upTo(10*s.gapMs), send)
				}
			},
		})
	}
	send()
}
