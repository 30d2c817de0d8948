package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// sendUnstored keeps an online app working when the outbox cannot take a write on. The request goes out
// once, as the app made it. It is refused if that would do harm, or gets no answer.
func (e *Engine) sendUnstored(w *queue.Write, in Incoming, body queue.Bytes, problem *refusal) {
	if e.settings.paused {
		e.refuse(w, problem)
		return
	}
	e.whenLoaded(func() {
		if e.needsQueuedWrite(w) {
			e.refuse(w, problem)
			return
		}
		route := e.route(w)
		request := Request{
			Method: w.Method, URL: w.URL, Headers: in.Headers, Options: w.Options, Body: body, BodyOf: in.Caller,
			Route: w.Route - 1, TimeoutMs: route.timeoutFor(body), ForCaller: true, Unstored: true,
		}
		if w.Owner == e.session.Owner {
			request.Headers = e.signed(route, "").Overlaid(in.Headers)
		}
		if route.SendHooks {
			request.Write = e.listed(w).JSON()
		}
		e.log(w, "sending unstored: "+problem.message)
		e.withdraw(w)
		e.jobs++
		e.host.Send(request, func(answer *Answer) {
			e.jobs--
			switch answer.Failure {
			case BeforeSendHook:
				in.Caller.Refuse(problem.code, problem.message, false)
			case NetworkFailure, Timeout:
				in.Caller.Refuse(problem.code, problem.message, true)
			default:
				in.Caller.Answer(answer)
			}
		})
	})
}

// needsQueuedWrite reports whether w would pass a queued write to its URL, or may hold a temporary id.
func (e *Engine) needsQueuedWrite(w *queue.Write) bool {
	queued := func(other *queue.Write) bool { return other.State != queue.Failed && len(e.callers.of[other]) == 0 }
	temporary := func(m queue.Mention) bool { return queue.IsMarked(m.ID) || e.queue.Get(m.ID) != nil }
	return slices.ContainsFunc(w.Mentions, temporary) || e.queue.Account(w.Owner).AnyTo(w.URL, queued)
}
