package syncer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// What the app can do about a write: retry it, perhaps corrected, confirm that it has arrived, or discard it.

// find gives the write that a message names, or the one that it was merged into. It is nil unless it is in the
// queue and the signed-in account's.
func (c commands) find(m host.Message) (target protocol.Target, w *queue.Write, problem *protocol.Refusal) {
	problem = protocol.Parse(m, target.Read)
	if w = c.queue.Survivor(c.queue.Get(target.ID)); !c.isVisible(w) {
		w = nil
	}
	return target, w, problem
}

func wrongState(w *queue.Write, rule string) *protocol.Refusal {
	return protocol.WrongState(w, "is "+w.State.String()+", and "+rule)
}

func (c commands) discard(m host.Message) *protocol.Refusal {
	target, w, problem := c.find(m)
	var fields protocol.Discard
	switch problem = cmp.Or(problem, protocol.Parse(m, fields.Read)); {
	case problem != nil:
		return problem
	case w == nil && !target.Repeat:
		return protocol.NotFound(target.ID)
	case w == nil:
	case w.ID != target.ID && !w.State.Stuck():
		return wrongState(c.queue.Get(target.ID), "can only be discarded with the write that stands for it, "+w.ID.String())
	case w.State == queue.Running:
		c.sender.afterAttempt(w, func() {
			if !c.queue.Contains(w) {
				protocol.ReplyError(m.Reply, protocol.WrongState(w, "was being sent, and has left the outbox"))
			} else if problem := c.discard(m); problem != nil {
				protocol.ReplyError(m.Reply, problem)
			}
		})
		return nil
	default:
		if fields.WithDependants {
			for _, dependant := range slices.Backward(c.queue.Dependants(w)) {
				c.settler.discard(dependant, "The app discarded it with a write that it needs.")
			}
		}
		c.settler.discard(w, "The app discarded it.")
	}
	c.journal.FlushFrees(protocol.Confirm(m.Reply))
	return nil
}

func (c commands) confirm(m host.Message) *protocol.Refusal {
	target, w, problem := c.find(m)
	var fields protocol.Confirmation
	switch problem = cmp.Or(problem, protocol.Parse(m, fields.Read)); {
	case problem != nil:
		return problem
	case w == nil && !target.Repeat:
		return protocol.NotFound(target.ID)
	case w == nil:
	case w.State != queue.Failed || w.Details().Reason != protocol.Unconfirmed:
		return wrongState(w, "only an unconfirmed write can be confirmed")
	default:
		c.withText(w, func(text []byte) {
			if c.queue.Contains(w) && w.State == queue.Failed {
				c.log(w, "confirmed")
				c.settler.noteDelivery(w, text, new(host.Answer), fields.ServerID)
				c.reporter.Delivered(w, c.queue.Group(w), protocol.NoResponse, fields.ServerID)
				c.reporter.SetLastError("")
				c.settler.remove(w, queue.Done, fields.ServerID)
			}
			c.journal.Flush(protocol.Confirm(m.Reply))
		})
		return nil
	}
	c.journal.Flush(protocol.Confirm(m.Reply))
	return nil
}

// withText gives the body of a write if its collection has a use for it, and otherwise nil at once.
func (c commands) withText(w *queue.Write, done func([]byte)) {
	if w.Role != queue.Plain && reader.HasText(w) {
		c.bodies.LoadText(w, done)
	} else {
		done(nil)
	}
}

// A correction is what a RETRY_REQUEST makes of a write.
type correction struct {
	protocol.Correction
	url    string
	choice inspect.Choice
}

func (c commands) readCorrection(w *queue.Write, m host.Message) (fix correction, problem *protocol.Refusal) {
	fix.Headers, fix.url = w.Headers, cmp.Or(m.URL, w.URL)
	if problem = protocol.Parse(m, fix.Read); problem != nil {
		return fix, problem
	}
	choice, reason, err := judgeHeaders(fix.url, &fix.Headers)
	switch fix.choice = choice; {
	case err != nil:
		return fix, protocol.BadMessage(err.Error())
	case fix.url == w.URL:
		return fix, nil
	case c.host.RouteOf(fix.url, w.Method) < 0:
		return fix, protocol.NoRoute(fix.url)
	case reason != "":
		return fix, notStorable(reason)
	}
	return fix, c.checkMentions(w, queue.URLMentions(fix.url))
}

func (c commands) retry(m host.Message) *protocol.Refusal {
	target, w, problem := c.find(m)
	switch {
	case problem != nil:
		return problem
	case target.Repeat && (w == nil || !w.State.Stuck()):
		c.journal.Flush(protocol.Confirm(m.Reply))
		return nil
	case w == nil:
		return protocol.NotFound(target.ID)
	case !w.State.Stuck():
		return wrongState(w, "only a failed or conflicting write can be retried")
	case w.URL == "" || w.Details().Reason == protocol.Unreadable && m.Body == nil:
		return wrongState(w, "is damaged: send it again with its body, or discard it")
	}
	correction, problem := c.readCorrection(w, m)
	if problem != nil {
		return problem
	}
	if m.Body == nil {
		c.correct(w, correction, nil)
		c.journal.Flush(protocol.Confirm(m.Reply))
		return nil
	}
	// A new file brings its own type. Text keeps the one that the app gave it.
	old := w.Headers.Get("content-type")
	isFile := !queue.IsText(m.BodyType) && !queue.IsMultipart(m.BodyType)
	if m.BodyType != "" && correction.Headers.Get("content-type") == old && (old == "" || isFile) {
		correction.Headers = correction.Headers.With("content-type", m.BodyType)
	}
	c.retryWithBody(w, correction, m)
	return nil
}

