package callers_test

import (
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

type page struct {
	host.Caller
	gone    bool
	reasons []string
}

func (p *page) Queued(_ queue.ID, reason, _ string, _ *host.Made) {
	p.reasons = append(p.reasons, reason)
}
func (p *page) Present(done func(bool)) { done(!p.gone) }

func TestCallersOfMergedWritesAreReleasedTogether(t *testing.T) {
	for name, c := range map[string]struct {
		obstacle   string
		elapsed    int64
		gone, slow bool
		want       []string
	}{
		"on its way":      {elapsed: 99},
		"first deadline":  {elapsed: 100, want: []string{protocol.Waiting}},
		"a slow answer":   {elapsed: 100, slow: true},
		"obstacle":        {obstacle: protocol.Offline, want: []string{protocol.Offline}},
		"one page closed": {gone: true, want: []string{protocol.Waiting}},
	} {
		r, q := fake.NewRig(new(fake.Disk), "{}"), queue.New()
		old, w := &queue.Write{Seq: 1, ID: queue.ID{1}}, &queue.Write{Seq: 2, ID: queue.ID{2}}
		q.Add(old)
		q.Add(w)
		q.Merge(old, w)
		answered := 0
		cs := callers.New(r.Loop, q, callers.Rules{
			WhyQueued:     func(*queue.Write) string { return c.obstacle },
			MayWaitLonger: func(*queue.Write) bool { return c.slow },
			HookInput:     func(*queue.Write) string { return "" },
			Released:      func(*queue.Write, string) {},
			Answered:      func(*queue.Write) { answered++ },
		})
		first, second := &page{gone: c.gone}, new(page)
		cs.Add(old, callers.Caller{Caller: first, Deadline: 100})
		cs.Add(w, callers.Caller{Caller: second, Deadline: 500})
		cs.Review(old)
		r.Pass(c.elapsed)
		cs.ReviewAll()
		present := false
		cs.CheckPresent(w, func(p bool) { present = p })
		if !slices.Equal(first.reasons, c.want) || !slices.Equal(second.reasons, c.want) || present != (c.want == nil) || answered != 2*len(c.want) {
			t.Errorf("%s: told %v and %v, present %t, %d answered", name, first.reasons, second.reasons, present, answered)
		}
	}
}
