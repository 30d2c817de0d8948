// Package retry decides what an answer means and when to try again. It owns the outcome table, every stored
// delay, and the probe that tells an outage from a fault of one write. It never changes the queue.
package retry

import (
	"math"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	delayNote = "hold/"
	// clockSlackMs is how far the two clocks may drift before the wall clock counts as set back.
	clockSlackMs = 100
)

// A Subject is what a delay holds back. Its parts are stored.
type Subject struct{ kind, of string }

const (
	writeKind  = "write"
	originKind = "origin"
	routeKind  = "pace"
)

var (
	TokenRefresh  = Subject{kind: "refresh"}
	AccountCheck  = Subject{kind: "verify"}
	FailedPull    = Subject{kind: "pull"}
	NextPull      = Subject{kind: "poll"}
	UploadCleanup = Subject{kind: "drop"}
	// CredentialTrial keeps the next write from trying a credential that was refused.
	CredentialTrial = Subject{kind: "trial"}
)

// Write is the subject of a write's backoff.
func Write(w *queue.Write) Subject { return Subject{writeKind, queue.Digits(w.Seq)} }

// Origin is the subject of a Retry-After, which holds one account back.
func Origin(url string, owner int64) Subject {
	return Subject{originKind, queue.Origin(url) + " " + queue.Digits(owner)}
}

// Route is the subject of minIntervalMs.
func Route(route *config.Route) Subject { return Subject{routeKind, route.Prefix} }

func (s Subject) note() string { return delayNote + s.kind + "/" + s.of }

// mandatory delays were asked for by the server or by the app, so no flush ends them.
func (s Subject) mandatory() bool { return s.kind == originKind || s.kind == routeKind }

// A Delay runs between two times of the wall clock.
type Delay struct {
	From, Until int64
	CausedBy    int64 // the position of the write that earned a Retry-After
	Network     bool  // it follows a network error, so it ends when the browser comes back online
}

func (d *Delay) bind(f *jsontext.Form) {
	f.Int("from", &d.From)
	f.Int("until", &d.Until)
	f.Int("causedBy", &d.CausedBy)
	f.Bool("network", &d.Network)
}

// Delays are stored, so they outlast the worker.
type Delays struct {
	loop     *loop.Loop
	journal  *journal.Journal
	settings *config.Settings
	random   func() float64
	started  func()

	all     map[Subject]Delay
	flushed map[Subject]bool // writes whose backoff a flush has ended
	nextEnd int64            // no delay ends earlier
	offset  int64            // the wall clock less the steady one
}

// NewDelays calls started whenever a delay begins that a waiting caller should not sit out.
func NewDelays(l *loop.Loop, j *journal.Journal, settings *config.Settings, random func() float64, started func()) *Delays {
	return &Delays{
		loop: l, journal: j, settings: settings, random: random, started: started,
		all: map[Subject]Delay{}, flushed: map[Subject]bool{}, nextEnd: loop.Never, offset: math.MinInt64,
	}
}

func (d *Delays) Restore(notes *journal.Notes) {
	notes.Each(delayNote, func(name, text string) error {
		var s Subject
		var delay Delay
		s.kind, s.of, _ = strings.Cut(name, "/")
		err, now := jsontext.Decode(text, delay.bind), d.loop.Now()
		d.all[s], d.nextEnd = delay, min(d.nextEnd, delay.Until)
		switch {
		case err == nil && delay.From <= now:
		case err == nil && s.mandatory(): // the clock was set back, and nobody knows how much time has passed
			d.put(s, Delay{From: now, Until: now + delay.Until - delay.From, CausedBy: delay.CausedBy})
		default:
			d.End(s)
		}
		return err
	})
}

// Start holds a subject back for that long, unless it is held back for longer already.
func (d *Delays) Start(s Subject, ms int64, network bool) {
	if now := d.loop.Now(); d.all[s].Until <= now+ms {
		d.put(s, Delay{From: now, Until: now + ms, Network: network})
	}
}

// BackOff starts the delay that is due after that many failures in a row.
func (d *Delays) BackOff(s Subject, failures int64, network bool) {
	p := d.settings.Retry
	ms := max(p.BaseDelayMs, 1)
	for ; failures > 1 && ms < p.MaxDelayMs; failures-- {
		ms *= 2
	}
	d.Start(s, max(1, int64(float64(min(ms, p.MaxDelayMs))*(1+p.Jitter*(2*d.random()-1)))), network)
}

