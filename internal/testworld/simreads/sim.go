// Package simreads runs the engine under an app that reads and writes one collection, and checks every read against
// a model: the server's records, with the account's undelivered writes applied. A seed fixes the whole run.
package simreads

import (
	"fmt"
	"math/rand/v2"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const (
	prefix  = "https://app.test/api/"
	listURL = prefix + "notes"
	feedURL = prefix + "changes?since="
)

var accounts = []string{"ann", "bob"}

// A Promise is what a Violation breaks.
type Promise string

const (
	ReadsMatch  Promise = "a read matches the model"
	ShownOnce   Promise = "a record shows once"
	Private     Promise = "no account sees another's data"
	InOrder     Promise = "a record's writes arrive in order"
	CreatedOnce Promise = "a create happens once"
	SeenVersion Promise = "no write replaces a version that its user has not seen"
	NothingLost Promise = "the server ends with every write"
	Tidy        Promise = "an empty queue leaves no bases"
	Progress    Promise = "every call is answered, and the queue empties"
)

type Violation struct {
	Promise Promise
	Detail  string
}

func (v *Violation) Error() string { return string(v.Promise) + ": " + v.Detail }

// Options are for tracing a run, and for planting faults in it.
type Options struct {
	Trace func(line string)
	// Commit may change what the engine stores.
	Commit func([]queue.Op) []queue.Op
	// Shown may change the body that a read gives the app.
	Shown func(body string) string
	// Served may change the status that the server would give a request, before it has any effect.
	Served func(method string) (status int)
}

// A plan is what a seed's app, server and weather are like.
type plan struct {
	clientIDs, coalesce, ifMatch, honoursKeys, pulls bool
	switches, fillsQuota, hasRival                   bool
	kills, lostAnswers, refusals                     float64
	gapMs, diskMs, networkMs                         int64
}

type sim struct {
	Options
	plan
	*rand.Rand
	browser
	server

	config config.Config
	clock  fake.Clock
	disk   fake.Disk
	counts map[string]int

	records  []*record
	moment   int // orders what the app does and hears
	account  string
	signIns  int
	losses   int  // of what the engine keeps
	keptList bool // the engine must have the list, so that reading it cannot fail
}

// Run plays one seed, and adds to the counts.
func Run(seed uint64, options Options, counts map[string]int) (violation *Violation) {
	s := &sim{Options: options, Rand: rand.New(rand.NewPCG(seed, 13)), counts: counts}
	defer func() {
		if problem := recover(); problem != nil {
			var ok bool
			if violation, ok = problem.(*Violation); !ok {
				panic(fmt.Sprint("seed ", seed, ": ", problem))
			}
		}
	}()
	s.byKey = map[string]host.Answer{}
	s.drawPlan()
	s.signIn(accounts[0])
	for range 30 + s.IntN(50) {
		s.clock.Run(s.upTo(s.gapMs))
		s.act()
	}
	s.finish()
	return nil
}

func (s *sim) drawPlan() {
	s.plan = plan{
		clientIDs: s.chance(0.5), coalesce: s.chance(0.5), ifMatch: s.chance(0.5), honoursKeys: s.chance(0.5), pulls: s.chance(0.3),
		switches: s.chance(0.3), fillsQuota: s.chance(0.2), hasRival: s.chance(0.6),
		kills: pick(s, 0, 0.003, 0.02), lostAnswers: pick(s, 0, 0.05, 0.2), refusals: pick(s, 0, 0, 0.1),
		gapMs: pick[int64](s, 20, 200, 2000), diskMs: pick[int64](s, 1, 5, 30), networkMs: pick[int64](s, 5, 50, 400),
	}
	ids, pull := "server", ""
	if s.clientIDs {
		ids = "client"
	}
	if s.pulls {
		pull = fmt.Sprintf(`,"pull":{"intervalMs":3000,"collection":%q}`, listURL)
	}
	var err error
	s.config, err = config.Parse(fmt.Sprintf(`{"debug":%t,"routes":[{"prefix":%q,"sameOrigin":true,"coalesce":%t,"collections":[{"path":"notes","ids":%q}]}]%s}`,
		s.Trace != nil, prefix, s.coalesce, ids, pull))
	if err != nil {
		panic(err)
	}
	s.trace("%+v", s.plan)
}

// finish ends the bad weather, has each account settle its writes, and compares the server with the model.
func (s *sim) finish() {
	s.kills, s.lostAnswers, s.refusals, s.offline, s.unavailable, s.quotaFull = 0, 0, 0, false, false, false
	s.clock.Run(5000)
	for round := 0; len(s.calls) > 0 || len(s.disk.Rows(queue.Writes)) > 0; round++ {
		s.require(round < 100, Progress, "%d calls and these writes are left: %v", len(s.calls), s.disk.Rows(queue.Writes))
		if s.switches && s.account != "" {
			s.signIn(accounts[round%2])
			s.clock.Run(1000)
		}
		s.ask("WAKE", fields{"online": true}, func(*reply) {})
		s.ask("FLUSH_QUEUE", fields{}, func(*reply) {})
		s.repair()
		s.clock.Run(5000)
	}
	s.read(nil, func(*note, string) {})
	s.clock.Run(5000)
	s.require(len(s.disk.Rows(queue.Bases)) == 0, Tidy, "%v", s.disk.Rows(queue.Bases))
	for _, r := range s.records {
		s.require(r.endsAsWritten(), NothingLost, "%v", r)
	}
}

func (s *sim) now() int {
	s.moment++
	return s.moment
}

func (s *sim) chance(p float64) bool { return s.Float64() < p }
func (s *sim) upTo(ms int64) int64   { return s.Int64N(ms + 1) }

func pick[T any](s *sim, options ...T) T { return options[s.IntN(len(options))] }

func (s *sim) require(holds bool, promise Promise, format string, args ...any) {
	if !holds {
		panic(&Violation{promise, fmt.Sprintf(format, args...)})
	}
}

func (s *sim) trace(format string, args ...any) {
	if s.Trace != nil {
		s.Trace(fmt.Sprintf("%6d  ", s.clock.Steady) + fmt.Sprintf(format, args...))
	}
}
