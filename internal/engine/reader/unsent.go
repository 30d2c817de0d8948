package reader

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxTextBytes bounds the bodies that are held in Go's memory between reads.
const maxTextBytes = 24 << 20

// A writeText is what a view needs of an undelivered write. It is good while its version is the write's.
type writeText struct {
	version textVersion
	changes []collection.Change // one, unless a hook has said otherwise or its body is of no use
	size    int
}

// base is the record as the write's user saw it, if that is known. The text may be nil.
func (t *writeText) base() []byte {
	if t == nil || len(t.changes) == 0 {
		return nil
	}
	return t.changes[0].Before
}

type textVersion struct {
	url, method string
	body        int64
	edits       int
}

func versionOf(w *queue.Write) textVersion {
	return textVersion{w.URL, w.Method, w.BodyID, len(w.Details().Edits)}
}

// AddressOf gives the list or the record that a write is to.
func (r *Reader) AddressOf(w *queue.Write) collection.Address {
	return collection.Locate(r.needs.Router.Of(w), w.URL)
}

// isShown is false while a write's caller waits. Until it is answered, the app cannot expect to read it.
func isShown(w *queue.Write) bool {
	return w.ChangesRecords() && !w.Awaited && w.State != queue.Storing
}

// writesToList lists the shown writes that may change a list's records.
func (r *Reader) writesToList(owner int64, list string) (writes queue.List) {
	for _, w := range r.needs.Queue.Account(owner).All {
		if w.Role == queue.Plain && isShown(w) {
			writes = append(writes, w)
		} else if rest, ok := strings.CutPrefix(w.URL, list); ok && isShown(w) {
			if path := queue.Path(rest); path == "" && w.Role == queue.Creates || w.Role != queue.Creates && strings.LastIndexByte(path, '/') == 0 {
				writes = append(writes, w)
			}
		}
	}
	return writes
}

// WritesToRecord lists a record's undelivered writes, its create among them.
func (r *Reader) WritesToRecord(owner int64, at collection.Address) queue.List {
	account := r.needs.Queue.Account(owner)
	writes := account.ToRecord(at.RecordURL(at.ID)).Copy()
	creates := account.CreatesOf(at.ID)
	if id, ok := queue.ParseID(at.ID); ok && r.needs.Queue.Get(id) != nil {
		creates = append(creates.Copy(), r.needs.Queue.Get(id))
	}
	for _, w := range creates {
		if w.Role == queue.Creates && w.Owner == owner && queue.Path(w.URL) == at.List {
			writes = writes.With(w)
		}
	}
	return writes
}

// shownWrites lists those that may change a record. Only its hook knows which records a described write changes.
func (r *Reader) shownWrites(q *read) queue.List {
	writes := slices.DeleteFunc(r.WritesToRecord(q.owner, q.at), func(w *queue.Write) bool { return !isShown(w) })
	if q.route.ChangesHook {
		for _, w := range r.writesToList(q.owner, q.at.List) {
			if w.Role == queue.Plain || w.Role == queue.Creates && !w.JSON {
				writes = writes.With(w)
			}
		}
	}
	return writes
}

// RecordOf gives the record that a write is to, or creates.
func (r *Reader) RecordOf(w *queue.Write) collection.Address {
	at := r.AddressOf(w)
	if w.Role == queue.Creates {
		if at.ID = w.ClientID; at.ID == "" {
			at.ID = w.ID.String()
		}
	}
	return at
}

// withChanges gives the changes that some writes make. The queue moves on while their bodies are read, so it picks
// the writes again until all are at hand. What it gives is true of the step in which it calls done.
func (r *Reader) withChanges(pick func() queue.List, done func([]*collection.Change)) {
	writes := pick()
	if i := slices.IndexFunc(writes, func(w *queue.Write) bool { return w.Locked }); i >= 0 { // its ids or its body may be about to change
		r.waiting.When(func() bool { return !writes[i].Locked || !r.needs.Queue.Contains(writes[i]) }, func() { r.withChanges(pick, done) })
		return
	}
	var missing queue.List
	changes := make([]*collection.Change, 0, len(writes))
	for _, w := range writes {
		if text := r.texts[w]; text == nil || text.version != versionOf(w) {
			missing = append(missing, w)
		} else {
			for i := range text.changes {
				changes = append(changes, &text.changes[i])
			}
		}
	}
	if len(missing) > 0 {
		r.loadTexts(missing, func() { r.withChanges(pick, done) })
		return
	}
	if r.textBytes > maxTextBytes {
		clear(r.texts)
		r.textBytes = 0
	}
	done(changes)
}

