package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// One write can arrive twice: the browser dispatches its fetch again after a worker has stopped, or the app
// repeats it under its own idempotency key. A fingerprint or a key only nominates the stored write. The two
// are one write if their authors, their keys and all their bytes agree.

// redispatchMs is how long after its start a worker expects the fetches that the last one left unanswered.
const redispatchMs = 5000

// orphans are the writes whose callers the last worker left unanswered. Chromium dispatches those fetches
// again, with nothing to tell them from new ones. Taken as new, they would be applied twice.
type orphans struct {
	byName    map[orphanName]queue.List
	bodies    map[*queue.Write]queue.Bytes // read at the start, since the write may leave before its fetch comes
	unclaimed queue.List
	lastSeq   int64 // the last position that such a fetch can have
	// owners are who was signed in when the last worker stopped, and whoever it was about to sign in.
	owners []int64
}

type orphanName struct {
	page  string
	print int64
}

// findOrphans reads the records of the orphans.
func (e *Engine) findOrphans(done func(error)) {
	var queries []queue.Query
	for _, span := range e.head.Unanswered {
		queries = append(queries, queue.Query{Table: queue.Writes, From: queue.Key(span.From), Through: queue.Key(span.To)})
	}
	if queries == nil {
		done(nil)
		return
	}
	e.store.Read(queries, func(results [][]queue.Row, err error) {
		o := &e.orphans
		*o = orphans{byName: map[orphanName]queue.List{}, bodies: map[*queue.Write]queue.Bytes{}, lastSeq: never, owners: []int64{e.session.Owner}}
		for _, row := range slices.Concat(results...) {
			if w, err := queue.ParseRecord(row.Text); err == nil && w.Page != "" && !e.backlog.gone.has(w.Seq) {
				name := orphanName{w.Page, w.Fingerprint}
				o.byName[name], o.unclaimed = o.byName[name].With(w), o.unclaimed.With(w)
			}
		}
		e.after(redispatchMs, func() {
			o.lastSeq, o.unclaimed, e.journal.wanted = e.head.LastSeq, nil, true
		})
		done(err)
	})
}

func (e *Engine) loadOrphanBodies(done func()) {
	writes := e.orphans.unclaimed.Copy()
	left := len(writes) + 1
	loaded := func() {
		if left--; left == 0 {
			done()
		}
	}
	for i, w := range writes {
		e.fetchAhead(writes[i:])
		e.loadOriginal(w, func(body queue.Bytes, _ error) { // a lost body equals no other
			e.orphans.bodies[w] = body
			loaded()
		})
	}
	loaded()
}

// unlessRepeat calls store if w is a new write. Otherwise it answers w's caller.
func (e *Engine) unlessRepeat(w *queue.Write, body queue.Bytes, store func()) {
	candidates := e.orphans.byName[orphanName{w.Page, w.Fingerprint}].Copy()
	if w.Seq > e.orphans.lastSeq {
		candidates = nil
	}
	if len(candidates) == 0 && !w.AppKey {
		store()
		return
	}
	e.whenLoaded(func() {
		e.joinOrphan(w, body, candidates, func() { e.joinTwin(w, body, store) })
	})
}

// joinOrphan answers w's caller with the write that the last worker stored for this very fetch.
func (e *Engine) joinOrphan(w *queue.Write, body queue.Bytes, candidates queue.List, otherwise func()) {
	o, name := &e.orphans, orphanName{w.Page, w.Fingerprint}
	i := slices.IndexFunc(candidates, func(orphan *queue.Write) bool { return o.byName[name].Contains(orphan) && e.couldBeOrphan(w, orphan) })
	if i < 0 {
		otherwise()
		return
	}
	orphan := candidates[i]
	sameBody(typedBody{bytes: o.bodies[orphan]}, typedBody{bytes: body}, func(same bool) {
		if !same || !o.byName[name].Contains(orphan) {
			e.joinOrphan(w, body, candidates[i+1:], otherwise)
			return
		}
		o.byName[name], o.unclaimed = o.byName[name].Without(orphan), o.unclaimed.Without(orphan)
		delete(o.bodies, orphan)
		for _, c := range e.withdraw(w) {
			e.tellQueued(orphan, c, waiting)
		}
	})
}

// couldBeOrphan compares all but the bodies. It allows for what the outbox itself may have changed since the
// orphan was caught: the account that is signed in, a temporary id in the URL and a chained version.
func (e *Engine) couldBeOrphan(w, orphan *queue.Write) bool {
	sameAuthor := orphan.Owner == w.Owner || orphan.Owner == queue.Nobody || slices.Contains(e.orphans.owners, w.Owner)
	sameURL := orphan.URL == w.URL || len(w.Mentions) > 0
	mine, theirs := w.Headers, orphan.Headers
	if e.route(w).ChainETag {
		mine, theirs = mine.Without("if-match"), theirs.Without("if-match")
	}
	return sameAuthor && sameURL && orphan.Method == w.Method && mine == theirs
}

// A behindTwin waits to see whether an earlier write with its key gets stored.
type behindTwin struct {
	twin   *queue.Write
	resume func()
}

func (e *Engine) resumeBehindTwins() {
	all := e.behindTwins
	e.behindTwins = nil
	for _, b := range all {
		if b.twin.State == queue.Storing && e.queue.Contains(b.twin) {
			e.behindTwins = append(e.behindTwins, b)
		} else {
			b.resume()
		}
	}
}

var keyReused = &refusal{"key-reused", "A waiting write has this idempotency key and another body. Give each write its own key."}

// joinTwin hands w's caller to the stored write that has the same key from the app.
func (e *Engine) joinTwin(w *queue.Write, body queue.Bytes, otherwise func()) {
	again := func() { e.joinTwin(w, body, otherwise) }
	twin := e.queue.SameKey(w)
	if !w.AppKey || twin == nil {
		otherwise()
		return
	} else if twin.State == queue.Storing {
		e.behindTwins = append(e.behindTwins, behindTwin{twin, again})
		return
	}
	bodyID, _ := twin.OriginalBody()
	e.loadOriginal(twin, func(stored queue.Bytes, err error) {
		sameBody(typedBody{stored, twin.Headers.Get("content-type")}, typedBody{body, w.Headers.Get("content-type")}, func(same bool) {
			switch nowID, _ := twin.OriginalBody(); {
			case e.queue.SameKey(w) != twin || nowID != bodyID: // it has left, or has been corrected
				again()
			case err != nil: // it is damaged, and this may be the only good copy
				otherwise()
			case !same:
				e.refuse(w, keyReused)
			default:
				for _, c := range e.withdraw(w) {
					c.Stored(twin.ID)
					e.join(twin, c)
				}
				if survivor := e.queue.Survivor(twin); survivor.State.Stuck() && !survivor.Locked {
					e.requeue(survivor)
				}
			}
		})
	})
}

// dropMergedBody is for a body that a merge has made needless. It stays on the disk, until its write
// leaves, if a repeat may have to be compared with it.
func (e *Engine) dropMergedBody(w *queue.Write) {
	mayRepeat := w.AppKey || len(e.callers.of[w]) > 0 || e.callers.answering.Contains(w) || e.orphans.lastSeq == never
	if mayRepeat && w.BodyID == w.Seq {
		w.EditDetails().OriginalSize = w.BodySize
	} else {
		e.dropBody(w)
	}
}
