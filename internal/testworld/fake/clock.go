// Package fake is a world for the engine to run in natively: time, a disk and a worker. Nothing in it
// happens by itself, so a test that makes the same calls sees the same run.
package fake

import "container/heap"

// Epoch is what a new Clock's wall reads, in milliseconds.
const Epoch = 1_800_000_000_000

// A Clock runs events in the order of their time, and those of one moment in the order they were set.
type Clock struct {
	Steady int64 // milliseconds since it was made
	Skew   int64 // how far the wall clock has been moved

	events events
	count  int64
}

func (c *Clock) Wall() int64 { return Epoch + c.Steady + c.Skew }

// After sets an event.
func (c *Clock) After(ms int64, run func()) {
	c.count++
	heap.Push(&c.events, &event{c.Steady + ms, c.count, run})
}

// Tick runs the next event, and reports whether there was one.
func (c *Clock) Tick() bool {
	if len(c.events) == 0 {
		return false
	}
	next := heap.Pop(&c.events).(*event)
	c.Steady = next.at
	next.run()
	return true
}

// Run lets time pass.
func (c *Clock) Run(ms int64) {
	end := c.Steady + ms
	for len(c.events) > 0 && c.events[0].at <= end {
		c.Tick()
	}
	c.Steady = end
}

type event struct {
	at, order int64
	run       func()
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(*event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
