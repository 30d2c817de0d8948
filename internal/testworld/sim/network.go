package sim

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// The network carries requests to the server, and its answers back, as the glue and the browser would.
type network struct {
	offline bool
	drops   int // each cuts off the requests that are under way
}

const (
	// slowMs is the longest that a slow answer takes. It is more than the default timeoutMs.
	slowMs = 40_000
	// giveUpMs is when the browser itself gives up on a request that gets silence.
	giveUpMs = 45_000
)

func (s *sim) goOffline() {
	s.drops++
	s.forAWhile("offline", &s.offline)
}

// flap drops the link that many times.
func (s *sim) flap(times int) {
	if times > 0 && !s.healed {
		s.counts["flaps of the link"]++
		s.drops++
		s.offline = true
		s.clock.After(s.upTo(2*s.gapMs), func() {
			s.offline = s.offline && s.healed
			s.clock.After(s.upTo(2*s.gapMs), func() { s.flap(times - 1) })
		})
	}
}

// isProbe is false of the HEAD that asks how far an upload has got.
func (s *sim) isProbe(request host.Request) bool {
	return request.Method == "HEAD" && s.uploads[request.URL] == nil
}

func (s *sim) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	s.trace("-> %s %s %q %.200q", request.Method, request.URL, request.Headers, fake.Text(request.Body))
	s.counts["requests"]++
	w := s.writeOf(request)
	if request.Unstored {
		s.sendUnstored(w, request, done)
		return func() {}
	}
	s.sawRequest(w, request)
	r := s.resultOf(w, request)
	took := s.timeOf(request, &r)
	author := s.account
	if w != nil {
		author = w.author
	}
	ended, drops, worker := false, s.drops, s.worker
	end := func(r result) {
		if ended {
			return
		}
		ended = true
		s.trace("<- %d%s %q to %s %s (%v)", r.Status, r.Failure, r.Headers, request.Method, request.URL, w)
		s.sawLink(request, &r)
		if r.outcome == host.Auth && !s.isProbe(request) {
			author.sawRefusal()
		}
		if w != nil {
			s.sawResult(w, &r, request.ForCaller)
		}
		if w != nil && request.ForCaller && r.Status != 0 && s.chance(0.7) {
			s.leaveUnread(w, &r.Answer)
		}
		done(&r.Answer)
	}
	worker.Later(took, func() {
		if s.drops != drops && r.Failure == "" {
			r = noAnswer
		}
		end(r)
	})
	return func() {
		s.counts["requests aborted"]++
		worker.Later(0, func() { end(silence) })
	}
}

// timeOf is how long a request takes. One that takes too long has its result replaced.
func (s *sim) timeOf(request host.Request, r *result) int64 {
	took := s.upTo(s.networkMs)
	switch {
	case r.Failure == host.Timeout && request.Patient:
		*r = noAnswer
		return giveUpMs
	case r.Failure == host.Timeout:
		return min(request.TimeoutMs, 5000)
	case r.Failure == "" && request.Method != "HEAD" && !request.Pull && s.chance(s.slowAnswers):
		s.counts["slow answers"]++
		if took = s.upTo(slowMs); !request.Patient && took > request.TimeoutMs {
			*r, took = silence, request.TimeoutMs
		}
	}
	return took
}

// leaveUnread makes the engine ask for as much of the body as it needs.
func (s *sim) leaveUnread(w *write, answer *host.Answer) {
	text, cut := fake.Text(answer.Body), answer.Cut
	answer.Body, answer.Cut = nil, false
	answer.Reader = func(bytes int64, keep bool, done func(queue.Chunk, bool)) {
		w.consumed = w.consumed || !keep
		s.worker.Later(s.upTo(s.networkMs/4), func() {
			done(fake.Chunk(text[:min(bytes, int64(len(text)))]), cut && bytes >= int64(len(text)))
		})
	}
}

// sendUnstored gives any answer, since only the caller will act on it.
func (s *sim) sendUnstored(w *write, request host.Request, done func(*host.Answer)) {
	answer := s.resultOf(nil, request).Answer
	s.sawUnstored(w, request, &answer)
	s.worker.Later(s.upTo(s.networkMs), func() { done(&answer) })
}

// promptMs is time enough to read a body, store it, ask whose account it is, and probe.
func (s *sim) promptMs() int64 { return 4*s.bodyMs + 12*s.diskMs + 3*s.networkMs + 20 }
