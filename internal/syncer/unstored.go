package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// cannotStore keeps an online app working when the outbox cannot take a write on. A fetch goes out once, as the
// app made it. It is refused if that would do harm, or gets no answer.
func (in *intake) cannotStore(a *arrival, problem *protocol.Refusal) {
	w := a.write
	if a.fetch == nil || in.gate.Paused() {
		in.refuse(a, problem)
		return
	}
	in.lookForTemporaryIDs(w, func(found bool) {
		// With another user signed in, it could go out with that user's cookies or token.
		authorLeft := a.route.Cookie && w.Owner != in.accounts.Owner() || in.accounts.WillHandOver(w)
		if found || authorLeft || in.wouldPassQueuedWrite(w) {
			in.refuse(a, problem)
		} else {
			in.sendUnstored(a, problem)
		}
	})
}

func (in *intake) sendUnstored(a *arrival, problem *protocol.Refusal) {
	w, caller := a.write, a.fetch.Caller
	request := host.Request{
		Method: w.Method, URL: w.URL, Headers: a.fetch.Headers, Options: w.Options, Body: a.body, BodyOf: caller,
		Route: a.route.Index, TimeoutMs: a.route.TimeoutFor(a.body), ForCaller: true, Unstored: true,
	}
	if w.Owner == in.accounts.Owner() {
		request.Headers = in.accounts.Sign(a.route, "").Overlaid(request.Headers)
	}
	if a.route.SendHooks {
		request.HookInput = in.hookInput(w, a.route)
	}
	in.log(w, "sending unstored: "+problem.Message)
	in.withdraw(a)
	in.loop.Send(request, func(answer *host.Answer) {
		switch answer.Failure {
		case host.BeforeSendHook:
			caller.Refuse(problem.Code, problem.Message, false)
		case host.NetworkFailure, host.Timeout:
			caller.Refuse(problem.Code, problem.Message, true)
		default:
			caller.Answer(answer)
		}
	})
}

// lookForTemporaryIDs says, once the backlog has loaded, whether w may hold a temporary id.
func (in *intake) lookForTemporaryIDs(w *queue.Write, done func(found bool)) {
	in.backlog.whenLoaded(func() {
		var ids []queue.ID
		for _, m := range w.Mentions {
			if receipt.IsTagged(m.ID) || in.queue.Get(m.ID) != nil {
				done(true)
				return
			}
			ids = append(ids, m.ID)
		}
		in.receipts.LookUp(ids, func(found receipt.Found, err error) {
			done(err != nil || slices.ContainsFunc(ids, func(id queue.ID) bool {
				return found[id] != nil && found[id].Method == "POST" && !found[id].OwnID
			}))
		})
	})
}

func (in *intake) wouldPassQueuedWrite(w *queue.Write) bool {
	queued := func(other *queue.Write) bool { return other.State != queue.Failed && !in.callers.Waits(other) }
	return in.queue.Account(w.Owner).AnyTo(w.URL, queued)
}
