package collection

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The usual names of the parameters that choose a page, in lower case and without punctuation.
var (
	pageNames   = []string{"page", "pagenumber"}
	offsetNames = []string{"offset", "start", "skip", "pageoffset"}
	cursorNames = []string{"cursor", "after", "before", "pagetoken", "startingafter", "pagecursor", "pageafter"}
	sizeNames   = []string{"limit", "perpage", "pagesize", "size", "pagelimit"}
	sortNames   = []string{"sort", "order", "ordering", "orderby", "sortby", "direction", "dir", "sortdir", "sortorder"}
	// These leave a list with the same records. The empty name is jQuery's "_", which defeats caches.
	shapeNames = []string{"embed", "expand", "include", "populate", "fields", "select", "format", "end", ""}
)

type parameter struct{ name, value string }

func parameters(url string) (all []parameter) {
	_, query, _ := strings.Cut(url, "?")
	for _, pair := range strings.FieldsFunc(strings.ReplaceAll(query, "+", " "), func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		all = append(all, parameter{queue.Unescape(name), queue.Unescape(value)})
	}
	return all
}

func (p parameter) isOneOf(names []string) bool {
	letters := strings.FieldsFunc(strings.ToLower(p.name), func(r rune) bool { return r < 'a' || r > 'z' })
	return slices.Contains(names, strings.TrimPrefix(strings.Join(letters, ""), "pagination"))
}

// arranges reports whether the parameter usually chooses a page, an order or a shape, and not which records there are.
func (p parameter) arranges() bool {
	return slices.ContainsFunc([][]string{pageNames, offsetNames, cursorNames, sizeNames, sortNames, shapeNames}, p.isOneOf)
}

// field is the member that the parameter may name: done, filter[done] or filters[done][$eq].
func (p parameter) field() string {
	outer, inner, nested := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(p.name, "[$eq]"), "[]"), "[")
	if !nested {
		return outer
	} else if outer == "filter" || outer == "filters" {
		return strings.TrimSuffix(inner, "]")
	}
	return p.name
}

// A Page says which part of a list an answer is.
type Page struct {
	// Series is the same for all pages of one list.
	Series string
	// Position is 0 or 1 for the first page, and more for later ones.
	Position int64
	Last     bool
}

// PageOf works out from the answer and its URL which page it is.
func (l *List) PageOf(url string) Page {
	p := Page{Series: queue.Path(url), Position: 1}
	var number, offset, size int64
	cursor := false
	for _, param := range parameters(url) {
		isCount := strings.Trim(param.value, "0123456789") == "" // a start may also be a date
		switch value := queue.Number(param.value); {
		case param.isOneOf(pageNames):
			number, p.Position = value, value
		case isCount && param.name == "_end":
		case isCount && param.isOneOf(offsetNames):
			offset, p.Position = value, 1+value
		case param.isOneOf(cursorNames):
			cursor = cursor || param.value != ""
		case param.isOneOf(sizeNames):
			size = value
			fallthrough
		default:
			p.Series += "&" + param.name + "=" + param.value
		}
	}
	count, total := int64(len(l.items)), l.totalCount()
	if cursor {
		p.Position = 2
	}
	switch first, links := p.Position <= 1, l.headers.Get("link"); {
	case l.next.Text() != "" || strings.Contains(links, `rel="next"`) || strings.Contains(links, "rel=next") || count == 0 && !first:
	case l.next.Kind == jsontext.Null || strings.Contains(links, `rel="prev"`):
		p.Last = true
	case total >= 0 && !cursor && (number <= 1 || size > 0):
		p.Last = max(offset, (number-1)*size)+count >= total
	case size > 0:
		p.Last = count < size
	default:
		p.Last = first
	}
	return p
}

// isWhole reports whether the page is the whole list.
func (p Page) isWhole() bool { return p.Position <= 1 && p.Last }

