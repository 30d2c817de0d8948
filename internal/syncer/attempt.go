package syncer

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/chain"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/tus"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A turn is how a write came to be sent.
type turn int

const (
	inTurn turn = iota
	direct
	outOfTurn
	multiplexed // beside others of its lane, on one connection
)

// takesASlot reports whether it counts towards the config's concurrency.
func (t turn) takesASlot() bool { return t == inTurn || t == outOfTurn }

// An attempt is one try at delivering a write.
type attempt struct {
	write        *queue.Write
	route        *config.Route
	turn         turn
	options      string // for fetch, as JSON
	flushed      bool   // a flush ended its backoff, so it spends no retry
	repeats      bool   // an earlier attempt may have been applied
	passedDelete bool   // it went ahead of an earlier delete
	exposure     retry.Exposure
	job          *loop.Job

	credential account.Credential // of the latest request
	awaited    bool               // the latest answer was judged for a caller that waits
	upload     *tus.Upload        // nil for a plain request
	body       queue.Bytes        // of a plain request
	text       []byte             // the same, once a collection needs it
}

// noRoute is also how such a write is known when its route is back.
const noRoute = "No route of the outbox's config covers its URL any more."

// start gives nil if the write has failed instead.
func (s *sender) start(w *queue.Write, t turn) *attempt {
	route := s.router.Of(w)
	if route == nil {
		s.settler.fail(w, protocol.Rejected, noRoute)
		return nil
	} else if s.accounts.StateOf(w, route) == account.Erased {
		s.settler.fail(w, protocol.AuthFailed, "Its token named nobody, and was erased at sign-out.")
		return nil
	} else if s.ageing.expire(w) {
		return nil
	}
	a := &attempt{write: w, route: route, turn: t, flushed: s.delays.TakeFlushed(w), job: s.loop.Begin()}
	s.queue.Move(w, queue.Running)
	if s.running++; t.takesASlot() {
		s.inTurn++
	}
	s.accounts.BeginAttempt(w, route)
	s.delays.Pace(route)
	if !s.prober.InOutage(route) {
		s.send(a)
		return a
	}
	s.journal.CancelIntent(w)
	s.prober.FindWayBack(w, route, a.flushed, func(send bool) {
		if send {
			s.send(a)
		} else {
			s.settler.stillDown(a)
		}
	})
	return a
}

func (s *sender) send(a *attempt) {
	w := a.write
	s.journal.Intend(w)
	s.prober.OptionsFor(w, a.route, func(options string) {
		if a.options = options; a.route.Uploads(w) {
			a.upload = tus.Begin(w, a.route)
			s.uploads++
			s.continueUpload(a)
		} else {
			s.resolveETag(w, func() { s.sendPlain(a) })
		}
	})
}

func (s *sender) sendPlain(a *attempt) {
	w := a.write
	if next := s.queue.LaneOf(w).Waiting; len(next) > 0 && a.turn != direct {
		s.bodies.Prefetch(next)
	} else if a.turn != direct {
		s.bodies.Prefetch(s.queue.Account(w.Owner).All.After(w.Seq))
	}
	s.bodies.LoadStored(w, func(stored queue.Bytes, err error) {
		if err != nil {
			s.bodyLost(a, err)
			return
		}
		chain.CatchUp(w, a.route, stored, func() {
			edits := w.Details().Edits
			request := host.Request{Method: w.Method, URL: w.URL, Headers: a.route.WithKey(w.Headers, w), Body: s.bodies.Edited(stored, edits)}
			if s.callers.Waits(w) && w.BodyID == w.Seq && len(edits) == 0 {
				request.BodyOf = s.callers.Of(w)[0].Caller
			}
			a.body = request.Body
			s.askIfRepeatable(a, func() { s.sendRequest(a, request) })
		})
	})
}

// askIfRepeatable consults the route's hook, if it has one.
func (s *sender) askIfRepeatable(a *attempt, done func()) {
	if !a.route.RepeatableHook {
		done()
		return
	}
	s.loop.AskAbout(host.Repeatable, a.route.Index, s.hookInput(a.write, a.route), a.body, func(result string) {
		a.write.Repeatable = result == "true"
		done()
	})
}

func (s *sender) sendRequest(a *attempt, request host.Request) {
	w := a.write
	a.repeats = w.MaybeApplied && !w.CreatesByClientID() && !w.Repeatable
	send := func() {
		s.exchange(a, request, func(answer *host.Answer, v retry.Verdict) { s.settler.settle(a, v, answer) })
	}
	if isInDoubt(w) {
		s.settleDoubt(a, send)
	} else {
		send()
	}
}

