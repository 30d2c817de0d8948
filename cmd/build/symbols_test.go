package main

import (
	"bytes"
	"errors"
	"testing"
)

// The browser tests run the blanked module, and so show that the runtime has all it needs.

func TestCopyTableTakesOneTable(t *testing.T) {
	from := []byte{9, 0, 5, 0x82, 0x01, 3, 0, 7, 7, 0}
	to := make([]byte, len(from))
	copyTable(to, from, 0)
	copyTable(to, from, 1)
	if want := []byte{0, 0, 5, 0x82, 0x01, 3, 0, 0, 0, 0}; !bytes.Equal(to, want) {
		t.Errorf("got % x, want % x", to, want)
	}
}

func TestBlankSymbolsRefusesAnUnknownLayout(t *testing.T) {
	for _, module := range [][]byte{[]byte("no tables"), bytes.Repeat(tablesMagic, 2)} {
		if err := blankSymbols(module); !errors.Is(err, errLayout) {
			t.Errorf("% x gives %v, want a refusal", module, err)
		}
	}
}
