package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const (
	maxWrites    = 100_000
	maxBodyBytes = 1 << 30
	readWatchMs  = 1000
)

// A refusal is why a write or a message is turned down, with nothing changed.
type refusal struct{ code, message string }

func storageFailed(err error) *refusal {
	return &refusal{"storage-failed", "The outbox's storage failed: " + err.Error()}
}

var queueFull = &refusal{"queue-full", "The outbox is full: it holds 100,000 writes."}

func badMessage(message string) *refusal { return &refusal{"bad-message", message} }

// Catch takes on a request. Its place is fixed now, since bodies finish reading in any order.
func (e *Engine) Catch(in Incoming) {
	w := e.newWrite(in, queue.Marked(e.host.NewID()))
	hasRoom := e.takePlace(w, in.Caller, e.route(w).RespondWithinMs)
	e.reading = e.reading.With(w)
	in.Read(func(body queue.Bytes, err error) {
		if !e.reading.Contains(w) {
			e.jobs++
		}
		if e.reading = e.reading.Without(w); err != nil {
			e.refuse(w, unreadableBody(err))
		} else {
			e.storeWrite(w, body, hasRoom, func(problem *refusal) { e.sendUnstored(w, in, body, problem) })
		}
	})
	e.watchReading()
}

// watchReading lets a lane go on past a body that is still streaming in after timeoutMs. Like a blocked
// write, it has its old place once it is whole.
func (e *Engine) watchReading() {
	if e.watchingReads || len(e.reading) == 0 {
		return
	}
	e.watchingReads = true
	e.after(readWatchMs, func() {
		for _, w := range e.reading.Copy() {
			route := e.route(w)
			caughtAt := e.callers.of[w][0].deadline - route.RespondWithinMs // steady, unlike Created
			if e.queue.Contains(w) && e.steady-caughtAt >= route.TimeoutMs {
				e.queue.Remove(w)
				e.reading = e.reading.Without(w)
				e.jobs--
			}
		}
		e.watchingReads = false
		e.watchReading()
	})
}

func (e *Engine) newWrite(in Incoming, id queue.ID) *queue.Write {
	route := &e.config.Routes[in.Route]
	w := &queue.Write{
		Seq: e.nextSeq(), ID: id, State: queue.Storing, Created: e.now, Route: in.Route + 1, Page: in.Page,
		Method: in.Method, URL: in.URL, Headers: in.Headers, Options: in.Options, Lane: in.Lane,
		Priority: route.Priority, Mentions: queue.URLMentions(in.URL),
	}
	if w.Lane == "" {
		w.Lane = route.defaultLane()
	}
	w.Owner = e.session.Owner
	if !route.Cookie {
		w.Owner = e.authorOf(w.Headers.Get("authorization"))
	}
	e.takeTokenOut(w)
	if w.Key = w.Headers.Get(route.KeyHeader); w.Key != "" {
		w.AppKey = true
	}
	e.intern(w)
	return w
}

// takePlace reports whether the outbox has room for one more write.
func (e *Engine) takePlace(w *queue.Write, c Caller, patienceMs int64) (hasRoom bool) {
	e.pull.noPage = false
	hasRoom = e.count() < maxWrites
	e.jobs++
	e.addCaller(w, c, patienceMs)
	e.ownTokens.use(w.Token)
	if e.backlog.loaded {
		e.queue.Add(w)
	} else {
		e.backlog.early = append(e.backlog.early, w)
	}
	return hasRoom
}

// storeWrite looks for repeats first: there may be no room for a second copy, and a write that is stored
// must not be refused.
func (e *Engine) storeWrite(w *queue.Write, bytes queue.Bytes, hasRoom bool, cannotStore func(*refusal)) {
	fingerprint(w, bytes, func(print int64, bytes queue.Bytes, err error) {
		if err != nil {
			e.refuse(w, unreadableBody(err))
			return
		}
		w.Fingerprint = print
		e.unlessRepeat(w, bytes, func() {
			if !hasRoom {
				cannotStore(queueFull)
				return
			}
			body := e.newBody(w, w.Headers.Get("content-type"), bytes, w.Seq)
			e.readBody(body, false, func(problem *refusal) {
				if problem != nil {
					cannotStore(problem)
					return
				}
				body.giveTo(w)
				e.offerWrite(w, body, cannotStore)
			})
		})
	})
}

func (e *Engine) offerWrite(w *queue.Write, body *newBody, cannotStore func(*refusal)) {
	if e.backlog.loaded {
		e.sift(w)
		e.armIfNear(w)
	}
	if !e.session.Split && e.route(w).Cookie { // at a full quota, only a stored session can be signed out
		e.saveSession()
	}
	e.journal.offer(func() []queue.Op {
		if e.backlog.repeats[w] {
			return nil
		}
		return append(body.lastOps(), queue.Put(queue.Writes, queue.Key(w.Seq), w.Record()))
	}, func(err error) {
		if err != nil || e.backlog.repeats[w] {
			e.abandon(body)
		}
		if err != nil {
			cannotStore(storageFailed(err))
			return
		}
		e.jobs--
		e.log(w, "stored")
		for _, c := range e.callers.of[w] {
			c.Stored(w.ID)
		}
		e.accept(w)
		if e.lanes.armedBy[w] != 0 || len(e.callers.of[w]) > 0 {
			e.keepBody(body)
		}
	})
}

// accept starts a write's life in the queue. From here on it cannot be refused.
func (e *Engine) accept(w *queue.Write) {
	if !e.queue.Contains(w) {
		w.State = queue.Queued
		if e.backlog.loaded {
			e.admitStored(w)
		}
		e.review(w)
		return
	}
	e.queue.Move(w, queue.Queued)
	e.noteExpiry(w)
	e.link(w)
	e.review(w)
}

// withdraw gives up the place of a write that will not be stored.
func (e *Engine) withdraw(w *queue.Write) []caller {
	e.jobs--
	e.ownTokens.release(w.Token)
	e.backlog.early = e.backlog.early.Without(w)
	if e.queue.Contains(w) {
		e.queue.Remove(w)
		// If w was a repetition, what they need has a receipt.
		for _, child := range e.queue.Children(w.ID) {
			e.link(child)
		}
	}
	return e.takeCallers(w)
}

func (e *Engine) refuse(w *queue.Write, problem *refusal) {
	e.log(w, "refused: "+problem.message)
	for _, c := range e.withdraw(w) {
		c.Refuse(problem.code, problem.message, false)
	}
}
