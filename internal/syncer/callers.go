package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

// Why a caller gets 202.
const (
	offline     = "offline"
	noToken     = "no-token"
	authFailed  = "auth-failed"
	serverError = "server-error"
	waiting     = "waiting"
)

const (
	// shortBacklog is the most that a caller waits to see loaded.
	shortBacklog = 500
)

// callers are those who still wait for a write's real answer. A write that has none is queued: the
// outbox owes the app an outcome for it.
type callers struct {
	of        map[*queue.Write][]caller
	waiting   queue.List // the keys of that map
	deadline  int64      // steady; no caller's is earlier
	answering queue.List // released, but the route's queuedResponse is still at work
	unheard   []func()   // attempts that wait to end until such a hook has
	recheck   bool       // something has come to stand in the way

	recent [64]int64 // the prints of writes that were answered lately
}

type caller struct {
	Caller
	deadline int64 // steady
}

func (e *Engine) addCaller(w *queue.Write, c Caller, patienceMs int64) {
	e.wait(w, caller{c, e.steady + patienceMs})
}

func (e *Engine) wait(w *queue.Write, c caller) {
	cs := &e.callers
	cs.of[w], cs.waiting = append(cs.of[w], c), cs.waiting.With(w)
}

// join makes one more caller of a write that is already there.
func (e *Engine) join(w *queue.Write, c caller) {
	if len(e.callers.of[w]) == 0 {
		e.tellQueued(w, c, waiting)
		return
	}
	e.wait(w, c)
	e.review(w)
}

func (e *Engine) takeCallers(w *queue.Write) []caller {
	cs := &e.callers
	taken := cs.of[w]
	if taken != nil {
		delete(cs.of, w)
		cs.waiting = cs.waiting.Without(w)
		e.noteAnswered(w)
	}
	return taken
}

// noteAnswered takes a write off head.Unanswered. Until that is on disk, a kill would make the same
// request, made again on purpose, look like a second dispatch. So for an app that repeats itself it
// does not wait.
func (e *Engine) noteAnswered(w *queue.Write) {
	if w.Page == "" {
		return
	}
	recent := &e.callers.recent[w.Fingerprint%int64(len(e.callers.recent))]
	e.journal.wanted, e.journal.urgent = true, e.journal.urgent || *recent == w.Fingerprint
	*recent = w.Fingerprint
}

// release gives 202 to those who wait for w, or for a write merged into it.
func (e *Engine) release(w *queue.Write, reason string) {
	if len(e.callers.of[w]) == 0 {
		return
	}
	for _, member := range e.queue.Group(w) {
		for _, c := range e.takeCallers(member) {
			e.tellQueued(member, c, reason)
		}
	}
	e.log(w, "queued: "+reason)
	e.callers.recheck = true
}

func (e *Engine) tellQueued(w *queue.Write, c caller, reason string) {
	if route := e.route(w); route == nil || !route.QueuedHook || w.Page == "" {
		c.Queued(w.ID, reason, "")
		return
	}
	// Until the hook has made the answer, the fetch is unanswered, and its write must stay to be joined.
	cs := &e.callers
	if e.known(w.ID) == w { // an orphan is a copy, and its fetch is not dispatched a third time
		cs.answering = cs.answering.With(w)
	}
	e.jobs++
	c.Queued(w.ID, reason, e.listed(w).JSON())
	c.Heard(func() {
		e.jobs--
		cs.answering = cs.answering.Without(w)
		e.noteAnswered(w)
		unheard := cs.unheard
		cs.unheard = nil
		for _, retry := range unheard {
			retry()
		}
	})
}

// onceHeard waits until no queuedResponse hook is at work for w, or for a write merged into it.
func (e *Engine) onceHeard(w *queue.Write, run func()) {
	for _, other := range e.callers.answering {
		if e.queue.Survivor(other) == w {
			e.callers.unheard = append(e.callers.unheard, func() { e.onceHeard(w, run) })
			return
		}
	}
	run()
}

func (e *Engine) reviewCallers() {
	cs := &e.callers
	if !cs.recheck && cs.deadline > e.steady {
		return
	}
	cs.deadline = never
	for _, w := range cs.waiting.Copy() {
		e.review(w)
	}
	cs.recheck = false // what was released can only have held up later writes, and those have been seen
}

// review releases a stored write's callers if their answer is not to be expected in time.
func (e *Engine) review(w *queue.Write) {
	cs := &e.callers
	if w.State == queue.Storing || len(cs.of[w]) == 0 {
		return
	}
	deadline := int64(never)
	for _, c := range cs.of[w] {
		deadline = min(deadline, c.deadline)
	}
	w = e.queue.Survivor(w)
	reason := e.whyQueued(w)
	if reason == "" && deadline <= e.steady {
		reason = waiting
	}
	if reason != "" {
		e.release(w, reason)
	} else {
		cs.deadline = min(cs.deadline, deadline)
	}
}

// forewarnCaller lets a lone write's 202 be made during its commit. In a burst there is no such idle time.
func (e *Engine) forewarnCaller() {
	if len(e.callers.waiting) != 1 || !e.journal.inFlight {
		return
	}
	if w := e.callers.waiting[0]; w.State == queue.Storing {
		if reason := e.whyQueued(w); reason != "" {
			e.callers.of[w][0].Expect(w.ID, reason)
		}
	}
}

// whyQueued is empty while w is on its way.
func (e *Engine) whyQueued(w *queue.Write) string {
	if w.State == queue.Running {
		return ""
	}
	if reason := e.obstacleTo(w).reason; reason != "" {
		return reason
	}
	if lane := e.queue.Account(w.Owner).Lane(w.Lane); lane != nil && lane.Running == nil && lane.Waiting[0].Seq < w.Seq {
		if reason := e.obstacleTo(lane.Waiting[0]).reason; reason != "" {
			return reason
		}
	}
	// A block behind a write whose own caller still waits will be over as soon as that one is answered.
	blocked := w.State == queue.Blocked && (len(w.Parents) > 0 || len(e.callers.of[w.Blocker()]) == 0)
	if blocked || !e.backlog.loaded && e.backlog.stored > shortBacklog {
		return waiting
	}
	return ""
}

// ifCallersStay says whether the real answer to w would reach all who made it. If not, they get 202.
func (e *Engine) ifCallersStay(w *queue.Write, done func(stay bool)) {
	var all []caller
	if len(e.callers.of[w]) > 0 {
		for _, member := range e.queue.Group(w) {
			all = append(all, e.callers.of[member]...)
		}
	}
	var ask func(present bool)
	ask = func(present bool) {
		if present && len(all) > 0 {
			next := all[0]
			all = all[1:]
			next.Present(ask)
			return
		}
		if !present {
			e.release(w, waiting)
		}
		e.onceHeard(w, func() { done(len(e.callers.of[w]) > 0) })
	}
	ask(true)
}
