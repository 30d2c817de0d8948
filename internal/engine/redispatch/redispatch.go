// Package redispatch recognises a fetch that the browser has dispatched for the second time.
//
// When a worker stops, Chromium gives the fetches that it had not answered to the next one, with nothing to tell
// them from new ones. Taken as new, they would be applied twice. So the checkpoint lists the writes that are
// unanswered, and a new worker compares its first requests with them. The package works on copies of those
// writes, and never touches the queue.
package redispatch

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// windowMs is how long after its start a worker expects second dispatches.
const windowMs = 5000

type Matcher struct {
	loop    *loop.Loop
	journal *journal.Journal
	bodies  *body.Store

	stored    journal.Spans // as the checkpoint has them
	byName    map[name]queue.List
	bodyOf    map[*queue.Write]queue.Bytes // read at the start, since the write may leave before its fetch comes
	unclaimed queue.List
	lastSeq   int64 // the last position that a second dispatch can have
	// owners are who was signed in when the last worker stopped, and whoever it was about to sign in.
	owners []int64

	recent [64]answered // by fingerprint
}

// answered is a write that was answered lately.
type answered struct {
	seq, fingerprint int64
	repeats          bool // the one before it had the same fingerprint
}

type name struct {
	page        string
	fingerprint int64
}

// New takes a function that lists the writes whose fetch is unanswered in this worker.
func New(l *loop.Loop, j *journal.Journal, bodies *body.Store, unanswered func() []queue.List) *Matcher {
	m := &Matcher{loop: l, journal: j, bodies: bodies, byName: map[name]queue.List{}, bodyOf: map[*queue.Write]queue.Bytes{}}
	j.AddToCheckpoint(func(f *jsontext.Form) {
		if !f.Reading() {
			m.stored = m.stored[:0].With(m.unclaimed)
			for _, writes := range unanswered() {
				m.stored = m.stored.With(writes)
			}
		}
		m.stored.Bind(f, "unanswered")
	})
	return m
}

// Answered takes a write off the checkpoint's list. Until that is on disk, a crash would make the same request,
// made again on purpose, look like a second dispatch. So for an app that repeats itself the commit is hurried.
func (m *Matcher) Answered(w *queue.Write) {
	if w.WasCaught() {
		recent := &m.recent[w.Fingerprint%int64(len(m.recent))]
		if recent.seq != w.Seq { // a write whose answer has to be made comes here twice
			*recent = answered{w.Seq, w.Fingerprint, recent.fingerprint == w.Fingerprint}
		}
		m.journal.RefreshCheckpoint(recent.repeats)
	}
}

// LoadRecords reads the writes that the last worker left unanswered. It is told who is signed in.
func (m *Matcher) LoadRecords(owner int64, done func(error)) {
	queries := m.stored.Queries()
	if queries == nil {
		done(nil)
		return
	}
	m.journal.TryRead(queries, func(results [][]queue.Row, err error) {
		m.lastSeq, m.owners = loop.Never, []int64{owner}
		for _, row := range slices.Concat(results...) {
			if w, err := queue.ParseRecord(row.Text); err == nil && w.WasCaught() && !m.journal.HasLeft(w.Seq) {
				name := name{w.Page, w.Fingerprint}
				m.byName[name], m.unclaimed = m.byName[name].With(w), m.unclaimed.With(w)
			}
		}
		m.loop.After(windowMs, func() {
			m.lastSeq, m.unclaimed = m.journal.LastSeq(), nil
			m.journal.RefreshCheckpoint(false)
		})
		done(err)
	})
}

// LoadBodies must have ended before any write is sent or merged, and before Claim is called.
func (m *Matcher) LoadBodies(done func()) {
	writes := m.unclaimed.Copy()
	loaded := loop.Countdown(len(writes), done)
	for i, w := range writes {
		m.bodies.Prefetch(writes[i:])
		m.bodies.LoadOriginal(w, func(bytes queue.Bytes, _ error) { // a lost body equals no other
			m.bodyOf[w] = bytes
			loaded()
		})
	}
}

// SignedInAgain says who is signed in after a SET_TOKEN that a page has repeated. It may have passed a second dispatch.
func (m *Matcher) SignedInAgain(owner int64) { m.owners = append(m.owners, owner) }

// Expecting reports whether second dispatches may still come.
func (m *Matcher) Expecting() bool { return m.lastSeq == loop.Never }

// Suspects reports whether a new write has the page and the fingerprint of an unanswered one.
func (m *Matcher) Suspects(w *queue.Write) bool {
	return w.Seq <= m.lastSeq && len(m.byName[name{w.Page, w.Fingerprint}]) > 0
}

// Claim gives the stored write that a new one is the second dispatch of, or nil. Each is given once.
func (m *Matcher) Claim(w *queue.Write, bytes queue.Bytes, route *config.Route, done func(first *queue.Write)) {
	name := name{w.Page, w.Fingerprint}
	var try func(candidates queue.List)
	try = func(candidates queue.List) {
		i := slices.IndexFunc(candidates, func(first *queue.Write) bool { return m.byName[name].Contains(first) && m.agree(w, first, route) })
		if i < 0 || !m.Suspects(w) {
			done(nil)
			return
		}
		first := candidates[i]
		body.Equal(body.Typed{Bytes: m.bodyOf[first]}, body.Typed{Bytes: bytes}, func(equal bool) {
			if !equal || !m.byName[name].Contains(first) {
				try(candidates[i+1:])
				return
			}
			m.byName[name], m.unclaimed = m.byName[name].Without(first), m.unclaimed.Without(first)
			delete(m.bodyOf, first)
			done(first)
		})
	}
	try(m.byName[name].Copy())
}

// agree compares all but the bodies. It allows for what the outbox itself may have changed since the first
// dispatch: the account that is signed in, a temporary id in the URL and a chained version.
func (m *Matcher) agree(w, first *queue.Write, route *config.Route) bool {
	sameAuthor := first.Owner == w.Owner || first.Owner == queue.Nobody || slices.Contains(m.owners, w.Owner)
	sameURL := first.URL == w.URL || len(w.Mentions) > 0
	mine, theirs := w.Headers, first.Headers
	if route.ChainETag || w.Role != queue.Plain {
		mine, theirs = mine.Without("if-match"), theirs.Without("if-match")
	}
	return sameAuthor && sameURL && first.Method == w.Method && mine == theirs
}
