package syncer_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// Each of these is one interleaving that matters, written out. internal/testworld/sim looks for the others.

func (r *rig) slowCommits() {
	r.Store.CommitFate = func([]queue.Op) fake.Fate { return fake.Fate{WorkMs: 50} }
}

func TestSignInWhileLoadingDoesNotSpin(t *testing.T) {
	r := newRig(t, "")
	r.addBacklog()
	r.restart()
	r.signIn("work") // fails if time stands still
	want(t, "the listing", r.listing(), "")
}

func TestMergeWaitsForWriteBelowItInAnotherLane(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.pause()
	r.write("PUT /notes/1 1")
	r.fetch(fetch{line: "POST /notes/1/publish", lane: "other", readMs: 100})
	r.write("PUT /notes/1 2")
	r.resume()
	r.wantSent("PUT /notes/1 1", "POST /notes/1/publish", "PUT /notes/1 2")
}

func TestMergeWaitsForWriteThatNamesTheResourceByTemporaryID(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.await(r.enqueue(uuid(1), "POST /notes", ""))
	r.run(second)
	r.pause()
	r.write("PUT /notes/7 1")
	r.fetch(fetch{line: "PATCH /notes/" + uuid(1) + " 2", readMs: 100})
	r.write("PUT /notes/7 3")
	r.resume()
	r.wantSent("POST /notes", "PUT /notes/7 1", "PATCH /notes/7 2", "PUT /notes/7 3")
}

func TestWritesOfTwoSignedOutSpellsDoNotMerge(t *testing.T) {
	r := newRig(t, `"coalesce":true`)
	r.ask("SET_TOKEN", `{"token":null}`)
	r.queued("PUT /notes/1 1")
	r.fetch(fetch{line: "POST /slow", lane: "other", readMs: 500}) // keeps both of these from being handed over
	r.signIn("work")
	r.post(host.Message{Type: "SET_TOKEN", Fields: `{"token":null}`})
	r.queued("PUT /notes/1 2")
	r.run(second)
	r.signIn("work")
	r.run(second)
	want(t, "the outcomes", r.outcomes(), "auth-failed, auth-failed, synced")
	r.wantSent("PUT /notes/1 2")
}

func TestWriteMadeSignedOutExpiresForItsAccount(t *testing.T) {
	r := newRig(t, `"maxAgeMs":1000`)
	r.ask("SET_TOKEN", `{"token":null}`)
	r.queued("POST /notes")
	r.run(2 * second)
	r.signIn("home")
	r.run(second)
	want(t, "the outcomes", r.outcomes(), "expired")
}

func TestOtherLaneWaitsUntilRejectionIsOnRecord(t *testing.T) {
	r := newRig(t, "")
	r.slowCommits()
	r.answerWith(host.Answer{Status: 400})
	r.write("PUT /notes/1 1")
	r.fetch(fetch{line: "PUT /notes/1 2", lane: "other", readMs: 5})
	r.until(func() bool { return len(r.requests) == 2 })
	r.restart()
	r.run(second)
	r.wantSent("PUT /notes/1 1", "PUT /notes/1 2", "PUT /notes/1 2")
}

func TestRetryWithTheBodyAsWrittenKeepsTheKey(t *testing.T) {
	r := newRig(t, "", `"retry":{"maxRetries":0}`)
	body := `{"note":"` + uuid(1) + `"}`
	r.answerWith(ok(`{"id":7}`), host.Answer{Status: 500})
	r.enqueue(uuid(1), "POST /notes", "")
	r.enqueue(uuid(2), "POST /tags "+body, "")
	r.run(second)
	r.post(host.Message{Type: "RETRY_REQUEST", Fields: `{"id":"` + uuid(2) + `"}`, Body: fake.Chunk(body)})
	r.run(second)
	r.wantSent("POST /notes", `POST /tags {"note":7}`, `POST /tags {"note":7}`)
	want(t, "the key", r.requests[2].Headers.Get("idempotency-key"), `"`+uuid(2)+`"`)
}

