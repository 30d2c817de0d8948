package retry

import (
	"cmp"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// documentBytes is enough of an answer to tell whether it is an HTML document, without holding up a stream.
const documentBytes = 16

// A Case is one request of a write, and its answer.
type Case struct {
	Write  *queue.Write
	Route  *config.Route
	Answer *host.Answer
	// Awaited is set while a caller waits. It gets the real answer unless the outcome is Wait, Retry or Auth, so
	// no more of the answer is looked at than that takes.
	Awaited bool
	// ReplacedPUT is set if the write stands for a PUT too, which may have been the one to make its resource.
	ReplacedPUT bool
	// Exposure is the attempt's, from Prober.Expose.
	Exposure Exposure
}

// JudgeWrite is Judge with all the evidence. It may read the answer's body, and ask the server.
func (p *Prober) JudgeWrite(c Case, done func(Verdict)) {
	v, answer := Judge(c.Route, c.Answer, p.loop.Now()), c.Answer
	switch {
	case answer.Classified != "" || answer.Failure == host.BeforeSendHook || answer.Failure == host.AfterSendHook:
		done(v)
	case v.Network || isGatewayError(answer.Status) && v.RetryAfterMs == 0 || isGatewayTimeout(answer.Status):
		p.Probe(c.Route, func(result Probe) { done(p.judgeSilence(c, v, result)) })
	case v.Outcome == host.Done:
		p.judgeSuccess(c, v, done)
	default:
		done(judgeRefusal(c, v))
	}
}

// judgeSilence is for no answer, and for a gateway's error.
func (p *Prober) judgeSilence(c Case, v Verdict, probe Probe) Verdict {
	switch {
	case probe.State == RedirectsToSignIn:
		v.SignIn, v.Problem = true, v.Problem+" The server redirects to the sign-in page."
		return v
	case !p.IsUp(c.Route, probe, c.Write.Failures):
		v.Outage = true
		return v
	case !v.Network && !isGatewayTimeout(c.Answer.Status):
		return v
	case !c.Exposure.Holds() && (probe.State != Unreadable || c.Write.Failures < gatewayAttempts):
		// The outage has ended since, but it may be what cut this attempt off.
		return v
	}
	v.Reached = true
	if v.Network {
		v.Outcome, v.Problem = host.Retry, whyNoAnswer(c)
	}
	if !p.SafeToRepeat(c.Write, c.Route) {
		v.unconfirm(v.Problem)
		v.Problem += " If the server honours idempotency keys, name the route's idempotencyHeader, and such writes are repeated by themselves."
	}
	return v
}

func whyNoAnswer(c Case) string {
	if c.Answer.Failure == host.Timeout {
		return "The server is up, but did not answer within the route's timeoutMs. Raise that, or leave it out."
	}
	problem := "The server answers other requests, but the connection was cut before it answered this one. It may have crashed, or refused the body's size."
	if !c.Route.SameOrigin {
		problem += " Or CORS may be the cause: do the server's rules allow this method and these headers, on error answers too?"
	}
	return problem
}

// judgeRefusal is for the other answers that are no 2xx.
func judgeRefusal(c Case, v Verdict) Verdict {
	w, status := c.Write, c.Answer.Status
	switch {
	case w.Method == "DELETE" && (status == 410 || status == 404 && (w.Reached || c.ReplacedPUT)):
		v.Outcome = host.Done
	case w.Method == "DELETE" && status == 404:
		v.Problem += " The record may be gone already, or the server may not have taken the token."
	case status == 409 && w.MaybeApplied && c.Route.KeyHeader != "":
		v.Outcome = host.Retry // the first attempt may still be running
	case status == 405 && isNearlySame(w.URL, c.Answer.RedirectedTo):
		v.Problem = turnedIntoGET(c)
	}
	return v
}

func turnedIntoGET(c Case) string {
	return "The server redirected it, which turned the POST into a GET. Send it to " + c.Answer.RedirectedTo + " instead."
}

// judgeSuccess looks for the signs that a 2xx is not the write's delivery.
func (p *Prober) judgeSuccess(c Case, v Verdict, done func(Verdict)) {
	answer := c.Answer
	redirected, page := answer.RedirectedTo != "", isHTML(answer.Headers)
	mayBeSignIn := page && redirected && (saysSignIn(answer.RedirectedTo) || hasReturnAddress(answer.RedirectedTo))
	judge := func() {
		switch {
		case page && redirected && hasPasswordField(answer.Body):
			if mayBeSignIn {
				v.signIn()
			} else {
				v.unconfirm("The server redirected it to " + queue.Path(answer.RedirectedTo) + ", which asks for a password. If that is the sign-in page, state it as the route's loginUrl.")
			}
			done(v)
		case page && (rulesOutHTML(c.Write) || c.Route.Uploads(c.Write)) && isDocument(answer.Body):
			p.Probe(c.Route, func(probe Probe) { done(p.judgePage(c, v, probe)) })
		case c.Awaited:
			done(v)
		case c.Write.Method == "POST" && answer.Status == 200 && isNearlySame(c.Write.URL, answer.RedirectedTo):
			p.compareWithGET(c, v, done)
		default:
			done(judgeQueued(answer, v))
		}
	}
	switch {
	case !c.Awaited:
		answer.Consume(func() {
			answer.Cut = answer.Cut || c.Route.SameOrigin && endsEarly(answer)
			judge()
		})
	case mayBeSignIn:
		answer.Peek(pageBytes, judge)
	case page && (rulesOutHTML(c.Write) || c.Route.Uploads(c.Write)):
		answer.Peek(documentBytes, judge)
	default:
		judge()
	}
}

// judgePage is for an HTML document where none was to be expected. A portal that redirects sends every request to
// one page. A server that has applied a write may redirect it to a page of its own, and have one at the prefix too.
func (p *Prober) judgePage(c Case, v Verdict, probe Probe) Verdict {
	answer, l := c.Answer, p.link(c.Route)
	page := queue.Path(answer.RedirectedTo) + " " + lowerText(answer.Body, 4<<10)
	if probe.Page && (answer.RedirectedTo == "" || queue.Path(answer.RedirectedTo) == queue.Path(probe.RedirectedTo)) {
		l.portalPage = page
	}
	if page == l.portalPage { // even if the portal has ended between this answer and the probe
		v.Outcome, v.Problem = host.Wait, "Every request is being answered with a web page, as by a Wi-Fi portal or during maintenance."
	} else {
		v.unconfirm("The server answered with a web page in place of data. Is the URL one of its API?")
	}
	return v
}

func judgeQueued(answer *host.Answer, v Verdict) Verdict {
	if message, found := graphQLError(answer.Body); found && answer.Status == 200 {
		v.Outcome, v.Problem = host.Reject, strings.TrimSpace("The server answered 200, with errors and no result. "+message[:min(len(message), 200)])
	} else if answer.Status == 207 {
		v.Outcome, v.Problem = host.Reject, "The server answered 207, so parts of it may have failed. The kept answer says which."
	} else if answer.Status == 0 {
		v.unconfirm("The server redirected it, and the browser hides where to.")
	} else if answer.RedirectedTo != "" && isHTML(answer.Headers) && saysSignIn(answer.RedirectedTo) {
		v.unconfirm("The server redirected it to " + queue.Path(answer.RedirectedTo) + ". If that is the sign-in page, state it as the route's loginUrl.")
	}
	return v
}

// compareWithGET tells a 301 or a 302, which turn a POST into a GET, from a 307, which a script cannot see.
func (p *Prober) compareWithGET(c Case, v Verdict, done func(Verdict)) {
	request := c.Answer.Request
	request.Method, request.URL, request.Body, request.BodyOf, request.ForCaller = "GET", c.Answer.RedirectedTo, nil, nil, false
	request.Headers, request.Patient = request.Headers.Without("content-type").Without(c.Route.KeyHeader), false
	if queue.Origin(request.URL) != c.Route.Origin() { // the token goes only to a route
		request.Headers, request.HookInput = queue.Headers("").With("accept", cmp.Or(request.Headers.Get("accept"), "*/*")), ""
	}
	p.loop.Send(request, func(got *host.Answer) {
		switch ofGET := Judge(c.Route, got, p.loop.Now()); {
		case !ofGET.Final(), got.Status < 300 && (ofGET.Outcome != host.Done || isHTML(got.Headers) != isHTML(c.Answer.Headers)):
			// An error that may pass, a 2xx that classify calls an error, a portal or a sign-in page shows nothing of what a GET gives.
			v.unconfirm("The server redirected it to " + request.URL + ", which may have turned the POST into a GET.")
		case looksAlike(c.Answer, got):
			v.Outcome, v.Problem = host.Reject, turnedIntoGET(c)
		default:
			v = judgeQueued(c.Answer, v)
		}
		done(v)
	})
}

// StoppedOnTheWire is the problem of a write that is not safe to repeat, after its worker stopped while sending it.
const StoppedOnTheWire = "The browser stopped the worker while it was being sent." + checkTheServer
