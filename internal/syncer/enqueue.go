package syncer

import (
	"cmp"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// enqueue takes on a write that comes as a message.
func (in *intake) enqueue(m host.Message) *protocol.Refusal {
	if m.URL == "" {
		return protocol.BadMessage("url must be a URL")
	}
	fields := protocol.Enqueue{Lane: m.Lane}
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	} else if m.Route < 0 {
		return protocol.NoRoute(m.URL)
	}
	if m.BodyType != "" && fields.Headers.Get("content-type") == "" {
		fields.Headers = fields.Headers.With("content-type", m.BodyType)
	}
	choice, reason, err := judgeHeaders(m.URL, &fields.Headers)
	if err != nil {
		return protocol.BadMessage(err.Error())
	} else if reason != "" {
		return notStorable(reason)
	}
	if !fields.OwnID {
		fields.ID = receipt.Tag(fields.ID)
	}
	w := in.newWrite(host.Incoming{
		Method: fields.Method, URL: m.URL, Headers: fields.Headers, Options: fields.Options, Route: m.Route, Lane: fields.Lane,
	}, fields.ID)
	w.Kind, w.Meta, w.Parents = fields.Kind, fields.Meta, fields.DependsOn
	if w.Role != queue.Plain && m.Page != "" {
		w.SetEnqueuedBy(m.Page)
	}
	if fields.HasPriority {
		w.Priority = fields.Priority
	}
	c := enqueuer{m.Reply}
	if first := in.backlog.find(w.ID); first != nil {
		return in.joinSameID(w, first, c)
	}
	a := in.takePlace(w, c, 0)
	a.body, a.choice = m.Body, choice
	check := func() { in.checkIDs(a, fields.OwnID || fields.Repeat) }
	if len(w.Parents) > 0 {
		in.backlog.whenLoaded(check)
	} else {
		check()
	}
	return nil
}

func (in *intake) joinSameID(w, first *queue.Write, c host.Caller) *protocol.Refusal {
	if w.ForeignTo(first) && first.Owner != queue.Nobody {
		return protocol.BadMessage("id is taken: make a new UUID for each write")
	}
	in.callers.Join(first, callers.Caller{Caller: c, Deadline: in.loop.Steady()})
	return nil
}

// checkIDs stores the write, unless its own id has been delivered, or its dependsOn names what it may not.
func (in *intake) checkIDs(a *arrival, mayRepeat bool) {
	w := a.write
	var ids []queue.ID
	if mayRepeat {
		ids = append(ids, w.ID)
	}
	parents := map[queue.ID]*queue.Write{}
	for _, id := range w.Parents {
		if parents[id] = in.queue.Named(id, w); parents[id] == nil {
			ids = append(ids, id)
		} else {
			parents[id].NeedsReceipt = true
		}
	}
	in.receipts.LookUp(ids, func(found receipt.Found, err error) {
		if err != nil {
			in.refuse(a, protocol.StorageFailed(err))
			return
		}
		if first := found[w.ID]; first != nil {
			for _, c := range in.withdraw(a) {
				if problem := in.joinSameID(w, first, c.Caller); problem != nil {
					c.Refuse(problem.Code, problem.Message, false)
				}
			}
			return
		}
		for _, id := range w.Parents {
			if parent := cmp.Or(parents[id], found[id]); parent == nil || parent.Seq >= w.Seq || w.ForeignTo(parent) {
				in.refuse(a, protocol.BadDependency("dependsOn names "+id.String()+", which is no earlier write of this account."))
				return
			}
		}
		in.store(a)
	})
}

// An enqueuer is the page that sent an ENQUEUE. It is answered as soon as the write is stored, and never waits
// for the server.
type enqueuer struct{ reply host.Reply }

func (c enqueuer) Present(done func(bool))                       { done(false) }
func (c enqueuer) Answer(*host.Answer)                           {}
func (c enqueuer) Stored(queue.ID)                               {}
func (c enqueuer) Heard(done func())                             { done() }
func (c enqueuer) Queued(id queue.ID, _, _ string, _ *host.Made) { protocol.ReplyEnqueued(c.reply, id) }

func (c enqueuer) Refuse(code, message string, _ bool) {
	protocol.ReplyError(c.reply, &protocol.Refusal{Code: code, Message: message})
}
