package fake

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

// A Chunk is bytes that are at hand, like an ArrayBuffer.
type Chunk string

func (c Chunk) Size() int64                        { return int64(len(c)) }
func (c Chunk) Slice(from, to int64) queue.Bytes   { return c[from:to] }
func (c Chunk) Load(done func(queue.Chunk, error)) { done(c, nil) }
func (c Chunk) CopyTo(p []byte, from int64) int    { return copy(p, c[from:]) }

// A Blob is bytes that take a while to read, and may fail to.
type Blob struct {
	Text string
	Read func(done func(error))
}

func (b Blob) Size() int64                      { return int64(len(b.Text)) }
func (b Blob) Slice(from, to int64) queue.Bytes { return Blob{b.Text[from:to], b.Read} }

func (b Blob) Load(done func(queue.Chunk, error)) {
	b.Read(func(err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(Chunk(b.Text), nil)
		}
	})
}

// Body gives nil for empty text, as the glue does.
func Body(text string) queue.Bytes {
	if text == "" {
		return nil
	}
	return Chunk(text)
}

// Text is the content of a Chunk, of a Blob or of nil.
func Text(bytes queue.Bytes) string {
	if blob, ok := bytes.(Blob); ok {
		return blob.Text
	}
	chunk, _ := bytes.(Chunk)
	return string(chunk)
}
