package syncer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func status(code int, headers queue.Headers) host.Answer {
	return host.Answer{Status: code, Headers: headers}
}

var noAnswer = host.Answer{Failure: host.NetworkFailure}

func TestOutcomeTable(t *testing.T) {
	page := host.Answer{Status: 200, Headers: "content-type:text/html\n", RedirectedTo: "https://app.test/login?next=1"}
	for _, row := range []struct {
		route   string
		answers []host.Answer
		// What a waiting caller hears, and how a queued write is listed when it has no retries.
		heard, listed string
	}{
		{"", []host.Answer{status(200, "")}, "200", ""},
		{"", []host.Answer{status(204, "")}, "204", ""},
		{"", []host.Answer{noAnswer, {Failure: host.Timeout}}, "202 offline", "queued network-error"},
		{"", []host.Answer{
			status(408, ""), status(425, ""), status(429, ""), status(502, ""), status(503, ""), status(504, ""),
			status(403, "retry-after:1\n"), status(403, "x-ratelimit-remaining:0\n"),
		}, "202 server-error", "queued server-error"},
		{"", []host.Answer{status(500, ""), status(501, ""), status(507, "")}, "202 server-error", "failed max-retries"},
		{"", []host.Answer{status(409, "retry-after:1\n")}, "202 server-error", "conflict conflict"},
		{"", []host.Answer{status(401, "")}, "202 auth-failed", "queued auth-failed"},
		{`"loginUrl":"https://app.test/login"`, []host.Answer{page}, "202 auth-failed", "queued auth-failed"},
		{`"loginUrl":false`, []host.Answer{page}, "200", "failed unconfirmed"},
		{"", []host.Answer{page}, "200", "failed unconfirmed"},
		{"", []host.Answer{status(409, "")}, "409", "conflict conflict"},
		{"", []host.Answer{status(412, "")}, "412", "conflict conflict"},
		{"", []host.Answer{status(403, "")}, "403", "failed rejected"},
		{"", []host.Answer{status(404, "")}, "404", "failed rejected"},
		{"", []host.Answer{{Status: 500, Classified: host.Done}}, "500", ""},
		{"", []host.Answer{{Failure: host.BeforeSendHook}, {Failure: host.AfterSendHook, Status: 200}}, "202 server-error", "failed max-retries"},
	} {
		for _, answer := range row.answers {
			t.Run(fmt.Sprint(answer.Status, answer.Failure), func(t *testing.T) {
				r := newRig(t, row.route, `"retry":{"maxRetries":0}`)
				r.answerWith(answer)
				want(t, "what the caller hears", r.queued("DELETE /notes/1").heard, row.heard)

				r = newRig(t, row.route, `"retry":{"maxRetries":0}`)
				r.answerWith(answer, answer)
				r.enqueue(uuid(1), "DELETE /notes/1", "")
				r.run(100)
				want(t, "the listing", r.listing(), row.listed)
			})
		}
	}
}

func TestOutcomesOfAWriteThatMayHaveBeenApplied(t *testing.T) {
	for _, row := range []struct {
		route, line string
		then        int
		outcomes    string
	}{
		{"", "DELETE /notes/1", 404, "rejected"}, // an attempt that met an outage has not probably reached the server
		{"", "DELETE /notes/1", 410, "synced"},
		{"", "PUT /notes/1", 404, "rejected"},
		{"", "POST /notes", 409, "synced"}, // by a third attempt
		{`"idempotencyHeader":false`, "POST /notes", 409, "conflict"},
	} {
		r := newRig(t, row.route)
		r.answerWith(noAnswer, status(row.then, ""))
		r.write(row.line)
		r.run(10 * second)
		want(t, fmt.Sprint(row.line, " after ", row.then), r.outcomes(), row.outcomes)
	}
}

func TestNoAnswerSpendsARetryOnlyIfTheServerIsThere(t *testing.T) {
	for probe, listed := range map[int]string{404: "failed max-retries", 503: "queued network-error"} {
		r := newRig(t, keyed, `"retry":{"maxRetries":1}`)
		r.serve = func(sent host.Request) host.Answer {
			if sent.Method == "HEAD" {
				return status(probe, "")
			}
			return noAnswer
		}
		r.write("POST /notes")
		r.run(10 * second)
		want(t, fmt.Sprint("the listing after probes got ", probe), r.listing(), listed)
	}
}

