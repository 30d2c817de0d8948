package journal

type waiter struct {
	commit       int64
	patient      bool // it does not hurry the commit, and hears only of success
	freesSuffice bool // at a full quota it waits only for the frees
	done         func(error)
}

// Next makes sure of another durable commit, and gives its number.
func (j *Journal) Next() int64 {
	j.needed = true
	return j.started + 1
}

// Flush calls done when all changes so far are durable, or when it is plain that they will not be soon.
func (j *Journal) Flush(done func(error)) { j.wait(waiter{commit: j.Next(), done: done}) }

// FlushFrees is Flush for a change that its frees are enough to make lasting, so it works at a full quota.
func (j *Journal) FlushFrees(done func(error)) { j.AwaitFrees(j.Next(), done) }

// AwaitFrees is FlushFrees for the changes up to a commit.
func (j *Journal) AwaitFrees(commit int64, done func(error)) {
	j.wait(waiter{commit: commit, freesSuffice: true, done: done})
}

// AfterStored calls done when all changes so far are durable, however long that takes.
func (j *Journal) AfterStored(done func()) {
	j.waiters = append(j.waiters, waiter{commit: j.Next(), patient: true, done: func(error) { done() }})
}

// AfterFreed is AfterStored, except that at a full quota it waits only for the frees.
func (j *Journal) AfterFreed(done func()) {
	j.AfterStored(done)
	j.waiters[len(j.waiters)-1].freesSuffice = true
}

func (j *Journal) wait(w waiter) {
	if j.satisfies(w) {
		w.done(nil)
	} else {
		j.waiters = append(j.waiters, w)
		j.urgent = j.urgent || w.commit > j.started || !j.inFlight
	}
}

func (j *Journal) satisfies(w waiter) bool {
	return w.commit <= j.durable || w.freesSuffice && w.commit <= j.freed
}

// wake calls the waiters that are due, in order.
func (j *Journal) wake(due func(waiter) bool, err error) {
	var called, kept []waiter
	for _, w := range j.waiters {
		if due(w) {
			called = append(called, w)
		} else {
			kept = append(kept, w)
		}
	}
	j.waiters = kept
	for _, w := range called {
		w.done(err)
	}
}
