package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// listPart is how many writes are listed before other work gets a turn.
const listPart = 500

func (c commands) list(m host.Message) *protocol.Refusal {
	var fields protocol.List
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	}
	writes := c.writes()
	if !fields.HasID {
		c.listFrom(m.Reply, writes, fields)
		return nil
	}
	c.findAnywhere(fields.AfterID, m.Reply, func(w *queue.Write) {
		fields.AfterSeq = w.Seq
		c.listFrom(m.Reply, writes, fields)
	})
	return nil
}

func (c commands) listFrom(reply host.Reply, writes *queue.Account, fields protocol.List) {
	all := writes.All
	if fields.HasState {
		all = writes.ByState[fields.State]
	}
	rest := all.After(fields.AfterSeq)
	part := rest[:min(int64(len(rest)), fields.Limit, listPart)].Copy()
	fields.Limit -= int64(len(part))
	last, total := fields.Limit == 0 || len(part) == len(rest), len(all)
	items := make([]string, len(part))
	for i, w := range part {
		items[i] = c.listed(w).JSON()
	}
	send := func(bodies []host.Body) {
		for i := range bodies {
			bodies[i].AsText = bodies[i].AsText && !fields.AsBlob
		}
		if reply.Items(items, bodies); last {
			protocol.EndListing(reply, total)
			return
		}
		job := c.loop.Begin()
		c.loop.After(0, func() {
			job.End()
			fields.AfterSeq = part[len(part)-1].Seq
			c.listFrom(reply, writes, fields)
		})
	}
	if fields.WithBody {
		c.bodies.LoadForApp(part, send)
	} else {
		send(nil)
	}
}

// findAnywhere finds a write of the signed-in account, or its receipt. Otherwise it answers the page itself.
func (c commands) findAnywhere(id queue.ID, reply host.Reply, done func(*queue.Write)) {
	found := func(w *queue.Write) {
		if c.isVisible(w) {
			done(w)
		} else {
			protocol.ReplyError(reply, protocol.NotFound(id))
		}
	}
	if w := c.queue.Get(id); w != nil {
		found(w)
		return
	}
	c.receipts.LookUp([]queue.ID{id}, func(receipts receipt.Found, err error) {
		if err != nil {
			protocol.ReplyError(reply, protocol.StorageFailed(err))
		} else {
			found(receipts[id])
		}
	})
}

func (c commands) isVisible(w *queue.Write) bool {
	return w != nil && w.Owner == c.accounts.Owner() && w.State != queue.Storing
}

func (c commands) getRequest(m host.Message) *protocol.Refusal {
	var target protocol.Target
	if problem := protocol.Parse(m, target.Read); problem != nil {
		return problem
	}
	c.findAnywhere(target.ID, m.Reply, func(w *queue.Write) {
		if w.State == queue.Discarded {
			protocol.ReplyError(m.Reply, protocol.NotFound(target.ID))
			return
		}
		w = c.queue.Survivor(w)
		listed, dependants := c.listed(w), c.queue.Dependants(w)
		c.bodies.LoadForApp(queue.List{w}, func(body []host.Body) {
			c.loadResponse(w, func(response string, err error) {
				if err != nil {
					protocol.ReplyError(m.Reply, protocol.StorageFailed(err))
				} else {
					protocol.ReplyRequest(m.Reply, listed, dependants, w.Details().ServerID, response, body)
				}
			})
		})
	})
	return nil
}

// loadResponse gives the answer that is kept with a stuck write, as JSON, or nothing.
func (c commands) loadResponse(w *queue.Write, done func(string, error)) {
	c.journal.Flush(func(error) { // it may be in a commit that is still under way
		c.journal.TryRead([]queue.Query{queue.One(queue.Responses, queue.Key(w.Seq))}, func(results [][]queue.Row, err error) {
			if err == nil && len(results[0]) > 0 && jsontext.IsObject(results[0][0].Text) {
				done(results[0][0].Text, nil)
			} else {
				done("", err)
			}
		})
	})
}
