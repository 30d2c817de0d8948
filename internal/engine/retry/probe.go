package retry

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	probeTimeoutMs = 10_000
	// gatewayAttempts is how many attempts are put down to an outage while the probe's answer is unreadable.
	gatewayAttempts = 60
)

// The Prober finds out what only the server can say. Its probe is a HEAD of the route's prefix, with no token.
// Being offline, a CORS refusal and a cut connection all look the same to a script, and the probe tells them apart.
type Prober struct {
	loop    *loop.Loop
	delays  *Delays
	owner   func() int64
	servers []*server
	links   map[string]*link // by origin
}

// NewProber takes a function that gives the signed-in account, whose Retry-After the probe obeys.
func NewProber(l *loop.Loop, j *journal.Journal, delays *Delays, owner func() int64) *Prober {
	p := &Prober{loop: l, delays: delays, owner: owner, links: map[string]*link{}}
	j.AddToCheckpoint(p.bindServers)
	return p
}

// A Probe is what a probe has shown.
type Probe struct {
	State        ProbeState
	Page         bool // it got a 2xx web page
	RedirectedTo string
}

type ProbeState int

const (
	Unreachable ProbeState = iota
	TimedOut
	Unavailable // it got a wait status, as from a gateway whose server is down
	Unreadable  // something answered, without CORS headers
	RedirectsToSignIn
	Up
)

// IsUp reports whether a probe shows the server up, for a write that has failed that many times.
func (p *Prober) IsUp(route *config.Route, probe Probe, failures int64) bool {
	// A gateway's error page has no CORS headers either. Where CORS has worked before, that is likelier.
	return probe.State >= RedirectsToSignIn || probe.State == Unreadable && (failures >= gatewayAttempts || !p.server(route.Prefix).delivered)
}

// Probe gives the result of a probe that starts no earlier than this call. Those who ask together share one.
func (p *Prober) Probe(route *config.Route, done func(Probe)) {
	if p.delays.Running(Origin(route.Prefix, p.owner())) {
		done(Probe{State: Unavailable})
		return
	}
	s := p.server(route.Prefix)
	if s.nextProbe = append(s.nextProbe, done); !s.probing {
		p.startProbe(route, s)
	}
}

func (p *Prober) startProbe(route *config.Route, s *server) {
	waiting := s.nextProbe
	s.probing, s.nextProbe = true, nil
	p.ask(route, func(probe Probe) {
		s.answersProbe = s.answersProbe || probe.State == Up
		p.sawProbe(route, probe)
		if s.probing = false; s.nextProbe != nil {
			p.startProbe(route, s)
		}
		for _, done := range waiting {
			done(probe)
		}
	})
}

func (p *Prober) ask(route *config.Route, done func(Probe)) {
	p.head(route, "", func(answer *host.Answer) {
		switch {
		case answer.Failure == "" && Judge(route, answer, p.loop.Now()).Outcome == host.Wait:
			done(Probe{State: Unavailable})
		case answer.Failure == "":
			done(Probe{State: Up, Page: answer.Status < 300 && isHTML(answer.Headers), RedirectedTo: answer.RedirectedTo})
		case answer.Failure == host.Timeout:
			done(Probe{State: TimedOut})
		case route.LoginURL != "" && queue.Origin(route.LoginURL) != route.Origin():
			p.askIfRedirected(route, done)
		default:
			p.askWithoutCORS(route, done)
		}
	})
}

// askIfRedirected finds a redirect to a sign-in page on another origin, which is a network error unless it is left
// unfollowed. The network may just have come back, and the redirect be a harmless one, so it then tries to follow again.
func (p *Prober) askIfRedirected(route *config.Route, done func(Probe)) {
	p.head(route, `,"redirect":"manual"`, func(unfollowed *host.Answer) {
		if unfollowed.Failure != "" || unfollowed.Status != 0 {
			p.askWithoutCORS(route, done)
			return
		}
		p.head(route, "", func(followed *host.Answer) {
			if followed.Failure == host.NetworkFailure {
				done(Probe{State: RedirectsToSignIn})
			} else {
				done(Probe{State: Unreachable})
			}
		})
	})
}

func (p *Prober) askWithoutCORS(route *config.Route, done func(Probe)) {
	if route.SameOrigin {
		done(Probe{State: Unreachable})
		return
	}
	p.head(route, `,"mode":"no-cors"`, func(answer *host.Answer) {
		if answer.Failure == "" {
			done(Probe{State: Unreadable})
		} else {
			done(Probe{State: Unreachable})
		}
	})
}

func (p *Prober) head(route *config.Route, moreOptions string, done func(*host.Answer)) {
	options := `{"cache":"no-store"` + moreOptions + "}"
	p.loop.Send(host.Request{Method: "HEAD", URL: route.Prefix, Options: options, TimeoutMs: min(route.TimeoutMs, probeTimeoutMs)}, done)
}
