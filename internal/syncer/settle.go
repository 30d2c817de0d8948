package syncer

import (
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/chain"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The settler acts on what an attempt came to: the write leaves, is tried again, or is kept for the app.
type settler struct {
	*parts
	newToken   bool // see retryWithNewToken
	freshToken bool // and it has come to this worker
}

// settle ends an attempt. The answer is nil if nothing was sent.
func (s *settler) settle(a *attempt, v retry.Verdict, answer *host.Answer) {
	w := a.write
	if !v.Final() {
		answer.Consume(func() { s.afterUnexposing(w, v, func() { s.conclude(a, v, answer, false) }) })
		return
	}
	s.callers.CheckPresent(w, func(direct bool) {
		again := func() { s.settle(a, v, answer) }
		// Others may need the id or the version in the answer, though its caller gets it too.
		needed := v.Outcome == host.Done && (w.NeedsReceipt || w.Role != queue.Plain || a.route.ChainFrom != "" && s.queue.NextToResource(w) != nil)
		switch {
		case !direct && a.awaited && v.Outcome == host.Done && a.upload == nil: // a queued write needs more evidence
			s.sender.judge(a, answer, func(v retry.Verdict) { s.settle(a, v, answer) })
		case !direct && answer.Reader != nil:
			answer.Consume(again)
		case needed && !answer.HasRead(host.MaxAnswerBytes):
			answer.Peek(host.MaxAnswerBytes, again)
		case needed && w.Role != queue.Plain && reader.HasText(w) && a.body != nil:
			queue.Contents(a.body, func(text []byte, _ error) {
				a.text, a.body = text, nil
				again()
			})
		default:
			s.conclude(a, v, answer, direct)
		}
	})
}

// afterUnexposing waits until the disk knows that w has not probably reached the server. A page that has been told
// "queued" may be closed at once, and the worker with it.
func (s *settler) afterUnexposing(w *queue.Write, v retry.Verdict, done func()) {
	if !s.journal.IsExposed(w) || v.Reached || !w.Awaited {
		done()
		return
	}
	s.journal.Unexpose(w)
	s.journal.FlushFrees(func(error) { done() })
}

func (s *settler) conclude(a *attempt, v retry.Verdict, answer *host.Answer, direct bool) {
	w := a.write
	s.log(w, string(v.Outcome)+": "+v.Problem)
	s.stats.CountAttempt(w.Owner, a.route.Prefix, v.Outcome)
	s.delays.Pace(a.route)
	s.puller.SawAttempt()
	if v.Outcome != host.Auth && !v.Network && answer != nil {
		s.accounts.Answered(a.credential, v.Outcome)
	}
	if a.repeats {
		w.EditDetails().MaybeRepeated = !s.prober.HonoursKey(w, a.route)
	}
	if !v.Final() {
		s.backOff(a, v, answer)
		return
	}
	s.sender.end(a)
	if v.Outcome == host.Done {
		s.deliver(a, answer, direct)
		return
	}
	if s.sender.awaitNextCommit(); s.retryInTurn(a, v) {
		return
	}
	if w.MaybeApplied, w.Reached = w.MaybeApplied || v.MaybeApplied, w.Reached || v.Reached; direct {
		s.handBack(w, answer)
	} else {
		s.keepRefused(a, v, answer)
	}
}

// keepRefused keeps a queued write that the server has not taken, or may not have.
func (s *settler) keepRefused(a *attempt, v retry.Verdict, answer *host.Answer) {
	w, reason := a.write, protocol.Rejected
	// Some servers treat a dead token as a guest's, and answer 404 in place of 401.
	doubtful := a.credential.Doubtful() || w.Method == "DELETE" && answer.Status == 404 && w.Details().Requeued == 0
	switch {
	case v.Unconfirmed:
		reason = protocol.Unconfirmed
	case v.Outcome == host.Conflict:
		if reason = protocol.Conflict; w.Role > queue.Creates {
			s.reader.Refused(w, answer)
		}
	case !v.MaybeApplied && !a.route.Cookie && (doubtful || a.credential.Anonymous(a.route)):
		w.EditDetails().RetryOnToken = true
		s.accounts.AwaitToken(w)
	}
	s.failWith(w, reason, v.Problem, a.keep(answer))
}

func (s *settler) tokenArrived() { s.newToken, s.freshToken = true, true }

// backlogLoaded allows for a token that the last worker stored, and had no time to act on.
func (s *settler) backlogLoaded() { s.newToken = true }

// retryWithNewToken requeues the writes that may have failed only for want of a good token.
func (s *settler) retryWithNewToken() {
	if !s.newToken || s.accounts.HandoverPending() {
		return
	}
	if s.freshToken {
		s.passOnToken()
	}
	s.newToken, s.freshToken = false, false
	for _, w := range s.writes().ByState[queue.Failed].Copy() {
		route := s.router.Of(w)
		if w.Details().RetryOnToken && route != nil && s.accounts.StateOf(w, route) != account.Erased && s.accounts.TakeNewToken(w) {
			if !w.MaybeApplied { // the server may have filed its refusal under the old key
				s.renewKey(w, route)
			}
			s.requeue(w)
		}
	}
}

// passOnToken gives the account's new token to the writes that have been refused with one that other writes may
// still use. They would otherwise keep that, and ask for another for ever.
func (s *settler) passOnToken() {
	for _, w := range slices.Concat(s.writes().ByState[queue.Queued], s.writes().ByState[queue.Blocked]) {
		if w.RefusedWith == 0 || w.Token == 0 {
			continue
		}
		if route := s.router.Of(w); route != nil && !route.Cookie && s.accounts.StateOf(w, route) == account.Refused && s.accounts.TakeNewToken(w) {
			s.journal.Save(w)
		}
	}
}

func (a *attempt) keep(answer *host.Answer) protocol.Response {
	return protocol.Keep(answer, a.credential.Redact)
}

func (a *attempt) serverID(answer *host.Answer) string {
	if a.upload != nil {
		return protocol.ServerID(nil, "", a.write.Details().UploadURL)
	}
	return protocol.ServerID(answer.Body, a.route.ServerID, answer.Location)
}

// deliver lets a write go. Its callers hear before the disk does. A crash in between repeats it under its key,
// whereas the other order would let the browser repeat it as a new write.
func (s *settler) deliver(a *attempt, answer *host.Answer, direct bool) {
	w := a.write
	s.passOnVersion(w, chain.VersionAfter(w, a.route, answer))
	s.stats.CountDelivery(w.Owner, max(0, s.loop.Now()-w.Created))
	s.prober.SawDelivery(a.route.Prefix)
	s.puller.Want()
	s.reporter.SetLastError("")
	if a.turn == outOfTurn && w.State == queue.Queued {
		s.sender.stepAside(w)
	}
	for _, old := range s.queue.Superseded(w) {
		s.remove(old, queue.Discarded, "")
	}
	serverID := ""
	if !direct || w.NeedsReceipt || w.ChangesRecords() {
		serverID = s.noteDelivery(w, a.text, answer, a.serverID(answer))
	}
	if !direct {
		s.reporter.Delivered(w, s.queue.Group(w), a.keep(answer), serverID)
		s.remove(w, queue.Done, serverID)
		return
	}
	if a.upload != nil { // the answer that made the upload says where it is
		answer = cmp.Or(a.upload.Created(), answer)
	}
	answerAll(s.callers.TakeGroup(w), answer)
	s.forget(w, queue.Done, serverID)
}

// handBack gives a refusal by the server to the write's callers, once no crash can send it again. If it may have
// had an effect all the same, they hear first, as for a delivery.
func (s *settler) handBack(w *queue.Write, answer *host.Answer) {
	waiting := s.callers.TakeGroup(w)
	s.passOnVersion(w, w.Details().Version)
	s.forget(w, queue.Discarded, "")
	if w.MaybeApplied {
		answerAll(waiting, answer)
	} else {
		s.journal.FlushFrees(func(error) { answerAll(waiting, answer) })
	}
}

func answerAll(waiting []callers.Caller, answer *host.Answer) {
	for i, c := range waiting {
		answer.Shared = i < len(waiting)-1
		c.Answer(answer)
	}
}

// passOnVersion tells the next write to w's URL of the newest version that the account's own writes have made.
func (s *settler) passOnVersion(w *queue.Write, version string) {
	if version == "" {
		return
	}
	if next := s.queue.NextToResource(w); next != nil && !next.Attempted && next.State != queue.Running && s.mayChain(w, next) {
		if chain.PassOn(w, next, version); next.State != queue.Storing {
			s.journal.Save(next)
		}
	}
}

// fail keeps a write for the app to retry or discard.
func (s *settler) fail(w *queue.Write, reason, problem string) {
	s.failWith(w, reason, problem, protocol.Response{})
}

// failWith is fail with the server's answer.
func (s *settler) failWith(w *queue.Write, reason, problem string, response protocol.Response) {
	w.EditDetails().Status = int64(response.Status)
	s.markFailed(w, reason, problem)
	if response.JSON != "" {
		s.journal.Add(queue.Put(queue.Responses, queue.Key(w.Seq), response.JSON))
	}
	s.reporter.Failed(w, s.queue.Group(w), response)
}

func (s *settler) markFailed(w *queue.Write, reason, problem string) {
	s.callers.Release(w, protocol.Waiting)
	s.log(w, reason+": "+problem)
	s.sender.awaitNextCommit()
	s.journal.MarkProgress()
	if w.SetProblem(reason, problem); reason == protocol.Conflict {
		s.queue.Move(w, queue.Conflict)
	} else {
		s.passOnVersion(w, w.Details().Version)
		s.queue.Move(w, queue.Failed)
	}
	s.delays.End(retry.Write(w))
	s.journal.Save(w)
	s.callers.Recheck()
}

// requeue gives a stuck write its old place and its retries back.
func (s *settler) requeue(w *queue.Write) {
	d := w.EditDetails()
	d.Reason, d.Error, d.Requeued, d.Restarts = "", "", s.loop.Now(), 0
	d.WaitingSince, d.InOutage, d.Yields, d.RetryOnToken = 0, false, false, false
	w.Retries, w.Failures, w.Aside = 0, 0, 0
	s.accounts.Retry(w)
	s.journal.Free(queue.DeleteOne(queue.Responses, queue.Key(w.Seq)))
	s.queue.Move(w, queue.Queued)
	s.ageing.watch(w)
	s.linker.relink(w)
	s.reporter.SetLastError("")
}

func (s *settler) renewKey(w *queue.Write, route *config.Route) {
	s.queue.Change(w, func() {
		if w.AppKey {
			w.Headers = w.Headers.Without(route.KeyHeader)
		}
		w.Key, w.AppKey, w.Dirty = `"`+s.host.NewID().String()+`"`, false, true
	})
}

// discard takes out a write that is not being sent, and tells the app why.
func (s *settler) discard(w *queue.Write, words string) {
	s.callers.Release(w, protocol.Waiting)
	s.log(w, protocol.Discarded)
	w.SetProblem(protocol.Discarded, words)
	s.reporter.Failed(w, s.queue.Group(w), protocol.Response{})
	s.passOnVersion(w, w.Details().Version)
	s.cleanup.Drop(w)
	s.delays.Discarded(w)
	s.remove(w, queue.Discarded, "")
	if len(s.writes().All) == 0 {
		s.reporter.SetLastError("")
	}
}

// remove takes a write out of the outbox, and leaves a receipt for each id that it stood for.
func (s *settler) remove(w *queue.Write, state queue.State, serverID string) {
	for _, member := range s.queue.Group(w) {
		member.NeedsReceipt = true
	}
	s.forget(w, state, serverID)
}

// forget is remove for a write whose id the app was never given. It leaves a receipt only if another write has
// come to refer to it all the same.
func (s *settler) forget(w *queue.Write, state queue.State, serverID string) {
	group := s.queue.Group(w)
	s.queue.Remove(w)
	for _, member := range group {
		s.deleteRows(member)
		if member.NeedsReceipt && member.URL != "" { // a damaged record has no URL
			receipt := member.Receipt(state, serverID, s.loop.Now())
			receipt.EditDetails().Version = versionLeftBy(w, state)
			s.receipts.Save(receipt)
			s.linker.parentLeft(receipt)
		}
	}
}

func (s *settler) deleteRows(w *queue.Write) {
	s.journal.Remove(w)
	s.bodies.Remove(w)
	s.reader.Forget(w)
	s.accounts.Release(w)
	if w.State.Stuck() {
		s.journal.Free(queue.DeleteOne(queue.Responses, queue.Key(w.Seq)))
	}
	if w.Failures > 0 {
		s.delays.End(retry.Write(w))
	}
}
