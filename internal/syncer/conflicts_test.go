package syncer_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
)

const baseNote, theirNote = `{"id":1,"a":0,"b":0}`, `{"id":1,"a":0,"b":9}`

// stuck has read baseNote at version 1, and made writes of which the server refuses the first. It gives that one's id.
func stuck(t *testing.T, status int, theirs host.Answer, lines ...string) (r *rig, id string) {
	r = newRig(t, notes)
	r.read("/notes", jsonAnswer(200, "", "["+baseNote+"]"))
	r.serve = func(sent host.Request) host.Answer {
		if sent.Method == "GET" {
			return theirs
		}
		return host.Answer{Status: status}
	}
	r.pause()
	id = r.queuedOn(`"1"`, lines[0], "").id
	for _, line := range lines[1:] {
		r.queuedOn(`"1"`, line, "")
	}
	r.resume()
	return r, id
}

func (r *rig) conflict(id string) string {
	c := r.ask("GET_CONFLICT", `{"id":"`+id+`"}`)
	return string(c.Base) + " " + string(c.Mine) + " " + string(c.Theirs) + " " + string(c.Merged) + c.Code
}

func (r *rig) resolve(id, choice string) reply {
	got := r.ask("RESOLVE_CONFLICT", `{"id":"`+id+`","choice":`+choice+`}`)
	r.run(second)
	return got
}

func TestConflictShowsThreeVersions(t *testing.T) {
	changed := jsonAnswer(200, `"2"`, theirNote)
	for _, c := range []struct {
		status     int
		theirs     host.Answer
		line, want string
	}{
		{412, changed, `PATCH /notes/1 {"a":1}`, `{"id":1,"a":1,"b":0} ` + theirNote + ` {"id":1,"a":1,"b":9}`},
		{412, changed, `PATCH /notes/1 {"b":1}`, `{"id":1,"a":0,"b":1} ` + theirNote + ` `},
		{412, changed, `DELETE /notes/1`, `null ` + theirNote + ` `},
		{404, host.Answer{Status: 404}, `PATCH /notes/1 {"a":1}`, `{"id":1,"a":1,"b":0} null `},
	} {
		r, id := stuck(t, c.status, c.theirs, c.line)
		r.restart()
		want(t, "the state", r.ask("GET_QUEUED_REQUESTS", "{}").Requests[0].State, "conflict")
		want(t, "the conflict of "+c.line, r.conflict(id), baseNote+" "+c.want)
	}
}

func TestResolveConflict(t *testing.T) {
	const patch, put, remove = `PATCH /notes/1 {"a":1}`, `PUT /notes/1 {"id":1,"a":2}`, `DELETE /notes/1`
	changed, gone := jsonAnswer(200, `"2"`, theirNote), host.Answer{Status: 404}
	for _, c := range []struct {
		name                  string
		status                int
		theirs                host.Answer
		lines                 []string
		choice, sent, version string
	}{
		{"theirs", 412, changed, []string{patch, put}, `"theirs"`, "", ""},
		{"my patches", 412, changed, []string{patch, `PATCH /notes/1 {"c":1}`}, `"mine"`, `PATCH /notes/1 {"a":1,"b":0,"c":1}`, `"2"`},
		{"my put and patch", 412, changed, []string{put, patch}, `"mine"`, `PUT /notes/1 {"id":1,"a":1}`, `"2"`},
		{"a record", 412, changed, []string{patch}, `{"id":1,"a":5,"b":9}`, `PATCH /notes/1 {"a":5}`, `"2"`},
		{"my delete", 412, changed, []string{patch, remove}, `"mine"`, remove, `"2"`},
		{"a record in place of my delete", 412, changed, []string{remove}, `{"id":1,"a":5,"b":9}`, `PATCH /notes/1 {"a":5}`, `"2"`},
		{"mine over their delete", 404, gone, []string{patch}, `"mine"`, `POST /notes {"a":1,"b":0}`, ""},
		{"both have deleted it", 404, gone, []string{patch, remove}, `"mine"`, "", ""},
		{"a failure keeps its version", 422, changed, []string{put, put}, `"mine"`, put, `"1"`},
		{"a failed create", 422, gone, []string{`POST /notes {"a":1}`}, `{"a":2}`, `POST /notes {"a":2}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, id := stuck(t, c.status, c.theirs, c.lines...)
			r.conflict(id)
			r.restart()
			// The record has changed again since it was shown, which the resolved write must not pass over.
			r.script(map[string][]host.Answer{"GET /notes/1": {jsonAnswer(200, `"3"`, `{"id":1}`)}})
			r.requests = nil
			want(t, "the refusal", r.resolve(id, c.choice).Message, "")
			r.restart()
			r.run(second)
			if c.sent == "" {
				r.wantSent()
			} else {
				r.wantSent(c.sent)
			}
			want(t, "If-Match", r.versionsSent(), c.version)
			want(t, "the listing", r.listing(), "")
		})
	}
}

func TestResolvedCreateKeepsItsLaterEditsAndItsTemporaryID(t *testing.T) {
	r, id := stuck(t, 422, noAnswer, `POST /notes {"a":1}`)
	r.queued(`PATCH /notes/` + id + ` {"b":2}`)
	r.queued(`POST /tags {"note":"` + id + `"}`)
	r.serve, r.requests = nil, nil
	r.resolve(id, `"mine"`)
	r.wantSent(`POST /notes {"a":1,"b":2}`, `POST /tags {"note":7}`)
}

func TestConflictThatCannotBeResolvedIsLeftAsItIs(t *testing.T) {
	r, id := stuck(t, 412, jsonAnswer(200, `"2"`, theirNote), `PATCH /notes/1 {"a":1}`, `PUT /notes/5 text`)
	text := r.ask("GET_QUEUED_REQUESTS", "{}").Requests[1].ID
	r.pause()
	waiting, plain := r.queued(`PUT /notes/2 {}`).id, r.queued(`PUT /other {}`).id
	before := r.listing()
	want(t, "a wrong choice", r.resolve(id, `"ours"`).Code, "bad-message")
	want(t, "an unknown write", r.resolve(uuid(1), `"mine"`).Code, "not-found")
	for _, other := range []string{text, waiting, plain} {
		want(t, "the refusal", r.resolve(other, `"mine"`).Code, "wrong-state")
	}
	r.signIn("work")
	want(t, "another account's", r.resolve(id, `"theirs"`).Code, "not-found")
	r.signIn("home")
	want(t, "the listing", r.listing(), before)
}

func TestTheirVersionIsNotTakenForTheBase(t *testing.T) {
	r, id := stuck(t, 412, jsonAnswer(200, `"2"`, baseNote), `PUT /notes/1 {"id":1,"a":1,"b":7}`)
	want(t, "the conflict", r.conflict(id), `null {"id":1,"a":1,"b":7} `+baseNote+` `)
}
