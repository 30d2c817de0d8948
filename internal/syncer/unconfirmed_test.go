package syncer_test

import (
	"fmt"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// answerOnce gives the next write this answer, while the server stays up.
func (r *rig) answerOnce(answer host.Answer) {
	r.serve = func(sent host.Request) host.Answer {
		if sent.Method == "HEAD" {
			return status(404, "")
		}
		r.serve = nil
		return answer
	}
}

func TestAWaitingCallerGetsTheAnswerThatLeavesItsWriteInDoubt(t *testing.T) {
	for _, answer := range []host.Answer{noAnswer, status(504, "")} {
		r := newRig(t, "")
		r.answerOnce(answer)
		want(t, "what the caller hears", r.queued("POST /notes").heard, fmt.Sprint(answer.Status))
		r.run(second)
		r.restartAfter(hour)
		r.wantSent("POST /notes")
		want(t, "the listing", r.listing(), "")
	}
}

func TestACrashLeavesOnlyTheWriteOnTheWireInDoubt(t *testing.T) {
	for _, c := range []struct {
		route, line string
		outage      bool
		attempts    int
		outcomes    string
	}{
		{"", "POST /a", false, 1, "unconfirmed, synced"},
		{"", "POST /a", true, 2, "synced, synced"},
		{"", "PUT /a", false, 2, "synced, synced"},
		{keyed, "POST /a", false, 2, "synced, synced"},
	} {
		r := newRig(t, c.route)
		r.pause()
		r.queued(c.line)
		r.queued("POST /next")
		if r.slowServer(20*second, 10); c.outage {
			r.goOffline()
		}
		r.resume()
		r.run(8 * second)
		r.serve, r.takesMs = nil, nil
		r.restartAfter(second)
		r.run(hour)
		want(t, fmt.Sprint(c, ": the outcomes"), r.outcomes(), c.outcomes)
		want(t, fmt.Sprint(c, ": the attempts"), r.sentTo("/a"), c.attempts)
		want(t, fmt.Sprint(c, ": the attempts at the next"), r.sentTo("/next"), 1)
	}
}

func TestConfirmingAWriteReleasesThoseThatNeedIt(t *testing.T) {
	r := newRig(t, "")
	r.answerOnce(noAnswer)
	r.enqueue(uuid(1), "POST /notes", "")
	r.enqueue(uuid(2), "PUT /notes/"+uuid(1), "")
	r.run(hour)
	want(t, "the listing", r.listing(), "failed unconfirmed, blocked")
	want(t, "the reply for a blocked write", r.ask("CONFIRM_REQUEST", `{"id":"`+uuid(2)+`"}`).Code, "wrong-state")
	want(t, "the reply for no write", r.ask("CONFIRM_REQUEST", `{"id":"`+uuid(3)+`"}`).Code, "not-found")
	r.ask("CONFIRM_REQUEST", `{"id":"`+uuid(1)+`","serverId":42}`)
	r.run(second)
	r.restartAfter(second)
	r.wantSent("POST /notes", "PUT /notes/42")
	want(t, "the outcomes", r.outcomes(), "unconfirmed, synced, synced")
}

func TestWhenAnOutcomeSaysMaybeRepeated(t *testing.T) {
	for _, c := range []struct {
		route  string
		first  int
		wanted bool
	}{{"", 500, true}, {"", 429, false}, {keyed, 500, false}} {
		r := newRig(t, c.route)
		r.answerOnce(status(c.first, ""))
		r.write("POST /notes")
		r.run(hour)
		want(t, fmt.Sprint("maybeRepeated after ", c), r.ask("GET_OUTCOMES", "{}").Outcomes[0].MaybeRepeated, c.wanted)
	}
}

func TestWhenARetryOfAWriteThatMayHaveBeenAppliedGetsANewKey(t *testing.T) {
	for name, c := range map[string]struct {
		refusal int
		retry   host.Message
		sent    string
		newKey  bool
	}{
		"as it was":     {422, host.Message{}, "POST /a 1", false},
		"the same URL":  {422, host.Message{URL: api + "/a"}, "POST /a 1", false},
		"the same body": {422, host.Message{Body: fake.Body("1")}, "POST /a 1", false},
		"after a 412":   {412, host.Message{}, "POST /a 1", true},
		"a new URL":     {403, host.Message{URL: api + "/b"}, "POST /b 1", true},
		"a new body":    {422, host.Message{Body: fake.Body("2")}, "POST /a 2", true},
	} {
		r := newRig(t, "")
		r.answerWith(status(500, ""), status(c.refusal, ""))
		id := r.queued("POST /a 1").id
		r.restartAfter(hour)
		c.retry.Type, c.retry.Fields = "RETRY_REQUEST", `{"id":"`+id+`","headers":{"content-type":"application/json","if-match":"v2"}}`
		r.await(r.post(c.retry))
		r.run(second)
		r.wantSent("POST /a 1", "POST /a 1", c.sent)
		first, last := r.requests[0], r.requests[len(r.requests)-1]
		want(t, name+": whether the key is new", first.Headers.Get("idempotency-key") != last.Headers.Get("idempotency-key"), c.newKey)
	}
}

func TestARetryGoesOnlyToARoute(t *testing.T) {
	r := newRig(t, "")
	r.answerOnce(status(403, ""))
	r.enqueue(uuid(1), "PUT /a", "")
	r.run(second)
	for url, code := range map[string]string{"https://else.test/a": "no-route", api + "/login": "bad-message"} {
		want(t, "the reply for "+url, r.await(r.post(host.Message{Type: "RETRY_REQUEST", Fields: `{"id":"` + uuid(1) + `"}`, URL: url})).Code, code)
	}
	want(t, "the listing", r.listing(), "failed rejected")
}

func TestAKeyMayGoWithoutQuotes(t *testing.T) {
	for route, key := range map[string]string{"": `"` + uuid(1) + `"`, `"quoteKey":false`: uuid(1)} {
		r := newRig(t, route)
		r.enqueue(uuid(1), "POST /a", "")
		r.run(second)
		want(t, "the key", r.requests[0].Headers.Get("idempotency-key"), key)
	}
}

func TestAnUpdateWaitsForTheCreateOfItsClientID(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	create := r.queued(`POST /notes {"id":"a1"}`)
	r.queued("PATCH /notes?id=eq.a1")
	r.queued("PATCH /notes/a10")
	r.queued("PATCH /tags/a1")
	r.answerOnce(status(422, ""))
	r.resume()
	r.restartAfter(second)
	want(t, "the listing", r.listing(), "failed rejected, blocked")
	r.ask("RETRY_REQUEST", `{"id":"`+create.id+`"}`)
	r.run(second)
	r.wantSent(`POST /notes {"id":"a1"}`, "PATCH /notes/a10", "PATCH /tags/a1", `POST /notes {"id":"a1"}`, "PATCH /notes?id=eq.a1")
}
