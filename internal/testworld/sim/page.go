package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// A reply is any reply, event, outcome or listed write, as a page reads it.
type reply struct {
	Type, ID, Code, State, Reason string
	Seq                           int64
	WillRetry, MaybeApplied       bool
	ServerID                      json.RawMessage
	Changes                       []change
	Requests, Outcomes            []*reply
	Request, Current              *reply
}

func (s *sim) parse(text string) *reply {
	s.requireNoToken(text)
	r := new(reply)
	var into any = r
	if strings.HasPrefix(text, `{"type":"STATS"`) { // its outcomes are totals
		into = new(any)
	}
	err := json.Unmarshal([]byte(text), into)
	s.require(err == nil, Progress, "a page cannot read %s: %v", text, err)
	return r
}

// A message is posted as swManager would: again, if its worker dies.
type message struct {
	host.Message
	body string
	// All are optional.
	handled func() // each time that an engine gets it
	replied func(*reply)
	lost    func() // with its page
}

func (s *sim) post(m message) { s.submit(s.callFor(m)) }

// postLater posts a message again after a while, or as soon as another worker starts.
func (s *sim) postLater(m message, ms int64) {
	c, worker := s.callFor(m), s.worker
	c.delivered = true
	s.calls = append(s.calls, c)
	s.clock.After(ms, func() {
		if !worker.Dead {
			c.delivered = false
			s.deliverCalls()
		}
	})
}

func (s *sim) callFor(m message) *call {
	c := &call{first: m.Type == "SET_TOKEN"}
	c.survives = func(k kill) bool {
		survives := k != powerCut || c.first // an app sets its token whenever it opens
		if !survives && m.lost != nil {
			m.lost()
		}
		return survives
	}
	c.deliver = func(again bool) {
		sent := m.Message
		if again {
			sent.Fields = strings.Replace(strings.TrimSuffix(m.Fields, "}")+`,"repeat":true}`, "{,", "{", 1)
		}
		s.trace("%s %s %s", m.Type, m.URL, sent.Fields)
		if m.handled != nil {
			m.handled()
		}
		asked := len(s.signIns) - 1
		sent.Body, sent.Reply = s.blob(m.body, !again), &fake.Reply{Done: func(text string) {
			s.trace("reply to %s: %.300s", m.Type, text)
			s.settled(c)
			r := s.parse(text)
			if m.Type != "ENQUEUE" {
				s.sawReport(r, s.signIns[asked:])
			}
			if m.replied != nil {
				s.tick++
				m.replied(r)
			}
		}}
		s.worker.Engine.Handle(sent)
	}
	return c
}

// ask posts a message. The reply is acted on in an event of its own, since that may post another.
func (s *sim) ask(messageType, fields string, then func(*reply)) {
	s.post(message{Message: host.Message{Type: messageType, Fields: fields}, replied: func(r *reply) {
		if then != nil {
			s.clock.After(0, func() { then(r) })
		}
	}})
}

// otherActions are what may happen between writes.
var otherActions = []func(*sim){
	(*sim).changeAccount,
	(*sim).renewToken,
	(*sim).repair,
	(*sim).repair,
	(*sim).consume,
	(*sim).kill,
	(*sim).killAndImitate,
	func(s *sim) { s.goodFrom = s.tokens + 1 }, // every token expires
	(*sim).goOffline,
	func(s *sim) { s.flap(2 + s.IntN(5)) },
	func(s *sim) { s.forAWhile("a portal answers", &s.portal) },
	func(s *sim) {
		s.refusal = pick(s.dice, &unauthorized, &unavailable)
		s.forAWhile("one endpoint is refused", &s.refusing)
	},
	func(s *sim) { s.forAWhile("the disk is full", &s.diskFull) },
	func(s *sim) {
		if s.sharesQuota {
			s.forAWhile("others have filled the quota", &s.quotaFilled)
		}
	},
	func(s *sim) { s.forAWhile("the disk is broken", &s.diskBroken) },
	func(s *sim) { s.ask("FLUSH_QUEUE", "{}", nil) },
	func(s *sim) { s.ask("WAKE", `{"online":true}`, nil) },
	func(s *sim) { s.ask("SET_SETTINGS", fmt.Sprintf(`{"paused":%t}`, s.chance(0.4)), nil) },
	func(s *sim) {
		s.ask(pick(s.dice, "GET_STATUS", "GET_STATS", "GET_QUEUED_REQUESTS"), `{"withBody":true}`, nil)
	},
	func(s *sim) {
		if w := s.someWrite(func(w *write) bool { return w.id != "" }); w != nil {
			s.ask("GET_REQUEST", `{"id":"`+w.id+`"}`, nil)
		}
	},
	func(s *sim) {
		jump := pick[int64](s.dice, 500, -500, 3_600_000, -3_600_000, 90_000_000)
		s.trace("the clock jumps by %d ms", jump)
		s.counts["clock jumps"]++
		s.clock.Skew += jump
		s.jumped = true
	},
	func(s *sim) {
		c := &call{survives: func(kill) bool { return false }}
		c.deliver = func(bool) { s.worker.Engine.Sync(s.chance(0.3), func(bool) { s.settled(c) }) }
		s.submit(c)
	},
}

