// Package callers keeps those who still wait for a write's real answer. A write that has none is queued: the
// outbox owes the app an outcome for it. The package reads the queue, to find merged writes, and never changes it.
package callers

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Caller stops waiting at its deadline, and gets 202.
type Caller struct {
	host.Caller
	Deadline int64 // steady
}

// Rules are the engine's part in releasing callers.
type Rules struct {
	// WhyQueued gives the reason for a 202, or nothing while the write is on its way.
	WhyQueued func(*queue.Write) string
	// MayWaitLonger is asked at a caller's deadline, and each second after it.
	MayWaitLonger func(*queue.Write) bool
	// HookInput is empty unless the write's route has a queuedResponse hook.
	HookInput func(*queue.Write) string
	// MakeAnswer is for a write to a collection. It gives nil for a plain 202.
	MakeAnswer func(w *queue.Write, done func(*host.Made))
	// Released is called when a write's callers have been given 202.
	Released func(w *queue.Write, reason string)
	// Answered is called when a write no longer counts among the Unanswered.
	Answered func(*queue.Write)
}

type Callers struct {
	loop  *loop.Loop
	queue *queue.Queue
	rules Rules

	of       map[*queue.Write][]Caller
	waiting  queue.List // the keys of that map
	deadline int64      // steady; no caller's is earlier
	recheck  bool

	inHook     queue.List // released, but their answer is still being made
	afterHooks []func()
}

func New(l *loop.Loop, q *queue.Queue, rules Rules) *Callers {
	return &Callers{loop: l, queue: q, rules: rules, of: map[*queue.Write][]Caller{}, deadline: loop.Never}
}

// Of lists those who wait for a write.
func (cs *Callers) Of(w *queue.Write) []Caller { return cs.of[w] }

func (cs *Callers) Waits(w *queue.Write) bool { return len(cs.of[w]) > 0 }

// Waiting lists the writes that have callers. The list is good until one is added or taken.
func (cs *Callers) Waiting() queue.List { return cs.waiting }

// InHook lists the writes whose answer is being made, by the route's queuedResponse or for a collection.
func (cs *Callers) InHook() queue.List { return cs.inHook }

func (cs *Callers) Add(w *queue.Write, c Caller) {
	cs.of[w], cs.waiting = append(cs.of[w], c), cs.waiting.With(w)
}

// Join makes one more caller of a write that is already there.
func (cs *Callers) Join(w *queue.Write, c Caller) {
	if !cs.Waits(w) {
		cs.tellQueued(w, w, c, protocol.Waiting)
		return
	}
	cs.Add(w, c)
	cs.Review(w)
}

// Take removes a write's callers, for the engine to answer.
func (cs *Callers) Take(w *queue.Write) []Caller {
	taken := cs.of[w]
	if taken != nil {
		delete(cs.of, w)
		cs.waiting = cs.waiting.Without(w)
		cs.rules.Answered(w)
	}
	return taken
}

// TakeGroup is Take for a write and those merged into it.
func (cs *Callers) TakeGroup(w *queue.Write) (all []Caller) {
	for _, member := range cs.queue.Group(w) {
		all = append(all, cs.Take(member)...)
	}
	return all
}

// Release gives 202 to those who wait for w, or for a write merged into it.
func (cs *Callers) Release(w *queue.Write, reason string) {
	if !cs.Waits(w) {
		return
	}
	for _, member := range cs.queue.Group(w) {
		for _, c := range cs.Take(member) {
			cs.tellQueued(member, member, c, reason)
		}
	}
	cs.rules.Released(w, reason)
	cs.recheck = true
}

// TellQueuedAs gives 202 to the caller of a write that was withdrawn, with the id of the stored write that it repeats.
func (cs *Callers) TellQueuedAs(withdrawn, stored *queue.Write, c Caller) {
	cs.tellQueued(withdrawn, stored, c, protocol.Waiting)
}

func (cs *Callers) tellQueued(w, shown *queue.Write, c Caller, reason string) {
	input := cs.rules.HookInput(shown)
	if input == "" && !w.ChangesRecords() {
		c.Queued(shown.ID, reason, "", nil)
		return
	}
	// Until the answer is made, the fetch is unanswered, so the write must stay for a second dispatch to find.
	cs.inHook = cs.inHook.With(w)
	job := cs.loop.Begin()
	tell := func(made *host.Made) {
		c.Queued(shown.ID, reason, input, made)
		c.Heard(func() {
			job.End()
			cs.leaveHook(w)
		})
	}
	if w.ChangesRecords() {
		cs.rules.MakeAnswer(shown, tell)
	} else {
		tell(nil)
	}
}

func (cs *Callers) leaveHook(w *queue.Write) {
	cs.inHook = cs.inHook.Without(w)
	cs.rules.Answered(w)
	waiting := cs.afterHooks
	cs.afterHooks = nil
	for _, run := range waiting {
		run()
	}
}

// afterHook waits until no queuedResponse hook is at work for w, or for a write merged into it.
func (cs *Callers) afterHook(w *queue.Write, run func()) {
	if slices.ContainsFunc(cs.inHook, func(other *queue.Write) bool { return cs.queue.Survivor(other) == w }) {
		cs.afterHooks = append(cs.afterHooks, func() { cs.afterHook(w, run) })
	} else {
		run()
	}
}

// Recheck says that something may have come to stand in the way of any write.
func (cs *Callers) Recheck() { cs.recheck = true }

// Deadline is the steady time at which ReviewAll must next be called.
func (cs *Callers) Deadline() int64 { return cs.deadline }

// ReviewAll reviews every write, if there is cause to.
func (cs *Callers) ReviewAll() {
	if !cs.recheck && cs.deadline > cs.loop.Steady() {
		return
	}
	cs.deadline = loop.Never
	for _, w := range cs.waiting.Copy() {
		cs.Review(w)
	}
	cs.recheck = false // a write that was released can only hold up later ones, and those have been reviewed
}

// Review releases a stored write's callers if their answer is not to be expected in time.
func (cs *Callers) Review(w *queue.Write) {
	if w.State == queue.Storing || !cs.Waits(w) {
		return
	}
	deadline := int64(loop.Never)
	for _, c := range cs.of[w] {
		deadline = min(deadline, c.Deadline)
	}
	w = cs.queue.Survivor(w)
	reason := cs.rules.WhyQueued(w)
	switch now := cs.loop.Steady(); {
	case reason != "" || deadline > now:
	case cs.rules.MayWaitLonger(w):
		deadline = now + 1000
	default:
		reason = protocol.Waiting
	}
	if reason != "" {
		cs.Release(w, reason)
	} else {
		cs.deadline = min(cs.deadline, deadline)
	}
}

// CheckPresent says whether the real answer to w would reach all who made it. If not, they get 202.
func (cs *Callers) CheckPresent(w *queue.Write, done func(present bool)) {
	var all []Caller
	if cs.Waits(w) {
		for _, member := range cs.queue.Group(w) {
			all = append(all, cs.of[member]...)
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
			cs.Release(w, protocol.Waiting)
		}
		cs.afterHook(w, func() { done(cs.Waits(w)) })
	}
	ask(true)
}
