package journal

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Spans are a set of positions. Consecutive ones take the room of one.
type Spans []span

type span struct{ from, to int64 }

func (s *Spans) Bind(f *jsontext.Form, name string) {
	jsontext.Objects(f, name, (*[]span)(s), func(s *span, f *jsontext.Form) {
		f.Int("from", &s.from)
		f.Int("to", &s.to)
	})
}

// With adds the positions of the writes.
func (s Spans) With(writes queue.List) Spans {
	for _, w := range writes {
		if last := len(s) - 1; last >= 0 && s[last].to+1 == w.Seq {
			s[last].to++
		} else {
			s = append(s, span{w.Seq, w.Seq})
		}
	}
	return s
}

func (s Spans) Contains(seq int64) bool {
	for _, span := range s {
		if span.from <= seq && seq <= span.to {
			return true
		}
	}
	return false
}

// Queries ask for the records at these positions.
func (s Spans) Queries() (queries []queue.Query) {
	for _, span := range s {
		queries = append(queries, queue.Query{Table: queue.Writes, From: queue.Key(span.from), Through: queue.Key(span.to)})
	}
	return queries
}
