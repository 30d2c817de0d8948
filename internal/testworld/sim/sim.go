// Package sim runs the real engine through a life that a seed draws: an app that writes, a server and a
// disk that fail, and kills between any two steps. Then the faults stop, and all must come right.
//
// The checker (the files named check_*) never looks inside the engine. It sees what callers, pages, the
// server and the disk see, and checks that against the nine promises.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// A Promise is what a Violation breaks.
type Promise string

const (
	Stored   Promise = "accepted means stored"
	OneOwner Promise = "one owner"
	Identity Promise = "one identity"
	InOrder  Promise = "in order"
	AsAuthor Promise = "as its author"

	Invisible     Promise = "invisible online"
	Evidence      Promise = "synced needs evidence"
	NoBlindRepeat Promise = "no blind repeat"
	NoSecret      Promise = "no stored secret"

	// Progress is all that is owed once the faults stop. A panic breaks it too.
	Progress Promise = "progress"
)

type Violation struct {
	Promise Promise
	Detail  string
}

func (v *Violation) Error() string { return string(v.Promise) + ": " + v.Detail }

type Options struct {
	Trace io.Writer

	// These stand between the engine and its world, to show that the checker notices a broken engine.
	Store func(queue.Store) queue.Store
	Host  func(host.Host) host.Host
	Catch func(*host.Incoming)
}

// Counts say how often things happened, by name.
type Counts map[string]int

// maxTicks is far more events than any seed needs. An engine that reaches it is spinning.
const maxTicks = 100_000

type sim struct {
	Options
	plan
	dice
	counts Counts
	tick   int // counts the clock's events, and orders all that the checker remembers

	clock fake.Clock
	disk  fake.Disk
	browser
	session
	network
	server
	checker
}

// Run plays one seed, adds to counts, and returns the first violation, or nil.
func Run(seed uint64, options Options, counts Counts) (violation *Violation) {
	s := &sim{Options: options, dice: dice{rand.New(rand.NewPCG(seed, 0))}, counts: counts}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Violation:
			violation = cause
		default:
			violation = &Violation{Progress, fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())}
		}
	}()
	s.drawPlan()
	s.server, s.checker, s.disk.Synced = newServer(), newChecker(), s.sawCommit
	s.openApp()
	s.act(s.actions)
	s.runUntil(func() bool { return s.healed })
	s.finish()
	return nil
}

func (s *sim) runUntil(done func() bool) {
	for !done() && s.clock.Tick() {
		s.tick++
		s.require(s.tick < maxTicks, Progress, "the engine does not come to rest")
	}
}

// require ends the run unless ok.
func (s *sim) require(ok bool, promise Promise, format string, args ...any) {
	if !ok {
		panic(&Violation{promise, fmt.Sprintf(format, args...)})
	}
}

func (s *sim) trace(format string, args ...any) {
	if s.Trace != nil {
		fmt.Fprintf(s.Trace, "%8d  %s\n", s.clock.Steady, fmt.Sprintf(format, args...))
	}
}

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

// upTo is from 0 to most.
func (d dice) upTo(most int64) int64 { return d.Int64N(most + 1) }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }
