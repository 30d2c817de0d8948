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
	e.lookForTemporaryIDs(w, func(found bool) {
		if found || e.wouldPassQueuedWrite(w) || e.authorHasChanged(w) {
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

// lookForTemporaryIDs says, once the backlog has loaded, whether w may hold a temporary id.
func (e *Engine) lookForTemporaryIDs(w *queue.Write, done func(found bool)) {
	e.whenLoaded(func() {
		var ids []queue.ID
		for _, m := range w.Mentions {
			if queue.IsMarked(m.ID) || e.queue.Get(m.ID) != nil {
				done(true)
				return
			}
			ids = append(ids, m.ID)
		}
		e.lookUp(ids, func(receipts map[queue.ID]*queue.Write, err error) {
			done(err != nil || slices.ContainsFunc(ids, func(id queue.ID) bool {
				receipt := receipts[id]
				return receipt != nil && receipt.Method == "POST" && !receipt.OwnID
			}))
		})
	})
}

func (e *Engine) wouldPassQueuedWrite(w *queue.Write) bool {
	queued := func(other *queue.Write) bool { return other.State != queue.Failed && len(e.callers.of[other]) == 0 }
	return e.queue.Account(w.Owner).AnyTo(w.URL, queued)
}

// authorHasChanged reports whether w could go out with the cookies or the token of a later user.
func (e *Engine) authorHasChanged(w *queue.Write) bool {
	handedOver := func(h handover) bool { return h.From == w.Owner && w.Seq <= h.Through }
	return e.route(w).Cookie && w.Owner != e.session.Owner || slices.ContainsFunc(e.session.Handovers, handedOver)
}
