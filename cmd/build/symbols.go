package main

import (
	"bytes"
	"encoding/binary"
)

// The layout of the tables is that of pcHeader and _func in Go's runtime. The build fails if they are not found.
var tablesMagic = []byte{0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8}

const (
	// Offsets in the header.
	functionCountAt = 8
	namesAt         = 32
	unitsAt         = 40
	valuesAt        = 56
	functionsAt     = 64

	// Offsets in a function's entry.
	nameAt      = 4
	stackSizeAt = 16
	fileAt      = 20
	lineAt      = 24
	dataCountAt = 28
	unitAt      = 32
	dataAt      = 44
)

// blankSymbols zeroes the function names, file names and line numbers of a module whose data is one segment. They are
// a seventh of it after brotli, and only a stack trace needs them. The runtime knows its own functions and reflect's
// by name, so those stay. So do the tables that the garbage collector reads.
func blankSymbols(module []byte) error {
	start := bytes.Index(module, tablesMagic)
	if start < 0 || bytes.Count(module, tablesMagic) > 1 {
		return errLayout
	}
	tables := module[start:]
	field := func(at int) int { return int(binary.LittleEndian.Uint64(tables[at:])) }
	names, values := tables[field(namesAt):field(unitsAt)], tables[field(valuesAt):field(functionsAt)]
	functions := tables[field(functionsAt):]
	keptNames, keptValues := make([]byte, len(names)), make([]byte, len(values))
	for i := range field(functionCountAt) {
		entry := functions[number(functions, 8*i+4):]
		name := names[number(entry, nameAt):]
		if bytes.HasPrefix(name, []byte("runtime.")) || bytes.HasPrefix(name, []byte("reflect.")) {
			copy(keptNames[number(entry, nameAt):], name[:bytes.IndexByte(name, 0)])
		} else {
			binary.LittleEndian.PutUint32(entry[nameAt:], uint32(len(names)-1))
		}
		copyTable(keptValues, values, number(entry, stackSizeAt))
		for j := range number(entry, dataCountAt) {
			copyTable(keptValues, values, number(entry, dataAt+4*j))
		}
		clear(entry[fileAt : lineAt+4])
		clear(entry[unitAt : unitAt+8]) // and the line on which it starts
	}
	copy(names, keptNames)
	copy(values, keptValues)
	clear(tables[field(unitsAt):field(valuesAt)]) // the files of each unit, and their names
	return nil
}

func number(table []byte, at int) int { return int(binary.LittleEndian.Uint32(table[at:])) }

// copyTable copies a list of pairs of numbers. It ends at a zero in the place of any pair but the first.
func copyTable(to, from []byte, start int) {
	if start == 0 {
		return
	}
	r := reader{rest: from[start:]}
	for first := true; r.number() != 0 || first; first = false {
		r.number()
	}
	copy(to[start:], from[start:len(from)-len(r.rest)])
}
