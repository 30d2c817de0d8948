package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	watchEveryMs = 1000
	// probeAfterMs is how long a request goes unanswered, with nothing else heard from its origin, before a probe
	// asks whether it is merely slow.
	probeAfterMs = 5000
)

// The watchdog tells a slow answer from an outage, on routes that state no timeoutMs. While the probe is
// answered, a request is left to run for as long as the browser keeps the worker.
type watchdog struct {
	*parts
	open     []*openRequest
	watching bool
}

type openRequest struct {
	attempt          *attempt
	sentAt, probedAt int64 // steady
	probing          bool
	timeoutMs        int64 // 0 if the glue keeps the time
	abort            func()
}

// send is loop.Send under watch.
func (d *watchdog) send(a *attempt, request host.Request, done func(*host.Answer)) {
	now, closed := d.loop.Steady(), d.prober.Open(a.route)
	r := &openRequest{attempt: a, sentAt: now, probedAt: now}
	if request.Patient {
		r.timeoutMs = request.TimeoutMs
	}
	r.abort = d.loop.Send(request, func(answer *host.Answer) {
		closed()
		d.open = slices.DeleteFunc(d.open, func(other *openRequest) bool { return other == r })
		done(answer)
	})
	d.open = append(d.open, r)
	d.watch()
}

// abort ends the wait for the answer to a write, as a timeout.
func (d *watchdog) abort(w *queue.Write) {
	for _, r := range slices.Clone(d.open) {
		if r.attempt.write == w {
			r.abort()
		}
	}
}

func (d *watchdog) watch() {
	if d.watching || len(d.open) == 0 {
		return
	}
	d.watching = true
	d.loop.After(watchEveryMs, func() {
		for _, r := range slices.Clone(d.open) {
			if !r.probing && d.loop.Steady()-r.probedAt >= probeAfterMs && !d.prober.AnsweredWithin(r.attempt.route, probeAfterMs) {
				d.probe(r)
			}
		}
		d.watching = false
		d.watch()
	})
}

func (d *watchdog) probe(r *openRequest) {
	a := r.attempt
	r.probing, r.probedAt = true, d.loop.Steady()
	d.prober.Probe(a.route, func(probe retry.Probe) {
		if r.probing = false; !slices.Contains(d.open, r) {
			return
		}
		d.withdrawExposures()
		// A probe that only times out may have found no socket free, or a server that is busy with this very write.
		dead := probe.State == retry.Unreachable || probe.State == retry.TimedOut && d.prober.SafeToRepeat(a.write, a.route)
		if dead && r.timeoutMs > 0 && d.loop.Steady()-r.sentAt >= r.timeoutMs {
			r.abort()
		}
	})
}

// withdrawExposures records that the open requests have not probably reached the server, if a probe has failed.
func (d *watchdog) withdrawExposures() {
	for _, r := range d.open {
		if !r.attempt.exposure.Holds() {
			d.journal.Unexpose(r.attempt.write)
		}
	}
}
