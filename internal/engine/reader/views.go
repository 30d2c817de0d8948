package reader

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/kept"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// mayUse reports whether a kept answer is of the read's list or of one of its records, and fit for its reader.
func (q *read) mayUse(e *kept.Entry) bool {
	return e.List == q.at.List && (q.authorized || !e.Authorized)
}

func (q *read) isOfRecord(c *collection.Change) bool { return c.MayConcern(q.at) }

func (q *read) isOfList(c *collection.Change) bool { return c.List == q.at.List }

// fromKept answers without the server. It gives nil if it cannot.
func (r *Reader) fromKept(q *read, done func(*result)) {
	if q.at.ID != "" {
		r.viewRecord(q, nil, done)
		return
	}
	for _, e := range r.kept.Find(q.owner, func(e *kept.Entry) bool { return q.mayUse(e) && e.URL() == q.url }) {
		r.viewKept(q, e, done)
		return
	}
	r.fromUnsent(q, done)
}

// fromUnsent answers for a record or a list that the server has not given, if the account's own writes make it.
func (r *Reader) fromUnsent(q *read, done func(*result)) {
	switch {
	// A write may have been delivered while the read was under way.
	case q.at.ID != "" && (len(r.shownWrites(q)) > 0 || len(r.kept.Since(q.owner, q.stamp, q.isOfRecord)) > 0):
		r.viewRecord(q, nil, done)
	case q.at.ID == "" && r.hangsOnNewRecord(q):
		r.viewEmpty(q, done)
	default:
		done(nil)
	}
}

func (r *Reader) hangsOnNewRecord(q *read) bool {
	hangs := func(c *collection.Change) bool { return collection.HangsOn(q.url, c) }
	return len(r.kept.Since(q.owner, 0, hangs)) > 0 || slices.ContainsFunc(r.needs.Queue.Account(q.owner).All, func(w *queue.Write) bool {
		return w.Method == "POST" && !w.Awaited && (hangs(&collection.Change{Kind: collection.Create, List: queue.Path(w.URL), ID: w.ID.String()}) ||
			w.ClientID != "" && hangs(&collection.Change{Kind: collection.Create, List: queue.Path(w.URL), ID: w.ClientID}))
	})
}

// viewEmpty shows the changes alone, in the shape that the collection's other lists have.
func (r *Reader) viewEmpty(q *read, done func(*result)) {
	show := func(like *collection.List) {
		r.viewList(q, collection.EmptyList(q.at.Def, like), 0, func(res *result) {
			res.changed = true
			done(res)
		})
	}
	for _, e := range r.kept.Find(q.owner, func(e *kept.Entry) bool { return e.Def == q.at.Def.Path && e.ID == "" }) {
		r.kept.Open(e, q.at.Def, func(p *kept.Parsed) { show(cmp.Or(p, new(kept.Parsed)).List) })
		return
	}
	show(nil)
}

// viewFresh opens the server's answer before it waits for anything, since a newer one may take its place meanwhile.
func (r *Reader) viewFresh(q *read, e *kept.Entry, done func(*result)) {
	r.kept.Open(e, q.at.Def, func(p *kept.Parsed) {
		switch {
		case p == nil:
			done(nil)
		case p.List == nil:
			r.viewRecord(q, &source{entry: e, Parsed: p}, done)
		default:
			r.afterCreates(q, func() { r.viewList(q, p.List, e.Stamp, done) })
		}
	})
}

// viewKept applies the changes to a kept list.
func (r *Reader) viewKept(q *read, e *kept.Entry, done func(*result)) {
	r.kept.Open(e, q.at.Def, func(p *kept.Parsed) {
		if p == nil { // another has taken its place, or none
			r.fromKept(q, done)
			return
		}
		show := func() {
			r.viewList(q, p.List, e.Stamp, func(res *result) {
				if len(r.kept.Find(q.owner, func(other *kept.Entry) bool { return other.List == e.List })) == 0 {
					r.fromUnsent(q, done) // it has been erased meanwhile, with the changes that it lacks
					return
				}
				res.changed, res.keptAt = true, e.At
				done(res)
			})
		}
		if r.needs.Loop.Now()-e.At < silenceMs { // it is new enough to have a record whose create is being sent
			r.afterCreates(q, show)
		} else {
			show()
		}
	})
}

func (r *Reader) viewList(q *read, list *collection.List, stamp int64, done func(*result)) {
	r.withChanges(func() queue.List { return r.writesToList(q.owner, q.at.List) }, func(unsent []*collection.Change) {
		changes := r.kept.Since(q.owner, stamp, q.isOfList)
		unsent = slices.DeleteFunc(unsent, func(c *collection.Change) bool { return !q.isOfList(c) })
		view := list.View(r.questionFor(q, list), append(changes, unsent...))
		done(&result{status: 200, headers: view.Headers, body: view.Body, changed: view.Changed, view: view})
	})
}

