package body

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

type textChunk string

func (c textChunk) Size() int64                        { return int64(len(c)) }
func (c textChunk) Slice(from, to int64) queue.Bytes   { return c[from:to] }
func (c textChunk) Load(done func(queue.Chunk, error)) { done(c, nil) }
func (c textChunk) CopyTo(p []byte, from int64) int    { return copy(p, c[from:]) }

func form(boundary string, parts ...string) Typed {
	text := "--" + boundary + "\r\n" + strings.Join(parts, "\r\n--"+boundary+"\r\n") + "\r\n--" + boundary + "--\r\n"
	return Typed{textChunk(text), "multipart/form-data; boundary=" + boundary}
}

func same(a, b Typed) (result bool) {
	Equal(a, b, func(same bool) { result = same })
	return result
}

func TestFormsAreEqualWhereverABoundaryMeetsTheEndOfAPiece(t *testing.T) {
	for size := compareBytes - 40; size < compareBytes+5; size++ {
		file := strings.Repeat("x", size)
		if !same(form("short", file, "a"), form("rather-longer", file, "a")) {
			t.Errorf("equal forms with a part of %d bytes differ", size)
		}
		if same(form("short", file, "a"), form("rather-longer", file, "b")) {
			t.Errorf("forms that differ after a part of %d bytes are equal", size)
		}
	}
}

func TestBodiesThatDifferOnlyAtTheirEndDiffer(t *testing.T) {
	start := strings.Repeat("x", 2*compareBytes)
	body := func(end string) Typed { return Typed{Bytes: textChunk(start + end)} }
	for other, want := range map[string]bool{"a": true, "b": false, "": false, "aa": false} {
		if got := same(body("a"), body(other)); got != want {
			t.Errorf("a body that ends in %q equals one that ends in \"a\": %t", other, got)
		}
	}
}
