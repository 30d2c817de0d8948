package loop_test

import (
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
)

type clock struct {
	host.Host
	steady int64
	alarms []int64
}

func (c *clock) Now() (wall, steady int64) { return 5000 + c.steady, c.steady }
func (c *clock) WakeIn(ms int64)           { c.alarms = append(c.alarms, ms) }

func TestATimerRunsOnceWhenItIsDue(t *testing.T) {
	c := new(clock)
	l := loop.New(c)
	var ran []int64
	for _, ms := range []int64{3, 0, 3} {
		l.After(ms, func() { ran = append(ran, l.Steady()) })
	}
	for ; c.steady < 6; c.steady++ {
		l.ReadClock()
		l.RunTimers()
	}
	if !slices.Equal(ran, []int64{1, 3, 3}) {
		t.Errorf("the timers ran at %v", ran)
	}
}

func TestTheAlarmIsSetOnceForTheEarliestTime(t *testing.T) {
	c := new(clock)
	l := loop.New(c)
	l.ReadClock()
	l.SetAlarm(loop.Never, loop.Never)
	l.After(30, func() {})
	l.SetAlarm(40, 5050)
	l.SetAlarm(40, 5050)
	l.SetAlarm(20, 5050)
	l.SetAlarm(20, 5010)
	if !slices.Equal(c.alarms, []int64{30, 20, 10}) {
		t.Errorf("the alarms are %v", c.alarms)
	}
}

func TestAJobThatEndsTwiceCountsOnce(t *testing.T) {
	l := loop.New(nil)
	first, second := l.Begin(), l.Begin()
	first.End()
	if first.End(); !l.Busy() {
		t.Error("it is idle with a job under way")
	}
	if second.End(); l.Busy() {
		t.Error("it is busy with no job")
	}
}
