package reader

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/kept"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A described write is one whose route has a changes hook. It may change many records, of any of the route's lists.

// withOwnChanges gives the changes that one write makes, or none if it has left.
func (r *Reader) withOwnChanges(w *queue.Write, done func([]*collection.Change)) {
	r.withChanges(func() queue.List {
		return slices.DeleteFunc(queue.List{w}, func(w *queue.Write) bool { return !r.needs.Queue.Contains(w) })
	}, done)
}

// RecordsChangedBy gives the URLs of the records that a write changes, if it names them all by their ids.
func (r *Reader) RecordsChangedBy(w *queue.Write, done func(urls []string)) {
	r.withOwnChanges(w, func(changes []*collection.Change) {
		var urls []string
		for _, c := range changes {
			if c.ID == "" { // which records pass its filter is not known
				done(nil)
				return
			}
			urls = append(urls, collection.Address{List: c.List}.RecordURL(c.ID))
		}
		done(urls)
	})
}

// answerDescribed finds the records that a write changes, for the route's queuedResponse to make its answer of.
func (r *Reader) answerDescribed(w *queue.Write, done func(*host.Made)) {
	r.withOwnChanges(w, func(changes []*collection.Change) {
		if w.Role != queue.Plain && len(changes) == 1 && changes[0].ID == r.RecordOf(w).ID {
			r.answerForRecord(w, done)
			return
		}
		r.candidates(w, changes, func(reads []*read) {
			records := make([]string, len(reads))
			found := loop.Countdown(len(reads), func() {
				done(&host.Made{Records: slices.DeleteFunc(records, func(record string) bool { return record == "" })})
			})
			for i, q := range reads {
				r.recordAfter(w, q, func(record []byte) {
					records[i] = string(record)
					found()
				})
			}
		})
	})
}

// candidates lists the records that some changes may be to, each once.
func (r *Reader) candidates(w *queue.Write, changes []*collection.Change, done func([]*read)) {
	var reads []*read
	route, listed := r.needs.Router.Of(w), map[string]bool{}
	add := func(list, id string) {
		at := collection.Locate(route, list)
		if at.ID = id; id != "" && !listed[at.RecordURL(id)] {
			listed[at.RecordURL(id)] = true
			reads = append(reads, &read{url: at.RecordURL(id), at: at, route: route, owner: w.Owner, authorized: true})
		}
	}
	added := loop.Countdown(len(changes), func() { done(reads) })
	for _, c := range changes {
		if c.Where == "" {
			add(c.List, c.ID)
			added()
			continue
		}
		r.knownIDs(w.Owner, collection.Locate(route, c.List), c.Where, func(ids []string) {
			for _, id := range ids {
				add(c.List, id)
			}
			added()
		})
	}
}

// knownIDs lists the kept records that pass a filter, and all that have changed since, which may pass it now.
func (r *Reader) knownIDs(owner int64, at collection.Address, where string, done func(ids []string)) {
	var ids []string
	entries := r.kept.Find(owner, func(e *kept.Entry) bool { return e.List == at.List && e.ID == "" && at.Def.Matches != nil })
	opened := loop.Countdown(len(entries), func() {
		r.withChanges(func() queue.List { return r.writesToList(owner, at.List) }, func(unsent []*collection.Change) {
			for _, c := range append(r.kept.Since(owner, 0, func(*collection.Change) bool { return true }), unsent...) {
				if c.List == at.List {
					ids = append(ids, c.ID)
				}
			}
			done(ids)
		})
	})
	for _, e := range entries {
		r.kept.Open(e, at.Def, func(p *kept.Parsed) {
			if p != nil {
				ids = append(ids, p.List.IDs(func(record []byte) bool { return at.Def.Matches(record, where) })...)
			}
			opened()
		})
	}
}

// recordAfter gives a record as a write leaves it, or as it last was if the write deletes it. It gives nil if the
// write does not change it.
func (r *Reader) recordAfter(w *queue.Write, q *read, done func([]byte)) {
	r.findRecord(q, func(from *source) {
		r.withRecord(q, from, func(record *collection.Record, unsent []*collection.Change) {
			for _, c := range unsent {
				if c.Seq <= w.Seq {
					record.Add(q.at.Def, c)
				}
			}
			switch {
			case !slices.Contains(record.Unsent(), w):
				done(nil)
			case record.Deleted:
				done(record.Last)
			default:
				done(record.JSON)
			}
		})
	})
}

// deliveredAsDescribed notes the changes that the hook has found in a write's answer. It gives the id of the first
// record that the write has created, as JSON.
func (r *Reader) deliveredAsDescribed(w *queue.Write, changes []collection.Change) (recordID string) {
	for _, c := range changes {
		switch c.ETag = ""; {
		case c.Kind != collection.Create:
			c.Before = r.texts[w].base()
		case c.ID == c.TemporaryID: // the answer does not say which id it got
			continue
		case recordID == "":
			recordID = string(jsontext.Root(c.Body).Find(collection.Locate(r.needs.Router.Of(w), c.List).Def.ID).Raw)
		default:
			c.TemporaryID = ""
		}
		if r.needs.Accounts.Owner() != queue.Nobody {
			r.kept.Add(w.Owner, r.kept.Now(), c, "")
		}
	}
	return recordID
}
