package retry

import (
	"cmp"
	"strconv"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Verdict is what an answer means.
type Verdict struct {
	Outcome host.Outcome
	Problem string // in words

	Unconfirmed  bool // a Reject that may have been a delivery, so the app must decide
	MaybeApplied bool
	Reached      bool // it has probably reached the server
	Network      bool // no answer came
	Outage       bool // the server is down or out of reach, so the write is not to blame
	SignIn       bool // the probe was redirected to the sign-in page
	RetryAfterMs int64
}

// Final reports whether the write is not to be tried again by itself.
func (v Verdict) Final() bool {
	return v.Outcome == host.Done || v.Outcome == host.Conflict || v.Outcome == host.Reject
}

// madeUpHeader marks an answer that a route's send hook has made up, and gives the reason.
const madeUpHeader = "outbox-error"

// Judge is the outcome table: what any request's answer means by its status and headers.
func Judge(route *config.Route, answer *host.Answer, now int64) Verdict {
	switch answer.Failure {
	case host.NetworkFailure:
		return Verdict{Outcome: host.Wait, Network: true, MaybeApplied: true, Problem: "The server could not be reached."}
	case host.Timeout:
		return Verdict{Outcome: host.Wait, Network: true, MaybeApplied: true, Problem: "The server did not answer in time."}
	case host.BeforeSendHook:
		return Verdict{Outcome: host.Retry, Problem: answer.Error}
	}
	status, headers := answer.Status, answer.Headers
	v := Verdict{
		Problem:      cmp.Or(headers.Get(madeUpHeader), "The server answered "+strconv.Itoa(status)+"."),
		MaybeApplied: status < 400 || status >= 500 || answer.RedirectedTo != "", // the status may be that of a GET after a 303
		RetryAfterMs: retryAfter(headers, now),
	}
	toldToWait := headers.Get("retry-after") != ""
	switch {
	case status == 401:
		v.Outcome = host.Auth
	case LeadsToLogin(route, answer):
		v.signIn()
	case isGatewayError(status), status == 408, status == 425, status == 429,
		status == 403 && (toldToWait || headers.Get("x-ratelimit-remaining") == "0"):
		v.Outcome = host.Wait
	case status >= 500, status == 409 && toldToWait:
		v.Outcome = host.Retry
	case status == 409, status == 412:
		v.Outcome = host.Conflict
	case status >= 300:
		v.Outcome = host.Reject
	default:
		v.Outcome = host.Done
	}
	if answer.Failure == host.AfterSendHook {
		v.Outcome, v.Problem = host.Retry, answer.Error
	} else if answer.Classified != "" {
		v.Outcome = answer.Classified
	}
	return v
}

func (v *Verdict) signIn() {
	v.Outcome, v.MaybeApplied, v.Problem = host.Auth, false, "The server redirected it to the sign-in page. It goes out again after the next sign-in or flush."
}

// unconfirm keeps a write for the app to decide on.
func (v *Verdict) unconfirm(cause string) {
	v.Outcome, v.Unconfirmed, v.MaybeApplied, v.Problem = host.Reject, true, true, cause+checkTheServer
}

const checkTheServer = " It may have been applied, so it is not sent again by itself. Check on the server, and then call confirmRequest or retryRequest."

// isGatewayError includes Cloudflare's codes.
func isGatewayError(status int) bool {
	return status >= 502 && status <= 504 || status >= 520 && status <= 530
}

// isGatewayTimeout means that the gateway passed the request on, and gave up waiting.
func isGatewayTimeout(status int) bool { return status == 504 || status == 524 }

// LeadsToLogin reports whether a redirect ended at the route's loginUrl.
func LeadsToLogin(route *config.Route, answer *host.Answer) bool {
	if route.LoginURL == "" || answer.RedirectedTo == "" || answer.Status == 0 {
		return false
	}
	login, end := queue.Path(route.LoginURL), queue.Path(answer.RedirectedTo)
	// If the login page is the site's front page, not all that lies below it is a login page.
	return end == login || queue.Under(end, login) && !queue.Under(queue.Path(route.Prefix), login)
}
