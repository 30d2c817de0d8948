package sim

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// This file holds "no blind repeat". A write has probably reached the server if it met silence, or a kill, while the
// link to its origin showed no sign of an outage.
type repeatChecker struct {
	echoed map[*config.Route]bool // the server has echoed a key there
	links  map[string]*linkLog    // by origin
}

func newRepeatChecker() repeatChecker {
	return repeatChecker{map[*config.Route]bool{}, map[string]*linkLog{}}
}

// calmMs is how long after an outage the link may count as flapping.
const calmMs = 60_000

type linkLog struct {
	troubles int // signs of an outage
	down     bool
	calmFrom int64
}

// An exposure is what a write's last attempt met.
type exposure struct {
	holds    bool // it began on a calm link, and has had no answer
	troubles int  // the link's, as it began
	doubted  bool // some attempt may have made it unconfirmed
}

func (s *sim) linkTo(url string) *linkLog {
	origin := queue.Origin(url)
	if s.links[origin] == nil {
		s.links[origin] = new(linkLog)
	}
	return s.links[origin]
}

func (l *linkLog) sawTrouble() { l.troubles, l.down = l.troubles+1, true }

// sawLink takes every result. While a Retry-After runs, no probe is sent, and the server counts as down.
func (s *sim) sawLink(request host.Request, r *result) {
	switch l := s.linkTo(request.URL); {
	case s.isProbe(request) && r.outcome == host.Wait && !r.misleads, r.Headers.Get("retry-after") != "", r.Headers.Get("x-ratelimit-remaining") != "":
		l.sawTrouble()
	case l.down && r.outcome == host.Done && s.isProbe(request):
		l.down, l.calmFrom = false, s.clock.Steady+calmMs
	}
}

// isAlwaysSafe reports whether a write is safe to repeat whatever the server has shown.
func (w *write) isAlwaysSafe() bool {
	return w.method == "PUT" || w.method == "DELETE" || w.uploads() || w.route.NamesKey || w.appKey != "" && w.retries == 0
}

func (s *sim) checkRepeat(w *write) {
	l := s.linkTo(w.resource)
	if w.exposure.holds && w.exposure.troubles == l.troubles {
		s.counts["repeats of a write that had probably arrived"]++
		s.require(w.isAlwaysSafe() || w.appKey != "" || s.echoed[w.route], NoBlindRepeat, "%v has probably reached the server, and is sent again", w)
	}
	w.exposure.holds, w.exposure.troubles = !l.down && l.calmFrom <= s.clock.Steady, l.troubles
}

func (s *sim) sawEnd(w *write, r *result) {
	w.exposure.holds = w.exposure.holds && r.isSilent()
	w.exposure.doubted = w.exposure.doubted || r.doubtful || r.isSilent() && !w.isAlwaysSafe() && !s.dropsHEAD
}

// sawKillOf is for a stored write. The next worker takes over its outage. At a full quota, its exposure may not be stored.
func (s *sim) sawKillOf(w *write) {
	if w.inOutage {
		s.linkTo(w.resource).sawTrouble()
	}
	w.exposure.holds = w.exposure.holds && !s.refusedRoom
}
