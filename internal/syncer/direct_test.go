package syncer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
)

// slowServer takes that long over each write and each probe.
func (r *rig) slowServer(writeMs, probeMs int64) {
	r.takesMs = func(sent host.Request) int64 {
		if sent.Method == "HEAD" {
			return probeMs
		}
		return writeMs
	}
}

func (r *rig) goOffline() { r.serve = func(host.Request) host.Answer { return noAnswer } }

// sentTo counts the requests for a path.
func (r *rig) sentTo(path string) (count int) {
	for _, sent := range r.requests {
		if sent.URL == api+path {
			count++
		}
	}
	return count
}

func TestWhichDirectWritesGoSideBySide(t *testing.T) {
	for _, c := range []struct {
		route, lines string
		atOnce       int
	}{
		{"", strings.Repeat("POST /notes, ", 79) + "POST /notes", 80},
		{"", "PUT /notes/1, PATCH /notes/2, DELETE /notes/10, POST /notes", 4},
		{"", "PUT /notes/1, PATCH /notes/1, POST /other", 2},
		{"", "DELETE /notes/1, POST /notes/1/tags", 1},
		{"", `POST /notes {"id":"a1"}, PATCH /notes/a1, PATCH /notes/a2`, 2},
		{ordered, "POST /a, POST /b", 1},
	} {
		r := newRig(t, c.route)
		r.slowServer(200, 10)
		var made []*fetch
		for line := range strings.SplitSeq(c.lines, ", ") {
			made = append(made, r.write(line))
		}
		r.run(150)
		want(t, fmt.Sprintf("how many of %.50s go at once", c.lines), len(r.requests), c.atOnce)
		r.run(second)
		for _, f := range made {
			want(t, "what the caller of "+f.line+" hears", f.heard, "200")
		}
	}
}

func TestDirectWritesThatFailQueueInTheOrderCaught(t *testing.T) {
	r := newRig(t, "")
	r.goOffline()
	r.takesMs = func(host.Request) int64 { return max(10, 100-int64(len(r.requests))*20) }
	r.write("POST /a")
	r.write("POST /b")
	r.write("POST /c")
	r.run(second / 2)
	r.serve, r.requests = nil, nil
	r.run(hour)
	r.wantSent("POST /a", "POST /b", "POST /c")
}

func TestASlowAnswerIsNoOutage(t *testing.T) {
	for name, c := range map[string]struct {
		route, line     string
		writes          int
		probeMs         int64
		heard, outcomes string
		attempts        int
	}{
		"the defaults":        {"", "POST /a", 1, 10, "200", "", 1},
		"respondWithinMs":     {`"respondWithinMs":10000`, "POST /a", 1, 10, "202 waiting", "synced", 1},
		"timeoutMs":           {`"timeoutMs":30000`, "POST /a", 1, 10, "0", "", 1},
		"six leave no socket": {"", "POST /a", 6, hour, "202 waiting", strings.Repeat("synced, ", 5) + "synced", 6},
	} {
		r := newRig(t, c.route)
		r.slowServer(90*second, c.probeMs)
		var last *fetch
		for n := range c.writes {
			last = r.write(fmt.Sprint(c.line, " ", n))
		}
		r.run(hour)
		want(t, name+": what the caller hears", last.heard, c.heard)
		want(t, name+": the outcomes", r.outcomes(), c.outcomes)
		want(t, name+": the attempts", r.sentTo("/a"), c.attempts)
	}
}

func TestANewWriteDoesNotSitOutAnOldBackoff(t *testing.T) {
	r := newRig(t, "", `"retry":{"jitter":0}`)
	r.goOffline()
	r.write("POST /a")
	r.run(130 * second)
	r.serve, r.requests = nil, nil
	r.write("POST /b")
	r.run(2 * second)
	r.wantSent("POST /a", "POST /b")
}
