package queue

import (
	"errors"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// Headers are lines of "name:value\n" with lower-case names. One string is small, can be shared by
// many writes, and crosses to JavaScript in one piece.
type Headers string

// Each calls visit for each header.
func (h Headers) Each(visit func(name, value string)) {
	for rest := string(h); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		name, value, _ := strings.Cut(line, ":")
		visit(name, value)
	}
}

// Get is the value of a header, or empty.
func (h Headers) Get(name string) string {
	start, end := h.line(name)
	if start == end {
		return ""
	}
	return strings.TrimSuffix(string(h[start+len(name)+1:end]), "\n")
}

// line finds a header, with its line break. It is empty if there is none.
func (h Headers) line(name string) (start, end int) {
	for ; end < len(h); start = end {
		if end = start + strings.IndexByte(string(h[start:]), '\n') + 1; end == start {
			end = len(h)
		}
		if colon := start + len(name); colon < end && h[colon] == ':' && string(h[start:colon]) == name {
			return start, end
		}
	}
	return 0, 0
}

// Without drops a header.
func (h Headers) Without(name string) Headers {
	start, end := h.line(name)
	return h[:start] + h[end:]
}

// With sets a header.
func (h Headers) With(name, value string) Headers {
	return h.Without(name) + Headers(name+":"+value+"\n")
}

// Overlaid sets each header of top.
func (h Headers) Overlaid(top Headers) Headers {
	top.Each(func(name, value string) { h = h.With(name, value) })
	return h
}

// Changed applies a JSON object that an app wrote, in which null drops a header. It refuses what
// fetch would, since such a write could never be sent.
func (h Headers) Changed(object string) (Headers, error) {
	if object == "" || object == "null" {
		return h, nil
	}
	var problem error
	err := jsontext.Parse([]byte(object)).Fields(func(name string, v jsontext.Value) {
		name = strings.ToLower(strings.TrimSpace(name))
		value := strings.TrimSpace(v.Text())
		switch {
		case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") != "":
			problem = errors.New("headers has a name that HTTP does not allow: " + jsontext.Quote(name))
		case v.Kind == jsontext.Null:
			h = h.Without(name)
		case v.Kind != jsontext.String && v.Kind != jsontext.Number:
			problem = errors.New("headers." + name + " must be a string")
		case !FitsHeader(value):
			problem = errors.New("headers." + name + " has a line break or a character beyond Latin-1; encode it")
		default:
			h = h.With(name, value)
		}
	})
	if err != nil {
		return h, errors.New("headers must be an object of strings")
	}
	return h, problem
}

// FitsHeader reports whether fetch takes the text as a header's value.
func FitsHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r > 0xff || r == 0 || r == '\n' || r == '\r' })
}

// JSON writes the headers as an object.
func (h Headers) JSON() string {
	var o jsontext.Object
	h.Each(func(name, value string) { o.Str(name, value) })
	return o.JSON()
}
