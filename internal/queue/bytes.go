package queue

// Bytes are held outside Go's memory, and never change.
type Bytes interface {
	Size() int64
	Slice(from, to int64) Bytes
	// Load makes the bytes readable. It calls done at once if they are.
	Load(done func(Chunk, error))
}

// A Chunk is Bytes that can be read.
type Chunk interface {
	Bytes
	// CopyTo fills p from an offset, and says how many bytes it copied.
	CopyTo(p []byte, from int64) int
}

// Contents copies bytes, which may be nil, into Go's memory. The caller must bound their size.
func Contents(bytes Bytes, done func([]byte, error)) {
	if bytes == nil {
		done(nil, nil)
		return
	}
	bytes.Load(func(chunk Chunk, err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(FirstBytes(chunk, chunk.Size()), nil)
		}
	})
}

// FirstBytes copies up to that many bytes of a chunk, which may be nil.
func FirstBytes(chunk Chunk, most int64) []byte {
	if chunk == nil {
		return nil
	}
	p := make([]byte, min(chunk.Size(), most))
	chunk.CopyTo(p, 0)
	return p
}
