package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	statusEveryMs = 50
	// ownSyncMs is how soon after registering a sync event is taken for the browser's mere echo.
	ownSyncMs = 2000
)

// status is what the pages have been told, and are yet to be.
type status struct {
	events    []string // yet to go out
	due       int64    // steady: when the status is next looked at
	eventsAt  int64    // steady: when events last went out
	announced string
	lastError string
	// eventsOnly is set while the unnamed account's writes fail at its sign-out. They leave no outcomes
	// for whoever comes next.
	eventsOnly bool

	// Since the last SYNC_COMPLETE.
	successes int64
	failed    map[int64]bool // by position
	flushes   []Reply

	syncs         []func(workRemains bool)
	syncRequested bool
	syncAskedAt   int64 // steady
}

func (s *status) accountChanged() {
	s.events, s.lastError, s.successes = nil, "", 0
	clear(s.failed)
}

func (e *Engine) noteTried(w *queue.Write, delivered bool) {
	switch s := &e.status; {
	case w.Owner != e.session.Owner:
	case delivered:
		s.successes++
		delete(s.failed, w.Seq)
	default:
		s.failed[w.Seq] = true
	}
}

func (e *Engine) flush(m Message) *refusal {
	e.skipBackoff(false)
	if e.session.CookieRefused {
		e.session.CookieRefused = false
		e.saveSession()
	}
	e.pull.wanted = true
	e.status.flushes = append(e.status.flushes, m.Reply)
	return nil
}

// Sync is a Background Sync event. It calls done when nothing more can be sent now.
func (e *Engine) Sync(lastChance bool, done func(workRemains bool)) {
	s := &e.status
	if !s.syncRequested || e.steady-s.syncAskedAt > ownSyncMs {
		e.skipBackoff(true)
	}
	s.syncRequested, s.syncAskedAt = true, -ownSyncMs
	s.syncs = append(s.syncs, func(workRemains bool) {
		// After a failure the browser tries again by itself, and registering from here would be a hot loop.
		s.syncRequested = workRemains
		if lastChance && workRemains {
			e.after(e.settings.policy.MaxDelayMs, func() { s.syncRequested = false })
		}
		done(workRemains)
	})
}

// completeSync is called while nothing more can be sent.
func (e *Engine) completeSync() {
	s := &e.status
	if failures := int64(len(s.failed)); s.successes+failures > 0 || len(s.flushes) > 0 {
		event := jsontext.Typed("SYNC_COMPLETE").Int("successCount", s.successes).Int("failedCount", failures).
			Int("totalCount", s.successes+failures).Int("remaining", int64(len(e.queue.Account(e.session.Owner).All))).JSON()
		e.announceFor(e.session.Owner, event)
		e.sendEvents()
		for _, reply := range s.flushes {
			reply.Send(event, "")
		}
		s.successes, s.flushes = 0, nil
		clear(s.failed)
	}
	for _, done := range s.syncs {
		done(e.hasSendableWork())
	}
	s.syncs = nil
}

// hasSendableWork reports whether a queued write needs only time or a network.
func (e *Engine) hasSendableWork() bool {
	account := e.queue.Account(e.session.Owner)
	for _, lane := range account.Lanes() {
		if w := lane.Running; w != nil && len(e.callers.of[w]) == 0 {
			return true
		}
	}
	_, next := e.waitingFor()
	return next != 0
}

// waitingFor is what holds up the oldest lane that is held up, and when any is next tried.
func (e *Engine) waitingFor() (what string, next int64) {
	oldest := int64(never)
	for _, lane := range e.queue.Account(e.session.Owner).Lanes() {
		if lane.Running != nil || lane.Waiting[0].State != queue.Queued {
			continue
		}
		w := lane.Waiting[0]
		o := e.obstacleTo(w)
		if o.waitingFor != "" && w.Seq < oldest {
			what, oldest = o.waitingFor, w.Seq
		}
		if end := e.endOf(o); end != 0 && (next == 0 || end < next) {
			next = end
		}
	}
	if e.settings.paused {
		what = "resume"
	}
	return what, next
}

func (e *Engine) statusJSON() string {
	account := e.queue.Account(e.session.Owner)
	var counts jsontext.Object
	for state, line := range account.ByState {
		counts.Int(queue.State(state).String(), int64(len(line)))
	}
	running, current := account.ByState[queue.Running], ""
	if len(running) > 0 {
		current = e.summary(new(jsontext.Object), running[0]).JSON()
	}
	waitingFor, next := e.waitingFor()
	return jsontext.Typed("QUEUE_STATUS").Raw("account", e.session.accountJSON()).Int("totalQueued", int64(len(account.All))).
		Raw("counts", counts.JSON()).Bool("isSyncing", len(running) > 0 || e.lanes.pacing).Raw("current", current).
		StrOrNull("waitingFor", waitingFor).IntOrNull("nextAttemptAt", next).StrOrNull("lastError", e.status.lastError).
		Bool("paused", e.settings.paused).Raw("pull", e.pullStatus()).JSON()
}

func (e *Engine) getStatus(m Message) *refusal {
	m.Reply.Send(e.statusJSON(), "")
	return nil
}

// announceStatus ends a Step. The status is looked at a moment after any Step, and told if it has changed.
func (e *Engine) announceStatus() {
	s := &e.status
	hold := e.busy && e.steady-s.eventsAt < statusEveryMs // finding the pages costs as much as telling them
	if s.due == never && e.backlog.loaded {
		s.due = e.steady + statusEveryMs
	} else if s.due <= e.steady {
		s.due, hold = never, false
		if json := e.statusJSON(); json != s.announced {
			s.announced, s.events = json, append(s.events, json)
		}
		if !s.syncRequested && e.hasSendableWork() {
			s.syncRequested, s.syncAskedAt = true, e.steady
			e.host.RequestSync()
		}
	}
	if !hold {
		e.sendEvents()
	}
}

func (e *Engine) sendEvents() {
	if s := &e.status; len(s.events) > 0 {
		e.host.Announce(s.events)
		s.events, s.eventsAt = nil, e.steady
	}
}