func (s *sender) continueUpload(a *attempt) {
	if s.canceller.isUnneeded(a.write) || s.stopping.Contains(a.write) {
		s.end(a)
		return
	}
	w, step := a.write, a.upload.Next()
	send := func() {
		began := s.loop.Steady()
		s.exchange(a, step.Request, func(answer *host.Answer, v retry.Verdict) {
			result, v := a.upload.Read(step, answer, v, s.loop.Steady()-began)
			switch result {
			case tus.Gone:
				s.settler.renewKey(w, a.route)
				s.reporter.Announce(w.Owner, protocol.UploadProgress(w))
			case tus.Advanced:
				s.accounts.Answered(a.credential, host.Done)
				s.reporter.Announce(w.Owner, protocol.UploadProgress(w))
				s.journal.Save(w) // so that the count is true after a kill
			}
			if result == tus.Advanced && a.upload.Sent() < w.BodySize {
				s.continueUpload(a)
			} else {
				s.settler.settle(a, v, answer)
			}
		})
	}
	if step.From == step.To {
		send()
		return
	}
	s.bodies.LoadRange(w, step.From, step.To, func(chunk queue.Bytes, err error) {
		if step.Body = chunk; err != nil {
			s.bodyLost(a, err)
		} else {
			send()
		}
	})
}

// exchange sends one request of an attempt, once the disk has all that the request relies on. If something has
// come to stand in the way meanwhile, the attempt ends and done is not called.
func (s *sender) exchange(a *attempt, request host.Request, done func(*host.Answer, retry.Verdict)) {
	w := a.write
	if a.exposure = s.prober.Expose(a.route); a.exposure.Holds() && s.isExposed(w, a.route) {
		s.journal.Expose(w)
	} else {
		s.journal.Unexpose(w)
	}
	s.journal.BeforeSending(w, func(err error) {
		if err != nil || s.obstacleTo(w).Stands || s.accounts.StateOf(w, a.route) == account.Erased {
			s.end(a)
			s.callers.Recheck()
			return
		}
		request.Route, request.TimeoutMs, request.Patient = a.route.Index, a.route.TimeoutFor(request.Body), !a.route.StatesTimeout
		if request.Options, request.ForCaller = a.options, w.Awaited; !w.Awaited {
			request.Options = followingRedirects(a.options)
		}
		a.credential = account.Credential{}
		if queue.Origin(request.URL) == queue.Origin(w.URL) { // an upload's own URL may be elsewhere
			if request.Headers, a.credential = s.accounts.Sign(w, a.route, request.Headers); s.accounts.Expired(a.credential) {
				s.settler.settle(a, retry.Verdict{Outcome: host.Auth, Problem: "The token has expired."}, nil)
				return
			}
			if a.route.SendHooks {
				request.HookInput = s.hookInput(w, a.route)
			}
		}
		w.Attempted = true
		s.log(w, "sending "+request.Method)
		s.watchdog.send(a, request, func(answer *host.Answer) {
			if a.upload != nil && answer.Failure == host.Timeout && s.stopping.Contains(w) {
				s.end(a)
				return
			}
			s.prober.SawAnswer(a.route, answer)
			s.prober.SawEcho(w, a.route, answer)
			s.judge(a, answer, func(v retry.Verdict) { done(answer, v) })
		})
	})
}

// followingRedirects is for a write that nobody waits for. Where a redirect ends is evidence of what became of it.
func followingRedirects(options string) string {
	for _, mode := range []string{"manual", "error"} {
		options = strings.Replace(options, `"redirect":"`+mode+`"`, `"redirect":"follow"`, 1)
	}
	return options
}

func (s *sender) judge(a *attempt, answer *host.Answer, done func(retry.Verdict)) {
	w := a.write
	replacedPUT := w.Method == "DELETE" && slices.ContainsFunc(s.queue.Group(w), func(other *queue.Write) bool { return other.Method == "PUT" })
	a.awaited = w.Awaited
	s.prober.JudgeWrite(retry.Case{
		Write: w, Route: a.route, Answer: answer, Awaited: w.Awaited, ReplacedPUT: replacedPUT, Exposure: a.exposure,
	}, func(v retry.Verdict) {
		missing := answer.IsGone() && v.Outcome == host.Reject && answer.Classified == ""
		if s.watchdog.withdrawExposures(); missing && w.Role > queue.Creates && !w.Awaited && !a.credential.Doubtful() {
			s.judgeMissingRecord(a, v, done)
		} else {
			done(v)
		}
	})
}

// afterAttempt calls done when w is no longer being sent, before it can be sent again. An upload is cut short.
func (s *sender) afterAttempt(w *queue.Write, done func()) {
	s.stopping = s.stopping.With(w)
	if w.Details().UploadURL != "" { // the request that makes an upload is let finish, or nobody could delete that
		s.watchdog.abort(w)
	}
	s.afterAttempts.When(func() bool { return w.State != queue.Running || !s.queue.Contains(w) }, done)
}

// end frees the lane, and leaves the write waiting.
func (s *sender) end(a *attempt) {
	w := a.write
	a.job.End()
	if s.running--; a.turn.takesASlot() {
		s.inTurn--
	}
	s.stopping = s.stopping.Without(w)
	s.accounts.EndAttempt(w)
	s.journal.CancelIntent(w)
	if a.upload != nil {
		if s.uploads--; w.Attempted {
			s.journal.Save(w) // with its intent gone, the record must say how far it got
		}
	}
	s.queue.Requeue(w)
}

func (s *sender) bodyLost(a *attempt, err error) {
	s.end(a)
	s.settler.fail(a.write, protocol.Unreadable, "It cannot be sent: "+err.Error()+".")
}
