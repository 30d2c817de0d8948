package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const outageMs = 5 * 60_000

// A herd is real engines with the default retry policy, each in a worker that stays alive. The server
// answers 503, with no Retry-After, for five minutes, and then takes any load. Each client makes one
// write, at a random moment of the outage's first second. An answer takes 20 to 80 ms.
type herd struct {
	clock     fake.Clock
	random    *rand.Rand
	arrivals  map[int64]int // after the outage, by second
	delivered int
	lastMs    int64
}

type client struct {
	*herd
	worker *fake.Worker
}

func (c *client) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	answer := &host.Answer{Status: 503}
	if since := c.clock.Steady - outageMs; since >= 0 {
		answer.Status, c.lastMs = 201, since
		c.arrivals[since/1000]++
		if request.Method == "POST" {
			c.delivered++
		}
	}
	c.worker.Later(20+c.random.Int64N(61), func() { done(answer) })
	return func() {}
}

func (c *client) Announce([]string)                                 {}
func (c *client) AnyPage(func(bool))                                {}
func (c *client) Ask(host.Hook, string, int64, func(string, error)) {}
func (c *client) Warn(string)                                       {}
func (c *client) Log(string)                                        {}

func (h *herd) addClient(config config.Config) {
	c := &client{herd: h}
	c.worker = fake.NewWorker(config, &h.clock, new(fake.Disk), h.random, c)
	engine := c.worker.Engine
	c.worker.Step(func() { engine.Start(func(error) {}) })
	c.worker.Later(10+h.random.Int64N(1000), func() {
		engine.Handle(host.Message{
			Type: "ENQUEUE", URL: appOrigin + "/api/notes", Fields: `{"method":"POST","id":"` + queue.ID{1}.String() + `"}`,
			Reply: &fake.Reply{Done: func(string) {}},
		})
	})
}

func peakAfterOutage(t *testing.T, retry string) int {
	config, err := config.Parse(fmt.Sprintf(`{"routes":[{"prefix":"%s/api/","auth":"cookie"}],"retry":%s}`, appOrigin, retry))
	if err != nil {
		t.Fatal(err)
	}
	herdSize := int(min(max(*seeds/2, 1000), 10_000)) // a soak has the full 10,000
	h := &herd{random: rand.New(rand.NewPCG(1, 1)), arrivals: map[int64]int{}}
	for range herdSize {
		h.addClient(config)
	}
	h.clock.Run(2 * outageMs)
	if h.delivered != herdSize {
		t.Fatalf("%d of %d writes arrive", h.delivered, herdSize)
	}
	peak := slices.Max(slices.Collect(maps.Values(h.arrivals)))
	t.Logf("%d clients, jitter %v: at most %d requests in a second after the outage, and the last %d s after it", herdSize, config.Retry.Jitter, peak, h.lastMs/1000)
	return peak
}

func TestHerd(t *testing.T) {
	if with, without := peakAfterOutage(t, "{}"), peakAfterOutage(t, `{"jitter":0}`); with*10 > without {
		t.Errorf("jitter should cut the peak tenfold, and takes it from %d to %d", without, with)
	}
}
