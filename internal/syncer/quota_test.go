package syncer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// fillQuota lets only the commits that solely delete succeed.
func (r *rig) fillQuota() {
	r.run(second)
	r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Through == "" }) {
			return fake.Fate{WorkMs: 1, Err: queue.ErrFull}
		}
		return fake.Fate{WorkMs: 1}
	}
}

// restartWithRoom kills the worker before it has found that there is room again.
func (r *rig) restartWithRoom() {
	r.Store.CommitFate = nil
	r.restart()
}

func TestWriteAfterAnUnstoredSignInNeverGoesAsTheEarlierUser(t *testing.T) {
	for _, signsOutFirst := range []bool{false, true} {
		r := newRig(t, "")
		if signsOutFirst {
			r.ask("SET_TOKEN", `{"token":null}`)
		}
		r.fillQuota()
		r.signIn("work")
		r.restartWithRoom()
		r.queued("POST /n of-work")
		r.restart()
		r.signIn("home")
		r.run(second)
		r.wantSent()
		want(t, "the listing", r.listing(), "failed auth-failed")
	}
}

func TestFirstSignOutOfACookieUserIsStoredAtAFullQuota(t *testing.T) {
	r := newRig(t, `"auth":"cookie"`)
	r.disk = fake.Disk{} // this app has never sent SET_TOKEN
	r.restart()
	r.serve = func(host.Request) host.Answer { return host.Answer{Status: 503} }
	r.queued("POST /n 1")
	r.fillQuota()
	want(t, "the reply", r.ask("SET_TOKEN", `{"token":null}`).Type, "OK")
	r.requests = nil
	r.restartWithRoom()
	r.run(hour)
	r.wantSent()
}

func TestTemporaryIDWhoseReceiptWasLostIsNotSent(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	id := r.queued("POST /n 1").id
	r.fillQuota()
	r.resume()
	r.restartWithRoom()
	r.queued("PUT /n/" + id + " 2")
	r.run(second)
	r.wantSent("POST /n 1")
	want(t, "the listing", r.listing(), "failed dependency-failed")
}

func TestRetryAtAFullQuotaLeavesNoAnswerBehind(t *testing.T) {
	r := newRig(t, `"respondWithinMs":0`)
	r.answerWith(host.Answer{Status: 400})
	id := r.queued("POST /n 1").id
	r.fillQuota()
	r.ask("RETRY_REQUEST", `{"id":"`+id+`"}`)
	r.run(second)
	r.wantSent("POST /n 1", "POST /n 1")
	want(t, "the number of kept answers", len(r.disk.Rows(queue.Responses)), 0)
}

func TestUnstoredWriteNeverContainsATemporaryID(t *testing.T) {
	r := newRig(t, "")
	r.await(r.enqueue(uuid(1), "POST /n 1", ""))
	r.fillQuota()
	want(t, "what the caller heard", r.queued("PUT /n/"+uuid(1)+" 2").heard, "storage-failed")
	want(t, "what a caller with a UUID of its own heard", r.queued("PUT /n/"+uuid(2)+" 3").heard, "200")
	r.wantSent("POST /n 1", "PUT /n/"+uuid(2)+" 3")
}

func TestUnstoredWriteNeverGoesWithTheCookiesOfALaterUser(t *testing.T) {
	r := newRig(t, `"auth":"cookie"`)
	r.fillQuota()
	f := r.fetch(fetch{line: "POST /n of-home", readMs: 100})
	r.signIn("work")
	r.run(second)
	want(t, "what the caller heard", f.heard, "storage-failed")
	r.wantSent()
}

func TestNextUserHearsNothingOfTheWritesThatASignOutFailed(t *testing.T) {
	r := newRig(t, "")
	r.signIn("")
	r.pause()
	r.queued("POST /private 1")
	r.fillQuota()
	r.post(host.Message{Type: "SET_TOKEN", Fields: `{"token":null}`})
	r.events = nil
	r.signIn("work")
	r.run(second)
	want(t, "that an event names the write", strings.Contains(strings.Join(r.events, ""), "/private"), false)
}

func TestNothingIsMergedAtAFullQuota(t *testing.T) {
	r := newRig(t, `"coalesce":true,"respondWithinMs":0`)
	r.answerWith(host.Answer{Status: 400})
	id := r.queued("PUT /n 1").id
	r.run(second)
	r.pause()
	r.queued("PUT /n 2")
	r.fillQuota()
	r.pause() // by which the engine finds that there is no room
	r.ask("RETRY_REQUEST", `{"id":"`+id+`"}`)
	r.resume()
	r.wantSent("PUT /n 1", "PUT /n 1", "PUT /n 2")
}
