package reader

import (
	"cmp"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Conflict is a record whose writes are stuck. Nil stands for a record that is deleted, or not known.
type Conflict struct {
	At                 collection.Address
	Writes             queue.List
	Base, Mine, Theirs []byte
	// TheirETag is the version that a write must name in order to replace Theirs.
	TheirETag string
	// Gone says that Theirs is nil because the server has no such record.
	Gone  bool
	Fresh bool
}

// shownKey is the row that holds the version which GET_CONFLICT last showed for a write.
func shownKey(w *queue.Write) string { return queue.Key(w.Seq) + "/shown" }

func (c *Conflict) bindShown(f *jsontext.Form) {
	theirs := string(c.Theirs)
	f.Raw("theirs", &theirs)
	f.Str("etag", &c.TheirETag)
	f.Bool("gone", &c.Gone)
	if c.Theirs = nil; theirs != "" {
		c.Theirs = []byte(theirs)
	}
}

// ShowConflict asks the server for its version of a stuck write's record, and remembers that the user is shown that one.
func (r *Reader) ShowConflict(w *queue.Write, done func(*Conflict)) {
	r.freshConflict(w, func(c *Conflict) {
		if r.needs.Queue.Contains(w) {
			w.IsNew = false
			r.needs.Journal.Add(queue.Put(queue.Bases, shownKey(w), jsontext.Encode(c.bindShown)))
		}
		// The worker may be stopped while the user decides, and the next must know what they were shown.
		r.needs.Journal.Flush(func(error) { done(c) })
	})
}

// ShownConflict has the version of theirs that the user was last shown. If there is none, it has the one that the
// server refused the write for, or failing that a fresh one.
func (r *Reader) ShownConflict(w *queue.Write, done func(*Conflict)) {
	n := &r.needs
	n.Journal.Flush(func(error) { // the row may be in a commit that is still under way
		n.Journal.Read([]queue.Query{queue.One(queue.Bases, shownKey(w)), queue.One(queue.Responses, queue.Key(w.Seq))}, func(rows [][]queue.Row) {
			switch {
			case len(rows[0]) > 0:
				r.conflictOf(w, func(c *Conflict) {
					_ = jsontext.Decode(rows[0][0].Text, c.bindShown)
					done(c)
				})
			case w.State != queue.Conflict:
				r.conflictOf(w, done)
			default:
				r.freshConflict(w, func(c *Conflict) {
					for _, row := range rows[1] {
						c.TheirETag = cmp.Or(jsontext.Parse([]byte(row.Text)).Pointer("/headers/etag").Text(), c.TheirETag)
					}
					done(c)
				})
			}
		})
	})
}

// ForgetShown is for a write whose conflict has been resolved. Its base is now the version that it replaces.
func (r *Reader) ForgetShown(group queue.List, theirs []byte) {
	for _, w := range group {
		r.Forget(w)
	}
	if first := group[0]; theirs != nil {
		first.IsNew = false
		r.needs.Journal.Add(queue.Put(queue.Bases, queue.Key(first.Seq), string(theirs)))
	}
}

func (r *Reader) freshConflict(w *queue.Write, done func(*Conflict)) {
	q, stamp := r.readOf(w), r.kept.Now()
	if w.Role == queue.Creates && q.at.ID == w.ID.String() { // the server has no such id
		r.conflictOf(w, done)
		return
	}
	url := q.url
	if w.Role != queue.Creates { // its own URL has a final slash if the server wants one
		url, _, _ = strings.Cut(w.URL, "?")
	}
	r.fetchAs(w, q.route, url, func(answer *host.Answer) {
		fresh := (answer.Status == 200 || answer.IsGone()) && r.noteTheirs(q, stamp, answer)
		r.conflictOf(w, func(c *Conflict) {
			if c.Fresh = fresh; fresh { // whether or not there was room to keep it
				record, _, _ := collection.Unwrap(q.at.Def, queue.FirstBytes(answer.Body, host.MaxAnswerBytes))
				if c.Theirs, c.TheirETag, c.Gone = record.Raw, answer.Headers.Get("etag"), answer.IsGone(); c.Gone {
					c.Theirs = nil
				}
			}
			done(c)
		})
	})
}

// conflictOf goes by what is kept.
func (r *Reader) conflictOf(w *queue.Write, done func(*Conflict)) {
	q := r.readOf(w)
	r.findRecord(q, func(from *source) {
		r.withRecord(q, from, func(server *collection.Record, unsent []*collection.Change) {
			c := &Conflict{At: q.at, Writes: r.WritesToRecord(q.owner, q.at), Theirs: server.JSON, TheirETag: server.ETag(), Gone: server.Deleted}
			if len(unsent) > 0 {
				c.Base = unsent[0].Before
			}
			// With no base, the newest version that is known is the best guess at what the user saw.
			for _, start := range [][]byte{server.Last, server.JSON, c.Base} {
				if start != nil {
					c.Mine = start
				}
			}
			for _, change := range unsent {
				c.Mine = change.Apply(q.at.Def, c.Mine)
			}
			done(c)
		})
	})
}