func (r *Reader) loadTexts(writes queue.List, done func()) {
	r.loadBases(writes, func(bases map[*queue.Write][]byte) {
		loaded := loop.Countdown(len(writes), done)
		for i, w := range writes {
			version := versionOf(w)
			r.needs.Bodies.Prefetch(writes[i:])
			r.loadChanges(w, func(changes []collection.Change, size int) {
				if r.needs.Queue.Contains(w) && version == versionOf(w) {
					if len(changes) == 1 {
						changes[0].Before = bases[w]
					}
					r.texts[w] = &writeText{version, changes, size + len(bases[w])}
					r.textBytes += r.texts[w].size
				}
				loaded()
			})
		}
	})
}

// loadChanges asks the route's hook what a write does, and otherwise reads its body as one record.
func (r *Reader) loadChanges(w *queue.Write, done func(changes []collection.Change, size int)) {
	fromBody := func(body []byte) {
		if w.Role != queue.Plain {
			if c, usable := collection.OfWrite(w, r.AddressOf(w), body); usable {
				done([]collection.Change{c}, len(body))
				return
			}
		}
		done(nil, 0)
	}
	asUsual := func() {
		if HasText(w) {
			r.needs.Bodies.LoadText(w, fromBody)
		} else {
			fromBody(nil)
		}
	}
	if !w.Described {
		asUsual()
		return
	}
	route := r.needs.Router.Of(w)
	r.needs.Bodies.Load(w, func(body queue.Bytes, _ error) {
		r.needs.Loop.AskAbout(host.Changes, route.Index, r.needs.HookInput(w, route), body, func(json string) {
			if changes, said := collection.Described(w, route, json); said || !r.needs.Queue.Contains(w) {
				done(changes, len(json))
			} else {
				asUsual()
			}
		})
	})
}

// HasText reports whether a write's body is one that a view may be able to use. A write that was stored in
// format 1 may have only its type to say that it is JSON.
func HasText(w *queue.Write) bool {
	return (w.JSON || strings.Contains(w.Headers.Get("content-type"), "json")) && w.Size() <= host.MaxAnswerBytes
}

// loadBases gives each edit and delete the record as its user saw it. That of merged writes is the first one's.
func (r *Reader) loadBases(writes queue.List, done func(map[*queue.Write][]byte)) {
	var queries []queue.Query
	var of queue.List
	bases := map[*queue.Write][]byte{}
	for _, w := range writes {
		for _, member := range r.needs.Queue.Group(w) {
			if base := r.texts[member].base(); base != nil && bases[w] == nil && !slices.Contains(of, w) {
				bases[w] = base // it may not be on the disk yet
			} else if member.Role > queue.Creates && bases[w] == nil && !member.IsNew {
				queries, of = append(queries, queue.One(queue.Bases, queue.Key(member.Seq))), append(of, w)
			}
		}
	}
	if queries == nil {
		r.putServerIDs(writes, bases, done)
		return
	}
	r.needs.Journal.Read(queries, func(results [][]queue.Row) {
		for i, rows := range results {
			if len(rows) > 0 && bases[of[i]] == nil && jsontext.IsObject(rows[0].Text) {
				bases[of[i]] = []byte(rows[0].Text)
			}
		}
		r.putServerIDs(writes, bases, done)
	})
}

// putServerIDs is for bases that were saved before their record's create was delivered. A URL has the server's id
// too, but does not show whether it is a string or a number.
func (r *Reader) putServerIDs(writes queue.List, bases map[*queue.Write][]byte, done func(map[*queue.Write][]byte)) {
	var ids []queue.ID
	var of queue.List
	for _, w := range writes {
		if at := r.AddressOf(w); at.Def != nil {
			text := jsontext.Root(bases[w]).Find(at.Def.ID).Text()
			if id, isUUID := queue.ParseID(text); isUUID && text != at.ID {
				ids, of = append(ids, id), append(of, w)
			}
		}
	}
	r.needs.Receipts.LookUp(ids, func(found receipt.Found, _ error) {
		for i, w := range of {
			if create, def := found[ids[i]], r.AddressOf(w).Def; create != nil && def != nil && create.Details().ServerID != "" {
				bases[w] = jsontext.Set(bases[w], def.ID, []byte(create.Details().ServerID))
			}
		}
		done(bases)
	})
}

// Merged is for a write that has come to stand for an earlier one, and so has that one's base.
func (r *Reader) Merged(survivor *queue.Write) {
	if text := r.texts[survivor]; text != nil {
		text.version = textVersion{}
	}
}

// Forget is for a write that has left.
func (r *Reader) Forget(w *queue.Write) {
	if text := r.texts[w]; text != nil {
		r.textBytes -= text.size
		delete(r.texts, w)
	}
	if w.Role != queue.Plain && !w.IsNew {
		r.needs.Journal.Free(queue.Delete(queue.Bases, queue.Key(w.Seq), queue.Key(w.Seq)+queue.LastKey))
	}
}
