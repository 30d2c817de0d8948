package sim

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The price of a server that ignores keys: how many writes it applies twice, and how many the app is asked about.
// An app with the default config makes a POST every 0 to 4 seconds. Each way takes 10 to 50 ms, and the server 0 to 100.
const (
	writesEach = 100
	// shortestGapMs is the shortest outage, and the shortest time between two.
	shortestGapMs = 250
)

type weather struct {
	name string
	// These are shares of the attempts. Each strikes after the server has applied the write.
	lostAnswers, gatewayTimeouts, kills float64
	// The link is down, and then up, for a time from shortestGapMs to these.
	downMs, upMs int64
}

type bill struct{ writes, duplicates, unconfirmed, unseen, lost int }

type shop struct {
	weather
	dice
	faults dice // the link's, which draws the same outages whatever the engine does
	config config.Config
	clock  fake.Clock
	disk   fake.Disk
	worker *fake.Worker // nil until its engine is ready
	orders []*order

	down   bool
	drops  int
	probed int // the last drop that made a probe fail
}

// An order is a write, and its caller.
type order struct {
	shop               *shop
	number, effects    int
	id                 string
	answered, doubtful bool
	// unseen is set if its attempt failed in an outage that was over before any probe could fail.
	unseen bool
}

func (o *order) Present(done func(bool))                       { o.shop.worker.Later(1, func() { done(true) }) }
func (o *order) Answer(a *host.Answer)                         { o.answered, o.doubtful = true, a.Status != 201 }
func (o *order) Queued(id queue.ID, _, _ string, _ *host.Made) { o.answered, o.id = true, id.String() }
func (o *order) Refuse(string, string, bool)                   { o.answered = true }
func (o *order) Stored(queue.ID)                               {}
func (o *order) Heard(func())                                  {}

func (o *order) dispatch() {
	if w := o.shop.worker; w != nil {
		w.Step(func() {
			w.Engine.Catch(host.Incoming{
				Method: "POST", URL: appOrigin + "/api/orders", Page: "tab", Caller: o,
				Headers: queue.Headers("").With(numberHeader, strconv.Itoa(o.number)).With("authorization", "Bearer "+tokenMark),
				Read:    func(done func(queue.Bytes, error)) { done(fake.Body(strconv.Itoa(o.number)), nil) },
			})
		})
	}
}

// boot dispatches the unanswered fetches again, as Chromium does.
func (s *shop) boot() {
	w := fake.NewWorker(s.config, &s.clock, &s.disk, s.Rand, s)
	w.Store.CommitFate = func([]queue.Op) fake.Fate { return fake.Fate{WorkMs: 1 + s.upTo(4)} }
	w.Step(func() {
		w.Engine.Start(func(error) {
			s.clock.After(0, func() {
				s.worker = w
				for _, o := range s.orders {
					if !o.answered {
						o.dispatch()
					}
				}
			})
		})
	})
}

func (s *shop) kill() {
	if s.worker != nil {
		s.worker.Kill(true)
		s.worker = nil
		s.clock.After(20, s.boot)
	}
}

// Send fails a request as soon as the link is found down, on its way out or back.
func (s *shop) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	w, drops, wasDown := s.worker, s.drops, s.down
	cutOff := func() bool { return wasDown || s.drops != drops }
	answer := &host.Answer{Status: 201}
	number, err := strconv.Atoi(request.Headers.Get(numberHeader))
	isWrite := err == nil
	s.clock.After(10+s.upTo(40), func() {
		took := 10 + s.upTo(40)
		if isWrite && !cutOff() {
			s.orders[number].effects++
			switch took += s.upTo(100); {
			case s.chance(s.lostAnswers):
				answer = &host.Answer{Failure: host.NetworkFailure}
			case s.chance(s.gatewayTimeouts):
				answer.Status = 504
			case s.chance(s.kills):
				s.kill()
			}
		}
		w.Later(took, func() {
			if cutOff() {
				if answer = (&host.Answer{Failure: host.NetworkFailure}); isWrite {
					s.orders[number].unseen = !s.down && s.probed != s.drops
				} else {
					s.probed = s.drops
				}
			}
			done(answer)
		})
	})
	return func() {}
}

func (s *shop) Announce([]string)                                 {}
func (s *shop) AnyPage(done func(bool))                           { s.worker.Later(1, func() { done(true) }) }
func (s *shop) Ask(host.Hook, string, int64, func(string, error)) {}
func (s *shop) Log(string)                                        {}
func (s *shop) Warn(string)                                       {}

func (s *shop) order() {
	o := &order{shop: s, number: len(s.orders)}
	s.orders = append(s.orders, o)
	if o.dispatch(); len(s.orders) < writesEach {
		s.clock.After(s.faults.upTo(4000), s.order)
	}
}

func (s *shop) cycleLink() {
	gap := func(most int64) int64 { return shortestGapMs + s.faults.upTo(most-shortestGapMs) }
	s.clock.After(gap(s.upMs), func() {
		if len(s.orders) < writesEach {
			s.down, s.drops = true, s.drops+1
			s.clock.After(gap(s.downMs), func() {
				s.down = false
				s.cycleLink()
			})
		}
	})
}

func (s *shop) addTo(b *bill) {
	unconfirmed := map[string]bool{}
	for _, row := range s.disk.Rows(queue.Outcomes) {
		var outcome reply
		if json.Unmarshal([]byte(row.Text), &outcome) == nil && outcome.Reason == "unconfirmed" {
			unconfirmed[outcome.ID] = true
		}
	}
	for _, o := range s.orders {
		b.writes++
		b.duplicates += max(0, o.effects-1)
		if o.doubtful || unconfirmed[o.id] {
			if b.unconfirmed++; o.unseen {
				b.unseen++
			}
		} else if o.effects == 0 {
			b.lost++
		}
	}
}

// A write counts as unconfirmed if it fails for that reason, or its waiting caller gets the 504 or the network error.
// It is lost if it has had no effect, and is not unconfirmed. An outage may make a write unconfirmed only if it is over
// when its first error arrives, since that looks exactly like a lost answer.
func TestPrice(t *testing.T) {
	c, err := config.Parse(`{"routes":[{"prefix":"` + appOrigin + `/api/","sameOrigin":true}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range []weather{
		{name: "lost answers, 504s and kills, 2% of attempts each", lostAnswers: 0.02, gatewayTimeouts: 0.02, kills: 0.02},
		{name: "long outages: down for up to 10 min, up for up to 2 min", downMs: 600_000, upMs: 120_000},
		{name: "a flapping link: down and up for up to 3 s each", downMs: 3000, upMs: 3000},
	} {
		var b bill
		for seed := range max(*seeds/100, 10) {
			s := &shop{weather: w, config: c, dice: dice{rand.New(rand.NewPCG(seed, 0))}, faults: dice{rand.New(rand.NewPCG(seed, 1))}}
			s.boot()
			if s.order(); w.downMs > 0 {
				s.cycleLink()
			}
			s.clock.Run(3_600_000)
			s.addTo(&b)
		}
		per1000 := func(n int) float64 { return 1000 * float64(n) / float64(b.writes) }
		t.Logf("%s: for each 1,000 of %d writes, %.2f duplicates, %.2f unconfirmed (%.2f in an outage that no probe saw), %.2f lost", w.name, b.writes, per1000(b.duplicates), per1000(b.unconfirmed), per1000(b.unseen), per1000(b.lost))
		if b.lost > 0 || w.downMs > 0 && b.unconfirmed > b.unseen || w.downMs == 0 && b.duplicates > 0 {
			t.Errorf("%s: %+v", w.name, b)
		}
	}
}
