package body

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxBytes    = 1 << 30
	maxMentions = 100_000
	stagingNote = "staging/"
)

// window is all of a body that is ever in Go's memory while it is stored.
var window [64 << 10]byte

// A Draft is a body on its way to the disk. Its chunks are staged ahead of the record that will own them, under
// a note, so that the next worker can clear away what a crash has cut off.
type Draft struct {
	store   *Store
	id      int64       // 0 for no body
	bytes   queue.Bytes // nil for no body
	scanner *queue.Scanner
	found   inspect.Findings

	next   int64       // the index of the chunk to read
	last   queue.Bytes // read, and to be stored with the record
	staged bool
}

// NewDraft takes the number to store the body under. Inspect must be called next.
func (s *Store) NewDraft(id int64, bytes queue.Bytes, contentType string) *Draft {
	if bytes == nil {
		return &Draft{store: s}
	}
	return &Draft{store: s, id: id, bytes: bytes, scanner: queue.NewScanner(contentType)}
}

// ClearStaged deletes the chunks that the last worker staged and gave to no write.
func (s *Store) ClearStaged(notes *journal.Notes) {
	notes.Each(stagingNote, func(id, _ string) error {
		s.deleteStaged(queue.Number(id))
		return nil
	})
}

func (s *Store) deleteStaged(id int64) {
	s.journal.Free(queue.DeleteBodies(id, id))
	s.journal.FreeNote(stagingNote + queue.Key(id))
}

// StageAll stages every chunk, for a write that is stored already.
func (d *Draft) StageAll(done func(*protocol.Refusal)) { d.stage(true, done) }

// StageAllButLast leaves the last chunk for FinalOps, so that a small body costs no commit of its own.
func (d *Draft) StageAllButLast(done func(*protocol.Refusal)) { d.stage(false, done) }

func (d *Draft) stage(all bool, done func(*protocol.Refusal)) {
	from := d.next * queue.ChunkSize
	if d.bytes == nil || from >= d.bytes.Size() {
		done(nil)
		return
	}
	to := min(from+queue.ChunkSize, d.bytes.Size())
	chunk := d.bytes.Slice(from, to)
	if to == d.bytes.Size() && !all {
		d.last = chunk
		done(nil)
		return
	}
	d.staged = true
	ops := []queue.Op{queue.Put(queue.Notes, stagingNote+queue.Key(d.id), "{}"), d.put(chunk)}
	d.store.journal.Insert(func() []queue.Op { return ops }, func(err error) {
		if d.next++; err != nil {
			d.Abandon()
			done(protocol.StorageFailed(err))
		} else {
			d.stage(all, done)
		}
	})
}

// Inspect reads the whole body for temporary ids and secrets, before any of it is stored. A file is not read,
// since the browser can then move it without the worker's help. It takes the name of a record's id.
func (d *Draft) Inspect(idName string, done func(inspect.Reason, *protocol.Refusal)) {
	switch {
	case d.bytes != nil && d.bytes.Size() > maxBytes:
		done("", protocol.TooLarge("Its body is "+queue.Digits(d.bytes.Size())+" bytes, and the limit is 1 GiB."))
	case d.scanner == nil:
		done("", nil)
	default:
		inspector := inspect.NewBody(idName)
		d.scanner.Observer = inspector
		d.scanFrom(0, func(problem *protocol.Refusal) {
			d.found = inspector.Close()
			done(d.found.Reason, problem)
		})
	}
}

func (d *Draft) scanFrom(from int64, done func(*protocol.Refusal)) {
	size := d.bytes.Size()
	to := min(from+queue.ChunkSize, size)
	d.bytes.Slice(from, to).Load(func(chunk queue.Chunk, err error) {
		switch {
		case err != nil:
			done(protocol.UnreadableBody(err))
		case !d.scan(chunk, to == size):
			done(protocol.TooLarge("Its body holds more than 100,000 UUIDs. Split it, or send it as a file."))
		case to < size:
			d.scanFrom(to, done)
		default:
			done(nil)
		}
	})
}

func (d *Draft) scan(chunk queue.Chunk, last bool) (ok bool) {
	for at := int64(0); at < chunk.Size(); {
		piece := window[:chunk.CopyTo(window[:], at)]
		at += int64(len(piece))
		d.scanner.Write(piece)
		if last && at == chunk.Size() {
			d.scanner.Close()
		}
		if len(d.scanner.Found) > maxMentions {
			return false
		}
	}
	return true
}

func (d *Draft) put(chunk queue.Bytes) queue.Op {
	return queue.Op{Table: queue.Bodies, Row: queue.Row{Key: queue.ChunkKey(d.id, d.next), Bytes: chunk}}
}

// Mentions are the UUIDs in the body that stand where a temporary id may.
func (d *Draft) Mentions() []queue.Mention {
	if d.scanner == nil {
		return nil
	}
	return d.scanner.Found
}

// FinalOps go into the commit that stores the record of the body's write.
func (d *Draft) FinalOps() (ops []queue.Op) {
	if d.last != nil {
		ops = append(ops, d.put(d.last))
	}
	if d.staged {
		ops = append(ops, queue.DeleteOne(queue.Notes, stagingNote+queue.Key(d.id)))
	}
	return ops
}

// AttachTo makes it the body of a write whose Mentions are those of its URL alone.
func (d *Draft) AttachTo(w *queue.Write) {
	if w.BodyID, w.BodySize = d.id, 0; d.bytes != nil {
		w.BodySize = d.bytes.Size()
	}
	if w.JSON, w.ClientID = d.found.JSON, ""; w.Method == "POST" && d.found.ClientID != "0" { // many apps give a new record that id
		w.ClientID = d.found.ClientID
	}
	w.SetsMembers = w.Method == "PATCH" && d.found.SetsMembers
	w.Mentions = append(w.Mentions, d.Mentions()...)
	w.KeepMentions(func(id queue.ID) bool {
		w.OwnID = w.OwnID || id == w.ID
		return id != w.ID
	})
}

// Cache saves reading back a body that is about to go out. Bytes that are not in memory may be a user's
// file, which can change, so for those only the stored copy will do.
func (d *Draft) Cache() {
	if _, inMemory := d.last.(queue.Chunk); inMemory && !d.store.cacheFull() {
		d.store.cache[queue.ChunkKey(d.id, d.next)] = &cachedChunk{chunk: d.last, read: true}
		d.store.cachedBytes, d.last = d.store.cachedBytes+d.last.Size(), nil
	}
}

// Abandon deletes what has been staged. The draft may be nil.
func (d *Draft) Abandon() {
	if d != nil && d.staged {
		d.store.deleteStaged(d.id)
	}
}
