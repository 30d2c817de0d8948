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

// One write can arrive twice: by a second dispatch, a repeated key or a repeated ENQUEUE.

func TestRepeatedKeyKeepsTheFirstPlace(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.fetch(fetch{line: "POST /a 1", headers: "idempotency-key:k\n", readMs: 100})
	r.write("POST /b")
	r.fetch(fetch{line: "POST /a 1", headers: "idempotency-key:k\n"})
	r.run(second)
	r.restart()
	r.resume()
	r.wantSent("POST /a 1", "POST /b")
}

func TestSecondDispatchOfLargeWriteNeedsNoRoom(t *testing.T) {
	r := newRig(t, "")
	large := "POST /films " + strings.Repeat("x", queue.ChunkSize+1)
	r.write(large)
	r.until(func() bool { return len(r.requests) == 1 })
	r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
		if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Bytes != nil }) {
			return fake.Fate{Err: queue.ErrFull}
		}
		return fake.Fate{}
	}
	r.restart()
	want(t, "the answer", r.queued(large).heard, "202 waiting")
}

func TestAppliedWriteIsAnsweredBeforeItIsForgotten(t *testing.T) {
	r := newRig(t, `"classify":true`)
	r.answerWith(host.Answer{Status: 200, Classified: host.Reject})
	r.Store.CommitFate = func([]queue.Op) fake.Fate { return fake.Fate{AnswerMs: 50} }
	f := r.write("POST /notes")
	r.until(func() bool { return len(r.requests) == 1 && len(r.disk.Rows(queue.Writes)) == 0 })
	// A kill now would otherwise bring a second dispatch, with nothing to join.
	want(t, "the answer", f.heard, "200")
}
func (r *rig) slowBody(text string) fake.Blob {
	return fake.Blob{Text: text, Read: func(done func(error)) { r.Later(second, func() { done(nil) }) }}
}

func TestEnqueueRepeatedWhileLoadingOutlastsTheFirst(t *testing.T) {
	r := newRig(t, "")
	r.addBacklog()
	r.await(r.enqueue(uuid(1), "POST /notes 1", ""))
	r.restart()
	repeat := r.post(host.Message{Type: "ENQUEUE", Fields: `{"method":"POST","id":"` + uuid(1) + `"}`, URL: api + "/notes", Body: r.slowBody("1")})
	r.ask("SET_SETTINGS", `{"paused":false}`)
	want(t, "the reply", r.await(repeat).Type, "ENQUEUED")
	r.run(second)
	r.wantSent("POST /notes 1")
}

func TestRepeatedEnqueueDoesNotHideItsReceipt(t *testing.T) {
	r := newRig(t, "")
	r.await(r.enqueue(uuid(1), "POST /notes", ""))
	r.run(second)
	r.Store.ReadFate = func([]queue.Query) fake.Fate { return fake.Fate{WorkMs: 100} }
	r.write("DELETE /notes/" + uuid(1))
	r.enqueue(uuid(1), "POST /notes", "")
	r.run(second)
	r.wantSent("POST /notes", "DELETE /notes/7")
}

func TestRefusedRepeatDoesNotFailDependants(t *testing.T) {
	r := newRig(t, "")
	r.await(r.enqueue(uuid(1), "POST /notes", ""))
	r.run(second)
	r.Store.ReadFate = func([]queue.Query) fake.Fate {
		r.Store.ReadFate = nil
		return fake.Fate{WorkMs: 100, Err: errors.New("the read failed")}
	}
	r.enqueue(uuid(1), "POST /notes", "")
	r.write("DELETE /notes/" + uuid(1))
	r.run(second)
	r.wantSent("POST /notes", "DELETE /notes/7")
}

func TestSecondDispatchAndRepeatedKeyShareAWrite(t *testing.T) {
	r := newRig(t, `"queuedResponse":true`)
	keyed := fetch{line: "POST /a 1", headers: "idempotency-key:k\n"}
	r.fetch(keyed)
	r.until(func() bool { return len(r.requests) == 1 })
	r.restart()
	r.pause()
	r.requests = nil
	r.fetch(fetch{line: keyed.line, headers: keyed.headers, tab: "2"})
	r.fetch(keyed) // the second dispatch, answered while that one's hook is at work
	r.resume()
	r.wantSent("POST /a 1")
}

func TestWriteDeliveredWhileItsAnswerIsBeingMadeStaysToBeJoined(t *testing.T) {
	r := newRig(t, `"queuedResponse":true,"respondWithinMs":5`)
	first := r.fetch(fetch{line: "POST /a 1", hookMs: second})
	r.run(500)
	r.restart()
	want(t, "the id of the second dispatch", r.queued("POST /a 1").id, first.id)
}

func TestSecondDispatchBehindARepeatedSwitchIsJoined(t *testing.T) {
	r := newRig(t, "")
	r.write("POST /n of-home")
	r.until(func() bool { return len(r.requests) == 1 })
	r.restart()
	r.ask("SET_TOKEN", `{"account":"work","token":"token-of-work","repeat":true}`)
	want(t, "the answer", r.queued("POST /n of-home").heard, "202 waiting")
	r.run(second)
	want(t, "what the next user has queued", r.listing(), "")
	want(t, "the last request's token", r.requests[len(r.requests)-1].Headers.Get("authorization"), "Bearer token-of-home")
}
