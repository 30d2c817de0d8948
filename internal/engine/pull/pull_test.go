package pull_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/pull"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/report"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// start pulls from a feed that never ends. It notes the cursor of each request.
func start(disk *fake.Disk, cursors *[]string) (*fake.Rig, *pull.Puller) {
	r := fake.NewRig(disk, `{"routes":[{"prefix":"https://api.test/"}],"pull":{}}`)
	outcomes := report.NewOutcomes(r.Loop, r.Journal)
	p := pull.New(pull.Needs{
		Config: &r.Config, Router: config.Router{Routes: r.Config.Routes, Match: func(_, _ string) int { return 0 }},
		Loop: r.Loop, Journal: r.Journal, Delays: r.Delays, Prober: r.Prober, Accounts: r.Accounts, Gate: r.Gate,
		Outcomes: outcomes, Reporter: report.NewReporter(r.Loop, r.Journal, outcomes, nil),
	})
	p.Restore(&r.Open().Notes)
	r.SignIn("ann")
	r.Hook = func(_ host.Hook, cursor string) (string, error) {
		*cursors = append(*cursors, cursor)
		return `"https://api.test/changes"`, nil
	}
	r.Serve = func(host.Request) *host.Answer {
		return &host.Answer{Status: 200, Page: fmt.Sprintf(`{"changes":[1],"cursor":%d,"hasMore":true}`, len(*cursors))}
	}
	r.EndStep = func() { p.PullIfDue(false) }
	p.Want()
	return r, p
}

func TestPullingPausesAtTwentyUnreadPagesAndResumesFromTheStoredCursor(t *testing.T) {
	var cursors []string
	r, _ := start(new(fake.Disk), &cursors)
	r.Do(func() {})
	r, p := start(r.Disk, &cursors)
	if r.Do(func() {}); len(cursors) != 20 || cursors[0] != "null" {
		t.Fatalf("asked with %v", cursors)
	}
	if r.Do(func() { p.Acknowledged(r.Accounts.Owner(), 2) }); !slices.Equal(cursors[20:], []string{"20", "21"}) {
		t.Errorf("asked with %v", cursors)
	}
}

func TestAPageThatIsNotStoredMovesNoCursor(t *testing.T) {
	var cursors []string
	r, p := start(new(fake.Disk), &cursors)
	r.Refuse = func([]queue.Op) error { return queue.ErrFull }
	r.Do(func() {})
	if s := p.Status(); len(cursors) != 1 || s.Cursor != "" || s.Unread != 0 || s.Error == "" {
		t.Errorf("after %d requests the status is %+v", len(cursors), s)
	}
}
