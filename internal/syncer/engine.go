// Package syncer is the engine: it takes writes in, sends them in their turn, and settles what each
// attempt came to.
//
// It is a state machine with no goroutines and no I/O of its own. Every input, and every callback of
// its Host and Store, runs inside Step. Memory changes first and the journal follows; nothing is sent,
// and nobody is told, until the journal has caught up with what that relies on.
//
// A write passes through intake.go, dispatch.go, attempt.go, verdict.go and settle.go.
package syncer

import (
	"math"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const never = math.MaxInt64

type Engine struct {
	config Config
	host   Host
	store  queue.Store
	queue  *queue.Queue

	now, steady int64 // as of this Step
	timers      []timer
	wakeAt      int64 // the steady time that the Host is to call at

	head      head
	session   session
	settings  settings
	journal   journal
	backlog   backlog
	callers   callers
	orphans   orphans
	ownTokens keptTokens
	holds     holds
	lanes     lanes
	bodies    bodyCache
	receipts  receipts
	tokens    tokens
	pull      puller
	dropped   droppedUploads
	status    status

	allowsCookies map[*Route]bool

	lastTexts [6]string // see intern

	reading       queue.List // caught, and waiting for their bodies
	watchingReads bool
	behindTwins   []behindTwin

	// jobs counts the work under way that no Running write or commit stands for.
	jobs int
	busy bool
}

type timer struct {
	at  int64 // steady
	run func()
}

// New makes an engine that does nothing until Start.
func New(config Config, host Host, store queue.Store) *Engine {
	return &Engine{
		config:        config,
		host:          host,
		store:         store,
		queue:         queue.New(),
		wakeAt:        never,
		allowsCookies: map[*Route]bool{},
		journal:       journal{dueAt: never},
		callers:       callers{of: map[*queue.Write][]caller{}, deadline: never},
		holds:         holds{all: map[holdName]hold{}, due: never, offset: math.MinInt64},
		lanes:         lanes{armedBy: map[*queue.Write]int64{}, forced: map[int64]bool{}},
		bodies:        bodyCache{chunks: map[string]*cachedChunk{}},
		receipts:      receipts{unsaved: map[queue.ID]*queue.Write{}, inUse: map[queue.ID]bool{}},
		ownTokens:     keptTokens{users: map[int64]int{}, changed: true},
		pull:          puller{feeds: map[int64]*feed{}},
		status:        status{failed: map[int64]bool{}, due: never},
	}
}

// Step runs one input, and then all that has become possible. It must not be called from within itself.
func (e *Engine) Step(input func()) {
	e.now, e.steady = e.host.Now()
	e.watchClock()
	input()
	e.runTimers()
	if e.backlog.opened {
		e.advance()
	}
}

func (e *Engine) advance() {
	e.endDueHolds()
	if e.backlog.loaded {
		e.resumeBehindTwins()
		e.applyHandovers()
		e.eraseUnusedTokens()
		e.expireOldWrites()
		e.dispatch()
		e.askToDropUploads()
		e.pullIfDue()
		e.refreshIfWanted()
		e.trimReserve()
	}
	e.reviewCallers()
	e.sendLookups()
	e.commit()
	e.forewarnCaller()

	busy := e.jobs > 0 || e.lanes.running > 0 || e.journal.busy() || e.lanes.pacing
	if !busy && e.backlog.loaded {
		e.tokens.verifiedFor = 0 // the pass is over
		e.completeSync()
		busy = e.pruneIfDue()
	}
	if busy != e.busy {
		e.busy = busy
		e.host.SetBusy(busy)
	}
	e.announceStatus()
	e.setWake()
}

// after runs a function in a later Step.
func (e *Engine) after(ms int64, run func()) {
	e.timers = append(e.timers, timer{e.steady + max(ms, 1), run})
}

func (e *Engine) runTimers() {
	for i := 0; i < len(e.timers); {
		if t := e.timers[i]; t.at <= e.steady {
			e.timers = append(e.timers[:i], e.timers[i+1:]...)
			t.run()
		} else {
			i++
		}
	}
}

func (e *Engine) setWake() {
	at := min(e.callers.deadline, e.status.due, e.journal.dueAt)
	for _, t := range e.timers {
		at = min(at, t.at)
	}
	due := e.holds.due
	if e.backlog.loaded {
		due = min(due, e.backlog.nextExpiry)
	}
	if due != never {
		at = min(at, e.steady+due-e.now)
	}
	if e.wakeAt <= e.steady {
		e.wakeAt = never
	}
	// An alarm that is no longer needed is put off, since a Step for nothing costs more than that.
	if at != e.wakeAt && at != never {
		e.wakeAt = at
		e.host.WakeIn(max(at-e.steady, 0))
	}
}

// Alarm is the input for the Step that Host.WakeIn asked for.
func (e *Engine) Alarm() { e.wakeAt = never }

// read asks the store until it answers: an error is never taken for an empty table.
func (e *Engine) read(queries []queue.Query, done func([][]queue.Row)) {
	e.jobs++
	e.store.Read(queries, func(rows [][]queue.Row, err error) {
		e.jobs--
		if err == nil {
			done(rows)
			return
		}
		e.storageTrouble(err)
		e.after(storageRetryMs, func() { e.read(queries, done) })
	})
}

// intern lets a run of writes with the same headers, lane or page share one copy of the text.
func (e *Engine) intern(w *queue.Write) {
	for i, text := range [...]*string{&w.Method, (*string)(&w.Headers), &w.Options, &w.Lane, &w.Page, &w.Kind} {
		if *text == e.lastTexts[i] {
			*text = e.lastTexts[i]
		}
		e.lastTexts[i] = *text
	}
}

func (e *Engine) log(w *queue.Write, step string) {
	if e.config.Debug {
		e.host.Log(w.Method + " " + w.URL + " (" + w.ID.String() + "): " + step)
	}
}
