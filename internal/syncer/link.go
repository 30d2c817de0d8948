package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// receipts are what is remembered of writes that have left. They are looked up when needed and never
// loaded, so thirty days of them cost a new worker nothing.
type receipts struct {
	unsaved map[queue.ID]*queue.Write // until their commit is durable
	inUse   map[queue.ID]bool         // those that this worker has found a write to need
	lookups []lookup                  // those of one Step share a read
}

type lookup struct {
	ids   []queue.ID
	found map[queue.ID]*queue.Write
	done  func(map[queue.ID]*queue.Write, error)
}

func (e *Engine) saveReceipt(receipt *queue.Write) {
	*e.head.receiptsLike(receipt.ID), e.receipts.unsaved[receipt.ID] = true, receipt
	e.journal.add(queue.Put(queue.Receipts, receipt.ID.String(), receipt.Record()))
	e.journal.once(func() { delete(e.receipts.unsaved, receipt.ID) })
}

// lookUp finds the receipts of writes that are not in the queue. It calls done at once if it can.
func (e *Engine) lookUp(ids []queue.ID, done func(map[queue.ID]*queue.Write, error)) {
	l := lookup{found: map[queue.ID]*queue.Write{}, done: done}
	for _, id := range ids {
		if receipt := e.receipts.unsaved[id]; receipt != nil {
			l.found[id] = receipt
		} else if *e.head.receiptsLike(id) {
			l.ids = append(l.ids, id)
		}
	}
	if l.ids == nil {
		done(l.found, nil)
	} else {
		e.receipts.lookups = append(e.receipts.lookups, l)
	}
}

func (e *Engine) sendLookups() {
	lookups := e.receipts.lookups
	if lookups == nil {
		return
	}
	e.receipts.lookups = nil
	var queries []queue.Query
	asked := map[queue.ID]bool{}
	for _, l := range lookups {
		for _, id := range l.ids {
			if !asked[id] {
				asked[id], queries = true, append(queries, queue.One(queue.Receipts, id.String()))
			}
		}
	}
	e.jobs++
	e.store.Read(queries, func(results [][]queue.Row, err error) {
		e.jobs--
		found := map[queue.ID]*queue.Write{}
		for _, rows := range results {
			for _, row := range rows {
				found[receiptID(row)] = parseReceipt(row)
			}
		}
		for _, l := range lookups {
			for _, id := range l.ids {
				if receipt := found[id]; receipt != nil {
					l.found[id] = receipt
				}
			}
			l.done(l.found, err)
		}
	})
}

func receiptID(row queue.Row) queue.ID {
	id, _ := queue.ParseID(row.Key)
	return id
}

// parseReceipt reads a damaged receipt as that of a discarded POST, so that its id is not sent as it is.
func parseReceipt(row queue.Row) *queue.Write {
	receipt, err := queue.ParseRecord(row.Text)
	if err != nil {
		return &queue.Write{ID: receiptID(row), Method: "POST", State: queue.Discarded}
	}
	return receipt
}

// sift keeps out of a new write's record the UUIDs that are known to be no temporary ids.
func (e *Engine) sift(w *queue.Write) {
	e.queue.FindParents(w)
	w.KeepMentions(func(id queue.ID) bool { return *e.head.receiptsLike(id) || slices.Contains(w.Parents, id) })
}

// link works out what a stored write depends on, and makes it Queued, Blocked or Failed.
func (e *Engine) link(w *queue.Write) {
	if len(w.Mentions)+len(w.Parents) == 0 {
		if w.State.Waiting() {
			e.queue.Requeue(w)
			e.coalesce(w)
		}
		return
	}
	unknown, problem := e.queue.Link(w)
	e.setPending(w, true)
	e.lookUpForLink(w, unknown, problem)
}

func (e *Engine) lookUpForLink(w *queue.Write, unknown []queue.ID, problem error) {
	e.lookUp(unknown, func(found map[queue.ID]*queue.Write, err error) {
		if err != nil {
			e.storageTrouble(err)
			e.after(storageRetryMs, func() { e.lookUpForLink(w, unknown, problem) })
			return
		}
		if !e.queue.Contains(w) {
			e.setPending(w, false)
			return
		}
		settled := map[queue.ID]bool{}
		for _, id := range unknown {
			if found[id] != nil {
				e.receipts.inUse[id] = true
			} else if e.mayHaveLostReceipt(id) && !slices.Contains(w.Parents, id) {
				w.Parents = append(w.Parents, id) // so that w fails, and does not go out with a temporary id
			}
			if err := e.queue.Resolve(w, id, found[id]); err != nil {
				problem = err
			} else {
				settled[id] = true
			}
		}
		// The other UUIDs are the app's own. Without them in the record, no later worker looks them up.
		before := len(w.Mentions)
		if w.KeepMentions(func(id queue.ID) bool { return !settled[id] }); len(w.Mentions) < before {
			e.save(w)
		}
		e.setPending(w, false)
		e.requeueOrFail(w, problem)
		e.coalesce(w)
		e.review(w)
	})
}

// mayHaveLostReceipt is for an id that has no receipt. See freeOnly.
func (e *Engine) mayHaveLostReceipt(id queue.ID) bool {
	return queue.IsMarked(id) && e.head.ReceiptsLostAt != 0 && e.now-e.head.ReceiptsLostAt < rememberMs
}

func (e *Engine) requeueOrFail(w *queue.Write, problem error) {
	switch {
	case !w.State.Waiting():
	case problem == nil:
		e.queue.Requeue(w)
	default:
		e.failDependants(w, problem.Error())
	}
}

// tellChildren gives the writes that need a parent its receipt.
func (e *Engine) tellChildren(parent queue.ID, receipt *queue.Write) {
	for _, child := range e.queue.Children(parent) {
		e.requeueOrFail(child, e.queue.Resolve(child, parent, receipt))
	}
}

// failDependants fails a write that can never be sent, and all that depend on it, however deep.
func (e *Engine) failDependants(first *queue.Write, problem string) {
	e.fail(first, dependencyFailed, problem, nil)
	for todo := (queue.List{first}); len(todo) > 0; todo = todo[1:] {
		for _, member := range e.queue.Group(todo[0]) {
			for _, child := range e.queue.Children(member.ID) {
				if child.State.Waiting() {
					e.fail(child, dependencyFailed, "It depends on the write "+member.ID.String()+", which cannot be sent.", nil)
					todo = append(todo, child)
				}
			}
		}
	}
}
