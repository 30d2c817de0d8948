package retry

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// A link that has had two outages within flappingMs of each other is flapping, for as long again.
	flappingMs = 60_000
	// aliveMs is how long an answer from an origin shows that a slow request to it is no outage.
	aliveMs = 8000
	// recheckMs is the least time between the probes that new writes cause during an outage.
	recheckMs = 1000
	// browserSockets is how many requests a browser keeps open to one origin over HTTP/1.1.
	browserSockets = 6

	// During an outage the probe finds the way back. But a server may drop every HEAD, so now and then the write
	// itself goes: more often where no probe has ever been answered.
	blindEvery, blindEveryUnproven = 8, 3
)

// A link is the state of the way to one origin. Its times are steady.
type link struct {
	multiplexed  bool
	down         bool
	failedProbes int64
	outageAt     int64 // when the last outage began
	flapsUntil   int64
	answeredAt   int64
	open         int    // writes that are waiting for an answer
	portalPage   string // the address and the start of the last page that was found to be a portal's

	recheckAt  int64
	rechecking bool
}

func (p *Prober) link(route *config.Route) *link {
	origin := route.Origin()
	if p.links[origin] == nil {
		p.links[origin] = &link{outageAt: -flappingMs, answeredAt: -aliveMs}
	}
	return p.links[origin]
}

func (p *Prober) sawProbe(route *config.Route, probe Probe) {
	l, now := p.link(route), p.loop.Steady()
	if probe.State > TimedOut {
		l.answeredAt = now
	}
	switch {
	case p.IsUp(route, probe, 0):
		p.endOutage(l)
	case probe.State == TimedOut && l.open >= browserSockets: // it may never have had a socket
	default:
		if l.failedProbes++; !l.down {
			if now-l.outageAt < flappingMs {
				l.flapsUntil = now + flappingMs
			}
			l.down, l.outageAt = true, now
		}
	}
}

// SawAnswer takes the answer to any request on a route. One from the server itself ends an outage.
func (p *Prober) SawAnswer(route *config.Route, answer *host.Answer) {
	if answer.Status == 0 || answer.Headers.Get(madeUpHeader) != "" {
		return
	}
	l := p.link(route)
	l.multiplexed = l.multiplexed || answer.Multiplexed
	if l.answeredAt = p.loop.Steady(); !isGatewayError(answer.Status) {
		p.endOutage(l)
	}
}

func (p *Prober) endOutage(l *link) {
	if l.down {
		l.down = false
		p.delays.Online()
	}
}

// IsMultiplexed reports whether a route's origin takes many requests at once on one connection.
func (p *Prober) IsMultiplexed(route *config.Route) bool { return p.link(route).multiplexed }

// AssumeOutage is for a stored write whose last attempt ended in one.
func (p *Prober) AssumeOutage(route *config.Route) { p.link(route).down = true }

// InOutage reports whether the last that was heard of a route's origin is that it is down.
func (p *Prober) InOutage(route *config.Route) bool { return p.link(route).down }

// AnsweredWithin reports whether anything has come from a route's origin lately.
func (p *Prober) AnsweredWithin(route *config.Route, ms int64) bool {
	return p.loop.Steady()-p.link(route).answeredAt < ms
}

// IsAlive reports whether a request that is still open is merely slow.
func (p *Prober) IsAlive(route *config.Route) bool { return p.AnsweredWithin(route, aliveMs) }

// FindWayBack says whether a write should be sent during an outage. It is told whether a flush asked for the attempt.
func (p *Prober) FindWayBack(w *queue.Write, route *config.Route, flushed bool, done func(send bool)) {
	p.Probe(route, func(probe Probe) {
		every := int64(blindEvery)
		if !p.server(route.Prefix).answersProbe {
			every = blindEveryUnproven
		}
		// Where the probe has never been readable, an unreadable answer is all that a healthy server gives.
		// Nor does its failure there show that a write whose caller waits would fail.
		asEver := every == blindEveryUnproven && (probe.State == Unreadable || w.Awaited)
		done(p.IsUp(route, probe, w.Failures) || asEver || flushed || w.Failures > 0 && w.Failures%every == 0)
	})
}

// Recheck probes soon, if there is an outage, so that a new write does not sit out an old backoff.
func (p *Prober) Recheck(route *config.Route) {
	l := p.link(route)
	if !l.down || l.rechecking {
		return
	}
	l.rechecking = true
	p.loop.After(l.recheckAt-p.loop.Steady(), func() {
		if l.rechecking, l.recheckAt = false, p.loop.Steady()+recheckMs; l.down {
			p.Probe(route, func(Probe) {})
		}
	})
}

// An Exposure says whether a request that gets no answer has probably reached the server. It has not if it began
// in an outage or on a flapping link, or if a probe has failed since. A bad signal must not ask the user anything.
type Exposure struct {
	link         *link
	failedProbes int64
}

// Expose is called as an attempt begins.
func (p *Prober) Expose(route *config.Route) Exposure {
	if l := p.link(route); !l.down && l.flapsUntil <= p.loop.Steady() {
		return Exposure{l, l.failedProbes}
	}
	return Exposure{}
}

func (e Exposure) Holds() bool { return e.link != nil && e.link.failedProbes == e.failedProbes }

// Open counts a write that is waiting for an answer, until the function that it returns is called.
func (p *Prober) Open(route *config.Route) (closed func()) {
	l := p.link(route)
	l.open++
	return func() { l.open-- }
}
