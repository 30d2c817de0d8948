package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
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
		authorLeft := (a.route.Cookie || w.Bare) && w.Owner != in.accounts.Owner() || in.accounts.WillHandOver(w)
		_, temporaryETag := collection.WriteOfETag(w.Headers.Get("if-match"))
		if found || temporaryETag || authorLeft || in.wouldPassQueuedWrite(w) {
			in.refuse(a, problem)
		} else {
			in.sendUnstored(a, problem)
		}
	})
}

func (in *intake) sendUnstored(a *arrival, problem *protocol.Refusal) {
	request, caller := in.asMade(a), a.fetch.Caller
	if request.Patient = !a.route.StatesTimeout; a.route.SendHooks {
		request.HookInput = in.hookInput(a.write, a.route)
	}
	in.log(a.write, "sending unstored: "+problem.Message)
	in.withdraw(a)
	in.loop.Send(request, func(answer *host.Answer) {
		if a.write.ChangesRecords() && answer.Status/100 == 2 { // an answer that was kept meanwhile may lack it
			in.reader.Kept().Erase()
		}
		switch in.prober.SawAnswer(a.route, answer); answer.Failure {
		case host.BeforeSendHook:
			caller.Refuse(problem.Code, problem.Message, false)
		case host.NetworkFailure, host.Timeout:
			caller.Refuse(problem.Code, problem.Message, true)
		default:
			caller.Answer(answer)
		}
	})
}

// mustNotStore is for a secret, and for a request that is no write. A fetch goes out at once, and fails offline as it
// would without the outbox.
func (in *intake) mustNotStore(a *arrival, reason inspect.Reason) {
	if a.fetch == nil {
		in.refuse(a, notStorable(reason))
		return
	}
	if path := queue.Path(a.write.URL); reason != inspect.Skipped {
		in.loop.WarnOnce(path, a.write.Method+" "+path+" is not stored, and will fail offline, because "+string(reason)+". "+overrideHint)
	}
	request := in.asMade(a)
	in.withdraw(a)
	in.forgetReadsAt(request.URL, nil)
	in.loop.Send(request, func(answer *host.Answer) {
		in.forgetReadsAt(request.URL, answer)
		in.prober.SawAnswer(a.route, answer)
		a.fetch.Caller.Answer(answer)
	})
}

const overrideHint = "If it is an ordinary write, send it with the header Outbox: store."

func notStorable(reason inspect.Reason) *protocol.Refusal {
	return protocol.BadMessage("It cannot be stored, because " + string(reason) + ". " + overrideHint)
}

// asMade is a fetch as the app made it, with the token where one is known.
func (in *intake) asMade(a *arrival) host.Request {
	w := a.write
	return host.Request{
		Method: w.Method, URL: w.URL, Headers: in.accounts.SignUnstored(w, a.route, a.fetch.Headers), Options: w.Options,
		Body: a.body, BodyOf: a.fetch.Caller, Route: a.route.Index, TimeoutMs: a.route.TimeoutFor(a.body),
		Patient: true, ForCaller: true, Unstored: true,
	}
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
	// A record's create has another URL, and even a failed write of it holds the later ones.
	if w.Role > queue.Creates && len(in.reader.WritesToRecord(w.Owner, in.reader.RecordOf(w)).Before(w.Seq)) > 0 {
		return true
	}
	return in.queue.Account(w.Owner).AnyTo(w.URL, queued)
}