// ObeyRetryAfter holds w's account back from its whole origin, if the server has asked for that. The jitter only ever adds.
func (d *Delays) ObeyRetryAfter(w *queue.Write, v Verdict) (obeyed bool) {
	if v.Outcome != host.Wait || v.RetryAfterMs == 0 {
		return false
	}
	jitter := float64(min(v.RetryAfterMs, 10_000)) * d.settings.Retry.Jitter * d.random()
	s, now := Origin(w.URL, w.Owner), d.loop.Now()
	if until := now + min(v.RetryAfterMs+int64(jitter), maxRetryAfterMs); until >= d.all[s].Until {
		d.put(s, Delay{From: now, Until: until, CausedBy: w.Seq})
	}
	return true
}

// Discarded ends the Retry-After that a write has earned.
func (d *Delays) Discarded(w *queue.Write) {
	if s := Origin(w.URL, w.Owner); d.all[s].CausedBy == w.Seq {
		d.End(s)
	}
}

// AssignOrigins gives an account the Retry-Afters of format 1, which named none.
func (d *Delays) AssignOrigins(owner int64) {
	for s, delay := range d.all {
		if s.kind == originKind && !strings.Contains(s.of, " ") {
			d.End(s)
			d.put(Origin(s.of, owner), delay)
		}
	}
}

// Pace starts a route's minIntervalMs, if it has one.
func (d *Delays) Pace(route *config.Route) {
	if route.MinIntervalMs > 0 {
		d.Start(Route(route), route.MinIntervalMs, false)
	}
}

func (d *Delays) put(s Subject, delay Delay) {
	d.all[s], d.nextEnd = delay, min(d.nextEnd, delay.Until)
	d.journal.SaveNote(s.note(), jsontext.Encode(delay.bind))
	if s.kind != routeKind {
		d.started()
	}
}

// Get gives a subject's delay, and whether it is still running.
func (d *Delays) Get(s Subject) (delay Delay, running bool) {
	delay, found := d.all[s]
	return delay, found && delay.Until > d.loop.Now()
}

func (d *Delays) Running(s Subject) bool {
	_, running := d.Get(s)
	return running
}

func (d *Delays) End(subjects ...Subject) {
	for _, s := range subjects {
		if _, found := d.all[s]; found {
			delete(d.all, s)
			d.journal.DeleteNote(s.note())
		}
	}
}

// NextEnd is the wall time at which EndDue must next be called.
func (d *Delays) NextEnd() int64 { return d.nextEnd }

// EndDue forgets the delays that are over.
func (d *Delays) EndDue() {
	if d.nextEnd > d.loop.Now() {
		return
	}
	d.nextEnd = loop.Never
	for s, delay := range d.all {
		if delay.Until <= d.loop.Now() {
			d.End(s)
		} else {
			d.nextEnd = min(d.nextEnd, delay.Until)
		}
	}
}

// Online ends the backoffs that followed a network error. Other backoffs keep running.
func (d *Delays) Online() {
	for s, delay := range d.all {
		if delay.Network {
			d.End(s)
		}
	}
}

// Flush ends every backoff.
func (d *Delays) Flush() {
	for s := range d.all {
		if s.kind == writeKind {
			d.flushed[s] = true
		}
		if !s.mandatory() {
			d.End(s)
		}
	}
}

// TakeFlushed reports, once, whether a flush has ended a write's backoff. Such an attempt spends no retry.
func (d *Delays) TakeFlushed(w *queue.Write) bool {
	if len(d.flushed) == 0 {
		return false
	}
	defer delete(d.flushed, Write(w))
	return d.flushed[Write(w)]
}

// WatchClock moves every delay along with a wall clock that has been set back.
func (d *Delays) WatchClock() {
	offset := d.loop.Now() - d.loop.Steady()
	if offset+clockSlackMs >= d.offset {
		d.offset = max(d.offset, offset)
		return
	}
	back := d.offset - offset
	d.offset = offset
	for s, delay := range d.all {
		d.put(s, Delay{max(delay.From-back, 0), max(delay.Until-back, 0), delay.CausedBy, delay.Network})
	}
}