func (r *Reader) questionFor(q *read, list *collection.List) collection.Question {
	page := list.PageOf(q.url)
	question := collection.Question{URL: q.url, FirstPage: page.Position, LastPageSince: -1}
	for _, e := range r.kept.Find(q.owner, func(e *kept.Entry) bool { return e.Page.Series == page.Series }) {
		if question.FirstPage = min(question.FirstPage, e.Page.Position); e.Page.Last {
			question.LastPageSince = e.PageSince
		}
	}
	return question
}

// A source is the newest answer that shows a record. One that is the record's own has its text around it.
type source struct {
	*kept.Parsed
	entry  *kept.Entry // whose stamp it has
	own    *kept.Entry // the record's own answer, or nil
	record []byte
}

// findRecord looks through the kept answers, newest first. It gives an empty source if none has the record.
func (r *Reader) findRecord(q *read, done func(*source)) {
	entries := r.kept.Find(q.owner, func(e *kept.Entry) bool { return q.mayUse(e) && (e.ID == "" || e.ID == q.at.ID) })
	found := new(source)
	var next func()
	next = func() {
		// A list may show fewer members than the record's own answer, so that is wanted too.
		for len(entries) > 0 && entries[0].ID == "" && found.entry != nil {
			entries = entries[1:]
		}
		if len(entries) == 0 || found.own != nil {
			done(found)
			return
		}
		e := entries[0]
		entries = entries[1:]
		r.kept.Open(e, q.at.Def, func(p *kept.Parsed) {
			switch {
			case p == nil:
			case p.List == nil:
				found.Parsed, found.own, found.entry, found.record = p, e, cmp.Or(found.entry, e), collection.Overlaid(p.Record.Raw, found.record)
			case p.List.Find(q.at.ID) != nil:
				found.entry, found.record = e, p.List.Find(q.at.ID)
			}
			next()
		})
	}
	next()
}

// withRecord gives a record as the server last had it, and the changes that its undelivered writes make.
func (r *Reader) withRecord(q *read, from *source, done func(server *collection.Record, unsent []*collection.Change)) {
	r.withChanges(func() queue.List { return r.shownWrites(q) }, func(unsent []*collection.Change) {
		unsent = slices.DeleteFunc(unsent, func(c *collection.Change) bool { return !q.isOfRecord(c) })
		record, stamp := &collection.Record{ID: q.at.ID, JSON: from.record}, int64(0)
		if from.entry != nil {
			stamp = from.entry.Stamp
		}
		for _, c := range r.kept.Since(q.owner, stamp, q.isOfRecord) {
			record.Add(q.at.Def, c)
		}
		done(record, unsent)
	})
}

// viewRecord takes a fresh answer, or else looks for a kept one.
func (r *Reader) viewRecord(q *read, fresh *source, done func(*result)) {
	show := func(from *source) {
		r.withRecord(q, from, func(record *collection.Record, unsent []*collection.Change) {
			for _, c := range unsent {
				record.Add(q.at.Def, c)
			}
			res := r.recordResult(q, from, record)
			if res != nil && fresh == nil {
				if res.changed, res.keptAt = true, r.needs.Loop.Now(); from.entry != nil {
					res.keptAt = from.entry.At
				}
			}
			done(res)
		})
	}
	if fresh == nil {
		r.findRecord(q, show)
		return
	}
	fresh.own, fresh.record = fresh.entry, fresh.Record.Raw
	show(fresh)
}

func (r *Reader) recordResult(q *read, from *source, record *collection.Record) *result {
	res := &result{status: 200, headers: jsonHeaders, changed: true, record: record}
	switch {
	case record.Deleted:
		res = notFound()
		res.record = record
		return res
	case record.JSON == nil:
		return nil
	case from.own == nil:
		res.body = jsontext.Set(nil, r.kept.Wrapper(q.owner, q.at), record.JSON)
	default:
		res.headers, res.body = from.own.Headers, jsontext.Splice(from.Text, from.Record.At, len(from.Record.Raw), record.JSON)
		if res.changed = len(record.Changes) > 0 || from.entry != from.own; res.changed && (len(record.Changes) > 0 || !bytes.Equal(res.body, from.Text)) {
			res.headers = collection.Changed(res.headers)
		}
	}
	if etag := record.ETag(); etag != "" {
		res.headers = res.headers.With("etag", etag)
	}
	return res
}