// act takes an action, and sets the next. After the last, the faults stop.
func (s *sim) act(left int) {
	if s.backlog > 0 {
		s.offline = true
		for ; s.backlog > 0; s.backlog-- {
			s.newWrite()
		}
		s.clock.After(s.upTo(3000), func() {
			s.offline = false
			s.kill()
			s.act(left)
		})
		return
	}
	if left == 0 {
		s.clock.After(s.upTo(5000), s.heal)
		return
	}
	pick(s.dice, s.deck...)(s)
	s.clock.After(pick(s.dice, 0, s.upTo(s.gapMs), s.upTo(s.gapMs), s.upTo(2*s.networkMs)), func() { s.act(left - 1) })
}

func (s *sim) forAWhile(name string, state *bool) {
	s.trace("%s", name)
	*state = true
	s.clock.After(s.upTo(10*s.gapMs), func() {
		s.trace("no longer: %s", name)
		*state = *state && s.healed
	})
}

// repair retries, confirms or discards a write, which need not be in a state or an account that allows it.
func (s *sim) repair() {
	anyState := s.chance(0.3)
	w := s.someWrite(func(w *write) bool { return w.row != "" && w.repair == "" && (anyState || w.state.Stuck()) })
	switch {
	case w == nil:
	case w.effects > 0 && w.into == nil && !w.uploads() && (w.unconfirmed || anyState) && s.chance(0.6):
		s.repairBy("CONFIRM_REQUEST", w, false)
	case s.chance(0.3) || !w.state.Stuck() && s.chance(0.7):
		s.repairBy("DISCARD_REQUEST", w, false)
	default:
		s.repairBy("RETRY_REQUEST", w, w.contentType != "" && !w.route.Coalesce && w.appKey == "" && s.chance(0.5))
	}
}

func (s *sim) repairBy(messageType string, w *write, withBody bool) {
	m := message{Message: host.Message{Type: messageType, Fields: `{"id":"` + w.id + `"}`}}
	if messageType == "CONFIRM_REQUEST" && w.serverID != "" {
		m.Fields = `{"id":"` + w.id + `","serverId":` + w.serverID + `}`
	}
	if withBody {
		w.corrections += s.IntN(2)
		m.body, m.BodyType = w.body(temporary, w.corrections, "0"), w.contentType
	}
	w.repair = messageType
	tries := 0
	m.handled = func() {
		tries++
		s.sawRepairAsked(w)
	}
	m.lost = func() { w.repair = "" }
	m.replied = func(r *reply) { s.sawRepairReply(w, r, withBody && tries == 1) }
	s.post(m)
}

// consume reads some outcomes, and acknowledges them.
func (s *sim) consume() { s.consumeUpTo(1 + s.IntN(5)) }

func (s *sim) consumeUpTo(limit int) {
	s.ask("GET_OUTCOMES", fmt.Sprintf(`{"limit":%d}`, limit), func(r *reply) {
		if n := len(r.Outcomes); n > 0 {
			s.sawOutcomesRead(r.Outcomes)
			s.ask("ACK_OUTCOMES", fmt.Sprintf(`{"upTo":%d}`, r.Outcomes[n-1].Seq), nil)
		}
	})
}

func (s *sim) Announce(events []string) {
	for _, event := range events {
		s.trace("event %.300s", event)
		// Most events are statuses, and most of those name no write.
		if s.requireNoToken(event); strings.Contains(event, `"id":`) || strings.Contains(event, `"changes":`) {
			s.sawEvent(s.parse(event))
		}
	}
}

func (s *sim) AnyPage(done func(bool)) {
	s.worker.Later(1, func() { done(!s.healed || s.account != nil && s.account.pulled < changesEach) })
}

func (s *sim) Warn(line string) { s.requireNoToken(line) }

func (s *sim) Log(line string) { s.requireNoToken(line) }

func (s *sim) Ask(hook host.Hook, argument string, _ int64, done func(string, error)) {
	s.worker.Later(s.upTo(s.networkMs), func() {
		result := `""`
		switch {
		case s.chance(s.badHooks):
			s.trace("%s fails", hook)
			done("", errors.New("the hook threw"))
			return
		case hook == host.RefreshToken:
			result = s.refreshed()
		case hook == host.PullURL:
			result = `"` + changesURL + argument + `"`
		case s.account != nil:
			result = `"` + s.account.name + `"`
		}
		s.trace("%s gives %s", hook, result)
		done(result, nil)
	})
}
