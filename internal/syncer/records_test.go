package syncer_test

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// These are members of a route.
const (
	notes       = `"collections":[{"path":"notes"},{"path":"tags"}]`
	clientNotes = `"collections":[{"path":"notes","ids":"client"}]`
	coalescing  = notes + `,"coalesce":true`
)

func jsonAnswer(status int, etag, body string) host.Answer {
	headers := queue.Headers("content-type:application/json\n")
	if etag != "" {
		headers = headers.With("etag", etag)
	}
	return host.Answer{Status: status, Headers: headers, Body: fake.Chunk(body)}
}

// script answers each "METHOD /path" with its answers in turn, and then as the rig does by default.
func (r *rig) script(answers map[string][]host.Answer) {
	r.serve = func(sent host.Request) host.Answer {
		line := sent.Method + " " + strings.TrimPrefix(sent.URL, api)
		left := answers[line]
		if len(left) == 0 {
			return ok(`{"id":7}`)
		}
		answers[line] = left[1:]
		return left[0]
	}
}

func (r *rig) queuedOn(version, line, tab string) *fetch {
	f := r.fetch(fetch{line: line, tab: tab, headers: queue.Headers("").With("if-match", version)})
	r.until(func() bool { return f.heard != "" })
	return f
}

// describeWrites says something of each write that has gone out.
func (r *rig) describeWrites(describe func(request) string) string {
	var all []string
	for _, sent := range r.requests {
		if queue.IsWriteMethod(sent.Method) {
			all = append(all, describe(sent))
		}
	}
	return strings.Join(all, " ")
}

func (r *rig) versionsSent() string {
	return r.describeWrites(func(sent request) string { return sent.Headers.Get("if-match") })
}

func TestWhichWritesGoSideBySide(t *testing.T) {
	// A write is sent in round 0, 1 or 2, since the server takes 100 ms over each.
	for want, lines := range map[string][]string{
		"/notes/1:0 /notes/2:0 /notes/1:1": {`PUT /notes/1 {}`, `PUT /notes/1 {}`, `PUT /notes/2 {}`},
		"/notes:0 /notes/1:0 /tags:1":      {`POST /notes {}`, `POST /tags {}`, `PUT /notes/1 {}`},
		"/notes/1:0 /notes/3:0 /notes/2:1": {`PUT /notes/1 {}`, `DELETE /notes/2`, `PUT /notes/3 {}`},
		"/notes/1:0 /notes:1":              {`DELETE /notes/1`, `POST /notes {}`},
		"/notes:0 /notes/1:1":              {`POST /notes {}`, `DELETE /notes/1`},
		"/notes/1:0 /notes/2:1":            {`DELETE /notes/1`, `DELETE /notes/2`},
		"/notes/1:0 /other:1 /notes/2:2":   {`PUT /notes/1 {}`, `POST /other {}`, `PUT /notes/2 {}`},
	} {
		r := newRig(t, notes)
		r.takesMs = func(host.Request) int64 { return 100 }
		r.pause()
		for _, line := range lines {
			r.queued(line)
		}
		r.resume()
		got := r.describeWrites(func(sent request) string {
			return strings.TrimPrefix(sent.URL, api) + ":" + queue.Digits((sent.at-r.requests[0].at)/100)
		})
		if got != want {
			t.Errorf("%q went as %s, want %s", lines, got, want)
		}
	}
}

func TestEditRefusedAheadOfADeleteIsTriedAfterIt(t *testing.T) {
	r := newRig(t, notes)
	r.script(map[string][]host.Answer{"PATCH /notes/2": {{Status: 409}}, "PATCH /notes/3": {{Status: 422}, {Status: 422}}})
	r.pause()
	for _, line := range []string{`DELETE /notes/1`, `PATCH /notes/2 {"name":"a"}`, `PATCH /notes/3 {}`} {
		r.queued(line)
	}
	r.resume()
	r.wantSent(`DELETE /notes/1`, `PATCH /notes/2 {"name":"a"}`, `PATCH /notes/3 {}`, `PATCH /notes/2 {"name":"a"}`, `PATCH /notes/3 {}`)
	want(t, "the outcomes", r.outcomes(), "synced, synced, rejected")
}

