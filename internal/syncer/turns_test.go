package syncer_test

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
)

// refuse gives every request for a path that starts like this the same status.
func (r *rig) refuse(path string, code int) {
	r.serve = func(sent host.Request) host.Answer {
		if strings.HasPrefix(sent.URL, api+path) {
			return status(code, "")
		}
		return ok("{}")
	}
}

func TestAWriteThatEarnsItsOwn401StepsAside(t *testing.T) {
	r := newRig(t, "")
	r.refuse("/admin", 401)
	want(t, "what the first caller hears", r.queued("POST /admin").heard, "202 auth-failed")
	r.write("POST /a")
	r.run(second)
	r.restartAfter(hour)
	want(t, "what a later caller hears", r.queued("POST /b").heard, "200")
	r.wantSent("POST /admin", "POST /a", "POST /b")

	r.ask("FLUSH_QUEUE", "{}")
	r.run(second)
	want(t, "the attempts after a flush", r.sentTo("/admin"), 2)
	r.serve = nil
	r.ask("SET_TOKEN", `{"account":"home","token":"another"}`)
	r.run(second)
	want(t, "the attempts after a new token", r.sentTo("/admin"), 3)
	want(t, "the listing", r.listing(), "")
}

func TestADeadTokenIsTriedByOneMoreWriteAndTheOrderHolds(t *testing.T) {
	r := newRig(t, "")
	r.refuse("/", 401)
	for _, line := range []string{"POST /a", "POST /b", "POST /c"} {
		r.queued(line)
	}
	r.run(60 * second)
	r.serve = nil
	r.ask("SET_TOKEN", `{"account":"home","token":"another"}`)
	r.run(second)
	r.wantSent("POST /a", "POST /b", "POST /a", "POST /b", "POST /c")
}

func TestAnEndpointThatIsDownStepsAsideAfterTwoMinutes(t *testing.T) {
	r := newRig(t, "")
	r.refuse("/down", 503)
	for _, line := range []string{"POST /down 1", "POST /down 2", "POST /a"} {
		r.queued(line)
	}
	r.run(115 * second)
	want(t, "the attempts at the last write", r.sentTo("/a"), 0)
	r.run(90 * second)
	want(t, "the attempts at the last write", r.sentTo("/a"), 1)
	r.restartAfter(second)
	want(t, "what a later caller hears", r.queued("POST /b").heard, "200")
	r.serve, r.requests = nil, nil
	r.run(hour)
	r.wantSent("POST /down 1", "POST /down 2")
}

func TestNothingStepsAsideInAnOutage(t *testing.T) {
	r := newRig(t, "")
	r.refuse("/", 521)
	r.queued("POST /a")
	r.queued("POST /b")
	r.run(hour)
	r.serve, r.requests = nil, nil
	r.run(hour)
	r.wantSent("POST /a", "POST /b")
}

func TestRetryAfterHoldsOneAccountUntilItsWriteIsDiscarded(t *testing.T) {
	r := newRig(t, "")
	r.answerWith(status(429, "retry-after:3600\n"))
	first := r.queued("POST /a")
	r.queued("POST /b")
	r.signIn("work")
	r.queued("POST /c")
	r.signIn("home")
	r.run(second)
	r.wantSent("POST /a", "POST /c")
	r.ask("DISCARD_REQUEST", `{"id":"`+first.id+`"}`)
	r.run(second)
	r.wantSent("POST /a", "POST /c", "POST /b")
}

func TestAnOutageDoesNotLengthenTheBackoffAfterALater500(t *testing.T) {
	r := newRig(t, "", `"retry":{"jitter":0}`)
	r.goOffline()
	r.queued("POST /a")
	for range 12 {
		r.ask("FLUSH_QUEUE", "{}")
		r.run(100)
	}
	r.answerOnce(status(500, ""))
	r.requests = nil
	r.ask("FLUSH_QUEUE", "{}")
	r.run(1500)
	r.wantSent("POST /a", "POST /a")
}

func TestAWriteGoesOnWhenItsRouteReturns(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.queued("POST /a")
	routes := r.Config.Routes
	r.Config.Routes = nil
	r.restart()
	r.resume()
	want(t, "the listing", r.listing(), "failed rejected")
	r.Config.Routes = routes
	r.restartAfter(second)
	r.wantSent("POST /a")
}
