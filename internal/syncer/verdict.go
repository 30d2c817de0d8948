package syncer

import (
	"strconv"
	"strings"
	"time"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// An Outcome is what an attempt came to.
type Outcome string

const (
	Done     Outcome = "done"
	Wait     Outcome = "wait"  // back off for as long as it takes
	Retry    Outcome = "retry" // back off, and spend a retry
	Auth     Outcome = "auth"  // wait for another token
	Conflict Outcome = "conflict"
	Reject   Outcome = "reject"
)

var outcomes = [...]Outcome{Done, Wait, Retry, Auth, Conflict, Reject}

const maxRetryAfterMs = 24 * 60 * 60 * 1000

type verdict struct {
	outcome      Outcome
	problem      string // in words
	maybeApplied bool
	network      bool // no answer came
	retryAfterMs int64
}

func (e *Engine) judge(a *attempt, answer *Answer) verdict {
	w := a.write
	v := judgeAnswer(a.route, answer, e.now)
	if answer.Failure == "" && answer.Classified == "" {
		gone := answer.Status == 404 || answer.Status == 410
		switch {
		// A DELETE that replaced other writes may have replaced the one that made the resource.
		case gone && w.Method == "DELETE" && (w.MaybeApplied || len(e.queue.Group(w)) > 1):
			v.outcome = Done
		case answer.Status == 409 && w.MaybeApplied && a.route.KeyHeader != "":
			v.outcome = Retry // the first attempt may still be running
		}
	}
	return v
}

// judgeAnswer is the part of the outcome table that does not depend on the write.
func judgeAnswer(route *Route, answer *Answer, now int64) verdict {
	switch answer.Failure {
	case NetworkFailure:
		return verdict{outcome: Wait, network: true, maybeApplied: true, problem: "The server could not be reached."}
	case Timeout:
		return verdict{outcome: Wait, network: true, maybeApplied: true, problem: "The server did not answer in time."}
	case BeforeSendHook:
		return verdict{outcome: Retry, problem: answer.Error}
	}
	status, headers := answer.Status, answer.Headers
	v := verdict{
		problem:      "The server answered " + strconv.Itoa(status) + ".",
		maybeApplied: status < 400 || status >= 500 || answer.RedirectedTo != "", // the status may be that of a GET after a 303
		retryAfterMs: retryAfter(headers, now),
	}
	toldToWait := headers.Get("retry-after") != ""
	switch {
	case status == 401:
		v.outcome = Auth
	case leadsToLogin(route, answer):
		v.outcome, v.maybeApplied, v.problem = Auth, false, "The server redirected it to the sign-in page."
	case isWaitStatus(status), status == 403 && (toldToWait || headers.Get("x-ratelimit-remaining") == "0"):
		v.outcome = Wait
	case status >= 500, status == 409 && toldToWait:
		v.outcome = Retry
	case status == 409, status == 412:
		v.outcome = Conflict
	case status >= 300:
		v.outcome = Reject
	case answer.RedirectedTo != "" && route.LoginURL == "" && !route.NoLogin &&
		(status == 0 || strings.Contains(strings.ToLower(headers.Get("content-type")), "html")):
		v.outcome = Reject
		v.problem = "The server redirected it to a page, which may be a sign-in page. State the route's loginUrl, or set it to false."
	default:
		v.outcome = Done
	}
	if answer.Failure == AfterSendHook {
		v.outcome, v.problem = Retry, answer.Error
	} else if answer.Classified != "" {
		v.outcome = answer.Classified
	}
	return v
}

func isWaitStatus(status int) bool {
	return status == 408 || status == 425 || status == 429 || status >= 502 && status <= 504
}

// leadsToLogin takes a redirect whose target the browser hides for one to the sign-in page.
func leadsToLogin(route *Route, answer *Answer) bool {
	if route.LoginURL == "" || answer.RedirectedTo == "" {
		return false
	}
	login, end := queue.Path(route.LoginURL), queue.Path(answer.RedirectedTo)
	// If the login page is the site's front page, not all that lies below it is a login page.
	return answer.Status == 0 || end == login || queue.Under(end, login) && !queue.Under(queue.Path(route.Prefix), login)
}

// retryAfter is how long the server asks to be left alone, or 0. A moment is measured against the
// server's own clock where that can be read, because the device's may be wrong.
func retryAfter(headers queue.Headers, now int64) int64 {
	value := strings.TrimSpace(headers.Get("retry-after"))
	limited := value == "" && headers.Get("x-ratelimit-remaining") == "0"
	if value == "" && !limited {
		return 0
	}
	if date, ok := httpDate(headers.Get("date")); ok {
		now = date
	}
	ms := 0.0
	if limited {
		// GitHub gives a moment, and others a number of seconds.
		if ms = seconds(headers.Get("x-ratelimit-reset")); ms > 1e12 {
			ms -= float64(now)
		}
	} else if date, ok := httpDate(value); ok {
		ms = float64(date - now)
	} else {
		first, _, _ := strings.Cut(value, ",") // a proxy may have added its own
		ms = seconds(first)
	}
	return int64(min(max(ms, 0), maxRetryAfterMs))
}

// seconds reads a number of seconds, as milliseconds.
func seconds(text string) float64 {
	if text = strings.TrimSpace(text); strings.Trim(text, "0123456789.") != "" {
		return 0
	}
	n, _ := strconv.ParseFloat(text, 64)
	return n * 1000
}

func httpDate(text string) (ms int64, ok bool) {
	for _, layout := range []string{"Mon, 02 Jan 2006 15:04:05 GMT", "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t.UnixMilli(), true
		}
	}
	return 0, false
}