// isNewestFirst reports whether a new record belongs at the front.
func (l *List) isNewestFirst(url string) bool {
	sorted := false
	for _, p := range parameters(url) {
		if p.isOneOf(sortNames) {
			if sorted = true; strings.HasPrefix(p.value, "-") || strings.HasSuffix(strings.ToLower(p.value), "desc") {
				return true
			}
		}
	}
	descending := !sorted && len(l.items) > 1
	for i := 1; descending && i < len(l.items); i++ {
		descending = queue.Number(l.items[i].id) > 0 && queue.Number(l.items[i].id) < queue.Number(l.items[i-1].id)
	}
	return descending
}

// A filter is a query parameter that may name a field. A record passes if that field has one of the values.
type filter struct {
	name     string
	values   []string
	required bool // the list's records have the field, so one that lacks it does not pass
	doubtful bool // its name is also that of a page or an order
}

// filters leaves out a parameter that the server has plainly not filtered by, as in ?order=desc beside a field "order".
func (l *List) filters(url string) (all []filter) {
	for _, p := range parameters(url) {
		if i := slices.IndexFunc(all, func(f filter) bool { return f.name == p.field() }); i >= 0 {
			all[i].values = append(all[i].values, p.value)
		} else if p.value != "" {
			all = append(all, filter{name: p.field(), values: []string{p.value}, doubtful: p.arranges()})
		}
	}
	const sample = 20
	kept := all[:0]
	for _, f := range all {
		holds := true
		for _, it := range l.items[:min(len(l.items), sample)] {
			if field := it.Get(f.name); field.Kind != jsontext.Missing {
				f.required, holds = true, holds && f.passes(field)
			}
		}
		if holds && (f.required || !f.doubtful) {
			kept = append(kept, f)
		}
	}
	return kept
}

func (f filter) passes(field jsontext.Value) bool {
	switch field.Kind {
	case jsontext.Missing:
		return !f.required
	case jsontext.Array:
		return slices.ContainsFunc(field.Items(), f.passes)
	case jsontext.Map: // a related record that the server has expanded
		return slices.Contains(f.values, field.Get("id").Text())
	case jsontext.String:
		return slices.Contains(f.values, field.Text())
	}
	return slices.ContainsFunc(f.values, func(value string) bool { return asNumber(value) == asNumber(string(field.Raw)) })
}

// asNumber lets true, True and 1 match each other, since servers differ on how a query spells a boolean.
func asNumber(text string) string {
	switch text {
	case "true", "True":
		return "1"
	case "false", "False":
		return "0"
	}
	return text
}

// hasSearch reports whether a URL narrows its list by something other than the fields of a record.
func hasSearch(url string, record []byte) bool {
	return slices.ContainsFunc(parameters(url), func(p parameter) bool {
		return p.value != "" && !p.arranges() && jsontext.Root(record).Get(p.field()).Kind == jsontext.Missing
	})
}

// HangsOn reports whether a list can hold only records that came after the record that a change creates, because
// its URL names that record: /sites/<id>/visits, /visits?siteId=<id>, ?site=eq.<id> or ?filter=site="<id>".
func HangsOn(url string, create *Change) bool {
	if create.Kind != Create {
		return false
	}
	name := create.List[strings.LastIndexByte(create.List, '/')+1:]
	return queue.Under(queue.Path(url), create.List+"/"+queue.Escape(create.ID)) || slices.ContainsFunc(parameters(url), func(p parameter) bool {
		// A short id could be any number, so the parameter must also be named after the collection.
		const longID = 15
		value := strings.TrimPrefix(p.value, "eq.")
		if len(create.ID) >= longID {
			_, equals, _ := strings.Cut(value, "=")
			return !p.arranges() && (value == create.ID || strings.Trim(equals, ` "'()`) == create.ID)
		}
		return value == create.ID && !p.arranges() && (p.name == "id" && queue.Path(url) == create.List ||
			strings.HasPrefix(strings.ToLower(p.field()), strings.ToLower(name[:min(len(name), 3)])))
	})
}
