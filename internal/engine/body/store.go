// Package body stores the bodies of writes and reads them back. It owns the rows of queue.Bodies, the cache of
// those that are about to be sent, and comparing one body with another. A body never changes once it is stored:
// a server's id goes in as an edit when it is read. Its bytes stay outside Go's memory, but for a small window.
package body

import (
	"errors"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxCachedBytes  = 32 << 20
	maxCachedChunks = 4096
	readAhead       = 64      // bodies in one read
	readAheadBytes  = 4 << 20 // and their size
)

var errLost = errors.New("its stored body is missing or damaged")

// A Maker makes bytes outside Go's memory.
type Maker interface {
	Text(text string) queue.Chunk
	Join(parts []queue.Bytes) queue.Bytes
}

type Store struct {
	journal     *journal.Journal
	maker       Maker
	cache       map[string]*cachedChunk
	cachedBytes int64

	replaced []replacedBody // in the order of their deletion
}

// A replacedBody is one whose deletion has yet to be stored. At a full quota its write may leave first, and a crash
// would then leave the body behind for ever.
type replacedBody struct {
	write *queue.Write
	id    int64
}

type cachedChunk struct {
	chunk   queue.Bytes // nil while it is being read, or if it is lost
	read    bool
	waiting []func()
}

func NewStore(j *journal.Journal, maker Maker) *Store {
	return &Store{journal: j, maker: maker, cache: map[string]*cachedChunk{}}
}

func (s *Store) evict(key string) {
	if cached := s.cache[key]; cached != nil && cached.chunk != nil {
		s.cachedBytes -= cached.chunk.Size()
	}
	delete(s.cache, key)
}

func (s *Store) cacheFull() bool {
	return s.cachedBytes > maxCachedBytes || len(s.cache) > maxCachedChunks
}

// fetch starts one read for those of the chunks that are not yet cached.
func (s *Store) fetch(keys ...string) {
	if s.cacheFull() {
		clear(s.cache)
		s.cachedBytes = 0
	}
	var queries []queue.Query
	var entries []*cachedChunk
	for _, key := range keys {
		if s.cache[key] == nil {
			s.cache[key] = new(cachedChunk)
			queries, entries = append(queries, queue.One(queue.Bodies, key)), append(entries, s.cache[key])
		}
	}
	if queries == nil {
		return
	}
	s.journal.Read(queries, func(rows [][]queue.Row) {
		for i, entry := range entries {
			if entry.read = true; len(rows[i]) > 0 && rows[i][0].Bytes != nil {
				entry.chunk = rows[i][0].Bytes
				if s.cache[queries[i].From] == entry {
					s.cachedBytes += entry.chunk.Size()
				}
			}
		}
		for _, entry := range entries {
			for _, run := range entry.waiting {
				run()
			}
		}
	})
}

// Prefetch reads the bodies of the next writes together, unless the first of them is cached.
func (s *Store) Prefetch(next queue.List) {
	var keys []string
	size := int64(0)
	for _, w := range next[:min(len(next), readAhead)] {
		if w.BodySize == 0 || w.State > queue.Running && (!w.State.Stuck() || !next[0].State.Stuck()) {
			continue
		}
		key := queue.ChunkKey(w.BodyID, 0)
		if size += w.BodySize; size > readAheadBytes || keys == nil && s.cache[key] != nil {
			break
		}
		keys = append(keys, key)
	}
	s.fetch(keys...)
}

func (s *Store) withChunk(key string, use func(queue.Bytes)) {
	if s.cache[key] == nil {
		s.fetch(key)
	}
	if entry := s.cache[key]; entry.read {
		use(entry.chunk)
	} else {
		entry.waiting = append(entry.waiting, func() { use(entry.chunk) })
	}
}

// LoadRange gives part of a write's stored body, without its edits.
func (s *Store) LoadRange(w *queue.Write, from, to int64, done func(queue.Bytes, error)) {
	s.load(w.BodyID, w.BodySize, from, to, nil, done)
}

