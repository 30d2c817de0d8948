package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const (
	probeTimeoutMs = 10_000
	// outageSetbacks is how many attempts are put down to an outage while the probe's answer is unreadable.
	outageSetbacks = 60
)

// probe finds out whether an attempt that got no answer should spend a retry. Being offline, a CORS
// refusal and a cut connection all look the same, but only the first should stall a lane without end.
// So it asks whether the server answers anything at all.
func (e *Engine) probe(a *attempt, done func(spend bool)) {
	w, route := a.write, a.route
	e.setPending(w, true)
	finish := func(spend bool, problem string) {
		if e.setPending(w, false); e.queue.Contains(w) && w.State.Waiting() {
			w.EditDetails().Error += problem
			done(spend)
		}
	}
	const likely = " The server does answer other requests, so the likely causes are CORS (do its rules allow this method and these headers?) or the body's size."

	// A redirect to a sign-in page on another origin is a network error unless it is left unfollowed.
	options := `{"cache":"no-store"}`
	if route.LoginURL != "" && queue.Origin(route.LoginURL) != queue.Origin(route.Prefix) {
		options = `{"cache":"no-store","redirect":"manual"}`
	}
	e.sendProbe(route, options, func(answer *Answer) {
		switch {
		case answer.Failure == "" && answer.Status == 0:
			e.credentialRefused(a.credential)
			finish(false, " The server redirects to the sign-in page.")
		case answer.Failure == "":
			if judgeAnswer(route, answer, e.now).outcome == Wait {
				finish(false, "")
			} else {
				finish(true, likely)
			}
		case answer.Failure == Timeout || route.SameOrigin:
			finish(false, "")
		default:
			e.sendProbe(route, `{"cache":"no-store","mode":"no-cors"}`, func(answer *Answer) {
				if answer.Failure != "" {
					finish(false, "")
					return
				}
				// A gateway's error page has no CORS headers either. Where CORS has worked before, that is likelier.
				finish(w.Failures > outageSetbacks || !e.hasDelivered(route), likely)
			})
		}
	})
}

func (e *Engine) sendProbe(route *Route, options string, done func(*Answer)) {
	if _, ok := e.held(holdName{holdOrigin, queue.Origin(route.Prefix)}); ok {
		done(&Answer{Failure: Timeout})
		return
	}
	e.host.Send(Request{Method: "HEAD", URL: route.Prefix, Options: options, TimeoutMs: min(route.TimeoutMs, probeTimeoutMs)}, done)
}

// setPending makes a write's lane wait for it, while something is being found out.
func (e *Engine) setPending(w *queue.Write, pending bool) {
	if pending {
		e.jobs++
	} else {
		e.jobs--
	}
	if e.queue.Contains(w) {
		e.queue.Change(w, func() { w.Locked = pending })
	}
}

const withCookies = `{"credentials":"include"}`

// checkCookiesAllowed finds out, for an ENQUEUE that states no credentials, whether its cookie route on
// another origin allows them. If CORS does not, the server would apply a request that has them, and the
// browser would hide the answer.
func (e *Engine) checkCookiesAllowed(w *queue.Write, done func()) {
	route := e.route(w)
	if w.Options != "" || !route.Cookie || route.SameOrigin || e.allowsCookies[route] {
		done()
		return
	}
	e.sendProbe(route, `{"cache":"no-store","credentials":"include"}`, func(answer *Answer) {
		e.allowsCookies[route] = answer.Failure == ""
		done()
	})
}

func (e *Engine) optionsOf(w *queue.Write) string {
	if w.Options == "" && e.allowsCookies[e.route(w)] {
		return withCookies
	}
	return w.Options
}
