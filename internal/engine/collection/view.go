package collection

import (
	"bytes"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Question is what a view of a list depends on, besides the list and the changes.
type Question struct {
	URL string
	// FirstPage is the lowest Position among the pages of this series that are kept.
	FirstPage int64
	// LastPageSince is the position of the last write that was made before its last page was first kept. It is
	// negative if that page is not kept.
	LastPageSince int64
}

// A View is an answer with the changes applied.
type View struct {
	Headers queue.Headers
	Body    []byte
	Changed bool
	ListAt  string // the pointer to the records in Body
	items   []item
	shown   []shown
	// Deleted are the records that undelivered writes have taken out of the list.
	Deleted []*Record
}

// shown is an item of the list as it was, or a record that has changed.
type shown struct {
	item    int // its index in the list, or -1 for one that is added
	changed *Record
}

// Each visits what the view shows, in its order. A record that no change concerns is nil.
func (v *View) Each(visit func(id string, changed *Record)) {
	for _, s := range v.shown {
		if s.changed != nil {
			visit(s.changed.ID, s.changed)
		} else {
			visit(v.items[s.item].id, nil)
		}
	}
}

// View applies changes, in their order, to the list. They must all be of this list.
func (l *List) View(q Question, changes []*Change) *View {
	byID := l.byRecord(changes)
	b := builder{List: l, question: q, page: l.PageOf(q.URL), view: &View{Headers: l.headers, Body: l.text, ListAt: l.arrayAt, items: l.items}}
	if len(changes) > 0 {
		b.filters, b.newestFirst = l.filters(q.URL), l.isNewestFirst(q.URL)
	}
	b.view.shown = make([]shown, 0, len(l.items)+len(changes))
	for i := range l.items {
		it := &l.items[i]
		if own := byID[it.id]; own == nil {
			b.view.shown = append(b.view.shown, shown{item: i})
		} else {
			b.change(i, own)
			delete(byID, it.id)
		}
	}
	for _, c := range changes {
		if own := byID[c.ID]; own != nil {
			b.consider(own)
			delete(byID, c.ID)
		}
	}
	return b.finish()
}

// byRecord groups changes by id. One with a filter is listed for every record that is known by then.
func (l *List) byRecord(changes []*Change) map[string][]*Change {
	byID := map[string][]*Change{}
	for _, c := range changes {
		if c.Where == "" {
			byID[c.ID] = append(byID[c.ID], c)
			continue
		}
		for id, own := range byID {
			byID[id] = append(own, c)
		}
		for _, it := range l.items {
			if byID[it.id] == nil {
				byID[it.id] = []*Change{c}
			}
		}
	}
	return byID
}

type builder struct {
	*List
	question    Question
	page        Page
	filters     []filter
	newestFirst bool

	view  *View
	added []shown
	delta int64
}

func (b *builder) fold(id string, json []byte, changes []*Change) *Record {
	r := &Record{ID: id, JSON: json}
	for _, c := range changes {
		r.Add(b.def, c)
	}
	return r
}

func (b *builder) belongs(record []byte) bool {
	if record == nil {
		return false
	} else if b.def.Matches != nil {
		return b.def.Matches(record, b.question.URL)
	}
	root := jsontext.Root(record)
	return !slices.ContainsFunc(b.filters, func(f filter) bool { return !f.passes(root.Get(f.name)) })
}

// change deals with a record that the answer has.
func (b *builder) change(index int, changes []*Change) {
	before := b.items[index].Raw
	r := b.fold(b.items[index].id, before, changes)
	// The server put it here, so it leaves only if the change is what makes it fail the filter.
	if len(r.Changes) == 0 || b.belongs(r.JSON) || r.JSON != nil && !b.belongs(before) {
		b.view.shown = append(b.view.shown, shown{index, r})
		b.view.Changed = b.view.Changed || !bytes.Equal(before, r.JSON)
		return
	}
	b.delta--
	b.view.Changed = true
	b.noteDeleted(r)
}

func (b *builder) noteDeleted(r *Record) {
	if r.Deleted && r.Last != nil && len(r.Unsent()) > 0 {
		b.view.Deleted = append(b.view.Deleted, r)
	}
}

// consider deals with a record that the answer does not have. It may be new, or on another page, or not belong.
func (b *builder) consider(changes []*Change) {
	r, first := b.fold(changes[0].ID, nil, changes), changes[0]
	belongs, belonged := b.belongs(r.JSON), false
	switch {
	case r.JSON == nil && !r.Deleted: // its delete has been rolled back, or nothing is known of it
		return
	case first.Kind == Create:
	case b.page.isWhole():
		// A search that left the record out most likely still does.
		belonged = belongs && b.def.Matches == nil && b.belongs(first.Before) && hasSearch(b.question.URL, first.Before)
	case first.Before != nil:
		belonged = b.belongs(first.Before)
	case r.Deleted:
		belonged = b.def.Matches == nil && !slices.ContainsFunc(b.filters, func(f filter) bool { return f.required })
	default:
		belonged = belongs
	}
	switch {
	case belongs && !belonged:
		if b.delta++; b.showsNew(first.Seq) {
			b.added = append(b.added, shown{-1, r})
		}
	case belonged && !belongs:
		b.delta--
	case first.Kind == Create && b.belongs(r.Last) && b.showsNew(first.Seq):
		b.noteDeleted(r)
	}
}

// showsNew reports whether this is the one page that shows a record which a write adds. That is the last page, as
// most servers would have it, if the app had fetched that one before the write. Otherwise it is the first.
func (b *builder) showsNew(seq int64) bool {
	if q := b.question; !b.page.isWhole() && !b.newestFirst && q.LastPageSince >= 0 && q.LastPageSince < seq {
		return b.page.Last
	}
	return b.page.Position <= min(1, b.question.FirstPage)
}

func (b *builder) finish() *View {
	v := b.view
	if b.newestFirst {
		slices.Reverse(b.added)
		v.shown = append(b.added, v.shown...)
	} else {
		v.shown = append(v.shown, b.added...)
	}
	if v.Changed = v.Changed || len(b.added) > 0 || b.delta != 0; v.Changed {
		v.Headers, v.Body = b.rebuilt(b.array(), b.delta)
		v.Headers = v.Headers.With(serverItemsHeader, queue.Digits(int64(len(b.items))))
	}
	return v
}

// array writes the records with the spacing that the server gave them.
func (b *builder) array() []byte {
	array, items := b.List.array, b.items
	if len(items)+len(b.view.shown) == 0 {
		return array.Raw
	}
	opening, closing, usual := []byte("["), []byte("]"), []byte(",")
	gapBefore := func(i int) []byte { return b.text[items[i-1].At+len(items[i-1].Raw) : items[i].At] }
	if n := len(items); n > 0 && len(b.view.shown) > 0 {
		opening, closing = b.text[array.At:items[0].At], b.text[items[n-1].At+len(items[n-1].Raw):array.At+len(array.Raw)]
		if usual = append(usual, opening[1:]...); n > 1 {
			usual = gapBefore(1)
		}
	}
	out := append(make([]byte, 0, len(array.Raw)+len(array.Raw)/8), opening...)
	for i, s := range b.view.shown {
		if i > 0 && s.item > 0 {
			out = append(out, gapBefore(s.item)...)
		} else if i > 0 {
			out = append(out, usual...)
		}
		if s.changed != nil {
			out = append(out, s.changed.JSON...)
		} else {
			out = append(out, items[s.item].Raw...)
		}
	}
	return append(out, closing...)
}
