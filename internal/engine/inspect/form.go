package inspect

import (
	"cmp"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A formReader finds a secret field that has a value, in a urlencoded form. A value may be JSON with such a field.
type formReader struct {
	name    []byte
	inValue bool
	kind    textKind // of the value
	escape  []byte   // a percent sign, and what has followed it
	json    jsonReader
	reason  Reason
}

func (f *formReader) write(piece []byte) {
	for _, c := range piece {
		switch {
		case c == '&':
			*f = formReader{name: f.name[:0], reason: f.close()}
		case f.inValue:
			f.readValue(c)
		case c == '=':
			f.inValue, f.kind = true, plainOrJSON
		case len(f.name) < maxName:
			f.name = append(f.name, c)
		}
	}
}

func (f *formReader) readValue(c byte) {
	if len(f.name) > 0 {
		if name := queue.Unescape(string(f.name)); isSecretName(name) {
			f.reason = secretField(name)
		}
		f.name = f.name[:0]
	}
	switch {
	case f.kind == ignored:
		return
	case c == '%' || len(f.escape) > 0:
		if f.escape = append(f.escape, c); len(f.escape) < len("%00") {
			return
		}
		c, f.escape = queue.Unescape(string(f.escape))[0], f.escape[:0]
	case c == '+':
		c = ' '
	}
	if f.kind = f.kind.sniffed([]byte{c}); f.kind == jsonText {
		f.json.write([]byte{c})
	}
}

func (f *formReader) close() Reason { return cmp.Or(f.reason, f.json.secret) }