func TestMoreEditsGoAtOnceOverHTTP2UnlessTheAppSaysHowMany(t *testing.T) {
	for _, c := range []struct {
		multiplexed bool
		config      []string
		want        int
	}{{false, nil, 6}, {true, nil, 16}, {true, []string{`"concurrency":3`}, 3}} {
		r := newRig(t, notes, c.config...)
		r.serve = func(host.Request) host.Answer { return host.Answer{Status: 204, Multiplexed: c.multiplexed} }
		r.queued(`PUT /notes/0 {}`)
		r.pause()
		for n := range 30 {
			r.queued(`PUT /notes/` + queue.Digits(int64(n)) + ` {}`)
		}
		r.requests, r.takesMs = nil, func(host.Request) int64 { return 2 * second }
		r.resume()
		want(t, "requests at once", len(r.requests), c.want)
	}
}

func TestFailedWriteHoldsOnlyItsOwnRecord(t *testing.T) {
	r := newRig(t, notes)
	r.script(map[string][]host.Answer{"PATCH /notes/1": {{Status: 422}}})
	r.pause()
	failed := r.queued(`PATCH /notes/1 {"a":1}`)
	r.queued(`PATCH /notes/1?full=1 {"a":2}`)
	r.queued(`PATCH /notes/2 {"a":3}`)
	r.resume()
	r.restart()
	r.run(second)
	r.wantSent(`PATCH /notes/1 {"a":1}`, `PATCH /notes/2 {"a":3}`)
	r.requests = nil
	r.ask("RETRY_REQUEST", `{"id":"`+failed.id+`"}`)
	r.run(second)
	r.wantSent(`PATCH /notes/1 {"a":1}`, `PATCH /notes/1?full=1 {"a":2}`)
}

func TestRecordCreatedAndDeletedIsNeverSentNorItsUpload(t *testing.T) {
	r := newRigOf(t, `{"routes":[{"prefix":"`+api+`/files","sameOrigin":true,"upload":{}},{"prefix":"`+api+`/","sameOrigin":true,`+notes+`}]}`)
	r.signIn("home")
	r.pause()
	note := r.queued(`POST /notes {"photo":"` + r.queued(`POST /files pixels`).id + `"}`).id
	r.queued(`PATCH /notes/` + note + ` {"a":1}`)
	want(t, "the delete's status", r.queued(`DELETE /notes/`+note).made.Status, 204)
	r.resume()
	r.restart()
	r.run(second)
	r.wantSent()
	want(t, "the listing", r.listing(), "")
}

func TestRecordUnderAClientIDCreatedAndDeletedIsNeverSent(t *testing.T) {
	r := newRig(t, clientNotes)
	r.pause()
	r.queued(`POST /notes {"id":"a"}`)
	r.queued(`DELETE /notes/a`)
	r.resume()
	r.wantSent()
	want(t, "the listing", r.listing(), "")
}

func TestCreateThatMayHaveArrivedIsDeletedOnTheServer(t *testing.T) {
	r := newRig(t, notes+","+keyed)
	r.script(map[string][]host.Answer{"POST /notes": {noAnswer}})
	id := r.queued(`POST /notes {}`).id
	r.queued(`DELETE /notes/` + id)
	r.run(hour)
	r.wantSent(`POST /notes {}`, `POST /notes {}`, `DELETE /notes/7`)
}

func TestCoalesceMergesEditsAcrossOtherRecords(t *testing.T) {
	r := newRig(t, coalescing)
	r.pause()
	for _, line := range []string{`PATCH /notes/1 {"a":[1]}`, `POST /notes {}`, `PUT /notes/2 {}`, `PATCH /notes/1 {"b":2}`, `PATCH /notes/1 {"n+":1}`} {
		r.queued(line)
	}
	r.resume()
	r.wantSent(`POST /notes {}`, `PUT /notes/2 {}`, `PATCH /notes/1 {"a":[1],"b":2}`, `PATCH /notes/1 {"n+":1}`)
}

func TestDeleteWaitsForAnEditThatWasMergedAcrossIt(t *testing.T) {
	for _, route := range []string{coalescing, coalescing + `,"lane":"one"`} {
		r := newRig(t, route)
		r.script(map[string][]host.Answer{"PATCH /notes/1": {{Status: 500}}})
		r.pause()
		for _, line := range []string{`PATCH /notes/1 {"parent":3}`, `DELETE /notes/2`, `PATCH /notes/1 {"a":1}`} {
			r.queued(line)
		}
		r.run(second)
		r.restart()
		r.resume()
		r.run(2 * second)
		r.wantSent(`PATCH /notes/1 {"parent":3,"a":1}`, `PATCH /notes/1 {"parent":3,"a":1}`, `DELETE /notes/2`)
	}
}

