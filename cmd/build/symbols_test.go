package main

import (
	"bytes"
	"errors"
	"testing"
)

// The browser tests run the stripped module, and so show that the runtime has all it needs.

func TestPackerKeepsEachItemOnce(t *testing.T) {
	p := newPacker([]byte("aabbbcdd"), []uint32{6, 0, 5, 2, 2, noFuncData})
	got := [...]uint32{p.keep(6), p.keep(2), p.keep(6), p.keep(0)}
	if got != [...]uint32{0, 2, 0, 5} || string(p.packed) != "ddbbbaa" {
		t.Errorf("got %v in %q", got, p.packed)
	}
}

func TestKeptName(t *testing.T) {
	for name, want := range map[string]uint32{"main.main": 0, "runtime.bgsweep": 1, "reflect.makeFuncStub": 10} {
		if got := keptName([]byte(name)); got != want {
			t.Errorf("%s is at %d, want %d", name, got, want)
		}
	}
}

func TestStripSymbolsRefusesAnUnknownLayout(t *testing.T) {
	undescribed := append(bytes.Clone(tablesMagic), bytes.Repeat([]byte{1}, 400)...)
	for _, memory := range [][]byte{[]byte("no tables"), tablesMagic, bytes.Repeat(tablesMagic, 20), undescribed} {
		if err := stripSymbols(memory); !errors.Is(err, errLayout) {
			t.Errorf("% x gives %v, want a refusal", memory, err)
		}
	}
}
