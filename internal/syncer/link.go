package syncer

import (
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The linker ties writes to those that they depend on, and puts the server's ids in place of temporary ones.
type linker struct{ *parts }

// findParents also keeps out of a new write's record the UUIDs that are known to be no temporary ids.
func (l *linker) findParents(w *queue.Write) {
	l.queue.FindParents(w)
	w.KeepMentions(func(id queue.ID) bool { return l.receipts.MayExist(id) || slices.Contains(w.Parents, id) })
}

// link works out what a stored write depends on, and makes it Queued, Blocked or Failed.
func (l *linker) link(w *queue.Write) {
	if l.queue.FindCreates(w); len(w.Mentions)+len(w.Parents) == 0 {
		if w.State.Waiting() {
			l.queue.Requeue(w)
			l.merger.coalesce(w)
		}
		return
	}
	unknown, problem := l.queue.Link(w)
	unlock := l.lock(w)
	l.lookUp(unknown, func(found receipt.Found) {
		if !l.queue.Contains(w) {
			unlock()
			return
		}
		problem = cmp.Or(l.resolve(w, unknown, found), problem)
		unlock()
		l.requeueOrFail(w, problem)
		l.merger.coalesce(w)
		l.canceller.consider(w)
		l.callers.Review(w)
	})
}

// lookUp asks until the store answers.
func (l *linker) lookUp(ids []queue.ID, done func(receipt.Found)) {
	l.receipts.LookUp(ids, func(found receipt.Found, err error) {
		if err != nil {
			l.journal.RetryLater(err, func() { l.lookUp(ids, done) })
		} else {
			done(found)
		}
	})
}

// resolve deals with the ids in w that name no write in the queue. Its error says why w can never be sent.
func (l *linker) resolve(w *queue.Write, ids []queue.ID, found receipt.Found) (problem error) {
	settled := map[queue.ID]bool{}
	for _, id := range ids {
		if found[id] != nil {
			l.receipts.Pin(id)
		} else if l.receipts.MayBeLost(id) && !slices.Contains(w.Parents, id) {
			w.Parents = append(w.Parents, id) // so that w fails, and does not go out with a temporary id
		}
		if err := l.queue.Resolve(w, id, found[id]); err != nil {
			problem = err
		} else {
			settled[id] = true
		}
	}
	// The other UUIDs are the app's own. Without them in the record, no later worker looks them up.
	before := len(w.Mentions)
	if w.KeepMentions(func(id queue.ID) bool { return !settled[id] }); len(w.Mentions) < before {
		l.journal.Save(w)
	}
	return problem
}

func (l *linker) requeueOrFail(w *queue.Write, problem error) {
	switch {
	case !w.State.Waiting():
	case problem == nil:
		l.queue.Requeue(w)
	default:
		l.failWithDependants(w, problem.Error())
	}
}

// parentLeft gives the writes that need a parent its receipt.
func (l *linker) parentLeft(receipt *queue.Write) {
	for _, child := range l.queue.Children(receipt.ID) {
		l.requeueOrFail(child, l.queue.Resolve(child, receipt.ID, receipt))
	}
}

// failWithDependants fails a write that can never be sent, and all that depend on it, however deep.
func (l *linker) failWithDependants(first *queue.Write, problem string) {
	l.settler.fail(first, protocol.DependencyFailed, problem)
	for todo := (queue.List{first}); len(todo) > 0; todo = todo[1:] {
		for _, member := range l.queue.Group(todo[0]) {
			for _, child := range l.queue.Children(member.ID) {
				if child.State.Waiting() {
					l.settler.fail(child, protocol.DependencyFailed, "It depends on the write "+member.ID.String()+", which cannot be sent.")
					todo = append(todo, child)
				}
			}
		}
	}
}

// replaceBody gives a stored write a body that is wholly staged. The caller sees to the old one, and links w anew.
func (l *linker) replaceBody(w *queue.Write, draft *body.Draft) {
	l.queue.Unlink(w)
	l.queue.Change(w, func() {
		w.Mentions, w.EditDetails().Edits = queue.URLMentions(w.URL), nil
		draft.AttachTo(w)
	})
	l.journal.Add(draft.FinalOps()...)
}

// relink stores a write that has been rewritten, and works out again what it depends on.
func (l *linker) relink(w *queue.Write) {
	w.Dirty = true
	l.findParents(w)
	l.journal.Save(w)
	l.link(w)
}
