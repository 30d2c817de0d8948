package syncer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func (c commands) readCollection(m host.Message) *protocol.Refusal {
	var fields protocol.ReadCollection
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	} else if m.URL == "" {
		return protocol.BadMessage("url must be a URL")
	}
	c.handovers.whenStored(func() {
		if problem := c.reader.Watch(m.URL, fields.Fresh, c.listed, m.Reply); problem != nil {
			protocol.ReplyError(m.Reply, problem)
		}
	})
	return nil
}

// findStuck gives the first stuck write of the record that a message's write is to.
func (c commands) findStuck(m host.Message) (target protocol.Target, stuck *queue.Write, problem *protocol.Refusal) {
	target, w, problem := c.find(m)
	switch {
	case problem != nil:
		return target, nil, problem
	case w == nil:
		return target, nil, protocol.NotFound(target.ID)
	case w.Role == queue.Plain:
		return target, nil, protocol.WrongState(w, "is not to a record of one of the route's collections")
	}
	for _, other := range c.reader.WritesToRecord(w.Owner, c.reader.RecordOf(w)) {
		if other.State.Stuck() {
			return target, other, nil
		}
	}
	return target, nil, wrongState(w, "its record has no failed or conflicting write")
}

func (c commands) getConflict(m host.Message) *protocol.Refusal {
	target, w, problem := c.findStuck(m)
	if problem != nil {
		return problem
	}
	c.reader.ShowConflict(w, func(found *reader.Conflict) {
		if !c.isVisible(w) {
			protocol.ReplyError(m.Reply, protocol.NotFound(target.ID))
			return
		}
		// A read that the user never saw may have brought their version before the write was made.
		if w.Details().Status == 412 && jsontext.Equal(jsontext.Root(found.Base), jsontext.Root(found.Theirs)) {
			found.Base = nil
		}
		merged := collection.Merged(found.Base, found.Mine, found.Theirs)
		protocol.ReplyConflict(m.Reply, protocol.Versions{Base: found.Base, Mine: found.Mine, Theirs: found.Theirs, Merged: merged, Fresh: found.Fresh})
	})
	return nil
}

func (c commands) resolveConflict(m host.Message) *protocol.Refusal {
	var fields protocol.Resolution
	target, w, problem := c.findStuck(m)
	if problem != nil && target.Repeat {
		c.journal.Flush(protocol.Confirm(m.Reply))
		return nil
	} else if problem = cmp.Or(problem, protocol.Parse(m, fields.Read)); problem != nil {
		return problem
	}
	c.reader.ShownConflict(w, func(found *reader.Conflict) {
		r := resolution{commands: c, stuck: w, Conflict: found, reply: m.Reply}
		switch {
		case fields.Record != nil:
			r.keep(fields.Record)
		case !fields.KeepTheirs && found.Mine == nil && found.Writes[len(found.Writes)-1].Role != queue.Deletes:
			protocol.ReplyError(m.Reply, protocol.WrongState(w, "has a body that is no JSON record, or edits a record that is not known: retry it, or give the whole record"))
		case fields.KeepTheirs || found.Mine == nil && (found.Gone || found.Writes[0].Role == queue.Creates):
			r.finish(r.discardAll)
		default:
			r.keep(found.Mine)
		}
	})
	return nil
}

// A resolution settles all of a record's writes in one commit.
type resolution struct {
	commands
	*reader.Conflict
	stuck *queue.Write
	reply host.Reply
}

// finish makes the change, unless the record's writes have changed since they were looked at.
func (r resolution) finish(change func()) (made bool) {
	now := r.reader.WritesToRecord(r.stuck.Owner, r.At)
	if !r.isVisible(r.stuck) || !r.stuck.State.Stuck() || !slices.Equal(now, r.Writes) || slices.ContainsFunc(now, r.canceller.isBusy) {
		protocol.ReplyError(r.reply, protocol.WrongState(r.stuck, "has been retried or discarded meanwhile, or its record has been written to again"))
		return false
	}
	change()
	r.journal.Flush(protocol.Confirm(r.reply))
	return true
}

func (r resolution) discardAll() {
	r.canceller.dropUploadsOf(r.Writes)
	for _, w := range slices.Backward(r.Writes) {
		r.settler.discard(w, "The app kept the server's version.")
	}
}

// keep has one write take the place of all, and make the record as it is wanted. Nil deletes it.
func (r resolution) keep(wanted []byte) {
	// The last write stands behind all that the record may refer to. But a create has the id that others know it by.
	survivor, def := r.Writes[len(r.Writes)-1], r.At.Def
	method, url, text := "PUT", survivor.URL, wanted
	switch {
	case wanted == nil:
		method = "DELETE"
	case r.Writes[0].Role == queue.Creates && r.Theirs == nil:
		survivor = r.Writes[0]
		method, url = "POST", survivor.URL
	case r.Gone:
		if method, url = "POST", r.At.List; strings.HasSuffix(survivor.URL, "/") {
			url += "/"
		}
	default:
		if !slices.ContainsFunc(r.Writes, func(w *queue.Write) bool { return w.Method == "PUT" }) {
			method = "PATCH" // the server may have no PUT
		}
		if text = collection.BodyFor(method, wanted, r.Theirs); survivor.Role == queue.Creates {
			url = r.At.RecordURL(r.At.ID)
		}
	}
	if method == "POST" && !def.ClientIDs && (r.Gone || r.At.ID == survivor.ID.String()) {
		text = collection.WithoutID(def, text)
	}
	var bytes queue.Bytes
	if text != nil {
		bytes = r.host.Bytes(jsontext.Set(nil, def.Record, text))
	}
	headers := r.headersFor(survivor, method)
	draft := r.newDraft(survivor, r.journal.NextSeq(), bytes, headers)
	r.stageCorrection(survivor, draft, inspect.Store, func(problem *protocol.Refusal) {
		if problem = cmp.Or(problem, r.checkMentions(survivor, draft.Mentions())); problem != nil {
			draft.Abandon()
			protocol.ReplyError(r.reply, problem)
		} else if !r.finish(func() {
			r.replaceAll(survivor, method, correction{Correction: protocol.Correction{Headers: headers}, url: url}, draft)
		}) {
			draft.Abandon()
		}
	})
}

// headersFor names the version that the user has seen. After a failure that is no conflict, that is still the one
// that the first write named.
func (r resolution) headersFor(survivor *queue.Write, method string) queue.Headers {
	version := r.Writes[0].Headers.Get("if-match")
	if method == "POST" {
		version = ""
	} else if r.stuck.State == queue.Conflict && version != "" {
		version = r.TheirETag
	}
	headers := withVersion(survivor.Headers, version)
	if method == "DELETE" {
		return headers.Without("content-type")
	} else if method != survivor.Method || !strings.Contains(headers.Get("content-type"), "json") {
		return headers.With("content-type", "application/json")
	}
	return headers
}

func (r resolution) replaceAll(survivor *queue.Write, method string, fix correction, draft *body.Draft) {
	r.canceller.dropUploadsOf(r.Writes)
	for _, w := range r.Writes {
		if w != survivor {
			r.journal.Free(queue.DeleteOne(queue.Responses, queue.Key(w.Seq)))
			r.merger.merge(w, survivor)
		}
	}
	r.queue.DropParentsAmong(survivor, r.Writes)
	r.reader.ForgetShown(r.queue.Group(survivor), r.Theirs)
	r.queue.Change(survivor, func() { survivor.Method = method })
	r.correct(survivor, fix, draft)
}
