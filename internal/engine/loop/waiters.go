package loop

// Waiters are functions that each wait for something to hold.
type Waiters struct{ all []waiter }

type waiter struct {
	ready func() bool
	run   func()
}

// When runs a function at once if it is ready, and otherwise in the first Resume at which it is.
func (ws *Waiters) When(ready func() bool, run func()) {
	if ready() {
		run()
	} else {
		ws.all = append(ws.all, waiter{ready, run})
	}
}

// Resume runs those that have become ready, in order.
func (ws *Waiters) Resume() {
	all := ws.all
	ws.all = nil
	for _, w := range all {
		ws.When(w.ready, w.run)
	}
}
