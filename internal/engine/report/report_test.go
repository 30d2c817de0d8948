package report_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/report"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestOutcomesAreStoredByAccountAndAnnouncedOnlyToTheirOwn(t *testing.T) {
	r := fake.NewRig(new(fake.Disk), "{}")
	outcomes := report.NewOutcomes(r.Loop, r.Journal)
	var events []string
	reporter := report.NewReporter(r.Loop, r.Journal, outcomes, func(batch []string) {
		if events = append(events, batch...); len(r.Disk.Rows(queue.Outcomes)) == 0 {
			t.Error("an outcome is announced before it is stored")
		}
	})
	r.EndStep = func() { reporter.EndStep(false, nil) }
	reporter.SwitchTo(1)
	r.Do(func() {
		for _, owner := range append(slices.Repeat([]int64{1}, 150), 2) {
			w := &queue.Write{Owner: owner}
			reporter.Delivered(w, queue.List{w}, protocol.Response{}, "")
		}
	})
	reporter.Complete(3)
	reporter.Complete(3)
	if len(events) != 151 || events[150] != protocol.SyncComplete(150, 0, 3) {
		t.Errorf("%d events, ending in %s", len(events), events[len(events)-1])
	}

	r.Do(func() { outcomes.Delete(1, 10) })
	for _, c := range []struct{ owner, limit, want int64 }{{1, 1000, 140}, {1, 120, 120}, {2, 1000, 1}, {3, 1000, 0}} {
		got := int64(-1)
		reply := &fake.Reply{Done: func(json string) { got = int64(strings.Count(json, "REQUEST_SYNCED")) }}
		if r.Do(func() { outcomes.Reply(reply, c.owner, c.limit) }); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestStatsOutlastTheWorker(t *testing.T) {
	r := fake.NewRig(new(fake.Disk), "{}")
	stats := report.NewStats(r.Journal)
	stats.CountDelivery(1, 30)
	stats.CountDelivery(1, 10)
	stats.CountDelivery(2, 99)
	stats.CountAttempt(1, "/api", host.Wait)
	r.Do(func() { r.Journal.RefreshCheckpoint(true) })

	r = fake.NewRig(r.Disk, "{}")
	stats = report.NewStats(r.Journal)
	r.Open()
	want := protocol.Stats{Routes: []protocol.RouteStats{{Prefix: "/api", Counts: protocol.Counts{0, 1}}}, Delivered: 2, TotalMs: 40, SlowestMs: 30}
	if got := stats.Of(1); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
