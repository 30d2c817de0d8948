package syncer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestMerging(t *testing.T) {
	const same = "" // all are sent as they were made
	for made, sent := range map[string]string{
		"PUT /n/1 1; PUT /n/1 2; PUT /n/1 3":                       "PUT /n/1 3",
		"PUT /n/1 1; PUT /n/2 2; PUT /n/1 3":                       "PUT /n/2 2; PUT /n/1 3",
		`PUT /n/1 1; PATCH /n/1 {"a":1}; DELETE /n/1`:              "DELETE /n/1",
		`PATCH /n/1 {"a":1.50,"b":1}; PATCH /n/1 {"b":null,"c":2}`: `PATCH /n/1 {"a":1.50,"b":null,"c":2}`,
		`PATCH /n/1 {"a":1}; PATCH /n/1 {"b":2}; PATCH /n/1 {}`:    `PATCH /n/1 {"a":1,"b":2}`,
		`PATCH /n/1 {"a":{"x":1}}; PATCH /n/1 {"a":{"y":2}}`:       same,
		`PATCH /n/1 [1]; PATCH /n/1 [2]`:                           same,
		`PUT /n/1 1; PATCH /n/1 {"a":1}`:                           same,
		"DELETE /n/1; PUT /n/1 1":                                  same,
		"POST /n 1; POST /n 1":                                     same,
		"PUT /n/1 1; POST /publish; PUT /n/1 2":                    same,
		"PUT /n/1 1; PUT /n/1/title 2; PUT /n/1 3":                 same,
		"PUT /n?id=1 1; PUT /n?id=2 2":                             same,
	} {
		t.Run(made, func(t *testing.T) {
			if sent == same {
				sent = made
			}
			r := newRig(t, `"coalesce":true`)
			r.pause()
			lines := strings.Split(made, "; ")
			for _, line := range lines {
				r.write(line)
			}
			r.resume()
			r.wantSent(strings.Split(sent, "; ")...)
			want(t, "the number of outcomes", strings.Count(r.outcomes(), "synced"), len(lines))
		})
	}
}

func TestWriteThatMayHaveBeenAppliedIsNotMerged(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.write("PUT /n/1 1")
	r.until(func() bool { return len(r.requests) == 1 })
	r.restart()
	r.pause()
	r.requests = nil
	r.write("PUT /n/1 2")
	r.resume()
	r.wantSent("PUT /n/1 1", "PUT /n/1 2")
}

func TestChainByETag(t *testing.T) {
	r := newRig(t, `"chain":"etag"`)
	r.serve = func(host.Request) host.Answer {
		return status(200, queue.Headers("").With("etag", fmt.Sprint("v", len(r.requests))))
	}
	r.pause()
	for _, version := range []string{"v0", "v0", "v0", "theirs", "v0"} {
		r.fetch(fetch{line: "PUT /n/1", headers: queue.Headers("").With("if-match", version)})
	}
	r.resume()
	var sent []string
	for _, request := range r.requests {
		sent = append(sent, request.Headers.Get("if-match"))
	}
	// Once the app has seen another's version, the old one is no longer known to be outdated by its own writes alone.
	want(t, "the versions", strings.Join(sent, " "), "v0 v1 v2 theirs v0")
}

func TestChainInTheBody(t *testing.T) {
	r := newRig(t, `"chain":{"from":"/content/sha","to":"/sha"}`)
	r.serve = func(host.Request) host.Answer {
		return ok(fmt.Sprintf(`{"content":{"sha":"v%d"}}`, len(r.requests)))
	}
	r.pause()
	for _, line := range []string{`PUT /f {"n":1}`, `PUT /f {"n":2}`, `PUT /g {"sha":"v0"}`, `PUT /g { "sha" : "v0" }`} {
		r.write(line)
	}
	r.resume()
	r.wantSent(`PUT /f {"n":1}`, `PUT /f {"sha":"v1","n":2}`, `PUT /g {"sha":"v0"}`, `PUT /g { "sha" : "v3" }`)
}

func TestPriorityIsInheritedAndReordersNoLane(t *testing.T) {
	r := newRig(t, "", `"concurrency":1`)
	r.pause()
	r.enqueue(uuid(1), "POST /low", `,"lane":"a"`)
	r.enqueue(uuid(2), "POST /middle", `,"lane":"b","priority":1`)
	r.enqueue(uuid(3), "POST /ahead-of-parent", `,"lane":"c"`)
	r.enqueue(uuid(4), "POST /parent", `,"lane":"c"`)
	r.enqueue(uuid(5), "POST /urgent", `,"lane":"d","priority":2,"dependsOn":["`+uuid(4)+`"]`)
	r.resume()
	r.wantSent("POST /ahead-of-parent", "POST /parent", "POST /urgent", "POST /middle", "POST /low")
}

func TestConflictBlocksItsResourceAlone(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.answerWith(status(412, ""))
	first := r.queued("PUT /n/1 1")
	r.write("POST /n/1/tags")
	r.write("PUT /n/10")
	r.resume()
	want(t, "the listing", r.listing(), "conflict conflict, blocked")
	r.post(host.Message{Type: "RETRY_REQUEST", Fields: `{"id":"` + first.id + `"}`, Body: fake.Chunk("2")})
	r.run(second)
	r.wantSent("PUT /n/1 1", "PUT /n/10", "PUT /n/1 2", "POST /n/1/tags")
}

func TestDiscardingAMergedIDLeavesTheNewerWrite(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.pause()
	older := r.queued("PUT /n/1 1")
	r.queued("PUT /n/1 2")
	want(t, "the error", r.ask("DISCARD_REQUEST", `{"id":"`+older.id+`"}`).Code, "wrong-state")
	r.resume()
	r.wantSent("PUT /n/1 2")
}