func TestServerID(t *testing.T) {
	for body, sent := range map[string]string{
		`{"id":12345678901234567890}`: `PUT /n/12345678901234567890 [12345678901234567890]`,
		`[{"id":"a/b"}]`:              `PUT /n/a%2Fb ["a/b"]`,
		`{"id":007}`:                  `PUT /n/located ["located"]`,
		`<html>`:                      `PUT /n/located ["located"]`,
	} {
		r := newRig(t, "")
		r.answerWith(host.Answer{Status: 201, Body: fake.Chunk(body), Location: api + "/n/located"})
		r.enqueue(uuid(1), "POST /n", "")
		r.enqueue(uuid(2), "PUT /n/"+uuid(1)+` ["`+uuid(1)+`"]`, "")
		r.run(second)
		r.wantSent("POST /n", sent)
		want(t, "the outcomes", r.outcomes(), "synced, synced")
	}
}

// gaps are the seconds from each answer to the next request.
func (r *rig) gaps() (gaps []float64) {
	for i := 1; i < len(r.requests); i++ {
		gaps = append(gaps, float64(r.requests[i].at-r.requests[i-1].at-10)/second)
	}
	return gaps
}

func (r *rig) wantGaps(slack float64, want ...float64) {
	r.Helper()
	got := r.gaps()
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || got[i] < want[i]*(1-slack) || got[i] > want[i]*(1+slack)+0.02 {
			r.Fatalf("the gaps are %v s, want %v", got, want)
		}
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for config, slack := range map[string]float64{`"retry":{"jitter":0}`: 0, `"retry":{}`: 0.2} {
		r := newRig(t, "", config)
		busy := status(429, "")
		r.answerWith(busy, busy, busy, busy, busy, busy, busy, busy)
		r.write("POST /notes")
		r.run(hour)
		r.wantGaps(slack, 1, 2, 4, 8, 16, 32, 60, 60)
	}
}

func TestRetriesAreCountedThroughRestarts(t *testing.T) {
	r := newRig(t, "")
	r.serve = func(host.Request) host.Answer { return status(500, "") }
	r.write("POST /notes")
	r.run(500)
	r.ask("FLUSH_QUEUE", "{}") // an attempt that spends none
	for range 20 {
		r.run(7 * second)
		r.restart()
	}
	want(t, "the number of attempts", len(r.requests), 1+5+1)
	want(t, "the listing", r.listing(), "failed max-retries")
}

func TestClockSetBackStretchesNoDelay(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, "", `"retry":{"jitter":0,"baseDelayMs":10000}`)
		r.answerWith(status(503, ""))
		r.write("POST /notes")
		r.run(second)
		if r.Clock.Skew -= hour; restart {
			r.restart()
		}
		r.run(9100)
		r.wantSent("POST /notes", "POST /notes")
	}
}

func TestRetryAfterDelaysTheOriginThroughAnything(t *testing.T) {
	date := func(seconds int64) queue.Headers {
		return queue.Headers(time.Unix(fake.Epoch/second+seconds, 0).UTC().Format("Mon, 02 Jan 2006 15:04:05 GMT") + "\n")
	}
	for headers, seconds := range map[queue.Headers]float64{
		"retry-after:120\n":                                          120,
		"retry-after:" + date(120):                                   120,
		"retry-after:" + date(-880) + "date:" + date(-1000):          120,
		"x-ratelimit-remaining:0\nx-ratelimit-reset:1800000120\n":    120,
		"x-ratelimit-remaining:0\nx-ratelimit-reset:1800000120000\n": 120,
		"retry-after:999999999\n":                                    24 * 3600,
	} {
		r := newRig(t, "", `"retry":{"jitter":0}`)
		r.answerWith(status(429, headers))
		r.queued("POST /a")
		other := r.fetch(fetch{line: "POST /b", lane: "other"})
		r.run(second)
		r.ask("DISCARD_REQUEST", `{"id":"`+other.id+`"}`)
		r.restart()
		r.ask("FLUSH_QUEUE", "{}")
		r.ask("WAKE", `{"online":true}`)
		r.run(2 * day)
		r.wantGaps(0.001, seconds)
	}
}

func TestALargeBodyHasASecondMoreForEach32KiB(t *testing.T) {
	r := newRig(t, `"timeoutMs":1000`)
	r.queued("POST /notes 1")
	r.queued("POST /notes " + strings.Repeat("1", 320<<10))
	want(t, "a small body's timeout", r.requests[0].TimeoutMs, second)
	want(t, "a large body's timeout", r.requests[1].TimeoutMs, 11*second)
}

func TestAFailingPullBacksOff(t *testing.T) {
	r := newRig(t, "", `"pull":{}`, `"retry":{"jitter":0}`)
	r.serve = func(host.Request) host.Answer { return host.Answer{Status: 500} }
	r.until(func() bool { return len(r.requests) == 5 })
	for i, seconds := range []int64{1, 2, 4, 8} {
		want(t, "the seconds between pulls", (r.requests[i+1].at-r.requests[i].at)/second, seconds)
	}
}
