package body

import (
	"bytes"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	fingerprintBytes = 16 << 10 // how much of a body goes into a fingerprint
	compareBytes     = 1 << 20  // how much of a body is compared at a time
)

// Fingerprint works out a write's fingerprint. It gives a small body back loaded, so that it is read only once.
func Fingerprint(w *queue.Write, body queue.Bytes, done func(fingerprint int64, body queue.Bytes, err error)) {
	hash := fnv(fnvStart, w.Method+w.URL)
	if w.Role != queue.Plain { // the stored header may be rewritten, so only this tells two versions' writes apart
		hash = fnv(hash, w.Headers.Get("if-match"))
	}
	if body == nil {
		done(int64(hash), nil, nil)
		return
	}
	start, small := body, body.Size() <= queue.SmallBody
	if !small {
		start = body.Slice(0, fingerprintBytes)
	}
	start.Load(func(chunk queue.Chunk, err error) {
		if err != nil {
			done(0, nil, err)
			return
		} else if small {
			body = chunk
		}
		sample := window[:chunk.CopyTo(window[:fingerprintBytes], 0)]
		done(int64(fnv(fnv(hash, queue.Digits(body.Size())), sample)), body, nil)
	})
}

const fnvStart = 2166136261

func fnv[T string | []byte](hash uint32, text T) uint32 {
	for i := range len(text) {
		hash = (hash ^ uint32(text[i])) * 16777619
	}
	return hash
}

// A Typed body has a Content-Type only where its multipart boundary is to be ignored.
type Typed struct {
	Bytes       queue.Bytes
	ContentType string
}

// Equal compares two bodies, a piece at a time. Unreadable ones differ. A browser gives FormData a new
// boundary each time that it is sent, so b is compared as if it had the boundary of a.
func Equal(a, b Typed, done func(same bool)) {
	compare(a, b, func(same bool, _ error) { done(same) })
}

// compare is Equal, with the error if b cannot be read.
func compare(a, b Typed, done func(same bool, err error)) {
	if a.Bytes == nil || b.Bytes == nil {
		done(a.Bytes == nil && b.Bytes == nil, nil)
		return
	}
	c := comparison{a: a.Bytes, b: b.Bytes, done: done}
	if ofA, ofB := queue.Boundary(a.ContentType), queue.Boundary(b.ContentType); ofA != "" && ofB != "" {
		c.delimiterA, c.delimiterB = []byte("--"+ofA), []byte("--"+ofB)
	} else if a.Bytes.Size() != b.Bytes.Size() {
		done(false, nil)
		return
	}
	c.from(0, 0)
}

type comparison struct {
	a, b                   queue.Bytes
	delimiterA, delimiterB []byte
	done                   func(same bool, err error)
}

func (c *comparison) from(inA, inB int64) {
	if inB == c.b.Size() {
		c.done(inA == c.a.Size(), nil)
		return
	}
	end := min(inB+compareBytes, c.b.Size())
	queue.Contents(c.b.Slice(inB, end), func(piece []byte, err error) {
		want, used := c.translate(piece, end == c.b.Size())
		nextA := inA + int64(len(want))
		if err != nil || used == 0 || nextA > c.a.Size() {
			c.done(false, err)
			return
		}
		queue.Contents(c.a.Slice(inA, nextA), func(got []byte, err error) {
			if err != nil || !bytes.Equal(got, want) {
				c.done(false, nil)
			} else {
				c.from(nextA, inB+int64(used))
			}
		})
	})
}

// translate gives a piece of b as a would have it. It leaves out an end that may be the start of a delimiter.
func (c *comparison) translate(piece []byte, last bool) (translated []byte, used int) {
	if c.delimiterB == nil {
		return piece, len(piece)
	}
	if used = len(piece); !last {
		used = max(0, used-len(c.delimiterB))
		if at := bytes.LastIndex(piece, c.delimiterB); at >= 0 {
			used = max(used, at+len(c.delimiterB))
		}
	}
	return bytes.ReplaceAll(piece[:used], c.delimiterB, c.delimiterA), used
}

// IsBodyOf compares bytes with w's body, both as the app wrote it and as it is sent. The error is for
// bytes that cannot be read, and so may be the same.
func (s *Store) IsBodyOf(w *queue.Write, other queue.Bytes, done func(same bool, err error)) {
	edits := slices.Clone(w.Details().Edits)
	s.LoadStored(w, func(stored queue.Bytes, _ error) {
		compare(Typed{Bytes: stored}, Typed{Bytes: other}, func(same bool, err error) {
			if same || err != nil || len(edits) == 0 {
				done(same, err)
			} else {
				compare(Typed{Bytes: s.Edited(stored, edits)}, Typed{Bytes: other}, done)
			}
		})
	})
}
