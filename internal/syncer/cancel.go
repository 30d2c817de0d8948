package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The canceller drops a record that is created and deleted before any attempt that may have arrived, and the
// uploads that only it needed.
type canceller struct {
	*parts
	deletes queue.List // that may undo a create
	uploads queue.List // that nothing needs any more
}

// consider is called when a write has been linked.
func (c *canceller) consider(w *queue.Write) {
	if w.Role == queue.Deletes && len(w.Parents) > 0 {
		c.deletes = c.deletes.With(w)
	}
}

func (c *canceller) isUnneeded(upload *queue.Write) bool {
	return c.uploads.Contains(upload) && len(c.queue.Children(upload.ID)) == 0
}

func (c *canceller) isBusy(w *queue.Write) bool {
	return w.State == queue.Running || w.State == queue.Storing || w.Locked || w.Awaited || c.callers.InHook().Contains(w)
}

// run cancels what it can. It keeps for later the writes that are busy.
func (c *canceller) run() {
	for _, w := range c.deletes.Copy() {
		if !c.queue.Contains(w) || !c.cancel(w) {
			c.deletes = c.deletes.Without(w)
		}
	}
	for _, upload := range c.uploads.Copy() {
		needed := len(c.queue.Children(upload.ID)) > 0
		if c.queue.Contains(upload) && !needed && c.isBusy(upload) {
			continue
		}
		if c.uploads = c.uploads.Without(upload); c.queue.Contains(upload) && !needed {
			c.settler.discard(upload, "The record that needed it is gone.")
		}
	}
}

func (c *canceller) cancel(deletion *queue.Write) (later bool) {
	writes := c.reader.WritesToRecord(deletion.Owner, c.reader.RecordOf(deletion)).Before(deletion.Seq + 1)
	if len(writes) < 2 || writes[0].Role != queue.Creates || writes[0].MaybeApplied || !deletion.State.Waiting() {
		return false
	} else if slices.ContainsFunc(writes, c.isBusy) {
		return true
	}
	for _, w := range writes {
		for _, member := range c.queue.Group(w) {
			if slices.ContainsFunc(c.queue.Children(member.ID), func(child *queue.Write) bool { return !writes.Contains(child) }) {
				return false // another record needs it
			}
		}
	}
	c.dropUploadsOf(writes)
	c.reporter.Delivered(deletion, c.queue.Group(deletion), protocol.NoResponse, "")
	c.settler.remove(deletion, queue.Done, "")
	for _, w := range slices.Backward(writes[:len(writes)-1]) {
		c.settler.discard(w, "Its record was deleted before it was sent.")
	}
	return false
}

// dropUploadsOf is called before the writes are discarded.
func (c *canceller) dropUploadsOf(writes queue.List) {
	for _, w := range writes {
		for _, id := range w.Parents {
			if parent := c.queue.Get(id); parent != nil && c.router.Of(parent) != nil && c.router.Of(parent).Uploads(parent) {
				c.uploads = c.uploads.With(parent)
			}
		}
	}
}
