package retry

import (
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Verdict is what an answer means.
type Verdict struct {
	Outcome      host.Outcome
	Problem      string // in words
	MaybeApplied bool
	Network      bool // no answer came
	RetryAfterMs int64
}

// JudgeWrite is Judge, with the rules that depend on the write. It is told whether w has replaced other writes.
func JudgeWrite(w *queue.Write, merged bool, route *config.Route, answer *host.Answer, now int64) Verdict {
	v := Judge(route, answer, now)
	if answer.Failure == "" && answer.Classified == "" {
		gone := answer.Status == 404 || answer.Status == 410
		switch {
		// A DELETE that replaced other writes may have replaced the one that made the resource.
		case gone && w.Method == "DELETE" && (w.MaybeApplied || merged):
			v.Outcome = host.Done
		case answer.Status == 409 && w.MaybeApplied && route.KeyHeader != "":
			v.Outcome = host.Retry // the first attempt may still be running
		}
	}
	return v
}

// Judge is the outcome table for any request.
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
		Problem:      "The server answered " + strconv.Itoa(status) + ".",
		MaybeApplied: status < 400 || status >= 500 || answer.RedirectedTo != "", // the status may be that of a GET after a 303
		RetryAfterMs: retryAfter(headers, now),
	}
	toldToWait := headers.Get("retry-after") != ""
	switch {
	case status == 401:
		v.Outcome = host.Auth
	case LeadsToLogin(route, answer):
		v.Outcome, v.MaybeApplied, v.Problem = host.Auth, false, "The server redirected it to the sign-in page."
	case isWaitStatus(status), status == 403 && (toldToWait || headers.Get("x-ratelimit-remaining") == "0"):
		v.Outcome = host.Wait
	case status >= 500, status == 409 && toldToWait:
		v.Outcome = host.Retry
	case status == 409, status == 412:
		v.Outcome = host.Conflict
	case status >= 300:
		v.Outcome = host.Reject
	case answer.RedirectedTo != "" && route.LoginURL == "" && !route.NoLogin &&
		(status == 0 || strings.Contains(strings.ToLower(headers.Get("content-type")), "html")):
		v.Outcome = host.Reject
		v.Problem = "The server redirected it to a page, which may be a sign-in page. State the route's loginUrl, or set it to false."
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

func isWaitStatus(status int) bool {
	return status == 408 || status == 425 || status == 429 || status >= 502 && status <= 504
}

// LeadsToLogin takes a redirect whose target the browser hides for one to the sign-in page.
func LeadsToLogin(route *config.Route, answer *host.Answer) bool {
	if route.LoginURL == "" || answer.RedirectedTo == "" {
		return false
	}
	login, end := queue.Path(route.LoginURL), queue.Path(answer.RedirectedTo)
	// If the login page is the site's front page, not all that lies below it is a login page.
	return answer.Status == 0 || end == login || queue.Under(end, login) && !queue.Under(queue.Path(route.Prefix), login)
}
