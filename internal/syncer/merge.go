package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxPatchBytes is the largest PATCH that is merged.
const maxPatchBytes = 64 << 10

// The merger lets one unsent write stand for several, on routes with coalesce.
type merger struct{ *parts }

// coalesce lets a write that has been stored and linked replace earlier ones. Bodies finish reading in any
// order, so a later write may be waiting to replace it in turn.
func (m *merger) coalesce(w *queue.Write) {
	if !m.backlog.loaded || !m.queue.Contains(w) {
		return
	}
	if route := m.router.Of(w); route == nil || !route.Coalesce || route.Uploads(w) {
		return
	}
	m.absorbEarlier(w)
	for next := m.queue.NextToResource(w); next != nil && m.absorbEarlier(next); {
		next = m.queue.NextToResource(next)
	}
}

// absorbEarlier reports whether w has replaced any write.
func (m *merger) absorbEarlier(w *queue.Write) (absorbed bool) {
	m.callers.Review(w)
	for old := m.replaceable(w); old != nil; old = m.replaceable(w) {
		if w.Method == "PATCH" {
			m.mergePatch(old, w)
			break
		}
		m.merge(old, w)
		absorbed = true
	}
	return absorbed
}

func (m *merger) replaceable(w *queue.Write) *queue.Write {
	// Until a handover is carried out, writes with one owner may be of two accounts. At a full quota a merge
	// could not be stored, and after a crash the replaced write would go out last.
	if !m.queue.Contains(w) || w.Locked || m.accounts.HandoverPending() || m.journal.Full() {
		return nil
	}
	return m.queue.Replaceable(w, func(other *queue.Write) bool { return m.router.Of(other) == m.router.Of(w) })
}

// merge makes one write stand for another. Either all of a group have callers waiting, or none has.
func (m *merger) merge(w, survivor *queue.Write) {
	if !m.callers.Waits(w) || !m.callers.Waits(survivor) {
		m.callers.Release(w, protocol.Waiting)
		m.callers.Release(survivor, protocol.Waiting)
	}
	m.log(w, "merged into "+survivor.ID.String())
	m.sender.awaitNextCommit()
	m.settler.passOnVersion(w, w.Details().Version)
	m.dropBody(w)
	m.queue.Merge(w, survivor)
	m.reader.Merged(survivor)
	if id, _ := collection.WriteOfETag(survivor.Headers.Get("if-match")); id == w.ID {
		survivor.Headers = withVersion(survivor.Headers, w.Headers.Get("if-match"))
		m.journal.Save(survivor)
	}
	m.journal.Save(w)
	// The survivor must not reach the server while the disk still has w as a write to send.
	survivor.SavedBy = m.journal.Next()
	if survivor.State.Waiting() {
		m.queue.Requeue(survivor)
	}
}

// dropBody is for a body that a merge has made needless. It stays on the disk, until its write leaves, if a
// repeat may have to be compared with it.
func (m *merger) dropBody(w *queue.Write) {
	mayRepeat := w.AppKey || m.callers.Waits(w) || m.callers.InHook().Contains(w) || m.redispatch.Expecting()
	if mayRepeat && w.BodyID == w.Seq {
		w.EditDetails().OriginalSize = w.BodySize
	} else {
		m.bodies.Delete(w)
	}
}

// mergePatch gives w a body that holds old's members too. PATCHes that come meanwhile wait their turn.
func (m *merger) mergePatch(old, w *queue.Write) {
	if old.Size() > maxPatchBytes || w.Size() > maxPatchBytes || !queue.IsText(w.Headers.Get("content-type")) {
		return
	}
	oldBody, oldEdits, edits := old.BodyID, len(old.Details().Edits), len(w.Details().Edits)
	unlockOld, unlock := m.lock(old), m.lock(w)
	m.stageMerged(old, w, func(draft *body.Draft) {
		unlockOld()
		unlock()
		unchanged := old.BodyID == oldBody && len(old.Details().Edits) == oldEdits && len(w.Details().Edits) == edits
		if draft != nil && unchanged && m.replaceable(w) == old {
			m.merge(old, w)
			m.dropBody(w)
			m.linker.replaceBody(w, draft)
			m.linker.relink(w)
			return
		}
		draft.Abandon()
		if next := m.queue.NextToResource(w); next != nil {
			m.coalesce(next)
		}
	})
}

// stageMerged gives nil if the two PATCHes cannot be merged.
func (m *merger) stageMerged(old, w *queue.Write, done func(*body.Draft)) {
	m.bodies.LoadText(old, func(older []byte) {
		m.bodies.LoadText(w, func(newer []byte) {
			merged, ok := queue.MergePatches(older, newer, old.IsMergePatch() && w.IsMergePatch())
			if !ok {
				done(nil)
				return
			}
			draft := m.newDraft(w, m.journal.NextSeq(), m.host.Text(merged), w.Headers)
			draft.Inspect("", func(_ inspect.Reason, problem *protocol.Refusal) {
				if problem != nil {
					done(nil)
					return
				}
				draft.StageAll(func(problem *protocol.Refusal) {
					if problem != nil {
						draft = nil
					}
					done(draft)
				})
			})
		})
	})
}
