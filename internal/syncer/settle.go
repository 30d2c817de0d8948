package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

// Why a write failed, besides authFailed and serverError.
const (
	networkError     = "network-error"
	maxRetries       = "max-retries"
	rejected         = "rejected"
	conflict         = "conflict"
	dependencyFailed = "dependency-failed"
	expired          = "expired"
	discarded        = "discarded"
	unreadable       = "unreadable"
)

// settle ends an attempt. The answer is nil if nothing was sent.
func (e *Engine) settle(a *attempt, v verdict, answer *Answer) {
	w := a.write
	e.log(w, string(v.outcome)+": "+v.problem)
	e.countAttempt(w, a.route, v.outcome)
	e.pace(a.route)
	e.pull.sinceLast++
	if v.outcome != Auth && !v.network {
		e.credentialWorks(a.credential)
	}
	if v.outcome == Wait || v.outcome == Retry || v.outcome == Auth {
		e.setBack(a, v, answer)
		return
	}
	e.ifCallersStay(w, func(direct bool) {
		e.endAttempt(a)
		if v.outcome == Done {
			e.deliver(a, answer, direct)
			return
		}
		e.holdLanes()
		w.MaybeApplied = w.MaybeApplied || v.maybeApplied
		switch {
		case direct:
			e.handBack(w, answer)
		case v.outcome == Conflict:
			e.fail(w, conflict, v.problem, answer)
		default:
			e.fail(w, rejected, v.problem, answer)
		}
	})
}

// holdLanes keeps the next write of every lane back until what has happened is on record, since any may be
// to its resource. Only a delivery may be repeated after the write behind it, since only a delivery is
// sure to have no second effect.
func (e *Engine) holdLanes() {
	for _, other := range e.lanes.armed.Copy() {
		if other.State != queue.Running {
			e.disarm(other)
		}
	}
}

// deliver lets a write go. Its callers hear before the disk does: a kill in between repeats it under
// its key, whereas the other order would let the browser repeat it as a new write.
func (e *Engine) deliver(a *attempt, answer *Answer, direct bool) {
	w := a.write
	e.passOnVersion(w, a.route, answer)
	e.countDelivery(w)
	e.pull.wanted, e.status.lastError = true, ""
	for _, old := range e.queue.Superseded(w) {
		e.remove(old, queue.Discarded, "")
	}
	serverID := ""
	if !direct || w.NeedsReceipt {
		serverID = a.serverID(answer)
	}
	if direct {
		e.answerCallers(e.takeAllCallers(w), a.forCaller(answer))
		e.forget(w, queue.Done, serverID)
		return
	}
	e.reportDelivery(w, answer, serverID)
	e.remove(w, queue.Done, serverID)
}

// handBack gives a refusal by the server to the write's callers, once no kill can send it again. If it
// may have had an effect all the same, they hear first, as for a delivery.
func (e *Engine) handBack(w *queue.Write, answer *Answer) {
	callers := e.takeAllCallers(w)
	e.passOnVersion(w, nil, nil)
	e.forget(w, queue.Discarded, "")
	if w.MaybeApplied {
		e.answerCallers(callers, answer)
	} else {
		e.journal.thenFreed(func(error) { e.answerCallers(callers, answer) })
	}
}

func (e *Engine) takeAllCallers(w *queue.Write) (all []caller) {
	for _, member := range e.queue.Group(w) {
		all = append(all, e.takeCallers(member)...)
	}
	return all
}

func (e *Engine) answerCallers(callers []caller, answer *Answer) {
	for _, c := range callers {
		c.Answer(answer)
	}
}

// setBack leaves a write to be tried again, unless that has become pointless.
func (e *Engine) setBack(a *attempt, v verdict, answer *Answer) {
	w := a.write
	e.endAttempt(a)
	e.holdLanes()
	w.MaybeApplied = w.MaybeApplied || v.maybeApplied
	w.EditDetails().Error = v.problem
	spend := v.outcome == Retry
	switch {
	case v.outcome == Auth:
		w.EditDetails().Reason = authFailed
		spend = e.credentialRefused(a.credential)
		e.release(w, authFailed)
	case v.network:
		w.EditDetails().Reason = networkError
		e.release(w, offline)
	default:
		w.EditDetails().Reason = serverError
		e.release(w, serverError)
	}
	if !e.obeyRetryAfter(w.URL, v) && v.outcome != Auth {
		w.Failures++
		e.hold(writeHold(w), max(e.backoff(w.Failures), v.retryAfterMs), v.network)
	}
	if v.network {
		e.save(w)
		e.probe(a, func(spend bool) { e.tryLater(a, spend, nil) })
	} else {
		e.tryLater(a, spend, answer)
	}
}

func (e *Engine) tryLater(a *attempt, spend bool, answer *Answer) {
	w := a.write
	spend = spend && !a.forced
	switch {
	case !spend || w.Retries < e.settings.policy.MaxRetries:
		if spend {
			w.Retries++
		}
		e.save(w)
		e.reportFailure(w, answer, true)
	case answer != nil && answer.Status == 409:
		e.fail(w, conflict, w.Details().Error, answer)
	default:
		e.fail(w, maxRetries, w.Details().Error+" It has no retries left.", answer)
	}
}

// fail keeps a write for the app to retry or discard.
func (e *Engine) fail(w *queue.Write, reason, problem string, answer *Answer) {
	e.release(w, waiting)
	e.log(w, reason+": "+problem)
	e.holdLanes()
	e.journal.worthRoom = true
	w.EditDetails().Reason, w.EditDetails().Error = reason, problem
	if reason == conflict {
		e.queue.Move(w, queue.Conflict)
	} else {
		e.passOnVersion(w, nil, nil)
		e.queue.Move(w, queue.Failed)
	}
	e.endHold(writeHold(w))
	e.save(w)
	if kept := e.kept(answer); kept != "" {
		e.journal.add(queue.Put(queue.Responses, queue.Key(w.Seq), kept))
	}
	e.reportFailure(w, answer, false)
	e.callers.recheck = true
}

// remove takes a write out of the outbox, and leaves a receipt for each id that it stood for.
func (e *Engine) remove(w *queue.Write, state queue.State, serverID string) {
	for _, member := range e.queue.Group(w) {
		member.NeedsReceipt = true
	}
	e.forget(w, state, serverID)
}

// forget is remove for a write whose id the app was never given. Only if another write has come to
// refer to it all the same is there a receipt.
func (e *Engine) forget(w *queue.Write, state queue.State, serverID string) {
	group := e.queue.Group(w)
	e.queue.Remove(w)
	for _, member := range group {
		e.dropRows(member)
		if member.NeedsReceipt && member.URL != "" {
			receipt := member.Receipt(state, serverID, e.now)
			e.saveReceipt(receipt)
			e.tellChildren(member.ID, receipt)
		}
	}
}

func (e *Engine) dropRows(w *queue.Write) {
	e.journal.gone, e.journal.needed, e.journal.worthRoom = e.journal.gone.With(w), true, true
	if w.BodyID == w.Seq {
		e.bodies.forget(queue.ChunkKey(w.BodyID, 0))
	} else if w.BodyID != 0 {
		e.bodies.forget(queue.ChunkKey(w.BodyID, 0))
		e.journal.free(queue.DeleteBodies(w.BodyID, w.BodyID))
	}
	e.ownTokens.release(w.Token)
	if w.State.Stuck() {
		e.journal.free(queue.Delete(queue.Responses, queue.Key(w.Seq), queue.Key(w.Seq)))
	}
	if w.Failures > 0 {
		e.endHold(writeHold(w))
	}
}
