package collection

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	totalHeader = "x-total-count"
	// serverItemsHeader says how many records the server's page had, for clients that stop at a page which is not full.
	serverItemsHeader = "outbox-server-items"
)

// Where lists, their totals and their links to the next page usually are, unless the app says.
var (
	usualLists  = []string{"data", "items", "results"}
	usualTotals = []string{"/total", "/count", "/totalItems", "/totalCount", "/total_count", "/meta/total", "/meta/pagination/total", "/items"}
	usualNexts  = []string{"/next", "/next_page_url", "/links/next", "/next_cursor", "/nextCursor"}
)

// A List is an answer to the GET of a list, taken apart.
type List struct {
	def     *config.Collection
	headers queue.Headers
	text    []byte
	array   jsontext.Value
	arrayAt string // its pointer
	items   []item
	total   jsontext.Value // in the body
	next    jsontext.Value // the link to the next page, which is null on the last
	nextAt  string         // its pointer
}

type item struct {
	jsontext.Value
	id string
}

// ParseList gives an error that says what is wrong with the answer.
func ParseList(def *config.Collection, headers queue.Headers, text []byte) (*List, error) {
	return ParseListAfter(nil, def, headers, text)
}

// ParseListAfter takes the last answer to the same URL, which may be nil. Most of its records will be there again,
// and those are not parsed twice.
func ParseListAfter(before *List, def *config.Collection, headers queue.Headers, text []byte) (*List, error) {
	l := &List{def: def, headers: headers, text: text, array: jsontext.Root(text)}
	if l.array.Kind == jsontext.Map {
		l.readEnvelope(l.array)
	} else if def.List != "" {
		l.array = jsontext.Value{}
	}
	if l.array.Kind != jsontext.Array {
		return nil, errors.New("it has no array at " + cmp.Or(def.List, "the top, or in data, items or results") + ". State the collection's list")
	}
	var known []item
	if before != nil {
		known = before.items
	}
	if end := l.readItems(known); string(bytes.TrimSpace(l.array.Raw[end:])) != "]" {
		return nil, errors.New("it is not JSON")
	} else if l.Find("") != nil {
		return nil, errors.New("one of its records has no id at " + def.ID + ". State the collection's id")
	}
	return l, nil
}

// readItems expects the known items in their order, and says where in the array the last item ends.
func (l *List) readItems(known []item) (end int) {
	const lookAhead = 16 // for an item that has changed, or that follows some which have gone
	l.items, end = make([]item, 0, len(known)+len(known)/16), 1
	for it := (item{}); ; {
		var likely item
		if len(known) > 0 {
			likely = known[0]
		}
		var same bool
		if it.Value, same = l.array.ItemAfter(it.Value, likely.Raw); it.Kind == jsontext.Missing {
			return end
		} else if it.id = likely.id; !same {
			it.id = it.Find(l.def.ID).Text()
		}
		for i := range min(len(known), lookAhead) {
			if known[i].id == it.id {
				known = known[i+1:]
				break
			}
		}
		l.items, end = append(l.items, it), it.At+len(it.Raw)-l.array.At
	}
}

// readEnvelope goes through the members once, since each pass reads the whole list.
func (l *List) readEnvelope(root jsontext.Value) {
	members := map[string]jsontext.Value{}
	if l.array = (jsontext.Value{}); root.Fields(func(name string, v jsontext.Value) { members[name] = v }) != nil {
		return
	}
	at := func(pointer string) jsontext.Value {
		step, _, _ := strings.Cut(pointer[1:], "/")
		return members[jsontext.PointerName(step)].Pointer(pointer[1+len(step):])
	}
	for _, name := range usualLists {
		if l.array.Kind != jsontext.Array {
			l.arrayAt = cmp.Or(l.def.List, "/"+name)
			l.array = at(l.arrayAt)
		}
	}
	for _, pointer := range usualTotals {
		if l.total.Kind != jsontext.Number {
			l.total = at(cmp.Or(l.def.Total, pointer))
		}
	}
	for _, pointer := range usualNexts {
		if next := at(pointer); next.Kind == jsontext.Null || next.Text() != "" {
			l.next, l.nextAt = next, pointer
			return
		}
	}
}

// EmptyList is a list with no records. It has the shape of another list of the collection, which may be nil.
func EmptyList(def *config.Collection, like *List) *List {
	headers, text := queue.Headers("content-type:application/json\n"), jsontext.Set(nil, def.List, []byte("[]"))
	if like != nil {
		headers, text = like.rebuilt([]byte("[]"), -max(like.totalCount(), 0))
		if headers = headers.Without("link"); like.nextAt != "" {
			text = jsontext.Set(text, like.nextAt, []byte("null"))
		}
	} else if def.List != "" && def.Total != "" {
		text = jsontext.Set(text, def.Total, []byte("0"))
	} else {
		headers = headers.With(totalHeader, "0")
	}
	l, _ := ParseList(def, headers, text)
	return l
}

func (l *List) Size() int { return len(l.text) }
func (l *List) Len() int  { return len(l.items) }

// Find gives a record of the list, or nil.
func (l *List) Find(id string) []byte {
	for i := range l.items {
		if l.items[i].id == id {
			return l.items[i].Raw
		}
	}
	return nil
}

// IDs lists the records that pass a test.
func (l *List) IDs(test func(record []byte) bool) (ids []string) {
	for _, it := range l.items {
		if test(it.Raw) {
			ids = append(ids, it.id)
		}
	}
	return ids
}

// totalCount is how many records all pages have, or -1 if the answer does not say.
func (l *List) totalCount() int64 {
	if l.total.Kind == jsontext.Number {
		return queue.Number(string(l.total.Raw))
	} else if header := l.headers.Get(totalHeader); header != "" {
		return queue.Number(header)
	}
	return -1
}

// rebuilt gives the answer with another array, and with its totals moved by delta. A negative total means that
// the server did not count, and stays as it is.
func (l *List) rebuilt(array []byte, delta int64) (queue.Headers, []byte) {
	headers, text := Changed(l.headers), array
	if len(l.array.Raw) < len(l.text) {
		text = jsontext.Splice(l.text, l.array.At, len(l.array.Raw), array)
	}
	moved := func(digits string) string { return queue.Digits(max(0, queue.Number(digits)+delta)) }
	if total := headers.Get(totalHeader); total != "" {
		headers = headers.With(totalHeader, moved(total))
	}
	if at := l.total.At; l.total.Kind == jsontext.Number && delta != 0 && l.totalCount() >= 0 {
		if at > l.array.At {
			at += len(array) - len(l.array.Raw)
		}
		text = jsontext.Splice(text, at, len(l.total.Raw), []byte(moved(string(l.total.Raw))))
	}
	return headers, text
}

// Changed drops the headers that are untrue of a body that has been changed.
func Changed(headers queue.Headers) queue.Headers {
	return headers.Without("etag").Without("last-modified").Without("content-length").Without("content-encoding")
}
