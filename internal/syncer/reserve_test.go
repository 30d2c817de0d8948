package syncer_test

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestFullQuotaDrainsAfterALongOutage(t *testing.T) {
	r := newRig(t, "")
	r.serve = func(host.Request) host.Answer { return host.Answer{Failure: host.NetworkFailure} }
	r.queued("POST /n 1")
	r.queued("POST /n 2")
	// As in Chromium, only a piece of the reserve gives room back, and here enough for ten commits.
	room := 0
	r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		if len(ops) == 1 && strings.Contains(ops[0].Through, "reserve") {
			room += 10
		} else if room--; room < 0 {
			room = 0
			return fake.Fate{WorkMs: 1, Err: queue.ErrFull}
		}
		return fake.Fate{WorkMs: 1}
	}
	refused := r.write("POST /n 3")
	r.run(hour)
	want(t, "what the third caller heard", refused.heard, "storage-failed")
	r.restart()
	r.run(hour)

	r.requests = nil
	r.serve = func(host.Request) host.Answer { return ok("{}") }
	r.run(hour)
	r.wantSent("POST /n 1", "POST /n 2")
	want(t, "the number of writes left", len(r.disk.Rows(queue.Writes)), 0)
}
