package syncer

import (
	"errors"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxCachedBytes  = 32 << 20
	maxCachedChunks = 4096
	readAhead       = 64      // bodies in one read
	readAheadBytes  = 4 << 20 // and their size
)

var errBodyLost = errors.New("its stored body is missing or damaged")

// The bodyCache holds, outside Go's memory, the chunks that are about to be sent.
type bodyCache struct {
	chunks map[string]*cachedChunk
	bytes  int64
}

type cachedChunk struct {
	chunk   queue.Bytes // nil while it is being read, or if it is lost
	read    bool
	waiting []func()
}

func (c *bodyCache) forget(key string) {
	if cached := c.chunks[key]; cached != nil && cached.chunk != nil {
		c.bytes -= cached.chunk.Size()
	}
	delete(c.chunks, key)
}

func (c *bodyCache) full() bool { return c.bytes > maxCachedBytes || len(c.chunks) > maxCachedChunks }

// keepBody saves reading back a body that is to go out at once. Bytes that are not in memory may be a
// user's file, which can change, so for those only the stored copy will do.
func (e *Engine) keepBody(b *newBody) {
	_, inMemory := b.last.(queue.Chunk)
	if c := &e.bodies; inMemory && !c.full() {
		c.chunks[queue.ChunkKey(b.id, b.next)] = &cachedChunk{chunk: b.last, read: true}
		c.bytes += b.last.Size()
	}
}

// fetchChunks starts one read for those of the chunks that are not yet cached.
func (e *Engine) fetchChunks(keys ...string) {
	c := &e.bodies
	if c.full() {
		clear(c.chunks)
		c.bytes = 0
	}
	var queries []queue.Query
	var entries []*cachedChunk
	for _, key := range keys {
		if c.chunks[key] == nil {
			c.chunks[key] = new(cachedChunk)
			queries, entries = append(queries, queue.One(queue.Bodies, key)), append(entries, c.chunks[key])
		}
	}
	if queries == nil {
		return
	}
	e.read(queries, func(rows [][]queue.Row) {
		for i, entry := range entries {
			if entry.read = true; len(rows[i]) > 0 && rows[i][0].Bytes != nil {
				entry.chunk = rows[i][0].Bytes
				if c.chunks[queries[i].From] == entry {
					c.bytes += entry.chunk.Size()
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

// fetchAhead reads the bodies of the next writes together, once the first of them is not at hand.
func (e *Engine) fetchAhead(next queue.List) {
	var keys []string
	size := int64(0)
	for _, w := range next[:min(len(next), readAhead)] {
		if w.BodySize == 0 || w.State > queue.Running {
			continue
		}
		key := queue.ChunkKey(w.BodyID, 0)
		if size += w.BodySize; size > readAheadBytes || keys == nil && e.bodies.chunks[key] != nil {
			break
		}
		keys = append(keys, key)
	}
	e.fetchChunks(keys...)
}

// loadRange gives part of a stored body, without its Edits.
func (e *Engine) loadRange(bodyID, size, from, to int64, done func(queue.Bytes, error)) {
	var parts []queue.Bytes
	var next func()
	next = func() {
		if from >= to {
			done(e.joined(parts), nil)
			return
		}
		start := from / queue.ChunkSize * queue.ChunkSize
		end := min(start+queue.ChunkSize, size)
		key := queue.ChunkKey(bodyID, start/queue.ChunkSize)
		e.withChunk(key, func(chunk queue.Bytes) {
			// Format 1 stored chunks as slices of one Blob, and WebKit reads each back as all of it.
			if chunk != nil && chunk.Size() == size && size > queue.ChunkSize {
				e.bodies.forget(key)
				parts, from = append(parts, chunk.Slice(from, to)), to
				next()
				return
			}
			if chunk == nil || chunk.Size() != end-start {
				e.bodies.forget(key)
				done(nil, errBodyLost)
				return
			}
			part := chunk.Slice(from-start, min(to, end)-start)
			if to-from > queue.ChunkSize { // joined bytes are the browser's to page out
				part = e.host.Join([]queue.Bytes{part})
			}
			if to >= end && size > queue.ChunkSize {
				e.bodies.forget(key)
			}
			parts, from = append(parts, part), end
			next()
		})
		if end < size && end < to+queue.ChunkSize {
			e.fetchChunks(queue.ChunkKey(bodyID, end/queue.ChunkSize))
		}
	}
	next()
}

func (e *Engine) withChunk(key string, use func(queue.Bytes)) {
	if e.bodies.chunks[key] == nil {
		e.fetchChunks(key)
	}
	if entry := e.bodies.chunks[key]; entry.read {
		use(entry.chunk)
	} else {
		entry.waiting = append(entry.waiting, func() { use(entry.chunk) })
	}
}

func (e *Engine) joined(parts []queue.Bytes) queue.Bytes {
	if len(parts) == 1 {
		return parts[0]
	}
	return e.host.Join(parts)
}

// loadStored gives a write's body as it was stored, or nil for none.
func (e *Engine) loadStored(w *queue.Write, done func(queue.Bytes, error)) {
	e.loadWhole(w.BodyID, w.BodySize, done)
}

// loadOriginal gives the body that a write was caught with, or last corrected to.
func (e *Engine) loadOriginal(w *queue.Write, done func(queue.Bytes, error)) {
	id, size := w.OriginalBody()
	e.loadWhole(id, size, done)
}

func (e *Engine) loadWhole(bodyID, size int64, done func(queue.Bytes, error)) {
	if bodyID == 0 {
		done(nil, nil)
	} else {
		e.loadRange(bodyID, size, 0, size, done)
	}
}

// loadBody gives a write's body as it is sent.
func (e *Engine) loadBody(w *queue.Write, done func(queue.Bytes, error)) {
	edits := append([]queue.Edit(nil), w.Details().Edits...)
	e.loadStored(w, func(stored queue.Bytes, err error) { done(e.edited(stored, edits), err) })
}

func (e *Engine) edited(stored queue.Bytes, edits []queue.Edit) queue.Bytes {
	if stored == nil || len(edits) == 0 {
		return stored
	}
	var parts []queue.Bytes
	from := int64(0)
	for _, edit := range edits {
		parts = append(parts, stored.Slice(from, edit.At), e.host.Text(edit.Text))
		from = edit.At + edit.Len
	}
	return e.host.Join(append(parts, stored.Slice(from, stored.Size())))
}

// contents copies bytes into Go's memory. Its callers bound their size.
func contents(bytes queue.Bytes, done func([]byte, error)) {
	if bytes == nil {
		done(nil, nil)
		return
	}
	bytes.Load(func(chunk queue.Chunk, err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(firstBytes(chunk, chunk.Size()), nil)
		}
	})
}

func firstBytes(chunk queue.Chunk, most int64) []byte {
	if chunk == nil {
		return nil
	}
	p := make([]byte, min(chunk.Size(), most))
	chunk.CopyTo(p, 0)
	return p
}

func (e *Engine) dropBody(w *queue.Write) {
	if w.BodyID != 0 {
		e.bodies.forget(queue.ChunkKey(w.BodyID, 0))
		e.journal.add(queue.DeleteBodies(w.BodyID, w.BodyID))
	}
}
