package sim

import (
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
	worker *fake.Worker // nil between a kill and the next start
	ready  bool
	calls  []*call // unanswered, in order

	diskBroken  bool
	diskFull    bool // there is no room for a body
	quotaFilled bool // by others, so there is no room for anything
	healed      bool
	healedAt    int
}

// A call is a fetch or a message.
type call struct {
	deliver func(again bool)
	// survives says whether it is made again after a kill.
	survives func(k kill) bool
	first    bool // it goes ahead of the others when a worker starts

	delivered, again bool
}

type kill string

const (
	chromiumStop kill = "workers stopped, with a second dispatch"
	firefoxStop  kill = "workers stopped, with none"
	powerCut     kill = "power cuts"
)

func (s *sim) submit(c *call) {
	s.calls = append(s.calls, c)
	s.boot()
	s.deliverCalls()
}

func (s *sim) settled(c *call) {
	i := slices.Index(s.calls, c)
	s.require(i >= 0, OneOwner, "a call is answered twice")
	s.calls = slices.Delete(s.calls, i, i+1)
}

func (s *sim) deliverCalls() {
	for s.ready {
		i := slices.IndexFunc(s.calls, func(c *call) bool { return !c.delivered && c.first && c.again })
		if i < 0 {
			i = slices.IndexFunc(s.calls, func(c *call) bool { return !c.delivered })
		}
		if i < 0 {
			return
		}
		c := s.calls[i]
		c.delivered = true
		s.tick++
		s.worker.Step(func() { c.deliver(c.again) })
	}
}

func (s *sim) boot() {
	if s.worker != nil {
		return
	}
	s.trace("a worker starts")
	w := fake.NewWorker(s.config, &s.clock, &s.disk, s.Rand, s)
	w.Store.CommitFate, w.Store.ReadFate, w.Store.Damage = s.commitFate, s.readFate, s.damage
	var h host.Host = w
	var store queue.Store = &w.Store
	if s.Host != nil {
		h = s.Host(h)
	}
	if s.Store != nil {
		store = s.Store(store)
	}
	w.Engine = syncer.New(s.config, h, store)
	steps, failed := 0, false
	w.AfterStep = func() {
		s.counts["steps"]++
		if steps++; failed || s.chance(s.kills) || steps < 8 && s.chance(s.bootKills) {
			s.kill()
		}
	}
	s.worker, s.bootedAt = w, s.tick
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

func (s *sim) kill() {
	if s.worker == nil {
		return
	}
	k := pick(s.dice, chromiumStop, chromiumStop, firefoxStop, powerCut)
	s.counts[string(k)]++
	s.worker.Kill(s.chance(0.5))
	if k == powerCut {
		keep := s.IntN(s.disk.Unsynced() + 1)
		s.counts["unsynced commits lost"] += s.disk.Unsynced() - keep
		s.disk.CutPower(keep)
	}
	s.trace("KILL: %s", k)
	s.worker, s.ready = nil, false
	s.sawKill()
	s.calls = slices.DeleteFunc(s.calls, func(c *call) bool {
		if !c.delivered {
			return false
		}
		survives := c.survives(k)
		c.delivered, c.again = false, true
		return !survives
	})
	if len(s.calls) > 0 {
		s.clock.After(s.upTo(20), s.boot)
	} else {
		s.clock.After(s.upTo(2*s.gapMs), s.boot)
	}
}

func (s *sim) commitFate(ops []queue.Op) fake.Fate {
	fate := fake.Fate{WorkMs: s.upTo(s.diskMs), AnswerMs: s.upTo(s.diskMs)}
	// Deletions cannot record the first sign-in, so there is room for records until that is stored.
	tight := s.sharesQuota && (s.byHeader || s.accounts[0].token != "") && (s.quotaFilled || s.diskFull && s.chance(0.2))
	s.signInsAtCommit = len(s.signIns)
	if s.diskBroken || s.chance(s.badCommits) {
		fate.Err = errors.New("the commit failed")
		s.counts["failed commits"]++
	} else if tight && !onlyDeletes(ops) || s.diskFull && slices.ContainsFunc(ops, hasBytes) {
		fate.Err = queue.ErrFull
		s.sawRefusedRoom(ops)
		s.counts["commits over quota"]++
	}
	s.trace("commit of %d ops begins; error: %v", len(ops), fate.Err)
	return fate
}

func hasBytes(op queue.Op) bool { return op.Bytes != nil }

func onlyDeletes(ops []queue.Op) bool {
	return !slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Through == "" })
}

// damage reads chunks back wrongly. Only a write whose caller has heard, and that the app will not repeat,
// is damaged: the outbox cannot recognise a repeat of a body that it has lost.
func (s *sim) damage(table queue.Table, row *queue.Row) {
	if table != queue.Bodies {
		return
	}
	body, _, _ := strings.Cut(row.Key, "/")
	text := fake.Text(row.Bytes)
	if w := s.byRow[body]; w != nil && w.told == toldQueued && w.appKey == "" && (w.damaged || s.chance(s.damages)) {
		s.trace("the chunk %s of %v is read with the wrong length", row.Key, w)
		s.counts["chunks read with the wrong length"]++
		w.damaged, row.Bytes = true, fake.Chunk(pick(s.dice, text[1:], text[:len(text)/2], text+"}", text+text))
	} else if chunks := s.disk.Query(queue.Query{Table: table, From: body, Through: body + queue.LastKey}); s.wholeBodies && len(chunks) > 1 {
		s.counts["chunks read as the whole body"]++
		var whole strings.Builder
		for _, chunk := range chunks {
			whole.WriteString(fake.Text(chunk.Bytes))
		}
		row.Bytes = fake.Chunk(whole.String())
	}
}

func (s *sim) readFate(queries []queue.Query) fake.Fate {
	fate := fake.Fate{WorkMs: s.upTo(s.diskMs), AnswerMs: s.upTo(s.diskMs)}
	if s.chance(s.badReads) {
		fate.Err = errors.New("the read failed")
		s.counts["failed reads"]++
	}
	if q := queries[0]; q.Table == queue.Writes && q.Limit > 1 {
		fate.AnswerMs += s.upTo(2 * s.gapMs) // so that calls arrive while the backlog loads
		s.counts["later pages of a backlog read"]++
	}
	s.trace("read of %s %s begins; error: %v", queue.TableNames[queries[0].Table], queries[0].From, fate.Err)
	return fate
}

// blob is a body that the worker has to wait for.
func (s *sim) blob(text string, mayFail bool) queue.Bytes {
	if text == "" || s.chance(0.5) {
		return fake.Body(text)
	}
	var err error
	if mayFail && s.chance(s.badBodies) {
		err = errors.New("the file has changed")
	}
	return fake.Blob{Text: text, Read: func(done func(error)) {
		s.worker.Later(s.upTo(s.bodyMs), func() { done(err) })
	}}
}