func TestCursorStaysWhenItsPageIsNotStored(t *testing.T) {
	r := newRig(t, "", `"pull":{"intervalMs":1000}`)
	r.serve = func(sent host.Request) host.Answer {
		if strings.HasSuffix(sent.URL, "after=null") && strings.HasSuffix(sent.Headers.Get("authorization"), "home") {
			return host.Answer{Status: 200, Page: `{"changes":[1],"cursor":1}`}
		}
		return host.Answer{Status: 200, Page: `{"changes":[]}`}
	}
	// The page shares a commit with a write. That fails, and the account changes before each is tried alone.
	r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Table == queue.Outcomes }) {
			r.Store.CommitFate = nil
			r.Clock.After(1, func() { r.post(host.Message{Type: "SET_TOKEN", Fields: `{"account":"work","token":"t"}`}) })
			return fake.Fate{WorkMs: 50, Err: errors.New("the commit failed")}
		}
		return fake.Fate{WorkMs: 50}
	}
	r.requests = nil
	r.until(func() bool { return len(r.requests) > 0 })
	r.write("POST /a")
	r.fetch(fetch{line: "POST /b", readMs: 15})
	r.run(second)
	r.signIn("home")
	r.run(second)
	want(t, "the pages stored", strings.Count(r.outcomes(), "page"), 1)
}

func TestOtherLaneWaitsUntilFailureAfterAProbeIsOnRecord(t *testing.T) {
	r := newRig(t, "", `"retry":{"maxRetries":0}`)
	r.serve = func(sent host.Request) host.Answer {
		if fake.Text(sent.Body) == "1" {
			return noAnswer
		}
		return ok("")
	}
	r.queued("PUT /notes/1 1")
	r.slowCommits()
	r.fetch(fetch{line: "PUT /notes/1 2", lane: "other"})
	r.until(func() bool { return len(r.requests) == 3 })
	r.restart()
	r.run(10 * second)
	r.wantSent("PUT /notes/1 1", "PUT /notes/1 2", "PUT /notes/1 2")
}

func TestRetryDoesNotOutlastASignOut(t *testing.T) {
	r := newRig(t, "")
	r.ask("SET_TOKEN", `{"token":"of-one-user"}`)
	r.answerWith(status(400, ""))
	r.enqueue(uuid(1), "POST /notes 1", "")
	r.run(second)
	retry := r.post(host.Message{Type: "RETRY_REQUEST", Fields: `{"id":"` + uuid(1) + `"}`, Body: r.slowBody("22")})
	r.ask("SET_TOKEN", `{"token":null}`)
	r.ask("SET_TOKEN", `{"token":"of-the-next-user"}`)
	want(t, "the reply", r.await(retry).Code, "wrong-state")
	r.run(second)
	r.wantSent("POST /notes 1")
}

func TestBodyThatStreamsPastItsTimeoutArrivesWhileItsLaneSends(t *testing.T) {
	r := newRig(t, `"timeoutMs":1000`)
	r.fetch(fetch{line: "POST /slow 1", readMs: 5 * second})
	r.run(5*second - 5)
	r.write("POST /quick 2")
	r.run(second)
	r.wantSent("POST /quick 2", "POST /slow 1")
}

func TestHandoverLetsNoWritePassOneWhoseParentIsBeingLookedUp(t *testing.T) {
	r := newRig(t, "")
	r.await(r.enqueue(uuid(1), "POST /notes", ""))
	r.run(second)
	r.ask("SET_TOKEN", `{"token":null}`)
	r.Store.ReadFate = func([]queue.Query) fake.Fate { return fake.Fate{WorkMs: 100} }
	r.await(r.enqueue(uuid(2), "POST /a", `,"dependsOn":["`+uuid(1)+`"]`))
	r.queued("POST /b")
	r.signIn("home")
	r.run(second)
	r.wantSent("POST /notes", "POST /a", "POST /b")
}

func TestClockJumpLetsNoWritePassABodyThatIsBeingRead(t *testing.T) {
	r := newRig(t, ordered)
	r.fetch(fetch{line: "POST /a 1", readMs: 2 * second})
	r.write("POST /b 2")
	r.Clock.Skew += hour
	r.run(3 * second)
	r.wantSent("POST /a 1", "POST /b 2")
}

func TestVersionIsStoredBeforeAWriteGoesOutWithoutIt(t *testing.T) {
	r := newRig(t, `"chain":"etag"`)
	r.pause()
	r.fetch(fetch{line: "PUT /n/1 1", headers: "if-match:v0\n"})
	r.write("POST /n/1")
	r.fetch(fetch{line: "PUT /n/1 2", headers: "if-match:v0\n"})
	r.run(second)
	r.serve = func(host.Request) host.Answer { return status(200, "etag:v1\n") }
	r.slowCommits()
	r.ask("SET_SETTINGS", `{"paused":false}`)
	r.until(func() bool { return len(r.requests) == 3 })
	r.restart()
	r.run(second)
	want(t, "the version of the repeat", r.requests[len(r.requests)-1].Headers.Get("if-match"), r.requests[2].Headers.Get("if-match"))
}
