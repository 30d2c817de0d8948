package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const (
	maxMentions = 100_000
	printBytes  = 16 << 10 // how much of a body goes into a write's Print
)

// window is all of a body that is ever in Go's memory while it is stored.
var window [64 << 10]byte

// A newBody is on its way to the disk. All but its last chunk go ahead of the record that will own
// them, under a staging note, so that the next worker can clear away what a kill has cut off.
type newBody struct {
	id      int64 // 0 for no body
	bytes   queue.Bytes
	scanner *queue.Scanner
	print   uint32
	sampled bool // its first bytes go into print

	// isRepeat is asked before a first chunk is staged, by when print is known. True ends the reading.
	isRepeat func() bool

	next   int64       // the index of the chunk to read
	last   queue.Bytes // read, and to be stored with the record
	staged bool
}

func (e *Engine) newBody(w *queue.Write, contentType string, bytes queue.Bytes, id int64) *newBody {
	b := &newBody{print: fnv(fnvStart, w.Method+w.URL)}
	if bytes == nil {
		return b
	}
	b.id, b.bytes, b.sampled = id, bytes, true
	if route := e.route(w); route == nil || !route.uploads(w) {
		b.scanner = queue.NewScanner(contentType)
	}
	// FormData gets a new boundary, of the same length, each time that the app repeats it.
	b.sampled = !w.AppKey || !queue.IsMultipart(contentType)
	b.print = fnv(b.print, itoa(bytes.Size()))
	return b
}

const fnvStart = 2166136261

func fnv[T string | []byte](hash uint32, text T) uint32 {
	for i := range len(text) {
		hash = (hash ^ uint32(text[i])) * 16777619
	}
	return hash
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
		if b.next == 0 && b.isRepeat != nil && b.isRepeat() {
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
	large, toRead := chunk.Size() > queue.SmallBody, chunk
	if large && b.scanner == nil {
		if !b.sampled {
			done(chunk, nil)
			return
		}
		toRead = chunk.Slice(0, printBytes)
	}
	toRead.Load(func(loaded queue.Chunk, err error) {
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
	for at := int64(0); at < chunk.Size() && (b.scanner != nil || b.sampled); {
		piece := window[:chunk.CopyTo(window[:], at)]
		at += int64(len(piece))
		if b.sampled {
			b.print, b.sampled = fnv(b.print, piece[:min(len(piece), printBytes)]), false
		}
		if b.scanner == nil {
			break
		}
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
	w.BodyID, w.BodySize, w.Print = b.id, 0, int64(b.print)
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

// replaceBody gives a stored write a body that is wholly staged.
func (e *Engine) replaceBody(w *queue.Write, b *newBody) {
	e.dropBody(w)
	e.queue.Unlink(w)
	e.queue.Change(w, func() {
		w.Mentions, w.Set().Edits = queue.URLMentions(w.URL), nil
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
	e.journal.add(queue.DeleteBodies(id, id))
	e.drop(queue.Notes, stagingNote+queue.Key(id))
}
