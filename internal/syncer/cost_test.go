package syncer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// countLookups counts the receipts that are asked of the store from now on.
func (r *rig) countLookups() *int {
	count := new(int)
	r.Store.ReadFate = func(queries []queue.Query) fake.Fate {
		if queries[0].Table == queue.Receipts {
			*count += len(queries)
		}
		return fake.Fate{WorkMs: 1}
	}
	return count
}

func TestAnAppsOwnUUIDsAreLookedUpOnlyOnceItHasNamedAWrite(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	made := r.queued("POST /notes 1").id
	r.resume()
	r.restart()
	lookups := r.countLookups()
	r.queued(fmt.Sprintf(`POST /notes [%q,%q]`, made, uuid(1)))
	want(t, "lookups", *lookups, 1)

	r.await(r.enqueue(uuid(2), "POST /notes 2", ""))
	r.run(second)
	r.restart()
	r.queued(fmt.Sprintf(`POST /notes [%q]`, uuid(2)))
	r.wantSent("POST /notes 1", fmt.Sprintf(`POST /notes [7,%q]`, uuid(1)), "POST /notes 2", "POST /notes [7]")
}

func TestAKillRepeatsOneWindowInOrderAndItsRowsGo(t *testing.T) {
	r := newRig(t, keyed)
	r.takesMs = func(host.Request) int64 { return 1 }
	r.pause()
	var lines []string
	for n := range 100 {
		lines = append(lines, fmt.Sprint("POST /notes ", n))
		r.queued(lines[n])
	}
	r.ask("SET_SETTINGS", `{"paused":false}`)
	r.until(func() bool { return len(r.requests) == 70 })
	r.restart()
	r.run(second)
	repeated := len(r.requests) - 100
	if repeated <= 2 || repeated > 33 {
		t.Fatalf("%d writes were repeated, want more than 2 and at most a window", repeated)
	}
	r.wantSent(slices.Concat(lines[:70], lines[70-repeated:])...)
	want(t, "records", r.rows(queue.Writes), 0)
	want(t, "bodies", r.rows(queue.Bodies), 0)
}

func TestAPatchWaitsForAMergeThatIsUnderWay(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.pause()
	r.queued(`PATCH /notes/1 {"a":1}`)
	r.Store.ReadFate = func([]queue.Query) fake.Fate { return fake.Fate{WorkMs: 100} }
	r.queued(`PATCH /notes/1 {"b":2}`)
	r.ask("SET_SETTINGS", `{"paused":false}`)
	r.run(second)
	r.wantSent(`PATCH /notes/1 {"a":1,"b":2}`)
}

func (r *rig) rows(table queue.Table) (count int) {
	count = -1
	r.Store.Read([]queue.Query{{Table: table, Through: queue.LastKey}}, func(rows [][]queue.Row, _ error) { count = len(rows[0]) })
	r.until(func() bool { return count >= 0 })
	return count
}

func TestWritesThatArriveDuringACommitShareTheNext(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.run(second)
	commits := 0
	r.Store.CommitFate = func([]queue.Op) fake.Fate {
		commits++
		return fake.Fate{WorkMs: 1}
	}
	var last *fetch
	for n := range 50 {
		last = r.write(fmt.Sprint("POST /notes ", n))
	}
	r.until(func() bool { return last.heard != "" })
	want(t, "commits", commits, 2)
}

func TestStoringDoesNotWaitForTheBacklog(t *testing.T) {
	r := newRig(t, "")
	r.addBacklog()
	r.run(second)
	r.restart()
	began := r.Clock.Steady
	want(t, "the answer", r.queued("POST /notes 1").heard, "202 offline")
	want(t, "waited for the 100 ms load", r.Clock.Steady-began >= 100, false)
}

func TestStatusIsThrottled(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.run(second)
	r.events = nil
	for n := range 100 {
		r.write(fmt.Sprint("POST /notes ", n))
		r.run(5)
	}
	r.run(second)
	if len(r.events) > 11 || !strings.Contains(r.events[len(r.events)-1], `"totalQueued":100`) {
		t.Errorf("100 writes in 500 ms are told as %q", r.events)
	}
}

func TestEachOfARunOfEditsTakesOneCommit(t *testing.T) {
	r := newRig(t, notes)
	r.pause()
	r.queued(`PATCH /notes/1 {"n":0}`)
	r.run(second)
	commits := 0
	r.Store.CommitFate = func([]queue.Op) fake.Fate {
		commits++
		return fake.Fate{WorkMs: 1}
	}
	for n := range 10 {
		r.queued(fmt.Sprintf(`PATCH /notes/1 {"n":%d}`, n+1))
		r.run(5)
	}
	want(t, "commits", commits, 10)
}