// load adds the rest of a range to the parts that have been read. It checks the length of each chunk.
func (s *Store) load(id, size, from, to int64, parts []queue.Bytes, done func(queue.Bytes, error)) {
	if id == 0 {
		done(nil, nil)
		return
	} else if from >= to && len(parts) == 1 {
		done(parts[0], nil)
		return
	} else if from >= to {
		done(s.maker.Join(parts), nil)
		return
	}
	start := from / queue.ChunkSize * queue.ChunkSize
	end := min(start+queue.ChunkSize, size)
	key := queue.ChunkKey(id, start/queue.ChunkSize)
	s.withChunk(key, func(chunk queue.Bytes) {
		switch {
		case chunk != nil && chunk.Size() == end-start:
			part := chunk.Slice(from-start, min(to, end)-start)
			if to-from > queue.ChunkSize { // joined bytes are the browser's to page out
				part = s.maker.Join([]queue.Bytes{part})
			}
			if to >= end && size > queue.ChunkSize {
				s.evict(key)
			}
			s.load(id, size, end, to, append(parts, part), done)
		case chunk != nil && chunk.Size() == size:
			// Format 1 stored chunks as slices of one Blob, and WebKit reads each back as all of it.
			s.evict(key)
			s.load(id, size, to, to, append(parts, chunk.Slice(from, to)), done)
		default:
			s.evict(key)
			done(nil, errLost)
		}
	})
	if end < size && end < to+queue.ChunkSize {
		s.fetch(queue.ChunkKey(id, end/queue.ChunkSize))
	}
}

// LoadStored gives a write's body without its edits, or nil for none.
func (s *Store) LoadStored(w *queue.Write, done func(queue.Bytes, error)) {
	s.LoadRange(w, 0, w.BodySize, done)
}

// LoadOriginal gives the body that a write was caught with, or last corrected to.
func (s *Store) LoadOriginal(w *queue.Write, done func(queue.Bytes, error)) {
	id, size := w.OriginalBody()
	s.load(id, size, 0, size, nil, done)
}

// Load gives a write's body as it is sent.
func (s *Store) Load(w *queue.Write, done func(queue.Bytes, error)) {
	edits := slices.Clone(w.Details().Edits)
	s.LoadStored(w, func(stored queue.Bytes, err error) { done(s.Edited(stored, edits), err) })
}

// LoadText copies a write's body into Go's memory, so the caller must bound its size. It gives nil for one
// that cannot be read.
func (s *Store) LoadText(w *queue.Write, done func([]byte)) {
	s.Load(w, func(body queue.Bytes, _ error) {
		queue.Contents(body, func(text []byte, _ error) { done(text) })
	})
}

// LoadForApp gives the bodies of listed writes. One that has left meanwhile has none.
func (s *Store) LoadForApp(writes queue.List, done func([]host.Body)) {
	bodies := make([]host.Body, len(writes))
	loaded := loop.Countdown(len(writes), func() { done(bodies) })
	for i, w := range writes {
		s.Prefetch(writes[i:])
		contentType := w.Headers.Get("content-type")
		s.Load(w, func(bytes queue.Bytes, _ error) {
			bodies[i] = host.Body{Bytes: bytes, Type: contentType, AsText: queue.IsText(contentType)}
			loaded()
		})
	}
}

// Edited applies edits to a stored body.
func (s *Store) Edited(stored queue.Bytes, edits []queue.Edit) queue.Bytes {
	if stored == nil || len(edits) == 0 {
		return stored
	}
	var parts []queue.Bytes
	from := int64(0)
	for _, edit := range edits {
		parts = append(parts, stored.Slice(from, edit.At), s.maker.Text(edit.Text))
		from = edit.At + edit.Len
	}
	return s.maker.Join(append(parts, stored.Slice(from, stored.Size())))
}

// Delete is for a body that its write no longer needs, though the write stays.
func (s *Store) Delete(w *queue.Write) {
	if w.BodyID != 0 {
		s.evict(queue.ChunkKey(w.BodyID, 0))
		s.journal.Add(queue.DeleteBodies(w.BodyID, w.BodyID))
		s.replaced = append(s.replaced, replacedBody{w, w.BodyID})
		s.journal.AfterStored(func() { s.replaced = s.replaced[1:] })
	}
}

// Remove is for a write that has left. The journal deletes the body under its position together with its record.
func (s *Store) Remove(w *queue.Write) {
	s.evict(queue.ChunkKey(w.BodyID, 0))
	if w.BodyID != 0 && w.BodyID != w.Seq {
		s.journal.Free(queue.DeleteBodies(w.BodyID, w.BodyID))
	}
	for _, old := range s.replaced {
		if old.write == w && old.id != w.Seq {
			s.journal.Free(queue.DeleteBodies(old.id, old.id))
		}
	}
}
