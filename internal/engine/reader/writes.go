package reader

import (
	"bytes"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/kept"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxPages is how many pages are remembered to have read undelivered writes.
const maxPages = 16

func (r *Reader) readOf(w *queue.Write) *read {
	at := r.RecordOf(w)
	return &read{url: at.RecordURL(at.ID), at: at, route: r.needs.Router.Of(w), owner: w.Owner, authorized: true}
}

// AnswerQueued makes the answer that the API would give to a write that has just been queued. It gives nil if the
// write's body is no JSON object. It also stores the record as the user saw it, as the base of any conflict.
func (r *Reader) AnswerQueued(queued *queue.Write, done func(*host.Made)) {
	if !r.needs.Queue.Contains(queued) { // it is the copy for a second dispatch
		queued = r.needs.Queue.Get(queued.ID)
	}
	switch {
	case queued == nil || !queued.ChangesRecords():
		done(nil)
	case queued.Described:
		r.answerDescribed(queued, done)
	default:
		r.answerForRecord(queued, done)
	}
}

func (r *Reader) answerForRecord(queued *queue.Write, done func(*host.Made)) {
	q := r.readOf(queued)
	answer := func(from *source) {
		r.withRecord(q, from, func(record *collection.Record, unsent []*collection.Change) {
			w := r.needs.Queue.Survivor(queued)
			if now := r.RecordOf(queued); r.needs.Queue.Contains(queued) && now != q.at { // its temporary id has been replaced
				r.AnswerQueued(queued, done)
				return
			}
			for _, c := range unsent {
				if c.Write == w {
					r.saveBase(w, c, record.JSON)
					done(r.made(q, c, record))
					return
				}
				record.Add(q.at.Def, c)
			}
			done(nil)
		})
	}
	if queued.Role == queue.Creates {
		answer(new(source))
	} else {
		r.findRecord(q, answer)
	}
}

func (r *Reader) saveBase(w *queue.Write, c *collection.Change, base []byte) {
	if c.Before == nil && base != nil && w.Role != queue.Creates {
		c.Before, w.IsNew = bytes.Clone(base), false
		r.needs.Journal.Add(queue.Put(queue.Bases, queue.Key(w.Seq), string(base)))
	}
}

func (r *Reader) made(q *read, c *collection.Change, record *collection.Record) *host.Made {
	if c.Kind == collection.Delete {
		made := &host.Made{Status: 204}
		if record.JSON != nil {
			made.Records = []string{string(record.JSON)}
		}
		return made
	}
	if record.JSON == nil && c.Before == nil { // no answer has shown it, so only what the write says is known
		record.JSON = []byte("{}")
	}
	record.Add(q.at.Def, c)
	made := &host.Made{Status: 200, Headers: jsonHeaders.With("etag", c.ETag), Records: []string{string(record.JSON)}}
	made.Body = r.needs.Host.Bytes(jsontext.Set(nil, r.kept.Wrapper(q.owner, q.at), record.JSON))
	if c.Kind == collection.Create {
		made.Status, made.Headers = 201, made.Headers.With("location", q.at.RecordURL(c.ID))
	}
	return made
}

// Delivered notes the change that a write has made on the server. It takes the write's body, and gives the id that
// the answer's record has, as JSON. The server's id is JSON too, and is for an answer with no record.
func (r *Reader) Delivered(w *queue.Write, body []byte, answer *host.Answer, serverID string) (recordID string) {
	if changes, said := collection.Described(w, r.needs.Router.Of(w), answer.Changes); said || w.Role == queue.Plain {
		return r.deliveredAsDescribed(w, changes)
	}
	at := r.AddressOf(w)
	c, usable := collection.OfWrite(w, at, body)
	c.Before = r.texts[w].base()
	c.ETag, c.Late = answer.Headers.Get("etag"), c.Kind == collection.Create && c.ID == c.TemporaryID && w.MaybeApplied
	record, wrapper, err := collection.Unwrap(at.Def, queue.FirstBytes(answer.Body, host.MaxAnswerBytes))
	id := record.Find(at.Def.ID)
	switch {
	case c.Kind == collection.Delete:
		wrapper = ""
	case err == nil && (w.Role == queue.Creates || id.Text() == at.ID) && jsontext.Valid(string(record.Raw)):
		recordID = string(id.Raw)
		// Some servers answer with little more than the id, so what was sent fills in the rest.
		if sent := c.Body; usable && c.Kind != collection.MergePatch && !hasMembersOf(record, sent) {
			c.Body = collection.Overlaid(sent, record.Raw)
		} else if c.Body = record.Raw; c.Kind != collection.Create {
			c.Kind = collection.Replace
		}
		c.ID = id.Text()
	case !usable:
		return ""
	case c.Kind == collection.Create && c.ID == c.TemporaryID:
		if c.ID = jsontext.Parse([]byte(serverID)).Text(); c.ID == "" {
			return ""
		}
		c.Body = jsontext.Set(c.Body, at.Def.ID, []byte(serverID))
	}
	if c.Late && len(r.kept.Since(w.Owner, 0, func(d *collection.Change) bool {
		return d.Kind == collection.Delete && d.ID == c.ID && d.List == c.List
	})) > 0 {
		return recordID // it has been deleted since it was made
	}
	if r.needs.Accounts.Owner() != queue.Nobody { // nothing is kept past a sign-out
		r.kept.Add(w.Owner, r.kept.Now(), c, wrapper)
	}
	return recordID
}

// IsAsSent reports whether a record that has been read back has no member with another value than a write gave it.
func (r *Reader) IsAsSent(w *queue.Write, body []byte, answer *host.Answer) bool {
	at := r.AddressOf(w)
	sent, usable := collection.OfWrite(w, at, body)
	record, _, err := collection.Unwrap(at.Def, queue.FirstBytes(answer.Body, host.MaxAnswerBytes))
	return usable && err == nil && collection.Agrees(sent.Body, record.Raw)
}

// hasMembersOf reports whether a record has any of the members that were sent, besides one id.
func hasMembersOf(record jsontext.Value, sent []byte) bool {
	shared, all := 0, 0
	_ = jsontext.Root(sent).Fields(func(name string, _ jsontext.Value) {
		if all++; record.Get(name).Kind != jsontext.Missing {
			shared++
		}
	})
	return shared > 1 || shared == all
}

// Refused notes what the server's refusal of an edit or a delete shows of the record.
func (r *Reader) Refused(w *queue.Write, answer *host.Answer) {
	r.noteTheirs(r.readOf(w), r.kept.Now(), answer)
}

// noteTheirs takes an answer that may hold the record, or say that it is gone, and reports whether it does.
func (r *Reader) noteTheirs(q *read, stamp int64, answer *host.Answer) bool {
	c := collection.Change{Kind: collection.Delete, List: q.at.List, ID: q.at.ID}
	record, wrapper, err := collection.Unwrap(q.at.Def, queue.FirstBytes(answer.Body, host.MaxAnswerBytes))
	switch {
	case answer.IsGone():
		wrapper = ""
	case err != nil || record.Find(q.at.Def.ID).Text() != q.at.ID || !jsontext.Valid(string(record.Raw)):
		return false
	default:
		c.Kind, c.Body, c.ETag = collection.Replace, record.Raw, answer.Headers.Get("etag")
	}
	// Noting what is known already would make every watcher ask again.
	known := r.kept.Since(q.owner, 0, func(other *collection.Change) bool { return other.List == c.List && other.ID == c.ID })
	if n := len(known); n == 0 || known[n-1].Kind != c.Kind || known[n-1].ETag != c.ETag || !bytes.Equal(known[n-1].Body, c.Body) {
		r.kept.Add(q.owner, stamp, c, wrapper)
	}
	return true
}

// Pulled takes in the records of a changes feed, as of a stamp. One with "deleted": true is gone.
func (r *Reader) Pulled(owner, stamp int64, list string, records []jsontext.Value) {
	at := collection.Locate(r.needs.Router.OfRead(list), list)
	latest := map[string]int{}
	for i, record := range records {
		latest[record.Find(at.Def.ID).Text()] = i
	}
	for i, record := range records {
		c := collection.Change{Kind: collection.Replace, List: at.List, ID: record.Find(at.Def.ID).Text(), Body: record.Raw}
		if string(record.Get("deleted").Raw) == "true" || string(record.Get("_deleted").Raw) == "true" {
			c.Kind, c.Body = collection.Delete, nil
		}
		if c.ID != "" && latest[c.ID] == i {
			r.kept.Add(owner, stamp, c, "")
		}
	}
}

// KnowsOtherRecords reports whether a kept list shows more than one record. If so, an empty list is a surprise.
func (r *Reader) KnowsOtherRecords(w *queue.Write, done func(bool)) {
	q := r.readOf(w)
	for _, e := range r.kept.Find(q.owner, func(e *kept.Entry) bool { return e.URL() == q.at.List || e.URL() == q.at.List+"/" }) {
		q.url, q.at.ID = e.URL(), ""
		r.viewKept(q, e, func(res *result) {
			knows := false
			if res != nil && res.view != nil {
				res.view.Each(func(_ string, changed *collection.Record) {
					knows = knows || changed == nil || len(changed.Unsent()) == 0
				})
			}
			done(knows)
		})
		return
	}
	done(false)
}

// A pageView says how far a page has read: it has been shown every write up to a position.
type pageView struct {
	page string
	seq  int64
}

func (r *Reader) bindPages(f *jsontext.Form) {
	jsontext.Objects(f, "pages", &r.pages, func(p *pageView, f *jsontext.Form) {
		f.Str("page", &p.page)
		f.Int("seq", &p.seq)
	})
}

// pageOf leaves out what the glue adds to a page's name in WebKit.
func pageOf(name string) string {
	page, _, _ := strings.Cut(name, "/")
	return page
}

// FromOnePage reports whether two writes may have been made by the same page.
func FromOnePage(a, b *queue.Write) bool {
	return a.Page == "" || b.Page == "" || pageOf(a.Page) == pageOf(b.Page)
}

func (r *Reader) sawWrites(page string) {
	view := pageView{pageOf(page), r.needs.Journal.LastSeq()}
	if page != "" && !slices.Contains(r.pages, view) {
		r.pages = append(slices.DeleteFunc(r.pages, func(p pageView) bool { return p.page == view.page }), view)
		r.pages = r.pages[max(0, len(r.pages)-maxPages):]
		r.needs.Journal.RefreshCheckpoint(false)
	}
}

// Rebase is for a new edit or delete. An app that takes If-Match from a member of the record names the same old
// version in all its queued writes. If its page has been shown the write before, it means the version that this one
// will make. If not, it has not seen that write, and the server must say that they conflict.
func (r *Reader) Rebase(w *queue.Write) {
	version := w.Headers.Get("if-match")
	if _, isTemporary := collection.WriteOfETag(version); w.Role <= queue.Creates || version == "" || version == "*" || isTemporary || w.Page == "" {
		return
	}
	earlier := r.WritesToRecord(w.Owner, r.RecordOf(w)).Before(w.Seq)
	if len(earlier) == 0 || !isShown(earlier[len(earlier)-1]) {
		return
	}
	last, page := earlier[len(earlier)-1], pageOf(w.Page)
	if pageOf(last.Page) == page || slices.ContainsFunc(r.pages, func(p pageView) bool { return p.page == page && p.seq >= last.Seq }) {
		w.Headers = w.Headers.With("if-match", collection.TemporaryETag(last.ID))
	}
}
