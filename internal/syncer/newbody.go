package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const maxMentions = 100_000

// window is all of a body that is ever in Go's memory while it is stored.
var window [64 << 10]byte

// A newBody is on its way to the disk. All but its last chunk go ahead of the record that will own
// them, under a staging note, so that the next worker can clear away what a kill has cut off.
type newBody struct {
	id      int64 // 0 for no body
	bytes   queue.Bytes
	scanner *queue.Scanner

	next   int64       // the index of the chunk to read
	last   queue.Bytes // read, and to be stored with the record
	staged bool
}

func (e *Engine) newBody(w *queue.Write, contentType string, bytes queue.Bytes, id int64) *newBody {
	b := new(newBody)
	if bytes == nil {
		return b
	}
	b.id, b.bytes = id, bytes
	if route := e.route(w); route == nil || !route.uploads(w) {
		b.scanner = queue.NewScanner(contentType)
	}
	return b
}

// readBody scans the body and stages its chunks: all of them, or all but the last.
func (e *Engine) readBody(b *newBody, all bool, done func(*refusal)) {
	from := b.next * queue.ChunkSize
	if b.bytes == nil || from >= b.bytes.Size() {
		done(nil)
		return
	}
	fail := func(problem *refusal) {
		e.abandon(b)
		done(problem)
	}
	if b.bytes.Size() > maxBodyBytes {
		fail(&refusal{"too-large", "Its body is " + itoa(b.bytes.Size()) + " bytes, and the limit is 1 GiB."})
		return
	}
	to := min(from+queue.ChunkSize, b.bytes.Size())
	b.examine(b.bytes.Slice(from, to), to == b.bytes.Size(), func(chunk queue.Bytes, problem *refusal) {
		if problem != nil {
			fail(problem)
			return
		}
		if to == b.bytes.Size() && !all {
			b.last = chunk
			done(nil)
			return
		}
		b.staged = true
		ops := []queue.Op{queue.Put(queue.Notes, stagingNote+queue.Key(b.id), "{}"), b.put(chunk)}
		e.journal.offer(func() []queue.Op { return ops }, func(err error) {
			if b.next++; err != nil {
				fail(storageFailed(err))
			} else {
				e.readBody(b, all, done)
			}
		})
	})
}

// examine gives a chunk back in the form to store it in. A large piece of a file is left as it is, and
// not even read unless it must be, since the browser then moves it without the worker's help.
func (b *newBody) examine(chunk queue.Bytes, last bool, done func(queue.Bytes, *refusal)) {
	large := chunk.Size() > queue.SmallBody
	if large && b.scanner == nil {
		done(chunk, nil)
		return
	}
	chunk.Load(func(loaded queue.Chunk, err error) {
		switch {
		case err != nil:
			done(nil, unreadableBody(err))
		case !b.scan(loaded, last):
			done(nil, &refusal{"too-large", "Its body holds more than 100,000 UUIDs. Split it, or send it as a file."})
		case large:
			done(chunk, nil)
		default:
			done(loaded, nil)
		}
	})
}

func unreadableBody(err error) *refusal {
	return &refusal{"storage-failed", "Its body could not be read: " + err.Error()}
}

func (b *newBody) scan(chunk queue.Chunk, last bool) (ok bool) {
	for at := int64(0); at < chunk.Size() && b.scanner != nil; {
		piece := window[:chunk.CopyTo(window[:], at)]
		at += int64(len(piece))
		b.scanner.Write(piece)
		if last && at == chunk.Size() {
			b.scanner.Close()
		}
		if len(b.scanner.Found) > maxMentions {
			return false
		}
	}
	return true
}

func (b *newBody) put(chunk queue.Bytes) queue.Op {
	return queue.Op{Table: queue.Bodies, Row: queue.Row{Key: queue.ChunkKey(b.id, b.next), Bytes: chunk}}
}

// lastOps go into the commit that stores the body's owner.
func (b *newBody) lastOps() (ops []queue.Op) {
	if b.last != nil {
		ops = append(ops, b.put(b.last))
	}
	if b.staged {
		note := stagingNote + queue.Key(b.id)
		ops = append(ops, queue.Delete(queue.Notes, note, note))
	}
	return ops
}

// giveTo makes it the body of a write whose Mentions are those of its URL alone.
func (b *newBody) giveTo(w *queue.Write) {
	w.BodyID, w.BodySize = b.id, 0
	if b.bytes != nil {
		w.BodySize = b.bytes.Size()
	}
	if b.scanner != nil {
		w.Mentions = append(w.Mentions, b.scanner.Found...)
	}
	w.KeepMentions(func(id queue.ID) bool {
		w.OwnID = w.OwnID || id == w.ID
		return id != w.ID
	})
}

// replaceBody gives a stored write a body that is wholly staged. The caller sees to the old one.
func (e *Engine) replaceBody(w *queue.Write, b *newBody) {
	e.queue.Unlink(w)
	e.queue.Change(w, func() {
		w.Mentions, w.EditDetails().Edits = queue.URLMentions(w.URL), nil
		b.giveTo(w)
	})
	e.journal.add(b.lastOps()...)
}

func (e *Engine) abandon(b *newBody) {
	if b.staged {
		e.dropStaged(b.id)
	}
}

func (e *Engine) dropStaged(id int64) {
	note := stagingNote + queue.Key(id)
	e.journal.free(queue.DeleteBodies(id, id), queue.Delete(queue.Notes, note, note))
}
