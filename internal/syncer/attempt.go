package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

// slowBytesPerSecond is the slowest connection that a large body's timeout allows for.
const slowBytesPerSecond = 32 << 10

// An attempt is one try at delivering a write.
type attempt struct {
	write  *queue.Write
	route  *Route
	forced bool // by a flush, so it spends no retry

	credential credential // of the latest request
	upload     *upload    // nil for a plain request
}

func (e *Engine) start(w *queue.Write) {
	route := e.route(w)
	if route == nil {
		e.fail(w, rejected, "No route of the outbox's config covers its URL any more.", nil)
		return
	}
	if e.expire(w) {
		return
	}
	a := &attempt{write: w, route: route, forced: e.lanes.forced[w.Seq]}
	delete(e.lanes.forced, w.Seq)
	e.queue.Move(w, queue.Running)
	e.lanes.running++
	e.pace(route)
	e.arm(w)

	e.checkCookiesAllowed(w, func() {
		if route.uploads(w) {
			e.startUpload(a)
		} else {
			e.sendPlain(a)
		}
	})
}

func (e *Engine) sendPlain(a *attempt) {
	w := a.write
	account := e.queue.Account(w.Owner)
	if next := account.Lane(w.Lane).Waiting; len(next) > 0 {
		e.fetchAhead(next)
	} else {
		e.fetchAhead(account.All.After(w.Seq))
	}
	e.loadStored(w, func(stored queue.Bytes, err error) {
		if err != nil {
			e.bodyLost(a, err)
			return
		}
		e.catchUpVersion(a, stored, func() {
			request := Request{Method: w.Method, URL: w.URL, Headers: a.keyed(w.Headers), Body: e.edited(stored, w.Details().Edits)}
			if callers := e.callers.of[w]; len(callers) > 0 && w.BodyID == w.Seq && len(w.Details().Edits) == 0 {
				request.BodyOf = callers[0].Caller
			}
			e.exchange(a, request, func(answer *Answer) { e.settle(a, e.judge(a, answer), answer) })
		})
	})
}

func (r *Route) timeoutFor(body queue.Bytes) int64 {
	if body == nil {
		return r.TimeoutMs
	}
	return r.TimeoutMs + body.Size()/slowBytesPerSecond*1000
}

func (a *attempt) keyed(headers queue.Headers) queue.Headers {
	if a.route.KeyHeader == "" {
		return headers
	}
	return headers.With(a.route.KeyHeader, a.write.IdempotencyKey())
}

func (e *Engine) pace(route *Route) {
	if route.MinIntervalMs > 0 {
		e.hold(holdName{holdPace, route.Prefix}, route.MinIntervalMs, false)
	}
}

// exchange sends one request of an attempt, once the disk has all that the request relies on. If
// something has come to stand in the way meanwhile, the attempt ends and done is not called.
func (e *Engine) exchange(a *attempt, request Request, done func(*Answer)) {
	w := a.write
	commit := e.arm(w)
	if w.Dirty {
		e.save(w)
	}
	if !w.MaybeApplied || w.SavedBy > e.journal.durable {
		e.journal.worthRoom = e.journal.worthRoom || max(commit, w.SavedBy) > e.journal.durable
	} else if e.journal.onlySetbacks() {
		commit = 0 // the disk has it as armed or as MaybeApplied already
	}
	e.journal.awaitIntent(max(commit, w.SavedBy), func(err error) {
		if err != nil || e.obstacleTo(w).stands {
			e.endAttempt(a)
			e.callers.recheck = true
			return
		}
		request.Options, request.Route, request.TimeoutMs = e.optionsOf(w), w.Route-1, a.route.timeoutFor(request.Body)
		request.ForCaller = len(e.callers.of[w]) > 0
		a.credential = credential{}
		if queue.Origin(request.URL) == queue.Origin(w.URL) {
			if e.tokenHasExpired(a.route) {
				a.credential = e.credential(a.route)
				e.settle(a, verdict{outcome: Auth, problem: "The token has expired."}, nil)
				return
			}
			request.Headers, a.credential = e.signed(a.route, e.ownTokens.signed(request.Headers, w.Token)), e.credential(a.route)
			if a.route.SendHooks {
				request.Write = e.listed(w).JSON()
			}
		}
		w.Attempted = true
		e.log(w, "sending "+request.Method)
		e.host.Send(request, func(answer *Answer) {
			answer.secret = secret(a.credential.authorization)
			done(answer)
		})
	})
}

// endAttempt frees the lane, and leaves the write waiting.
func (e *Engine) endAttempt(a *attempt) {
	w := a.write
	e.lanes.running--
	if a.upload != nil {
		e.pull.uploads--
	}
	e.disarm(w)
	if a.upload != nil && w.Attempted {
		e.save(w) // with its mark gone, the record must say how far it got
	}
	e.queue.Requeue(w)
}

func (e *Engine) bodyLost(a *attempt, err error) {
	e.endAttempt(a)
	e.fail(a.write, unreadable, "It cannot be sent: "+err.Error()+".", nil)
}
