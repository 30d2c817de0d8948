package jsontext

import (
	"bytes"
	"slices"
	"strings"

	"github.com/buger/jsonparser"
)

// Root is Parse for a text that should be one object or array. It does not read through the text to find its end.
func Root(text []byte) Value {
	rest := bytes.TrimLeft(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n")
	raw := bytes.TrimRight(rest, " \t\r\n")
	v := Value{Raw: raw, At: len(text) - len(rest)}
	switch n := len(raw); {
	case n >= 2 && raw[0] == '{' && raw[n-1] == '}':
		v.Kind = Map
	case n >= 2 && raw[0] == '[' && raw[n-1] == ']':
		v.Kind = Array
	default:
		return Value{}
	}
	return v
}

// Find is Pointer for a value that is likely to come early, such as a record's id. It stops at the first match.
func (v Value) Find(pointer string) Value {
	if v.Kind != Map || strings.LastIndexByte(pointer, '/') != 0 || strings.ContainsAny(pointer, "~[") {
		return v.Pointer(pointer)
	}
	inner, kind, end, err := jsonparser.Get(v.Raw, pointer[1:])
	if err != nil {
		return Value{}
	}
	return v.part(inner, kind, end)
}

// Splice gives a copy of the text with a span replaced.
func Splice(text []byte, at, length int, with []byte) []byte {
	out := make([]byte, 0, len(text)-length+len(with))
	return append(append(append(out, text[:at]...), with...), text[at+length:]...)
}

// SetMember gives a copy of an object with one member set. No other byte changes. A new member goes last.
func SetMember(object []byte, name string, value []byte) []byte {
	root := Root(object)
	if old := root.Get(name); old.Kind != Missing {
		return Splice(object, old.At, len(old.Raw), value)
	} else if root.Kind != Map {
		return SetMember([]byte("{}"), name, value)
	}
	inside := bytes.TrimRight(root.Raw[:len(root.Raw)-1], " \t\r\n")
	member := append(append(appendQuoted(nil, name), ':'), value...)
	if len(inside) > 1 {
		member = append([]byte{','}, member...)
	}
	return Splice(object, root.At+len(inside), 0, member)
}

// Set is SetMember for a JSON Pointer. It makes the objects that are missing on the way.
func Set(object []byte, pointer string, value []byte) []byte {
	if pointer == "" {
		return value
	}
	step, rest, nested := strings.Cut(pointer[1:], "/")
	if nested {
		value = Set(Root(object).Get(PointerName(step)).Raw, "/"+rest, value)
	}
	return SetMember(object, PointerName(step), value)
}

// Without gives a copy of an object that lacks a member.
func Without(object []byte, name string) []byte {
	root := Root(object)
	previousEnd, out := root.At+1, object
	_ = root.Fields(func(other string, v Value) {
		end := v.At + len(v.Raw)
		if other == name {
			if previousEnd == root.At+1 { // the first member takes the comma after it along
				end += max(bytes.IndexByte(object[end:], ',')+1, 0)
			}
			out = Splice(object, previousEnd, end-previousEnd, nil)
		}
		previousEnd = end
	})
	return out
}

// Equal reports whether two values mean the same, whatever their spacing and the order of their members.
func Equal(a, b Value) bool {
	switch {
	case a.Kind != b.Kind:
		return false
	case a.Kind == Array:
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	case a.Kind == Map:
		equal, count := true, 0
		_ = a.Fields(func(name string, v Value) { equal, count = equal && Equal(v, b.Get(name)), count+1 })
		_ = b.Fields(func(string, Value) { count-- })
		return equal && count == 0
	case a.Kind == Number:
		return bytes.Equal(withoutZeros(a.Raw), withoutZeros(b.Raw))
	}
	return bytes.Equal(a.Raw, b.Raw) || a.Text() != "" && a.Text() == b.Text()
}

// withoutZeros makes 1.50 into 1.5 and 2.0 into 2, as a page does with a number that it sends back.
func withoutZeros(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 || bytes.ContainsAny(number, "eE") {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}
