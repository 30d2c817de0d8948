package retry_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func left(r *fake.Rig, s retry.Subject) int64 {
	if delay, running := r.Delays.Get(s); running {
		return delay.Until - r.Loop.Now()
	}
	return 0
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int64]int64{1: 100, 2: 200, 3: 400, 4: 500, 1000: 500} {
		r := fake.NewRig(new(fake.Disk), `{"retry":{"baseDelayMs":100,"maxDelayMs":500}}`)
		r.Step(func() { r.Delays.BackOff(retry.FailedPull, failures, false) })
		if got := left(r, retry.FailedPull); got != want {
			t.Errorf("%d failures give %d ms, want %d", failures, got, want)
		}
	}
}

func TestWhatEndsADelay(t *testing.T) {
	// A backoff after a network error, one after a server error, and a Retry-After.
	subjects := [3]retry.Subject{retry.Write(&queue.Write{Seq: 1}), retry.Write(&queue.Write{Seq: 2}), retry.Origin("https://api.test/", 1)}
	for name, c := range map[string]struct {
		event func(*fake.Rig)
		want  [3]int64
	}{
		"online":         {func(r *fake.Rig) { r.Delays.Online() }, [3]int64{0, 900, 900}},
		"flush":          {func(r *fake.Rig) { r.Delays.Flush() }, [3]int64{0, 0, 900}},
		"clock set back": {func(r *fake.Rig) { r.Clock.Skew = -3_600_000 }, [3]int64{900, 900, 900}},
	} {
		r := fake.NewRig(new(fake.Disk), "{}")
		r.Step(func() {
			for i, s := range subjects {
				r.Delays.Start(s, 1000, i == 0)
			}
			c.event(r)
		})
		r.Pass(100)
		for i, s := range subjects {
			if got := left(r, s); got != c.want[i] {
				t.Errorf("%s: delay %d has %d ms left, want %d", name, i, got, c.want[i])
			}
		}
	}
}
