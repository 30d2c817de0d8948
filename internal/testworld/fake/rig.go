package fake

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Rig is the engine's lowest parts on a fake disk, for testing one package at a time.
type Rig struct {
	host.Host // nil, so a call that the rig does not expect panics

	Clock    Clock
	Disk     *Disk
	Config   config.Config
	Loop     *loop.Loop
	Journal  *journal.Journal
	Delays   *retry.Delays
	Prober   *retry.Prober
	Accounts *account.Accounts
	Gate     *gate.Gate

	Load    journal.Load
	Commits int // begun
	// These are the test's to set. Refuse fails a commit, and EndStep runs before each chance to commit.
	Refuse  func([]queue.Op) error
	EndStep func()
	Serve   func(host.Request) *host.Answer
	Hook    func(hook host.Hook, argument string) (string, error)
}

// NewRig takes a config as JSON. A second rig on the same disk is the worker after a crash.
func NewRig(disk *Disk, configJSON string) *Rig {
	c, err := config.Parse(configJSON)
	if err != nil {
		panic(err)
	}
	r := &Rig{Disk: disk, Config: c, Refuse: func([]queue.Op) error { return nil }, EndStep: func() {}}
	store := &Store{Disk: disk, Clock: &r.Clock, Step: r.Step, CommitFate: func(ops []queue.Op) Fate {
		r.Commits++
		return Fate{WorkMs: 1, Err: r.Refuse(ops)}
	}}
	settings, ignore := config.NewSettings(c.Retry), func() {}
	r.Loop = loop.New(r)
	r.Journal = journal.New(store, r.Loop, r.Text, journal.Events{Failing: func(error) {}, Wiped: ignore, MakeRoom: func() []queue.Op { return nil }})
	r.Delays = retry.NewDelays(r.Loop, r.Journal, settings, func() float64 { return 0.5 }, ignore) // no jitter
	r.Accounts = account.New(&r.Config, r.Loop, r.Journal, r.Delays, account.Events{Switched: ignore, SignedOut: ignore, Changed: ignore, NewToken: ignore, Problem: func(string) {}})
	r.Prober = retry.NewProber(r.Loop, r.Journal, r.Delays, r.Accounts.Owner)
	r.Gate = gate.New(r.Loop, r.Journal, settings, r.Accounts, r.Delays)
	return r
}

// Open reads the disk. Whatever has a part in the checkpoint must have been made before.
func (r *Rig) Open() (stored *journal.Stored) {
	r.Do(func() {
		r.Journal.Open(10, func(s *journal.Stored, _ error) {
			stored = s
			r.Delays.Restore(&s.Notes)
			r.Accounts.Restore(&s.Notes)
			r.Gate.Restore(&s.Notes)
		})
	})
	return stored
}

// Step runs an input as the engine would.
func (r *Rig) Step(input func()) {
	r.Loop.ReadClock()
	r.Delays.WatchClock()
	input()
	r.Loop.RunTimers()
	r.EndStep()
	r.Journal.Commit(r.Load)
	r.Loop.SetAlarm(r.Journal.DueAt(), loop.Never)
}

// Do is Step, and then 100 ms for the disk and the server to answer.
func (r *Rig) Do(input func()) {
	r.Step(input)
	r.Clock.Run(100)
}

// Pass lets time go by, and ends with a step.
func (r *Rig) Pass(ms int64) {
	r.Clock.Run(ms)
	r.Step(func() {})
}

// Has reports whether the disk holds a row.
func (r *Rig) Has(table queue.Table, key string) bool {
	return len(r.Disk.Query(queue.One(table, key))) > 0
}

// SignIn sets a token for the named account.
func (r *Rig) SignIn(name string) {
	r.Do(func() {
		if err := r.Accounts.SetToken(protocol.SetToken{Token: "token-of-" + name, Account: name, HasToken: true, HasAccount: true}); err != nil {
			panic(err)
		}
	})
}

func (r *Rig) later(ms int64, input func()) { r.Clock.After(ms, func() { r.Step(input) }) }

func (r *Rig) Now() (wall, steady int64)    { return r.Clock.Wall(), r.Clock.Steady }
func (r *Rig) WakeIn(ms int64)              { r.later(ms, func() {}) }
func (r *Rig) Text(text string) queue.Chunk { return Chunk(text) }

func (r *Rig) Join(parts []queue.Bytes) queue.Bytes {
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(Text(part))
	}
	return Chunk(joined.String())
}

func (r *Rig) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	r.later(1, func() { done(r.Serve(request)) })
	return func() {}
}

func (r *Rig) Ask(hook host.Hook, argument string, _ int64, done func(string, error)) {
	r.later(1, func() { done(r.Hook(hook, argument)) })
}
