package syncer

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const maxMetaBytes = 16 << 10

// enqueue takes on a write that comes as a message.
func (e *Engine) enqueue(m Message) *refusal {
	in := Incoming{URL: m.URL, Route: m.Route, Lane: m.Lane}
	var id, kind, meta, headers, credentials string
	var dependsOn []string
	var priority jsontext.Value
	var ownID, repeat bool
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) {
		f.Check(m.URL != "", "url", "a URL")
		f.Str("method", &in.Method)
		in.Method = strings.ToUpper(strings.TrimSpace(in.Method))
		f.Check(queue.IsWriteMethod(in.Method), "method", "POST, PUT, PATCH or DELETE")
		f.Raw("headers", &headers)
		f.Str("credentials", &credentials)
		f.Check(slices.Contains([]string{"", "include", "same-origin", "omit"}, credentials), "credentials", "include, same-origin or omit")
		f.Str("id", &id)
		if ownID = id != ""; !ownID { // the client or the glue gives one, so that it can repeat the message
			f.Str("newId", &id)
		}
		repeat = f.Value("repeat").Kind != jsontext.Missing
		f.Str("kind", &kind)
		f.Raw("meta", &meta)
		f.Check(len(kind)+len(meta) <= maxMetaBytes, "meta", "at most 16 KiB, with kind")
		f.Strings("dependsOn", &dependsOn)
		f.Str("lane", &in.Lane)
		f.Float("priority", new(float64))
		priority = f.Value("priority")
	}); err != nil {
		return badMessage(err.Error())
	}
	if m.Route < 0 {
		return &refusal{"no-route", m.URL + " is on none of the outbox's routes, or is excluded."}
	}
	var err error
	if in.Headers, err = in.Headers.Changed(headers); err != nil {
		return badMessage(err.Error())
	}
	if m.BodyType != "" && in.Headers.Get("content-type") == "" {
		in.Headers = in.Headers.With("content-type", m.BodyType)
	}
	ids, problem := parseIDs(id, dependsOn)
	if problem != nil {
		return problem
	}
	if !ownID {
		ids[0] = queue.Marked(ids[0])
	}
	if credentials != "" {
		in.Options = new(jsontext.Object).Str("credentials", credentials).JSON()
	}

	w := e.newWrite(in, ids[0])
	w.Kind, w.Meta, w.Parents = kind, meta, ids[1:]
	if n, ok := priority.Float(); ok {
		w.Priority = n
	}
	c := enqueuer{m.Reply}
	if twin := e.known(w.ID); twin != nil {
		return e.repeatID(w, twin, c)
	}
	hasRoom := e.takePlace(w, c, 0)
	e.checkIDs(w, ownID || repeat, func() {
		e.storeWrite(w, m.Body, hasRoom, func(problem *refusal) { e.refuse(w, problem) })
	})
	return nil
}

// parseIDs gives the write's own id, and then those that it depends on.
func parseIDs(own string, dependsOn []string) ([]queue.ID, *refusal) {
	id, ok := parseID(own)
	if !ok {
		return nil, badMessage("id must be a UUID")
	}
	ids := []queue.ID{id}
	for _, text := range dependsOn {
		if id, ok = parseID(text); !ok {
			return nil, badMessage("dependsOn must hold the ids of writes, and " + jsontext.Quote(text) + " is no UUID")
		}
		if !slices.Contains(ids[1:], id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// known finds a write that is in the queue, or will join it when the backlog has loaded.
func (e *Engine) known(id queue.ID) *queue.Write {
	for _, w := range e.backlog.early {
		if w.ID == id {
			return w
		}
	}
	return e.queue.Get(id)
}

func (e *Engine) repeatID(w, twin *queue.Write, c Caller) *refusal {
	if w.ForeignTo(twin) && twin.Owner != queue.Nobody {
		return badMessage("id is taken: make a new UUID for each write")
	}
	e.join(twin, caller{c, e.steady})
	return nil
}

// checkIDs goes on unless w's own id has been delivered, or its dependsOn names what it may not.
func (e *Engine) checkIDs(w *queue.Write, maybeRepeat bool, proceed func()) {
	var ids []queue.ID
	if maybeRepeat {
		ids = append(ids, w.ID)
	}
	check := func() {
		parents := map[queue.ID]*queue.Write{}
		for _, id := range w.Parents {
			if parents[id] = e.queue.Named(id, w); parents[id] == nil {
				ids = append(ids, id)
			} else {
				parents[id].NeedsReceipt = true
			}
		}
		e.lookUp(ids, func(found map[queue.ID]*queue.Write, err error) {
			if err != nil {
				e.refuse(w, storageFailed(err))
				return
			}
			if receipt := found[w.ID]; receipt != nil {
				for _, c := range e.withdraw(w) {
					if problem := e.repeatID(w, receipt, c.Caller); problem != nil {
						c.Refuse(problem.code, problem.message, false)
					}
				}
				return
			}
			for _, id := range w.Parents {
				parent := parents[id]
				if parent == nil {
					parent = found[id]
				}
				if parent == nil || parent.Seq >= w.Seq || w.ForeignTo(parent) {
					e.refuse(w, &refusal{"bad-dependency", "dependsOn names " + id.String() + ", which is no earlier write of this account."})
					return
				}
			}
			proceed()
		})
	}
	if len(w.Parents) > 0 {
		e.whenLoaded(check)
	} else {
		check()
	}
}

// An enqueuer is the page that sent an ENQUEUE. It never waits for the server.
type enqueuer struct{ reply Reply }

func (c enqueuer) Present(done func(bool)) { done(false) }

func (c enqueuer) Answer(*Answer) {}

func (c enqueuer) Expect(queue.ID, string) {}

// Stored has nothing to do, since an ENQUEUE is answered as soon as it is stored.
func (c enqueuer) Stored(queue.ID) {}

func (c enqueuer) Heard(done func()) { done() }

func (c enqueuer) Queued(id queue.ID, _, _ string) {
	c.reply.Send(jsontext.Typed("ENQUEUED").Str("id", id.String()).JSON(), "")
}

func (c enqueuer) Refuse(code, message string, _ bool) { replyError(c.reply, &refusal{code, message}) }
