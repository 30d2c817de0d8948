package simreads

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/syncer"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The browser starts and kills workers, and carries calls to them.
type browser struct {
	worker    *fake.Worker // nil between a kill and the next start
	ready     bool
	calls     []*call // unanswered, in order
	quotaFull bool
	overQuota bool // this worker has met it
}

// A call is a fetch or a message.
type call struct {
	deliver func(again bool)
	// lost is told of a kill that the call does not survive. If it is nil, the call is made again.
	lost             func()
	delivered, again bool
}

func (s *sim) submit(c *call) {
	s.calls = append(s.calls, c)
	s.boot()
	s.deliverCalls()
}

// settle ends a call. The app goes on in an event of its own, since the engine is in a step.
func (s *sim) settle(c *call, then func()) {
	i := slices.Index(s.calls, c)
	s.require(i >= 0, Progress, "a call is answered twice")
	s.calls = slices.Delete(s.calls, i, i+1)
	s.clock.After(0, then)
}

func (s *sim) deliverCalls() {
	for s.ready {
		i := slices.IndexFunc(s.calls, func(c *call) bool { return !c.delivered })
		if i < 0 {
			return
		}
		c := s.calls[i]
		c.delivered = true
		c.deliver(c.again)
	}
}

type plantedStore struct {
	queue.Store
	change func([]queue.Op) []queue.Op
}

func (p plantedStore) Commit(ops []queue.Op, durable bool, done func(error)) {
	p.Store.Commit(p.change(slices.Clone(ops)), durable, done)
}

func (s *sim) boot() {
	if s.worker != nil {
		return
	}
	w := fake.NewWorker(s.config, &s.clock, &s.disk, s.Rand, s)
	w.Store.ReadFate = func([]queue.Query) fake.Fate { return s.diskFate() }
	w.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		fate := s.diskFate()
		if s.quotaFull && slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Through == "" }) {
			s.counts["commits over quota"]++
			fate.Err, s.overQuota = queue.ErrFull, true
			s.forgetKept()
		}
		s.trace("a commit of %d ops begins; error: %v", len(ops), fate.Err)
		return fate
	}
	if s.Commit != nil {
		w.Engine = syncer.New(s.config, w, plantedStore{&w.Store, s.Commit})
	}
	failed := false
	w.AfterStep = func() {
		if failed || s.chance(s.kills) {
			s.kill()
		}
	}
	s.worker = w
	w.Step(func() {
		w.Engine.Start(func(err error) {
			failed = err != nil
			s.clock.After(0, func() {
				if !w.Dead {
					s.ready = true
					s.deliverCalls()
				}
			})
		})
	})
}

func (s *sim) diskFate() fake.Fate {
	return fake.Fate{WorkMs: s.upTo(s.diskMs), AnswerMs: s.upTo(s.diskMs)}
}

func (s *sim) kill() {
	if s.worker == nil {
		return
	}
	s.trace("KILL")
	s.counts["kills"]++
	s.worker.Kill(s.chance(0.5))
	s.worker, s.ready = nil, false
	s.forgetKept()
	for _, r := range s.records {
		r.inDoubt = r.inDoubt || r.serverID != "" && s.isStored(r.writes[0])
		r.mayLackReceipt = r.mayLackReceipt || s.overQuota && !s.clientIDs && r.serverID != ""
	}
	s.overQuota = false
	s.calls = slices.DeleteFunc(s.calls, func(c *call) bool {
		if c.delivered && c.lost != nil {
			c.lost()
			return true
		}
		c.delivered, c.again = false, c.again || c.delivered
		return false
	})
	s.clock.After(s.upTo(50), s.boot)
}

// forgetKept allows for the latest answers and changes to be gone.
func (s *sim) forgetKept() {
	s.keptList = false
	s.losses++
	for _, r := range s.records {
		r.floor, r.listFloor = 0, 0
	}
}

func (s *sim) isStored(w *write) bool {
	return w.id != "" && slices.ContainsFunc(s.disk.Rows(queue.Writes), func(row queue.Row) bool { return strings.Contains(row.Text, `"id":"`+w.id) })
}

type fields map[string]any

// A reply is that of any message, or a write that one lists.
type reply struct {
	Type, ID, State, Reason, Method, URL string
	Requests                             []*reply
	Mine, Theirs, Merged                 *note
	Fresh                                bool
}

// ask posts a message as swManager would: again, if its worker dies.
func (s *sim) ask(messageType string, f fields, then func(*reply)) {
	c := new(call)
	c.deliver = func(again bool) {
		f["repeat"] = again
		m := host.Message{Type: messageType, Fields: asJSON(f), Reply: &fake.Reply{Done: func(text string) {
			s.trace("reply to %s: %.400s", messageType, text)
			r := new(reply)
			err := json.Unmarshal([]byte(text), r)
			s.require(err == nil, Progress, "a page cannot read %s: %v", text, err)
			s.settle(c, func() { then(r) })
		}}}
		s.trace("%s %s", m.Type, m.Fields)
		s.worker.Step(func() { s.worker.Engine.Handle(m) })
	}
	s.submit(c)
}

func (s *sim) Announce([]string)       {}
func (s *sim) AnyPage(done func(bool)) { s.worker.Later(1, func() { done(true) }) }
func (s *sim) Log(line string)         { s.trace("   %s", line) }
func (s *sim) Warn(line string)        { s.trace("   %s", line) }

func (s *sim) Ask(hook host.Hook, argument string, _ int64, done func(string, error)) {
	s.worker.Later(1, func() {
		if hook == host.PullURL {
			done(asJSON(feedURL+argument), nil)
		} else {
			done("", errors.New("the app has no such hook"))
		}
	})
}
