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

func badMessage(message string) *refusal { return &refusal{"bad-message", message} }

// Catch takes on a request. Its place is fixed now, since bodies finish reading in any order.
func (e *Engine) Catch(in Incoming) {
	w := e.newWrite(in, queue.Marked(e.host.NewID()))
	if e.takePlace(w, in.Caller, e.route(w).RespondWithinMs) {
		e.reading = e.reading.With(w)
		in.Read(func(body queue.Bytes, err error) {
			if !e.reading.Has(w) {
				e.jobs++
			}
			if e.reading = e.reading.Without(w); err != nil {
				e.refuse(w, unreadableBody(err))
			} else {
				e.storeWrite(w, body)
			}
		})
		e.watchReading()
	}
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
			if e.queue.Has(w) && e.steady-caughtAt >= route.TimeoutMs {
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
		w.Headers = w.Headers.Without("authorization")
	}
	if w.Key = w.Headers.Get(route.KeyHeader); w.Key != "" {
		w.AppKey = true
	}
	e.intern(w)
	return w
}

func (e *Engine) takePlace(w *queue.Write, c Caller, patienceMs int64) bool {
	e.pull.noPage = false
	if e.count() >= maxWrites {
		c.Refuse("queue-full", "The outbox is full: it holds 100,000 writes.")
		return false
	}
	e.jobs++
	e.addCaller(w, c, patienceMs)
	if e.backlog.loaded {
		e.queue.Add(w)
	} else {
		e.backlog.early = append(e.backlog.early, w)
	}
	return true
}

func (e *Engine) storeWrite(w *queue.Write, bytes queue.Bytes) {
	body := e.newBody(w, w.Headers.Get("content-type"), bytes, w.Seq)
	// There may be no room for a second copy, and a write that is stored must not be refused.
	body.isRepeat = func() bool {
		w.Print = int64(body.print)
		return e.joinOrphan(w) || e.joinTwin(w)
	}
	e.readBody(body, false, func(problem *refusal) {
		if problem != nil {
			e.refuse(w, problem)
			return
		}
		body.giveTo(w)
		if body.isRepeat() {
			e.abandon(body)
			return
		}
		e.offerWrite(w, body)
	})
}

func (e *Engine) offerWrite(w *queue.Write, body *newBody) {
	if e.backlog.loaded {
		e.sift(w)
		e.armIfNear(w)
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
			e.refuse(w, storageFailed(err))
			return
		}
		e.jobs--
		e.log(w, "stored")
		e.accept(w)
		if e.lanes.armedBy[w] != 0 || len(e.callers.of[w]) > 0 {
			e.keepBody(body)
		}
	})
}

// accept starts a write's life in the queue. From here on it cannot be refused.
func (e *Engine) accept(w *queue.Write) {
	if !e.queue.Has(w) {
		w.State = queue.Queued
		if e.backlog.loaded {
			e.admitStored(w)
		}
		e.review(w)
		return
	}
	e.queue.Move(w, queue.Queued)
	if e.foldTwins(w); w.State != queue.Merged {
		e.noteExpiry(w)
		e.link(w)
		e.review(w)
	}
}

// foldTwins makes one of two writes that have the same key from the app, and were both stored before
// either knew of the other. The earlier one keeps its place.
func (e *Engine) foldTwins(w *queue.Write) {
	first, repeat := e.queue.Twin(w), w
	if first != nil && first.Seq > w.Seq {
		first, repeat = w, first
	}
	survivor := e.queue.Survivor(first)
	if survivor != nil && survivor != repeat && first.Print == repeat.Print && repeat.State.Waiting() && !repeat.Tried && !repeat.Pending {
		e.release(repeat, waiting)
		e.fold(repeat, survivor)
	}
}

// withdraw gives up the place of a write that will not be stored.
func (e *Engine) withdraw(w *queue.Write) []caller {
	e.jobs--
	e.backlog.early = e.backlog.early.Without(w)
	if e.queue.Has(w) {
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
		c.Refuse(problem.code, problem.message)
	}
}

// joinTwin hands w's caller to the stored write that has the same key from the app.
func (e *Engine) joinTwin(w *queue.Write) bool {
	twin := e.queue.Twin(w)
	if twin == nil || twin.Seq > w.Seq || !e.backlog.loaded {
		return false
	}
	if twin.Print != w.Print {
		e.refuse(w, &refusal{"key-reused", "A waiting write has this idempotency key and another body. Give each write its own key."})
		return true
	}
	for _, c := range e.withdraw(w) {
		e.join(twin, c)
	}
	if survivor := e.queue.Survivor(twin); survivor.State.Stuck() && !survivor.Pending {
		e.requeue(survivor)
	}
	return true
}