func TestEditIsBasedOnlyOnTheVersionThatItsTabHasSeen(t *testing.T) {
	for _, c := range []struct{ route, secondTab, want string }{
		{notes, "a", `"1" "2"`}, {notes, "b", `"1" "1"`}, {coalescing, "a", `"1"`}, {coalescing, "b", `"1" "1"`},
	} {
		r := newRig(t, c.route)
		r.script(map[string][]host.Answer{"PUT /notes/1": {jsonAnswer(200, `"2"`, `{"id":1}`)}})
		r.pause()
		r.queuedOn(`"1"`, `PUT /notes/1 {"a":1}`, "a")
		r.queuedOn(`"1"`, `PUT /notes/1 {"a":2}`, c.secondTab)
		r.resume()
		want(t, c.route+" from tab "+c.secondTab, r.versionsSent(), c.want)
	}
}

func TestTemporaryETagBecomesTheServers(t *testing.T) {
	for fate, versions := range map[string]string{"queued": `"1" "2"`, "delivered": `"1" "2"`, "discarded": `"1"`} {
		r := newRig(t, notes)
		r.script(map[string][]host.Answer{"PUT /notes/1": {jsonAnswer(200, `"2"`, `{"id":1}`)}})
		r.pause()
		first := r.queuedOn(`"1"`, `PUT /notes/1 {"a":1}`, "a")
		switch fate {
		case "delivered":
			r.resume()
		case "discarded":
			r.ask("DISCARD_REQUEST", `{"id":"`+first.id+`"}`)
		}
		r.restart()
		r.queuedOn(first.made.Headers.Get("etag"), `PUT /notes/1 {"a":2}`, "b")
		r.resume()
		want(t, "If-Match after a write that is "+fate, r.versionsSent(), versions)
	}
}

func TestOnlyAMergePatchIsRepeated(t *testing.T) {
	for body, listing := range map[string]string{
		`{"a":{"b":1}}`: "", `{"stock+":1}`: "failed unconfirmed", `{"a":{"$inc":1}}`: "failed unconfirmed", `[{"op":"add"}]`: "failed unconfirmed",
	} {
		r := newRig(t, notes)
		r.script(map[string][]host.Answer{"PATCH /notes/1": {noAnswer}})
		r.pause()
		line := "PATCH /notes/1 " + body
		r.queued(line)
		r.resume()
		r.run(hour)
		if want(t, "the listing after "+body, r.listing(), listing); listing == "" {
			r.wantSent(line, line)
		} else {
			r.wantSent(line)
		}
	}
}

func TestClientIDCreateInDoubtHappensOnce(t *testing.T) {
	const create, edit = `POST /notes {"id":"a"}`, `PATCH /notes/a {}`
	for status, sent := range map[int][]string{200: {create, edit}, 404: {create, create, edit}} {
		r := newRig(t, clientNotes)
		r.script(map[string][]host.Answer{"POST /notes": {noAnswer}, "GET /notes/a": {{Status: 503}, jsonAnswer(status, "", `{"id":"a"}`)}})
		r.pause()
		r.queued(create)
		r.queued(edit)
		r.resume()
		r.restart()
		r.run(hour)
		r.wantSent(sent...)
		want(t, "the outcomes", r.outcomes(), "synced, synced")
	}
}

func TestDeleteOfAMissingRecordIsDoneUnlessTheUserIsTakenForAGuest(t *testing.T) {
	for _, c := range []struct{ before, after, listing string }{
		{`[{"id":1},{"id":2}]`, `[{"id":2}]`, ""}, {`[{"id":1}]`, `[]`, ""}, {`[{"id":1},{"id":2}]`, `[]`, "failed rejected"},
	} {
		r := newRig(t, notes)
		r.read("/notes", jsonAnswer(200, "", c.before))
		r.script(map[string][]host.Answer{"DELETE /notes/1": {{Status: 404}}, "GET /notes": {jsonAnswer(200, "", c.after)}})
		r.pause()
		r.queued("DELETE /notes/1")
		r.resume()
		want(t, "the listing after "+c.before+" and "+c.after, r.listing(), c.listing)
	}
}
