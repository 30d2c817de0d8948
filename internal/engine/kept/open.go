package kept

import (
	"bytes"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxParsedBytes bounds the answers that are held in Go's memory.
const maxParsedBytes = 16 << 20

// Parsed is a kept answer, taken apart: a list, or else a record and the text that it is in.
type Parsed struct {
	List   *collection.List
	Record jsontext.Value
	Text   []byte
}

type cache struct {
	entries []*Entry // oldest first
	bytes   int64
}

// Open calls done at once if it can. It gives nil for an answer that is damaged, misshapen, or no longer kept.
func (s *Store) Open(e *Entry, def *config.Collection, done func(*Parsed)) {
	switch {
	case e.parsed != nil:
		done(e.parsed)
	case e.body != nil && isUnchanged(e):
		done(s.parse(e, def, nil, true))
	case e.body != nil:
		queue.Contents(e.body, func(text []byte, _ error) { done(s.parse(e, def, text, false)) })
	case !s.holds(e):
		done(nil)
	default:
		s.needs.Journal.Read([]queue.Query{queue.One(queue.Kept, bodyPrefix+e.name())}, func(rows [][]queue.Row) {
			if !s.holds(e) {
				done(nil)
			} else if len(rows[0]) == 0 || rows[0][0].Bytes == nil || rows[0][0].Bytes.Size() != e.size {
				s.remove(e)
				done(nil)
			} else {
				queue.Contents(rows[0][0].Bytes, func(text []byte, _ error) { done(s.parse(e, def, text, false)) })
			}
		})
	}
}

var window [64 << 10]byte

// isUnchanged reports whether a new list is the one before it again. Most are, and copying, parsing and storing a
// long one take longer than fetching it.
func isUnchanged(e *Entry) bool {
	chunk, inMemory := e.body.(queue.Chunk)
	if !inMemory || e.ID != "" || e.replaces == nil || e.replaces.parsed == nil || e.replaces.size != e.size {
		return false
	}
	for at, old := 0, e.replaces.parsed.Text; at < len(old); at += len(window) {
		if n := chunk.CopyTo(window[:], int64(at)); !bytes.Equal(window[:n], old[at:at+n]) {
			return false
		}
	}
	return true
}

// parse takes no text for a list that is unchanged.
func (s *Store) parse(e *Entry, def *config.Collection, text []byte, unchanged bool) *Parsed {
	p, old := &Parsed{Text: text}, e.replaces
	var err error
	if unchanged {
		p.Text, p.List, e.bodyStored = old.parsed.Text, old.parsed.List.WithHeaders(e.Headers), old.saved || old.bodyStored
	} else if e.ID == "" {
		var before *collection.List
		if old != nil && old.parsed != nil {
			before = old.parsed.List
		}
		p.List, err = collection.ParseListAfter(before, def, e.Headers, text)
	} else {
		p.Record, e.Wrapper, err = collection.Unwrap(def, text)
	}
	isNew := e.examine != nil
	if e.examine, e.replaces = nil, nil; err != nil {
		s.needs.Misshapen(e.url, err)
		s.remove(e)
		return nil
	}
	if isNew && p.List != nil {
		if e.Page, e.PageSince = p.List.PageOf(e.url), s.needs.Journal.LastSeq(); old != nil && old.Page.Last {
			e.PageSince = old.PageSince
		}
	}
	s.remember(e, p)
	return p
}

// remember holds the latest answers in memory. The very last is held whatever its size.
func (s *Store) remember(e *Entry, p *Parsed) {
	c := &s.cache
	c.entries = slices.DeleteFunc(c.entries, func(other *Entry) bool {
		drop := !s.holds(other) || c.bytes+e.size > maxParsedBytes
		if drop {
			other.parsed, c.bytes = nil, c.bytes-other.size
		}
		return drop
	})
	e.parsed, c.entries, c.bytes = p, append(c.entries, e), c.bytes+e.size
}
