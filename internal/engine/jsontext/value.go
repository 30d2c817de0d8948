// Package jsontext reads and writes JSON without reflection. encoding/json would add 120 KB to the
// module, and could not say where in a body a value stands.
package jsontext

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/buger/jsonparser"
)

// Kind is a JSON type. The zero Kind is a value that is not there.
type Kind = jsonparser.ValueType

const (
	Missing = jsonparser.NotExist
	String  = jsonparser.String
	Number  = jsonparser.Number
	Bool    = jsonparser.Boolean
	Null    = jsonparser.Null
	Array   = jsonparser.Array
	Map     = jsonparser.Object
)

// A Value is a stretch of a JSON text.
type Value struct {
	Kind Kind
	Raw  []byte // as written, quotes included
	At   int    // where Raw starts in the text given to Parse
}

var errNotObject = errors.New("not a JSON object")

// Parse finds the value that text starts with, after any byte order mark.
func Parse(text []byte) Value {
	rest := bytes.TrimPrefix(text, []byte("\ufeff"))
	return Value{Raw: text}.next(len(text) - len(rest))
}

func (v Value) next(from int) Value {
	inner, kind, end, err := jsonparser.Get(v.Raw[from:])
	if err != nil {
		return Value{}
	}
	return v.part(inner, kind, from+end)
}

// part makes a Value of what jsonparser reports: strings without their quotes, and where they end.
func (v Value) part(inner []byte, kind Kind, end int) Value {
	start := end - len(inner)
	if kind == String {
		start -= 2
	}
	return Value{Kind: kind, Raw: v.Raw[start:end], At: v.At + start}
}

// Fields calls visit for each member of an object.
func (v Value) Fields(visit func(name string, v Value)) error {
	return v.fields(func(name []byte, v Value) { visit(string(name), v) })
}

func (v Value) fields(visit func(name []byte, v Value)) error {
	if v.Kind != Map {
		return errNotObject
	}
	return jsonparser.ObjectEach(v.Raw, func(name, inner []byte, kind Kind, end int) error {
		visit(name, v.part(inner, kind, end))
		return nil
	})
}

// Items lists the elements of an array.
func (v Value) Items() (items []Value) {
	for item, _ := v.ItemAfter(Value{}, nil); item.Kind != Missing; item, _ = v.ItemAfter(item, nil) {
		items = append(items, item)
	}
	return items
}

// ItemAfter is the next element of an array, or the first if previous is missing. The text of an object that is
// likely to be the one may be given, since comparing is quicker than parsing.
func (v Value) ItemAfter(previous Value, likely []byte) (item Value, isLikely bool) {
	if v.Kind != Array {
		return Value{}, false
	}
	from := 1
	if previous.Kind != Missing {
		from = previous.At - v.At + len(previous.Raw)
		comma := bytes.IndexByte(v.Raw[from:], ',')
		if comma < 0 {
			return Value{}, false
		}
		from += comma + 1
	}
	for from < len(v.Raw) && strings.IndexByte(space, v.Raw[from]) >= 0 {
		from++
	}
	if len(likely) > 0 && likely[0] == '{' && bytes.HasPrefix(v.Raw[from:], likely) {
		return v.part(likely, Map, from+len(likely)), true
	}
	return v.next(from), false
}

// Get is the member of that name.
func (v Value) Get(name string) (found Value) {
	if err := v.fields(func(other []byte, member Value) {
		if string(other) == name {
			found = member
		}
	}); err != nil {
		return Value{}
	}
	return found
}

// Pointer follows a JSON Pointer (RFC 6901).
func (v Value) Pointer(pointer string) Value {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if v.Kind != Array {
			v = v.Get(PointerName(step))
			continue
		}
		items := v.Items()
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(items) {
			return Value{}
		}
		v = items[i]
	}
	return v
}

// PointerName unescapes one step of a JSON Pointer.
func PointerName(step string) string {
	return strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
}

// Text is a string's content, or a number's digits. It is empty for anything else.
func (v Value) Text() string {
	switch v.Kind {
	case String:
		text, _ := jsonparser.ParseString(v.Raw[1 : len(v.Raw)-1])
		return text
	case Number:
		return string(v.Raw)
	}
	return ""
}

// IsAbsent reports whether the value is missing or null.
func (v Value) IsAbsent() bool { return v.Kind == Missing || v.Kind == Null }

// Float is a number's value.
func (v Value) Float() (n float64, ok bool) {
	if v.Kind != Number {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(v.Raw), 64)
	return n, err == nil
}
