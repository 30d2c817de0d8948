package syncer

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// What a hold keeps from happening. The names are stored.
const (
	holdWrite   = "write"   // by position: a backoff
	holdOrigin  = "origin"  // by origin: a Retry-After
	holdPace    = "pace"    // by route: minIntervalMs
	holdRefresh = "refresh" // asking for a token again
	holdVerify  = "verify"  // asking currentAccount again
	holdPull    = "pull"    // pulling after a failure
	holdDrop    = "drop"    // asking again for an upload to be deleted
	holdPoll    = "poll"    // pulling with no other cause
)

// clockSlackMs is how far the two clocks may drift before the wall clock counts as set back.
const clockSlackMs = 100

// holds are all the engine's delays. They are stored, so they outlast the worker.
type holds struct {
	all    map[holdName]hold
	due    int64 // no hold ends earlier
	offset int64 // the wall clock less the steady one
}

type holdName struct{ kind, of string }

type hold struct {
	From, Until int64
	Network     bool // it is for want of a network, so news of one ends it
}

func (h *hold) bind(f *jsontext.Form) {
	f.Int("from", &h.From)
	f.Int("until", &h.Until)
	f.Bool("network", &h.Network)
}

func (n holdName) note() string { return holdNote + n.kind + "/" + n.of }

// firm holds are the server's wish, or the app's. No flush ends them.
func (n holdName) firm() bool { return n.kind == holdOrigin || n.kind == holdPace }

func writeHold(w *queue.Write) holdName { return holdName{holdWrite, itoa(w.Seq)} }

func (e *Engine) hold(name holdName, ms int64, network bool) {
	if e.holds.all[name].Until <= e.now+ms {
		e.putHold(name, hold{e.now, e.now + ms, network})
	}
}

func (e *Engine) putHold(name holdName, h hold) {
	e.holds.all[name], e.holds.due = h, min(e.holds.due, h.Until)
	e.saveNote(name.note(), jsontext.Encode(h.bind))
	e.callers.recheck = e.callers.recheck || name.kind != holdPace
}

func (e *Engine) held(name holdName) (hold, bool) {
	h, ok := e.holds.all[name]
	return h, ok && h.Until > e.now
}

func (e *Engine) endHold(name holdName) {
	if _, ok := e.holds.all[name]; ok {
		delete(e.holds.all, name)
		e.drop(queue.Notes, name.note())
	}
}

func (e *Engine) endDueHolds() {
	if e.holds.due > e.now {
		return
	}
	e.holds.due = never
	for name, h := range e.holds.all {
		if h.Until <= e.now {
			e.endHold(name)
		} else {
			e.holds.due = min(e.holds.due, h.Until)
		}
	}
}

// skipBackoff ends every backoff, or those that wait for a network.
func (e *Engine) skipBackoff(networkOnly bool) {
	for name, h := range e.holds.all {
		if name.firm() || networkOnly && !h.Network {
			continue
		}
		if name.kind == holdWrite && !networkOnly {
			e.lanes.forced[number(name.of)] = true
		}
		e.endHold(name)
	}
}

// watchClock moves every hold along with a wall clock that has been set back.
func (e *Engine) watchClock() {
	offset := e.now - e.steady
	if offset+clockSlackMs >= e.holds.offset {
		e.holds.offset = max(e.holds.offset, offset)
		return
	}
	back := e.holds.offset - offset
	e.holds.offset = offset
	for name, h := range e.holds.all {
		e.putHold(name, hold{max(h.From-back, 0), max(h.Until-back, 0), h.Network})
	}
}

func (e *Engine) restoreHold(note, text string) error {
	var name holdName
	var h hold
	name.kind, name.of, _ = strings.Cut(note, "/")
	err := jsontext.Decode(text, h.bind)
	e.holds.all[name], e.holds.due = h, min(e.holds.due, h.Until)
	switch {
	case err == nil && h.From <= e.now:
	case err == nil && name.firm(): // the clock was set back, and nobody knows how much time has passed
		e.putHold(name, hold{e.now, e.now + h.Until - h.From, false})
	default:
		e.endHold(name)
	}
	return err
}

// backoff is the delay after that many failures in a row.
func (e *Engine) backoff(failures int64) int64 {
	p := e.settings.policy
	delay := p.BaseDelayMs
	for ; failures > 1 && delay < p.MaxDelayMs; failures-- {
		delay *= 2
	}
	return max(1, int64(float64(min(delay, p.MaxDelayMs))*(1+p.Jitter*(2*e.host.Random()-1))))
}

// obeyRetryAfter holds the whole origin if the server has asked for that. The jitter only ever adds.
func (e *Engine) obeyRetryAfter(url string, v verdict) (held bool) {
	if v.outcome != Wait || v.retryAfterMs == 0 {
		return false
	}
	jitter := float64(min(v.retryAfterMs, 10_000)) * e.settings.policy.Jitter * e.host.Random()
	e.hold(holdName{holdOrigin, queue.Origin(url)}, min(v.retryAfterMs+int64(jitter), maxRetryAfterMs), false)
	return true
}
