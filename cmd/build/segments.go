package main

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	wasmHeaderLen = 8
	customSection = 0
	codeSection   = 10
	dataSection   = 11
	i32Const      = 0x41
	end           = 0x0b
)

var errLayout = errors.New("the module is not laid out as Go's linker used to lay it out")

// joinSegments rewrites a module's data as one segment. Go's linker cuts it at every run of zeros, into
// some 75,000 segments. Their offsets cost 80 KB after brotli, and a browser takes longer over each
// than over the zeros. The memory that the program starts with is the same, but for what edit does to it.
func joinSegments(module []byte, edit func(memory []byte) error) ([]byte, error) {
	return rewriteSections(module, func(id byte, section []byte) ([]byte, error) {
		if id != dataSection {
			return section, nil
		}
		start, memory, ok := initialMemory(section)
		if !ok {
			return nil, errLayout
		}
		if err := edit(memory); err != nil {
			return nil, err
		}
		// The offset is a signed number, and a final zero byte keeps it positive.
		offset := binary.AppendUvarint(nil, uint64(start))
		offset[len(offset)-1] |= 0x80
		section = append(append([]byte{1, 0, i32Const}, offset...), 0, end)
		return append(binary.AppendUvarint(section, uint64(len(memory)-start)), memory[start:]...), nil
	})
}

// rewriteSections leaves out a section for which rewrite returns nil.
func rewriteSections(module []byte, rewrite func(id byte, section []byte) ([]byte, error)) ([]byte, error) {
	r := reader{rest: module}
	out := append([]byte(nil), r.take(wasmHeaderLen)...)
	for len(r.rest) > 0 && !r.bad {
		id := r.take(1)[0]
		section, err := rewrite(id, r.take(r.number()))
		if err != nil {
			return nil, err
		}
		if section != nil {
			out = append(binary.AppendUvarint(append(out, id), uint64(len(section))), section...)
		}
	}
	if r.bad {
		return nil, errLayout
	}
	return out, nil
}

// initialMemory is what a data section leaves in memory, from address zero. The first address that it writes is start.
func initialMemory(section []byte) (start int, memory []byte, ok bool) {
	r := reader{rest: section}
	start = math.MaxInt
	for range r.number() {
		r.expect(0, i32Const)
		address := r.number()
		r.expect(end)
		content := r.take(r.number())
		if r.bad {
			return 0, nil, false
		}
		start = min(start, address)
		memory = append(memory, make([]byte, max(0, address+len(content)-len(memory)))...)
		copy(memory[address:], content)
	}
	if start > len(memory) || len(r.rest) > 0 {
		return 0, nil, false
	}
	return start, memory, true
}

// A reader notes that its input is bad, and goes on with zeros.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.bad = true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number() int {
	n, length := binary.Uvarint(r.rest)
	r.bad = r.bad || length <= 0
	r.take(max(length, 0))
	return int(n)
}

func (r *reader) expect(want ...byte) {
	if string(r.take(len(want))) != string(want) {
		r.bad = true
	}
}
