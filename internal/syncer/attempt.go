package syncer

import (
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

// An attempt is one try at delivering a write.
type attempt struct {
	write   *queue.Write
	route   *config.Route
	options string // for fetch, as JSON
	flushed bool   // a flush ended its backoff, so it spends no retry
	job     *loop.Job

	credential account.Credential // of the latest request
	upload     *tus.Upload        // nil for a plain request
}

func (s *sender) start(w *queue.Write) {
	route := s.router.Of(w)
	if route == nil {
		s.settler.fail(w, protocol.Rejected, "No route of the outbox's config covers its URL any more.")
		return
	} else if s.ageing.expire(w) {
		return
	}
	a := &attempt{write: w, route: route, flushed: s.delays.TakeFlushed(w), job: s.loop.Begin()}
	s.queue.Move(w, queue.Running)
	s.running++
	s.delays.Pace(route)
	s.journal.Intend(w)
	s.prober.OptionsFor(w, route, func(options string) {
		if a.options = options; route.Uploads(w) {
			a.upload = tus.Begin(w, route)
			s.uploads++
			s.continueUpload(a)
		} else {
			s.sendPlain(a)
		}
	})
}

func (s *sender) sendPlain(a *attempt) {
	w := a.write
	writes := s.queue.Account(w.Owner)
	if next := writes.Lane(w.Lane).Waiting; len(next) > 0 {
		s.bodies.Prefetch(next)
	} else {
		s.bodies.Prefetch(writes.All.After(w.Seq))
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
			s.exchange(a, request, func(answer *host.Answer, v retry.Verdict) { s.settler.settle(a, v, answer) })
		})
	})
}

func (s *sender) continueUpload(a *attempt) {
	w, step := a.write, a.upload.Next()
	send := func() {
		began := s.loop.Steady()
		s.exchange(a, step.Request, func(answer *host.Answer, v retry.Verdict) {
			result, v := a.upload.Read(step, answer, v, s.loop.Steady()-began)
			if result == tus.Gone {
				s.settler.renewKey(w, a.route)
			} else if result == tus.Advanced {
				s.accounts.Accepted(a.credential)
				s.reporter.Announce(w.Owner, protocol.UploadProgress(w, a.upload.Sent()))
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
	s.journal.BeforeSending(w, func(err error) {
		if err != nil || s.obstacleTo(w).Stands {
			s.end(a)
			s.callers.Recheck()
			return
		}
		request.Options, request.Route, request.TimeoutMs = a.options, a.route.Index, a.route.TimeoutFor(request.Body)
		request.ForCaller = s.callers.Waits(w)
		a.credential = account.Credential{}
		if queue.Origin(request.URL) == queue.Origin(w.URL) { // an upload's own URL may be elsewhere
			if a.credential = s.accounts.Credential(a.route); s.accounts.Expired(a.route) {
				s.settler.settle(a, retry.Verdict{Outcome: host.Auth, Problem: "The token has expired."}, nil)
				return
			}
			request.Headers = s.accounts.Sign(a.route, s.accounts.WithOwnToken(request.Headers, w))
			if a.route.SendHooks {
				request.HookInput = s.hookInput(w, a.route)
			}
		}
		w.Attempted = true
		s.log(w, "sending "+request.Method)
		s.loop.Send(request, func(answer *host.Answer) {
			done(answer, retry.JudgeWrite(w, len(s.queue.Group(w)) > 1, a.route, answer, s.loop.Now()))
		})
	})
}

// end frees the lane, and leaves the write waiting.
func (s *sender) end(a *attempt) {
	w := a.write
	a.job.End()
	s.running--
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
