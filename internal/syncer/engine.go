// Package syncer is the engine: it takes writes in, sends them in their turn, and settles what each attempt
// came to. It alone changes the queue. All else is owned by the packages under internal/engine.
//
// It is a state machine with no goroutines and no I/O of its own. Every input, and every callback of its host
// and its store, runs inside Step. Memory changes first and the journal follows. Nothing is sent, and nobody is
// told, until the journal has stored what that relies on.
//
// A write passes through intake.go, link.go, dispatch.go, attempt.go, and settle.go or backoff.go.
package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/pull"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/redispatch"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/report"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/tus"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

type Engine struct {
	*parts
	busy bool // as the host was last told
}

// parts are what the engine is made of. Each stage of a write's life is a type that embeds them.
type parts struct {
	config   *config.Config
	settings *config.Settings
	router   config.Router
	host     host.Host
	loop     *loop.Loop
	queue    *queue.Queue

	journal    *journal.Journal
	bodies     *body.Store
	receipts   *receipt.Receipts
	accounts   *account.Accounts
	delays     *retry.Delays
	prober     *retry.Prober
	gate       *gate.Gate
	callers    *callers.Callers
	redispatch *redispatch.Matcher
	outcomes   *report.Outcomes
	reporter   *report.Reporter
	stats      *report.Stats
	reader     *reader.Reader
	puller     *pull.Puller
	cleanup    *tus.Cleanup

	backlog   *backlog
	intake    *intake
	linker    *linker
	merger    *merger
	canceller *canceller
	sender    *sender
	watchdog  *watchdog
	settler   *settler
	ageing    *ageing
	handovers *handovers
	status    *status
}

// New makes an engine that does nothing until Start.
func New(c config.Config, h host.Host, store queue.Store) *Engine {
	c.BindMatches(h.Matches)
	p := &parts{
		config: &c, settings: config.NewSettings(c.Retry), router: config.Router{Routes: c.Routes, Match: h.RouteOf},
		host: h, loop: loop.New(h), queue: queue.New(),
	}
	p.backlog, p.intake, p.linker, p.merger = &backlog{parts: p}, &intake{parts: p}, &linker{p}, &merger{p}
	p.sender, p.settler, p.handovers, p.status = &sender{parts: p}, &settler{parts: p}, &handovers{parts: p}, &status{parts: p}

	p.journal = journal.New(store, p.loop, h.Text, journal.Events{
		Failing: p.storageFailing, Wiped: p.storageWiped, MakeRoom: func() []queue.Op { return p.reader.Kept().Clear() },
	})
	p.ageing, p.watchdog, p.canceller = newAgeing(p), &watchdog{parts: p}, &canceller{parts: p}
	p.bodies = body.NewStore(p.journal, h)
	p.receipts = receipt.New(p.loop, p.journal)
	p.outcomes, p.stats = report.NewOutcomes(p.loop, p.journal), report.NewStats(p.journal)
	p.reporter = report.NewReporter(p.loop, p.journal, p.outcomes, h.Announce)
	p.redispatch = redispatch.New(p.loop, p.journal, p.bodies, func() []queue.List {
		return []queue.List{p.callers.InHook(), p.callers.Waiting()}
	})
	p.callers = callers.New(p.loop, p.queue, callers.Rules{
		WhyQueued: p.sender.whyQueued, MayWaitLonger: p.sender.mayWaitLonger, HookInput: p.queuedHookInput, Answered: p.answered,
		MakeAnswer: func(w *queue.Write, done func(*host.Made)) {
			p.backlog.whenLoaded(func() { p.orderBatch(w, func() { p.reader.AnswerQueued(w, done) }) })
		},
		Released: func(w *queue.Write, reason string) { p.log(w, "queued: "+reason) },
	})
	p.delays = retry.NewDelays(p.loop, p.journal, p.settings, h.Random, p.callers.Recheck)
	p.prober = retry.NewProber(p.loop, p.journal, p.delays, func() int64 { return p.accounts.Owner() })
	p.accounts = account.New(p.config, p.loop, p.journal, p.delays, account.Events{
		Switched: p.accountSwitched, Changed: p.callers.Recheck, NewToken: p.settler.tokenArrived, Problem: p.reporter.SetLastError,
		SignedOut: func() { p.reader.Kept().Erase() },
	})
	p.gate = gate.New(p.loop, p.journal, p.settings, p.accounts, p.delays)
	p.reader = reader.New(reader.Needs{
		Host: h, Router: p.router, Loop: p.loop, Journal: p.journal, Queue: p.queue, Bodies: p.bodies,
		Receipts: p.receipts, Accounts: p.accounts, Gate: p.gate, Prober: p.prober, HookInput: p.hookInput,
	})
	p.puller = pull.New(pull.Needs{
		Config: p.config, Router: p.router, Loop: p.loop, Journal: p.journal, Delays: p.delays,
		Prober: p.prober, Accounts: p.accounts, Gate: p.gate, Outcomes: p.outcomes, Reporter: p.reporter, Reader: p.reader,
	})
	p.cleanup = tus.NewCleanup(tus.Needs{
		Router: p.router, Loop: p.loop, Journal: p.journal, Delays: p.delays, Prober: p.prober, Accounts: p.accounts, Gate: p.gate,
	})
	return &Engine{parts: p}
}

