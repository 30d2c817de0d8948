package main

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func section(id byte, content ...byte) []byte {
	return append([]byte{id, byte(len(content))}, content...)
}

func TestJoinSegments(t *testing.T) {
	start := append([]byte("\x00asm\x01\x00\x00\x00"), section(10, 1, 2, 3)...)
	module := slices.Concat(start, section(dataSection, 2,
		0, i32Const, 16, end, 2, 'a', 'b',
		0, i32Const, 20, end, 1, 'c'))
	want := slices.Concat(start, section(dataSection, 1,
		0, i32Const, 0x80|16, 0, end, 5, 'a', 'b', 0, 0, 'c'))
	if got, err := joinSegments(module, unchanged); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % x, %v\nwant % x", got, err, want)
	}

	passive := slices.Concat(start, section(dataSection, 1, 1, 1, 'a'))
	for _, other := range [][]byte{module[:len(module)-1], passive} {
		if _, err := joinSegments(other, unchanged); !errors.Is(err, errLayout) {
			t.Errorf("% x gives %v, want a refusal", other, err)
		}
	}
}
