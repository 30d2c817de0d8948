package syncer

import (
	"cmp"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/chain"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The settler acts on what an attempt came to: the write leaves, is tried again, or is kept for the app.
type settler struct{ *parts }

// settle ends an attempt. The answer is nil if nothing was sent.
func (s *settler) settle(a *attempt, v retry.Verdict, answer *host.Answer) {
	w := a.write
	s.log(w, string(v.Outcome)+": "+v.Problem)
	s.stats.CountAttempt(w.Owner, a.route.Prefix, v.Outcome)
	s.delays.Pace(a.route)
	s.puller.SawAttempt()
	if v.Outcome != host.Auth && !v.Network {
		s.accounts.Accepted(a.credential)
	}
	if v.Outcome == host.Wait || v.Outcome == host.Retry || v.Outcome == host.Auth {
		s.backOff(a, v, answer)
		return
	}
	s.callers.CheckPresent(w, func(direct bool) {
		s.sender.end(a)
		if v.Outcome == host.Done {
			s.deliver(a, answer, direct)
			return
		}
		s.sender.awaitNextCommit()
		w.MaybeApplied = w.MaybeApplied || v.MaybeApplied
		switch {
		case direct:
			s.handBack(w, answer)
		case v.Outcome == host.Conflict:
			s.failWith(w, protocol.Conflict, v.Problem, a.keep(answer))
		default:
			s.failWith(w, protocol.Rejected, v.Problem, a.keep(answer))
		}
	})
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
	for _, old := range s.queue.Superseded(w) {
		s.remove(old, queue.Discarded, "")
	}
	serverID := ""
	if !direct || w.NeedsReceipt {
		serverID = a.serverID(answer)
	}
	if !direct {
		s.reporter.Delivered(s.queue.Group(w), a.keep(answer), serverID)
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
	for _, c := range waiting {
		c.Answer(answer)
	}
}

// passOnVersion tells the next write to w's URL of the newest version that the account's own writes have made.
func (s *settler) passOnVersion(w *queue.Write, version string) {
	if version == "" {
		return
	}
	if next := s.queue.NextToResource(w); next != nil && !next.Attempted && next.State != queue.Running {
		if chain.PassOn(w, next, version); next.State != queue.Storing {
			s.journal.Save(next)
		}
	}
}

// backOff leaves a write to be tried again, unless it has no retries left.
func (s *settler) backOff(a *attempt, v retry.Verdict, answer *host.Answer) {
	w := a.write
	s.sender.end(a)
	s.sender.awaitNextCommit()
	w.MaybeApplied = w.MaybeApplied || v.MaybeApplied
	spend := v.Outcome == host.Retry
	switch {
	case v.Outcome == host.Auth:
		w.SetProblem(protocol.AuthFailed, v.Problem)
		spend = s.accounts.Refuse(a.credential)
		s.callers.Release(w, protocol.AuthFailed)
	case v.Network:
		w.SetProblem(protocol.NetworkError, v.Problem)
		s.callers.Release(w, protocol.Offline)
	default:
		w.SetProblem(protocol.ServerError, v.Problem)
		s.callers.Release(w, protocol.ServerError)
	}
	if !s.delays.ObeyRetryAfter(w.URL, v) && v.Outcome != host.Auth {
		w.Failures++
		s.delays.BackOff(retry.Write(w), w.Failures, v.Network)
		if v.RetryAfterMs > 0 {
			s.delays.Start(retry.Write(w), v.RetryAfterMs, false)
		}
	}
	if v.Network {
		s.diagnose(a)
	} else {
		s.retryOrFail(a, spend, a.keep(answer))
	}
}

// diagnose finds out whether an attempt that got no answer should spend a retry.
func (s *settler) diagnose(a *attempt) {
	w := a.write
	s.journal.Save(w)
	unlock := s.lock(w)
	s.prober.Diagnose(a.route, w.Failures, func(d retry.Diagnosis) {
		if d.SignIn {
			s.accounts.Refuse(a.credential)
		}
		if unlock(); s.queue.Contains(w) && w.State.Waiting() {
			w.EditDetails().Error += d.Problem
			s.retryOrFail(a, d.OwnFault, protocol.Response{})
		}
	})
}

func (s *settler) retryOrFail(a *attempt, spend bool, response protocol.Response) {
	w := a.write
	spend = spend && !a.flushed
	switch {
	case !spend || w.Retries < s.settings.Retry.MaxRetries:
		if spend {
			w.Retries++
		}
		s.journal.Save(w)
		s.reporter.WillRetry(w, response)
	case response.Status == 409:
		s.failWith(w, protocol.Conflict, w.Details().Error, response)
	default:
		s.failWith(w, protocol.MaxRetries, w.Details().Error+" It has no retries left.", response)
	}
}

// fail keeps a write for the app to retry or discard.
func (s *settler) fail(w *queue.Write, reason, problem string) {
	s.failWith(w, reason, problem, protocol.Response{})
}

// failWith is fail with the server's answer.
func (s *settler) failWith(w *queue.Write, reason, problem string, response protocol.Response) {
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
	w.Retries, w.Failures = 0, 0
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
			s.receipts.Save(receipt)
			s.linker.parentLeft(receipt)
		}
	}
}

func (s *settler) deleteRows(w *queue.Write) {
	s.journal.Remove(w)
	s.bodies.Remove(w)
	s.accounts.Release(w)
	if w.State.Stuck() {
		s.journal.Free(queue.DeleteOne(queue.Responses, queue.Key(w.Seq)))
	}
	if w.Failures > 0 {
		s.delays.End(retry.Write(w))
	}
}
