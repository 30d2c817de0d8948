package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// stillDown ends an attempt that sent nothing, because the probe shows that the outage goes on.
func (s *settler) stillDown(a *attempt) {
	v := retry.Verdict{Outcome: host.Wait, Outage: true, Network: true, Problem: "The server could not be reached."}
	if d := a.write.Details(); d.InOutage {
		v.Network, v.Problem = d.Reason == protocol.NetworkError, d.Error
	}
	s.settle(a, v, nil)
}

// backOff leaves a write to be tried again, unless it has no retries left.
func (s *settler) backOff(a *attempt, v retry.Verdict, answer *host.Answer) {
	w, d := a.write, a.write.EditDetails()
	s.sender.end(a)
	s.sender.awaitNextCommit()
	w.MaybeApplied, w.Reached = w.MaybeApplied || v.MaybeApplied, w.Reached || v.Reached || answer != nil && v.MaybeApplied && v.Outcome == host.Retry
	spend, reason := v.Outcome == host.Retry, protocol.ServerError
	switch {
	case v.Outcome == host.Auth || v.SignIn:
		w.SetProblem(protocol.AuthFailed, v.Problem)
		spend, reason = s.accounts.Refuse(w, a.credential), protocol.AuthFailed
	case v.Network:
		w.SetProblem(protocol.NetworkError, v.Problem)
		reason = protocol.Offline
	default:
		w.SetProblem(protocol.ServerError, v.Problem)
	}
	s.callers.Release(w, reason)
	if d.InOutage && !v.Outage { // an outage does not lengthen the backoffs that come after it
		w.Failures = 0
	}
	if d.InOutage = v.Outage; v.Outcome != host.Auth {
		w.Failures++
		s.delay(w, v)
	}
	if v.Outcome != host.Wait || v.Outage || v.Network {
		d.WaitingSince = 0
	} else if d.WaitingSince == 0 {
		d.WaitingSince = s.loop.Now()
	}
	d.Yields = s.sender.isOverdue(w)
	s.retryOrFail(a, spend, a.keep(answer))
}

func (s *settler) delay(w *queue.Write, v retry.Verdict) {
	// A write that has stepped aside is known to earn its own Retry-After, so that holds back nothing else.
	if w.Aside == 0 && s.delays.ObeyRetryAfter(w, v) {
		return
	}
	failures := w.Failures
	if v.Outcome == host.Retry {
		failures = w.Retries + 1
	}
	s.delays.BackOff(retry.Write(w), failures, v.Outage || v.Network && v.Outcome == host.Wait)
	if v.RetryAfterMs > 0 {
		s.delays.Start(retry.Write(w), v.RetryAfterMs, false)
	}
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
