// Package loop holds the engine's time, its timers and the count of its work under way. The other packages
// reach the network and the app's hooks through it, so that the worker is kept alive while they wait.
package loop

import (
	"math"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Never is a time that does not come.
const Never = math.MaxInt64

type Loop struct {
	host        host.Host
	now, steady int64
	timers      []timer
	alarmAt     int64 // steady
	jobs        int
	warned      map[string]bool
}

type timer struct {
	at  int64 // steady
	run func()
}

func New(h host.Host) *Loop { return &Loop{host: h, alarmAt: Never, warned: map[string]bool{}} }

// ReadClock begins a step. Time stands still until the next one.
func (l *Loop) ReadClock() { l.now, l.steady = l.host.Now() }

// Now is milliseconds since the epoch. It can jump.
func (l *Loop) Now() int64 { return l.now }

// Steady is milliseconds on a clock that cannot jump, and that starts anew with each worker.
func (l *Loop) Steady() int64 { return l.steady }

// After runs a function in a later step. It does not keep the worker alive.
func (l *Loop) After(ms int64, run func()) {
	l.timers = append(l.timers, timer{l.steady + max(ms, 1), run})
}

// RunTimers runs those that are due.
func (l *Loop) RunTimers() {
	for i := 0; i < len(l.timers); {
		if t := l.timers[i]; t.at <= l.steady {
			l.timers = append(l.timers[:i], l.timers[i+1:]...)
			t.run()
		} else {
			i++
		}
	}
}

// SetAlarm asks for a step at the first of the timers, a steady time and a wall time. Either may be Never.
func (l *Loop) SetAlarm(steady, wall int64) {
	at := steady
	for _, t := range l.timers {
		at = min(at, t.at)
	}
	if wall != Never {
		at = min(at, l.steady+wall-l.now)
	}
	if l.alarmAt <= l.steady {
		l.alarmAt = Never
	}
	// An alarm that is no longer needed is moved, since a step for nothing costs more than moving it.
	if at != l.alarmAt && at != Never {
		l.alarmAt = at
		l.host.WakeIn(max(at-l.steady, 0))
	}
}

// AlarmRang is called in the step that SetAlarm asked for.
func (l *Loop) AlarmRang() { l.alarmAt = Never }

// A Job is work under way, which keeps the worker alive until it ends.
type Job struct{ loop *Loop }

func (l *Loop) Begin() *Job {
	l.jobs++
	return &Job{l}
}

// End may be called more than once.
func (j *Job) End() {
	if j.loop != nil {
		j.loop.jobs--
		j.loop = nil
	}
}

// Busy reports whether any job is under way.
func (l *Loop) Busy() bool { return l.jobs > 0 }

// Send is host.Send as a job.
func (l *Loop) Send(request host.Request, done func(*host.Answer)) (abort func()) {
	job := l.Begin()
	return l.host.Send(request, func(answer *host.Answer) {
		job.End()
		answer.Request = request
		done(answer)
	})
}

// Ask is host.Ask as a job.
func (l *Loop) Ask(hook host.Hook, argument string, timeoutMs int64, done func(string, error)) {
	job := l.Begin()
	l.host.Ask(hook, argument, timeoutMs, func(result string, err error) {
		job.End()
		done(result, err)
	})
}

// AskAbout is host.AskAbout as a job.
func (l *Loop) AskAbout(hook host.Hook, route int, hookInput string, body queue.Bytes, done func(result string)) {
	job := l.Begin()
	l.host.AskAbout(hook, route, hookInput, body, func(result string) {
		job.End()
		done(result)
	})
}

// AnyPage is host.AnyPage as a job.
func (l *Loop) AnyPage(done func(bool)) {
	job := l.Begin()
	l.host.AnyPage(func(open bool) {
		job.End()
		done(open)
	})
}

// maxWarnings bounds the topics that are remembered, since some hold ids.
const maxWarnings = 1000

// WarnOnce tells the developer something, unless this worker has already spoken of that topic.
func (l *Loop) WarnOnce(topic, line string) {
	if !l.warned[topic] && len(l.warned) < maxWarnings {
		l.warned[topic] = true
		l.host.Warn(line)
	}
}

// Countdown returns a function that calls done when it has been called n times. With n of 0, done is called at once.
func Countdown(n int, done func()) func() {
	if n == 0 {
		done()
	}
	return func() {
		if n--; n == 0 {
			done()
		}
	}
}
