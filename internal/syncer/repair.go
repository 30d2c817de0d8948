package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// What the app can do about a write: retry it, perhaps corrected, or discard it.

func wrongState(w *queue.Write, rule string) *refusal {
	return &refusal{"wrong-state", "The write " + w.ID.String() + " is " + w.State.String() + ", and " + rule + "."}
}

func (e *Engine) discard(m Message) *refusal {
	t, problem := e.targetOf(m)
	w := t.write
	switch {
	case problem != nil:
		return problem
	case w == nil && !t.repeat:
		return notFound(t.id)
	case w == nil:
	case w.State == queue.Running:
		return wrongState(w, "cannot be discarded until its attempt has ended")
	case w.ID != t.id && w.State.Waiting():
		return wrongState(e.queue.Get(t.id), "can only be discarded with the write that stands for it, "+w.ID.String())
	default:
		e.release(w, waiting)
		e.log(w, discarded)
		w.EditDetails().Reason, w.EditDetails().Error = discarded, "The app discarded it."
		e.reportFailure(w, nil, false)
		e.passOnVersion(w, nil, nil)
		e.dropUpload(w)
		e.remove(w, queue.Discarded, "")
		if len(e.queue.Account(w.Owner).All) == 0 {
			e.status.lastError = ""
		}
	}
	e.replyOnceFreed(m.Reply)
	return nil
}

func (e *Engine) retry(m Message) *refusal {
	t, problem := e.targetOf(m)
	w := t.write
	switch {
	case problem != nil:
		return problem
	case t.repeat && (w == nil || !w.State.Stuck()):
		e.replyOnceStored(m.Reply)
		return nil
	case w == nil:
		return notFound(t.id)
	case !w.State.Stuck():
		return wrongState(w, "only a failed or conflicting write can be retried")
	case w.URL == "" || w.Details().Reason == unreadable && m.Body == nil:
		return wrongState(w, "is damaged: send it again with its body, or discard it")
	}
	headers, err := w.Headers.Changed(string(jsontext.Parse([]byte(m.Fields)).Get("headers").Raw))
	if err != nil {
		return badMessage(err.Error())
	}
	if m.Body == nil {
		e.correct(w, headers, nil)
		e.replyOnceStored(m.Reply)
		return nil
	}
	// A new file brings its own type. Text keeps the one that the app gave it.
	old := w.Headers.Get("content-type")
	isFile := !queue.IsText(m.BodyType) && !queue.IsMultipart(m.BodyType)
	if m.BodyType != "" && headers.Get("content-type") == old && (old == "" || isFile) {
		headers = headers.With("content-type", m.BodyType)
	}
	e.retryWithBody(w, headers, m)
	return nil
}

func (e *Engine) retryWithBody(w *queue.Write, headers queue.Headers, m Message) {
	epoch, bodyID := e.pull.epoch, w.BodyID
	e.jobs++
	finish := func(body *newBody, problem *refusal) {
		e.jobs--
		if problem == nil && (!e.queue.Contains(w) || !w.State.Stuck() || e.pull.epoch != epoch || w.BodyID != bodyID) {
			problem = &refusal{"wrong-state", "The write " + w.ID.String() + " was retried or discarded meanwhile, or the account changed."}
		}
		if problem == nil && body != nil {
			problem = e.checkMentions(w, body)
		}
		if problem == nil {
			e.correct(w, headers, body)
			e.replyOnceStored(m.Reply)
			return
		}
		if body != nil {
			e.abandon(body)
		}
		replyError(m.Reply, problem)
	}
	e.isBodyOf(w, m.Body, func(same bool) {
		if same {
			finish(nil, nil)
			return
		}
		body := e.newBody(w, headers.Get("content-type"), m.Body, e.nextSeq())
		e.readBody(body, true, func(problem *refusal) { finish(body, problem) })
	})
}

// isBodyOf compares with w's body both as the app wrote it and as it is sent.
func (e *Engine) isBodyOf(w *queue.Write, body queue.Bytes, done func(bool)) {
	edits := slices.Clone(w.Details().Edits)
	e.loadStored(w, func(stored queue.Bytes, _ error) {
		sameBody(typedBody{bytes: stored}, typedBody{bytes: body}, func(same bool) {
			if same || len(edits) == 0 {
				done(same)
			} else {
				sameBody(typedBody{bytes: e.edited(stored, edits)}, typedBody{bytes: body}, done)
			}
		})
	})
}

// checkMentions refuses a body that needs a later write, for which w could wait for ever.
func (e *Engine) checkMentions(w *queue.Write, body *newBody) *refusal {
	if body.scanner == nil {
		return nil
	}
	for _, m := range body.scanner.Found {
		if other := e.queue.Get(m.ID); other != nil && other.Seq > w.Seq && other.Method == "POST" && !other.OwnID {
			return &refusal{"bad-dependency", "The body holds the temporary id of a later write, " + m.ID.String() + ". Send it as a new write."}
		}
	}
	return nil
}

// correct requeues a stuck write. The body is nil if it stays the same.
func (e *Engine) correct(w *queue.Write, headers queue.Headers, body *newBody) {
	route := e.route(w)
	old, oldToken := w.Headers, w.Token
	w.Headers = headers
	e.takeTokenOut(w)
	e.ownTokens.use(w.Token)
	e.ownTokens.release(oldToken)
	headers = w.Headers
	if body != nil {
		e.dropUpload(w)
		w.EditDetails().UploadURL, w.EditDetails().Uploaded, w.EditDetails().OriginalSize = "", 0, 0
		e.dropBody(w)
		e.replaceBody(w, body)
	}
	// The server may have filed its refusal under the old key, and would only repeat it.
	if route != nil && (body != nil || !w.MaybeApplied) {
		chosen := headers.Get(route.KeyHeader)
		w.Attempted, w.MaybeApplied = false, false
		e.renewKey(w, route)
		if chosen != "" && chosen != old.Get(route.KeyHeader) {
			e.queue.Change(w, func() { w.Key, w.AppKey, w.Headers = chosen, true, headers })
		}
	}
	if w.Attempted || body != nil || headers != old { // the app's correction, or what was sent, is the version to go by
		w.EditDetails().Version = ""
	}
	e.requeue(w)
}

func (e *Engine) renewKey(w *queue.Write, route *Route) {
	e.queue.Change(w, func() {
		if w.AppKey {
			w.Headers = w.Headers.Without(route.KeyHeader)
		}
		w.Key, w.AppKey = `"`+e.host.NewID().String()+`"`, false
	})
	w.Dirty = true
}

// requeue gives a stuck write its old place and its retries back.
func (e *Engine) requeue(w *queue.Write) {
	more := w.EditDetails()
	more.Reason, more.Error, more.Requeued, more.Restarts = "", "", e.now, 0
	w.Retries, w.Failures, w.Dirty = 0, 0, true
	e.journal.free(queue.Delete(queue.Responses, queue.Key(w.Seq), queue.Key(w.Seq)))
	e.queue.Move(w, queue.Queued)
	e.sift(w)
	e.save(w)
	e.noteExpiry(w)
	e.link(w)
	e.status.lastError = ""
}