// needsADecision are the reasons of writes that may have arrived, may be another user's, or are damaged.
var needsADecision = []string{protocol.Unconfirmed, protocol.AuthFailed, protocol.Unreadable}

func (c commands) retryAll(m host.Message) *protocol.Refusal {
	count := 0
	for _, w := range c.writes().ByState[queue.Failed].Copy() {
		if w.State == queue.Failed && !slices.Contains(needsADecision, w.Details().Reason) {
			c.correct(w, correction{Correction: protocol.Correction{Headers: w.Headers}, url: w.URL}, nil)
			count++
		}
	}
	c.journal.Flush(func(err error) {
		if err != nil {
			protocol.ReplyError(m.Reply, protocol.StorageFailed(err))
		} else {
			protocol.ReplyRetried(m.Reply, count)
		}
	})
	return nil
}

func (c commands) retryWithBody(w *queue.Write, correction correction, m host.Message) {
	switched, bodyID, job := c.accounts.Watch(), w.BodyID, c.loop.Begin()
	finish := func(draft *body.Draft, problem *protocol.Refusal) {
		job.End()
		if problem == nil && (!c.queue.Contains(w) || !w.State.Stuck() || switched() || w.BodyID != bodyID) {
			problem = protocol.WrongState(w, "was retried or discarded meanwhile, or the account changed")
		}
		if problem == nil && draft != nil {
			problem = c.checkMentions(w, draft.Mentions())
		}
		if problem != nil {
			draft.Abandon()
			protocol.ReplyError(m.Reply, problem)
			return
		}
		c.correct(w, correction, draft)
		c.journal.Flush(protocol.Confirm(m.Reply))
	}
	c.bodies.IsBodyOf(w, m.Body, func(same bool, err error) {
		if err != nil {
			finish(nil, protocol.UnreadableBody(err))
			return
		} else if same {
			finish(nil, nil)
			return
		}
		draft := c.newDraft(w, c.journal.NextSeq(), m.Body, correction.Headers)
		c.stageCorrection(w, draft, correction.choice, func(problem *protocol.Refusal) { finish(draft, problem) })
	})
}

func (c commands) stageCorrection(w *queue.Write, draft *body.Draft, choice inspect.Choice, done func(*protocol.Refusal)) {
	draft.Inspect(c.idNameOf(w), func(reason inspect.Reason, problem *protocol.Refusal) {
		if reason != "" && choice != inspect.Store {
			problem = notStorable(reason)
		}
		if problem != nil {
			done(problem)
		} else {
			draft.StageAll(done)
		}
	})
}

// checkMentions refuses a body that needs a later write, for which w could wait for ever.
func (c commands) checkMentions(w *queue.Write, mentions []queue.Mention) *protocol.Refusal {
	for _, m := range mentions {
		if other := c.queue.Get(m.ID); other != nil && other.Seq > w.Seq && other.Method == "POST" && !other.OwnID {
			return protocol.BadDependency("The body holds the temporary id of a later write, " + m.ID.String() + ". Send it as a new write.")
		}
	}
	return nil
}

// correct requeues a stuck write. The draft is nil if its body stays the same.
func (c commands) correct(w *queue.Write, correction correction, draft *body.Draft) {
	moved := correction.url != w.URL
	if moved {
		c.cleanup.Drop(w)
		c.queue.SetURL(w, correction.url)
	}
	c.queue.Change(w, func() { c.assignRole(w) })
	route, old := c.router.Of(w), w.Headers
	c.accounts.Release(w)
	w.Headers = correction.Headers
	c.accounts.TakeTokenOut(w, route)
	c.accounts.Retain(w)
	headers, d := w.Headers, w.EditDetails()
	if draft != nil {
		c.cleanup.Drop(w)
		d.UploadURL, d.Uploaded, d.OriginalSize = "", 0, 0
		c.bodies.Delete(w)
		c.linker.replaceBody(w, draft)
	}
	// The server may have filed its refusal under the old key, and would only repeat it.
	// A 412 shows that no attempt was applied. Format 1 kept the status only in the error.
	// To an upload that has begun, it speaks of one request alone.
	failedPrecondition := d.UploadURL == "" && (d.Status == 412 || strings.HasPrefix(d.Error, "The server answered 412."))
	if route != nil && (draft != nil || moved || failedPrecondition || !w.MaybeApplied) {
		w.Attempted, w.MaybeApplied, w.Reached = false, false, false
		c.settler.renewKey(w, route)
		if chosen := headers.Get(route.KeyHeader); chosen != "" && chosen != old.Get(route.KeyHeader) {
			c.queue.Change(w, func() { w.Key, w.AppKey, w.Headers = chosen, true, headers })
		}
	}
	if w.Attempted || draft != nil || headers != old { // the app's correction, or what was sent, is the version to go by
		d.Version = ""
	}
	c.settler.requeue(w)
}
