//go:build js && wasm

// Package jsbytes keeps bodies on the JavaScript side, as a Uint8Array or a Blob.
package jsbytes

import (
	"runtime"
	"syscall/js"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

var (
	uint8Array  = js.Global().Get("Uint8Array")
	arrayBuffer = js.Global().Get("ArrayBuffer")
	blobClass   = js.Global().Get("Blob")
)

type array struct {
	value  js.Value
	size   int64
	buffer js.Value // the ArrayBuffer, if the bytes cover all of it
}

type blob struct {
	value js.Value
	size  int64
}

// Go releases JavaScript values only when its garbage collector runs, and the collector cannot see their size.
const collectEvery = 48 << 20

var uncollected int64

func count(size int64) int64 {
	if uncollected += size; uncollected > collectEvery {
		uncollected = 0
		go runtime.GC()
	}
	return size
}

// OfBuffer wraps an ArrayBuffer. Anything else gives nil.
func OfBuffer(buffer js.Value) queue.Chunk {
	if buffer.Type() != js.TypeObject || !buffer.InstanceOf(arrayBuffer) {
		return nil
	}
	value := uint8Array.New(buffer)
	return array{value, count(int64(value.Length())), buffer}
}

// Of wraps an ArrayBuffer or a Blob. Anything else gives nil.
func Of(value js.Value) queue.Bytes {
	if chunk := OfBuffer(value); chunk != nil {
		return chunk
	} else if !value.InstanceOf(blobClass) {
		return nil
	}
	return blob{value, count(int64(value.Get("size").Float()))}
}

// OfText encodes text as UTF-8.
func OfText(text string) queue.Chunk { return Copy([]byte(text)) }

// Copy takes bytes out of Go's memory.
func Copy(bytes []byte) queue.Chunk {
	value := uint8Array.New(len(bytes))
	js.CopyBytesToJS(value, bytes)
	return array{value, count(int64(len(bytes))), value.Get("buffer")}
}

// Value is a Uint8Array, a Blob or null.
func Value(bytes queue.Bytes) js.Value {
	switch b := bytes.(type) {
	case array:
		return b.value
	case blob:
		return b.value
	}
	return js.Null()
}

// IsBlob reports whether the bytes are a Blob.
func IsBlob(bytes queue.Bytes) bool {
	_, is := bytes.(blob)
	return is
}

// Storable is a Blob or an ArrayBuffer. Given a view, IndexedDB would store its whole underlying buffer.
func Storable(bytes queue.Bytes) js.Value {
	a, ok := bytes.(array)
	if !ok {
		return Value(bytes)
	} else if a.buffer.IsUndefined() {
		return a.value.Call("slice").Get("buffer")
	}
	return a.buffer
}

// Join gives a Blob, which the browser may keep on disk. But making one is a round trip to another
// process, so the pieces of a small body are copied together instead.
func Join(parts []queue.Bytes) queue.Bytes {
	values := make([]any, len(parts))
	size, small := int64(0), len(parts) != 1
	for i, part := range parts {
		_, loaded := part.(array)
		values[i], size = Value(part), size+part.Size()
		small = small && loaded && size <= queue.ChunkSize
	}
	if !small {
		return blob{blobClass.New(values), size}
	}
	joined, at := uint8Array.New(size), int64(0)
	for i, part := range parts {
		joined.Call("set", values[i], at)
		at += part.Size()
	}
	return array{joined, count(size), joined.Get("buffer")}
}

func (a array) Size() int64 { return a.size }

func (a array) Slice(from, to int64) queue.Bytes {
	if to-from == a.size {
		return a
	}
	return array{a.value.Call("subarray", from, to), to - from, js.Undefined()}
}

func (a array) Load(done func(queue.Chunk, error)) { done(a, nil) }

func (a array) CopyTo(p []byte, from int64) int {
	return js.CopyBytesToGo(p, Value(a.Slice(from, a.size)))
}

func (b blob) Size() int64 { return b.size }

func (b blob) Slice(from, to int64) queue.Bytes {
	if to-from == b.size {
		return b
	}
	return blob{b.value.Call("slice", from, to), to - from}
}

func (b blob) Load(done func(queue.Chunk, error)) {
	jsloop.Await(b.value.Call("arrayBuffer"), func(buffer js.Value, err error) { done(OfBuffer(buffer), err) })
}
