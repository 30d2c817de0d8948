package syncer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const oneNote, passedOn = `[{"id":1}]`, "the server's own answer"

// A readCaller is the page behind a GET, and the server that answers it.
type readCaller struct {
	worker *fake.Worker
	answer host.Answer
	got    string
}

func (c *readCaller) Fetch(_ string, done func(*host.Answer)) {
	c.worker.Later(10, func() { done(&c.answer) })
}
func (c *readCaller) PassOn()                                          { c.got = passedOn }
func (c *readCaller) Respond(_ int, _ queue.Headers, body queue.Bytes) { c.got = fake.Text(body) }

// read gives the body that the page gets if the server answers so. It leaves time for that to be stored.
func (r *rig) read(path string, answer host.Answer) string { return r.readWith("", path, answer) }

func (r *rig) readWith(authorization, path string, answer host.Answer) string {
	c := &readCaller{worker: r.Worker, answer: answer}
	r.Step(func() {
		r.Engine.Read(host.Read{URL: api + path, Authorization: authorization, Tick: r.Tick(), Caller: c})
	})
	r.until(func() bool { return c.got != "" })
	r.run(second)
	return c.got
}

func TestKeptAnswersAreTheirAccountsAndGoAtSignOut(t *testing.T) {
	r := newRig(t, notes)
	r.read("/notes", jsonAnswer(200, "", oneNote))
	r.signIn("work")
	want(t, "another account's list", r.read("/notes", noAnswer), passedOn)
	r.signIn("home")
	r.restart()
	want(t, "the list", r.read("/notes", noAnswer), oneNote)
	want(t, "its record", r.read("/notes/1", noAnswer), `{"id":1}`)
	r.fillQuota()
	r.ask("SET_TOKEN", `{"token":null}`)
	r.run(second)
	want(t, "the rows kept", len(r.disk.Rows(queue.Kept)), 0)
}

func TestKeptAnswersGoWhenAnUnnamedAccountsTokenChanges(t *testing.T) {
	r := newBareRig(t, notes)
	r.readWith("Bearer first", "/notes", jsonAnswer(200, "", oneNote))
	r.restart()
	want(t, "the list with no token", r.read("/notes", noAnswer), passedOn)
	want(t, "the list", r.readWith("Bearer first", "/notes", noAnswer), oneNote)
	r.restart()
	want(t, "the list with another token", r.readWith("Bearer second", "/notes", noAnswer), passedOn)
	want(t, "the rows kept", len(r.disk.Rows(queue.Kept)), 0)
}

func TestKeptAnswersGiveWayToAWrite(t *testing.T) {
	r := newRig(t, notes)
	r.read("/notes", jsonAnswer(200, "", oneNote))
	r.pause()
	r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		if len(r.disk.Rows(queue.Kept)) > 0 && slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Through == "" }) {
			return fake.Fate{WorkMs: 1, Err: queue.ErrFull}
		}
		return fake.Fate{WorkMs: 1}
	}
	want(t, "the caller's answer", r.queued(`POST /notes {}`).heard, "202 offline")
	r.restartWithRoom()
	r.resume()
	r.wantSent(`POST /notes {}`)
}

func TestAnswerThatIsNotKeptStillShowsUnsentWrites(t *testing.T) {
	r := newRig(t, notes)
	r.pause()
	r.queued(`DELETE /notes/1`)
	r.fillQuota()
	want(t, "the list", r.read("/notes", jsonAnswer(200, "", oneNote)), "[]")
	want(t, "the rows kept", len(r.disk.Rows(queue.Kept)), 0)
}

func TestMisshapenAnswerIsPassedOnWithOneWarning(t *testing.T) {
	r := newRig(t, notes)
	r.pause()
	r.queued(`POST /notes {}`)
	r.warnings = nil
	for _, answer := range []host.Answer{jsonAnswer(200, "", `{"rows":[]}`), ok("<html>"), noAnswer} {
		want(t, "the list", r.read("/notes", answer), passedOn)
	}
	want(t, "the number of warnings", len(r.warnings), 1)
}

func TestPulledChangesJoinTheirCollection(t *testing.T) {
	r := newRig(t, notes, `"pull":{"collection":"`+api+`/notes"}`)
	r.read("/notes", jsonAnswer(200, "", `[{"id":1},{"id":2}]`))
	r.serve = func(sent host.Request) host.Answer {
		if strings.HasSuffix(sent.URL, "=5") {
			return host.Answer{Status: 200, Page: `{"changes":[],"cursor":5}`}
		}
		return host.Answer{Status: 200, Page: `{"changes":[{"id":1,"deleted":true},{"id":2,"a":1},{"id":3},{"id":2,"a":2}],"cursor":5}`}
	}
	r.run(20 * second)
	r.restart()
	want(t, "the list", r.read("/notes", noAnswer), `[{"id":2,"a":2},{"id":3}]`)
	want(t, "the outcomes", r.outcomes(), "")
}
