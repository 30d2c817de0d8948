package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// listPart is how many writes are listed before other work gets a turn.
const listPart = 500

// listed is a write as the app sees it.
func (e *Engine) listed(w *queue.Write) *jsontext.Object {
	parents := make([]string, len(w.Parents))
	for i, id := range w.Parents {
		parents[i] = jsontext.Quote(id.String())
	}
	o := e.summary(new(jsontext.Object), w).Int("position", w.Seq).Raw("headers", w.Headers.Without("authorization").JSON()).
		Int("timestamp", w.Created).Int("retries", w.Retries).Str("state", w.State.String()).
		OptStr("reason", w.Details().Reason).OptStr("error", w.Details().Error).Bool("maybeApplied", w.MaybeApplied).
		Raw("dependsOn", jsontext.List(parents)).Str("lane", w.Lane).Int("bodySize", w.Size())
	if w.State == queue.Queued && w.Details().Reason != "" {
		o.OptInt("nextAttemptAt", e.obstacleTo(w).until)
	}
	return o
}

func (e *Engine) list(m Message) *refusal {
	var stateName string
	var after jsontext.Value
	var afterSeq int64
	limit, withBody := int64(never), false
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) {
		f.Str("state", &stateName)
		state, ok := queue.ParseState(stateName)
		f.Check(stateName == "" || ok && int(state) < queue.ListedStates, "state", "queued, blocked, running, failed or conflict")
		f.Int("limit", &limit)
		f.Bool("withBody", &withBody)
		if after = f.Value("after"); after.Kind != jsontext.String {
			f.Int("after", &afterSeq)
		}
	}); err != nil {
		return badMessage(err.Error())
	}
	l := &listing{reply: m.Reply, account: e.queue.Account(e.session.Owner), state: stateName, left: limit, withBody: withBody}
	if after.Kind != jsontext.String {
		e.listFrom(l, afterSeq)
		return nil
	}
	id, ok := parseID(after.Text())
	if !ok {
		return badMessage("after must be the id or the position of a write")
	}
	e.findAnywhere(id, m.Reply, func(w *queue.Write) { e.listFrom(l, w.Seq) })
	return nil
}

type listing struct {
	reply    Reply
	account  *queue.Account
	state    string
	left     int64
	withBody bool
}

func (l *listing) line() queue.List {
	if state, ok := queue.ParseState(l.state); ok {
		return l.account.ByState[state]
	}
	return l.account.All
}

func (e *Engine) listFrom(l *listing, after int64) {
	rest := l.line().After(after)
	part := rest[:min(int64(len(rest)), l.left, listPart)].Copy()
	l.left -= int64(len(part))
	last, total := l.left == 0 || len(part) == len(rest), len(l.line())
	items := make([]string, len(part))
	for i, w := range part {
		items[i] = e.listed(w).JSON()
	}
	send := func(bodies []Body) {
		l.reply.Items(items, bodies)
		if last {
			l.reply.Send(jsontext.Typed("QUEUED_REQUESTS").Int("total", int64(total)).JSON(), "requests")
			return
		}
		e.jobs++
		e.after(0, func() {
			e.jobs--
			e.listFrom(l, part[len(part)-1].Seq)
		})
	}
	if l.withBody {
		e.loadBodies(part, send)
	} else {
		send(nil)
	}
}

// loadBodies gives no body for a write that has left meanwhile.
func (e *Engine) loadBodies(writes queue.List, done func([]Body)) {
	bodies, left := make([]Body, len(writes)), len(writes)+1
	loaded := func() {
		if left--; left == 0 {
			done(bodies)
		}
	}
	for i, w := range writes {
		e.fetchAhead(writes[i:])
		contentType := w.Headers.Get("content-type")
		e.loadBody(w, func(bytes queue.Bytes, _ error) {
			bodies[i] = Body{bytes, contentType, queue.IsText(contentType)}
			loaded()
		})
	}
	loaded()
}

// findAnywhere finds a write of the current account, or its receipt. Otherwise it answers the page itself.
func (e *Engine) findAnywhere(id queue.ID, reply Reply, done func(*queue.Write)) {
	found := func(w *queue.Write) {
		if w == nil || w.Owner != e.session.Owner || w.State == queue.Storing {
			replyError(reply, notFound(id))
		} else {
			done(w)
		}
	}
	if w := e.queue.Get(id); w != nil {
		found(w)
		return
	}
	e.lookUp([]queue.ID{id}, func(receipts map[queue.ID]*queue.Write, err error) {
		if err != nil {
			replyError(reply, storageFailed(err))
		} else {
			found(receipts[id])
		}
	})
}

func (e *Engine) getRequest(m Message) *refusal {
	t, problem := e.targetOf(m)
	if problem != nil {
		return problem
	}
	e.findAnywhere(t.id, m.Reply, func(w *queue.Write) {
		if w.State == queue.Discarded {
			replyError(m.Reply, notFound(t.id))
			return
		}
		w = e.queue.Survivor(w)
		detail := e.listed(w).OptRaw("serverId", exactly(w.Details().ServerID))
		e.loadBodies(queue.List{w}, func(bodies []Body) {
			// The kept answer may be in a commit that is still under way.
			e.journal.then(func(error) {
				e.readFor(m.Reply, []queue.Query{queue.One(queue.Responses, queue.Key(w.Seq))}, func(results [][]queue.Row) {
					for _, row := range results[0] {
						if isObject(row.Text) {
							detail.Raw("response", row.Text)
						}
					}
					m.Reply.Items([]string{detail.JSON()}, bodies)
					m.Reply.Send(jsontext.Typed("REQUEST").JSON(), "request")
				})
			})
		})
	})
	return nil
}
