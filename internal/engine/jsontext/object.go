package jsontext

import (
	"strconv"
	"strings"
)

// An Object is a JSON object being written. The zero Object is empty.
type Object struct {
	text []byte
	open bool // a member may follow with no comma
}

// Typed starts a message or an event.
func Typed(name string) *Object { return new(Object).Str("type", name) }

func (o *Object) name(name string) []byte {
	if o.text == nil {
		o.text = append(make([]byte, 0, 384), '{')
	} else if !o.open {
		o.text = append(o.text, ',')
	}
	o.open = false
	return append(appendQuoted(o.text, name), ':')
}

// nest writes an object where a value is due.
func (o *Object) nest(members func()) {
	o.text, o.open = append(o.text, '{'), true
	members()
	o.text, o.open = append(o.text, '}'), false
}

// Raw adds a value that is JSON already. Empty text stands for null.
func (o *Object) Raw(name, json string) *Object {
	if json == "" {
		json = "null"
	}
	o.text = append(o.name(name), json...)
	return o
}

func (o *Object) Str(name, value string) *Object {
	o.text = appendQuoted(o.name(name), value)
	return o
}

func (o *Object) Int(name string, value int64) *Object {
	o.text = strconv.AppendInt(o.name(name), value, 10)
	return o
}

func (o *Object) Bool(name string, value bool) *Object {
	return o.Raw(name, strconv.FormatBool(value))
}

// StrOrNull adds null for the empty string.
func (o *Object) StrOrNull(name, value string) *Object {
	if value == "" {
		return o.Raw(name, "")
	}
	return o.Str(name, value)
}

// IntOrNull adds null for zero.
func (o *Object) IntOrNull(name string, value int64) *Object {
	if value == 0 {
		return o.Raw(name, "")
	}
	return o.Int(name, value)
}

// OptStr adds nothing for the empty string.
func (o *Object) OptStr(name, value string) *Object {
	if value == "" {
		return o
	}
	return o.Str(name, value)
}

// OptRaw adds nothing for empty text.
func (o *Object) OptRaw(name, json string) *Object {
	if json == "" {
		return o
	}
	return o.Raw(name, json)
}

// OptInt adds nothing for zero.
func (o *Object) OptInt(name string, value int64) *Object {
	if value == 0 {
		return o
	}
	return o.Int(name, value)
}

// JSON is the object so far.
func (o *Object) JSON() string {
	if o.text == nil {
		return "{}"
	}
	return string(append(o.text, '}'))
}

// List joins JSON values into an array.
func List(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// Quote writes text as a JSON string.
func Quote(text string) string { return string(appendQuoted(nil, text)) }

func appendQuoted(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	plain := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, text[plain:i]...)
		plain = i + 1
		switch {
		case c == '\n':
			out = append(out, '\\', 'n')
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			out = append(out, '\\', c)
		}
	}
	return append(append(out, text[plain:]...), '"')
}