// Step runs one input, and then all that has become possible. It must not be called from within itself.
func (e *Engine) Step(input func()) {
	e.loop.ReadClock()
	e.delays.WatchClock()
	input()
	e.loop.RunTimers()
	if e.backlog.opened {
		e.advance()
	}
}

// Start opens the outbox. Other inputs may follow once ready has been called with nil.
func (e *Engine) Start(ready func(error)) { e.backlog.open(ready) }

// Catch takes on a request.
func (e *Engine) Catch(in host.Incoming) { e.intake.catch(in) }

// Read answers a GET of a collection.
func (e *Engine) Read(in host.Read) { e.backlog.whenLoaded(func() { e.reader.Read(in) }) }

// Handle answers a page's message.
func (e *Engine) Handle(m host.Message) { commands{e.parts}.handle(m) }

// Sync is a Background Sync event. It calls done when nothing more can be sent now.
func (e *Engine) Sync(lastChance bool, done func(workRemains bool)) {
	e.status.backgroundSync(lastChance, done)
}

// Alarm is the input for the step that host.WakeIn asked for.
func (e *Engine) Alarm() { e.loop.AlarmRang() }

func (e *Engine) advance() {
	e.delays.EndDue()
	loaded := e.backlog.loaded
	if loaded {
		e.startWork()
	}
	e.callers.ReviewAll()
	e.reader.Resume()
	e.receipts.SendLookups()
	e.journal.Commit(e.load())

	busy := e.loop.Busy() || e.journal.Busy() || e.sender.isPacing()
	if !busy && loaded {
		e.accounts.EndPass()
		e.status.syncComplete()
		busy = e.ageing.pruneIfDue()
	}
	if busy != e.busy {
		e.busy = busy
		e.host.SetBusy(busy)
	}
	e.status.endStep(busy)
	e.loop.SetAlarm(min(e.callers.Deadline(), e.reporter.StatusAt(), e.journal.DueAt()), min(e.delays.NextEnd(), e.ageing.dueAt()))
}

func (e *Engine) startWork() {
	e.sender.afterAttempts.Resume()
	e.intake.repeats.Resume()
	e.handovers.carryOut()
	e.intake.repeats.Resume() // each of the two may have waited for the other
	e.settler.retryWithNewToken()
	e.ageing.expireOldWrites()
	e.canceller.run()
	wantsToken := e.sender.dispatch()
	e.cleanup.AskIfDue()
	if e.puller.PullIfDue(e.sender.isPushing()) || wantsToken {
		e.accounts.Refresh()
	}
	e.journal.TrimReserve(e.load())
}

func (e *Engine) load() journal.Load {
	writes := e.backlog.count()
	return journal.Load{
		Writes: writes, Queued: writes - int64(len(e.callers.Waiting())), SmallBytes: e.queue.SmallBytes, Sending: e.sender.isSending(),
		Windowed: e.sender.isWindowed(),
	}
}

func (p *parts) storageFailing(err error) {
	p.reporter.SetLastError("The outbox's storage failed, and is being tried again: " + err.Error())
	p.callers.Recheck()
}

// storageWiped stores again what is still true. Writes that have lost their bodies fail when their turn comes.
func (p *parts) storageWiped() {
	p.puller.Wiped()
	p.reader.Kept().Erase()
	p.accounts.SaveAll()
	p.gate.SaveSettings()
}

func (p *parts) accountSwitched() {
	p.reporter.SwitchTo(p.accounts.Owner())
	p.puller.AccountSwitched()
	p.reader.AccountSwitched()
	p.ageing.rescan()
}

func (p *parts) answered(w *queue.Write) {
	p.redispatch.Answered(w)
	if !p.callers.Waits(w) {
		p.queue.SetQueued(w)
	}
}

// writes are those of the signed-in account.
func (p *parts) writes() *queue.Account { return p.queue.Account(p.accounts.Owner()) }

func (p *parts) obstacleTo(w *queue.Write) gate.Obstacle {
	if edit := p.sender.editBefore(w); edit != nil {
		o := p.obstacleTo(edit)
		o.Stands = true
		return o
	}
	return p.gate.ForWrite(w, p.router.Of(w))
}

func (p *parts) listed(w *queue.Write) *jsontext.Object {
	if w.State == queue.Queued && w.Details().Reason != "" {
		return protocol.Listed(w, p.obstacleTo(w).Until)
	}
	return protocol.Listed(w, 0)
}

func (p *parts) hookInput(w *queue.Write, route *config.Route) string {
	return protocol.HookInput(w, p.listed(w), p.accounts.NameOf(w.Owner), route.TimeoutMs)
}

func (p *parts) queuedHookInput(w *queue.Write) string {
	if route := p.router.Of(w); route != nil && route.QueuedHook && w.WasCaught() {
		return p.hookInput(w, route)
	}
	return ""
}

// lock makes a write's lane wait for it while something is found out, until the function that it returns is called.
func (p *parts) lock(w *queue.Write) (unlock func()) {
	job := p.loop.Begin()
	p.queue.SetLocked(w, true)
	return func() {
		job.End()
		p.queue.SetLocked(w, false)
	}
}

func (p *parts) log(w *queue.Write, step string) {
	if p.config.Debug {
		p.host.Log(w.Method + " " + w.URL + " (" + w.ID.String() + "): " + step)
	}
}
