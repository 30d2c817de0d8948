package journal

import (
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Before a write is sent we commit the intent to send it, so that after a crash we know it may have arrived.
// The intents are part of the checkpoint, so they can share a commit that is made anyway.
type intents struct {
	writes   queue.List
	exposed  queue.List // of those, the ones that are on the wire if the worker stops
	commitOf map[*queue.Write]int64
	awaited  bool // a write is waiting for its intent to be stored
}

// Intend puts the intent to send a write into the next commit, unless it is in an earlier one.
func (j *Journal) Intend(w *queue.Write) {
	if i := &j.intents; i.commitOf[w] == 0 {
		i.writes, i.commitOf[w] = i.writes.With(w), j.Next()
	}
}

// CancelIntent says that a write is not about to be sent.
func (j *Journal) CancelIntent(w *queue.Write) {
	if i := &j.intents; i.commitOf[w] != 0 {
		i.writes, j.wanted = i.writes.Without(w), true
		delete(i.commitOf, w)
		j.Unexpose(w)
	}
}

// Expose adds to a write's intent that it will have probably reached the server, if the worker stops.
func (j *Journal) Expose(w *queue.Write) {
	if i := &j.intents; !i.exposed.Contains(w) {
		i.writes, i.exposed, i.commitOf[w] = i.writes.With(w), i.exposed.With(w), j.Next()
	}
}

// Unexpose takes that back. It hurries the commit, since a crash before it would make the app ask its user.
func (j *Journal) Unexpose(w *queue.Write) {
	if i := &j.intents; i.exposed.Contains(w) {
		i.exposed, j.needed, j.urgent = i.exposed.Without(w), true, true
	}
}

func (j *Journal) IsExposed(w *queue.Write) bool { return j.intents.exposed.Contains(w) }

// WasExposed reports whether the last worker stopped with the write at a position on the wire.
func (j *Journal) WasExposed(seq int64) bool { return j.checkpoint.exposed.Contains(seq) }

// Intended lists the writes that have an intent. The list is good until one is added or cancelled.
func (j *Journal) Intended() queue.List { return j.intents.writes }

// BeforeSending calls done once the disk has the intent to send w, and w as it will be sent. A full quota does
// not hold it back.
func (j *Journal) BeforeSending(w *queue.Write, done func(error)) {
	if j.Intend(w); w.Dirty {
		j.Save(w)
	}
	commit := max(j.intents.commitOf[w], w.SavedBy)
	if !w.MaybeApplied || w.SavedBy > j.durable {
		j.progress = j.progress || commit > j.durable
	} else if j.trouble.full && !j.progress {
		// The disk already says that it may have arrived. Recording failed attempts is not worth the reserve,
		// which a long outage would use up.
		commit = 0
	}
	if commit > j.durable && j.checkpoint.upToDate {
		j.intents.awaited, j.freed = true, 0
	}
	j.AwaitFrees(commit, done)
}

// MayHaveSent reports whether the last worker had the intent to send the write at a position.
func (j *Journal) MayHaveSent(seq int64) bool { return j.checkpoint.intended.Contains(seq) }

// BacklogLoaded says that every stored write has been asked about. Until then the checkpoint keeps the last
// worker's intents.
func (j *Journal) BacklogLoaded() { j.checkpoint.backlogLoaded = true }
