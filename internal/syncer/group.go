package syncer

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxPatchBytes   = 64 << 10 // larger PATCHes are not merged
	maxChainedBytes = 8 << 20  // the version in a larger body is left as it is
	maxOutdated     = 256
)

// coalesce lets a write that has come to rest replace earlier ones. Bodies finish reading in any order,
// so a later write may be waiting to replace it in turn.
func (e *Engine) coalesce(w *queue.Write) {
	if !e.backlog.loaded || !e.queue.Contains(w) {
		return
	}
	if route := e.route(w); route == nil || !route.Coalesce || route.uploads(w) {
		return
	}
	e.absorbEarlier(w)
	for next := e.queue.NextToResource(w); next != nil && e.absorbEarlier(next); {
		next = e.queue.NextToResource(next)
	}
}

// absorbEarlier reports whether w has replaced any write.
func (e *Engine) absorbEarlier(w *queue.Write) (absorbed bool) {
	e.review(w)
	for old := e.replaceable(w); old != nil; old = e.replaceable(w) {
		if w.Method == "PATCH" {
			e.mergePatch(old, w)
			break
		}
		e.fold(old, w)
		absorbed = true
	}
	return absorbed
}

func (e *Engine) replaceable(w *queue.Write) *queue.Write {
	// Until a handover is carried out, writes with one owner may be of two accounts.
	// At a full quota a merge could not be stored, and after a kill the replaced write would go out last.
	if !e.queue.Contains(w) || w.Locked || len(e.session.Handovers) > 0 || e.journal.full {
		return nil
	}
	return e.queue.Replaceable(w, func(other *queue.Write) bool { return e.route(other) == e.route(w) })
}

// fold makes one write stand for another. All of a group have callers waiting, or none has.
func (e *Engine) fold(w, survivor *queue.Write) {
	if len(e.callers.of[w]) == 0 || len(e.callers.of[survivor]) == 0 {
		e.release(w, waiting)
		e.release(survivor, waiting)
	}
	e.log(w, "merged into "+survivor.ID.String())
	e.holdLanes()
	e.passOnVersion(w, nil, nil)
	e.dropMergedBody(w)
	e.queue.Merge(w, survivor)
	e.save(w)
	// The survivor must not reach the server while the disk still has w as a write to send.
	survivor.SavedBy = e.journal.next()
	if survivor.State.Waiting() {
		e.queue.Requeue(survivor)
	}
}

// mergePatch gives w a body that holds old's members too. PATCHes that come meanwhile wait their turn.
func (e *Engine) mergePatch(old, w *queue.Write) {
	if old.Size() > maxPatchBytes || w.Size() > maxPatchBytes || !queue.IsText(w.Headers.Get("content-type")) {
		return
	}
	oldBody, oldEdits, edits := old.BodyID, len(old.Details().Edits), len(w.Details().Edits)
	e.setPending(old, true)
	e.setPending(w, true)
	finish := func(body *newBody) {
		e.setPending(old, false)
		e.setPending(w, false)
		unchanged := old.BodyID == oldBody && len(old.Details().Edits) == oldEdits && len(w.Details().Edits) == edits
		if body != nil && unchanged && e.replaceable(w) == old {
			e.fold(old, w)
			e.dropMergedBody(w)
			e.replaceBody(w, body)
			w.Dirty = true
			e.sift(w)
			e.save(w)
			e.link(w)
			return
		}
		if body != nil {
			e.abandon(body)
		}
		if next := e.queue.NextToResource(w); next != nil {
			e.coalesce(next)
		}
	}
	e.bodyText(old, func(older []byte) {
		e.bodyText(w, func(newer []byte) {
			merged, ok := queue.MergePatches(older, newer)
			if !ok {
				finish(nil)
				return
			}
			body := e.newBody(w, w.Headers.Get("content-type"), e.host.Text(merged), e.nextSeq())
			e.readBody(body, true, func(problem *refusal) {
				if problem != nil {
					body = nil
				}
				finish(body)
			})
		})
	})
}

// bodyText gives nil for a body that cannot be read.
func (e *Engine) bodyText(w *queue.Write, done func([]byte)) {
	e.loadBody(w, func(body queue.Bytes, _ error) {
		contents(body, func(text []byte, _ error) { done(text) })
	})
}

// passOnVersion tells the next write to w's URL which versions are outdated by the account's own
// writes, and by what. That write tells the one after it, so a long chain costs one record a step.
// The answer is nil if w was not delivered.
func (e *Engine) passOnVersion(w *queue.Write, route *Route, answer *Answer) {
	version := w.Details().Version
	switch {
	case answer == nil:
	case route.ChainETag:
		version = answer.Headers.Get("etag")
	case route.ChainFrom != "":
		version = string(jsontext.Parse(firstBytes(answer.Body, maxChainedBytes)).Pointer(route.ChainFrom).Raw)
	}
	if version == "" {
		return
	}
	if next := e.queue.NextToResource(w); next != nil && !next.Attempted && next.State != queue.Running {
		next.EditDetails().Version, next.EditDetails().Outdated = version, w.Details().Outdated
		if next.Dirty = true; next.State != queue.Storing {
			e.save(next)
		}
	}
}

// catchUpVersion replaces an outdated version in a write that is about to be sent.
func (e *Engine) catchUpVersion(a *attempt, stored queue.Bytes, done func()) {
	w, route := a.write, a.route
	if route.ChainETag {
		// No If-Match, or *, asks for no version.
		if old := w.Headers.Get("if-match"); old != "" && old != "*" && isOutdated(w, old) {
			w.Headers, w.Dirty = w.Headers.With("if-match", w.Details().Version), true
		}
	}
	if route.ChainTo == "" || w.BodySize > maxChainedBytes {
		done()
		return
	}
	contents(stored, func(text []byte, _ error) {
		if edit, old, ok := versionEdit(jsontext.Parse(text), route.ChainTo, w.Details().Version); ok && isOutdated(w, old) {
			w.AddEdit(edit)
		}
		done()
	})
}

// isOutdated reports whether the version that w names is to be replaced. It also notes the version
// that w goes out with, which w's own success will outdate.
func isOutdated(w *queue.Write, version string) bool {
	more := w.EditDetails()
	outdated := more.Version != "" && more.Version != version && slices.Contains(more.Outdated, version)
	if outdated {
		version = more.Version
	} else if more.Version != "" && more.Version != version {
		more.Version, more.Outdated = "", nil // the app has seen someone else's change
	}
	if !slices.Contains(more.Outdated, version) {
		more.Outdated = append(slices.Clip(more.Outdated), version)
	}
	if len(more.Outdated) > maxOutdated { // the first is the one that a whole offline session names
		more.Outdated = append(more.Outdated[:1], more.Outdated[2:]...)
	}
	return outdated
}

// versionEdit puts a version at a pointer. Where the body names none, as when it makes a new file, old is empty.
func versionEdit(body jsontext.Value, pointer, version string) (edit queue.Edit, old string, ok bool) {
	if at := body.Pointer(pointer); at.Kind != jsontext.Missing {
		return queue.Edit{At: int64(at.At), Len: int64(len(at.Raw)), Text: version}, string(at.Raw), true
	}
	slash := strings.LastIndexByte(pointer, '/')
	parent := body.Pointer(pointer[:slash])
	member := jsontext.Quote(jsontext.PointerName(pointer[slash+1:])) + ":" + version
	if strings.Trim(string(parent.Raw), "{} \t\r\n") != "" {
		member += ","
	}
	return queue.Edit{At: int64(parent.At) + 1, Text: member}, "", parent.Kind == jsontext.Map
}
