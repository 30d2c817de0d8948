package main

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// The layouts are those of pcHeader, moduledata, _func and findfuncbucket in Go's runtime.
var tablesMagic = []byte{0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8}

const (
	// Offsets in the header.
	functionCountAt = 8
	namesAt         = 32
	unitsAt         = 40
	valuesAt        = 56
	functionsAt     = 64

	// Offsets in the module's description.
	bucketsAt   = 152
	funcDataAt  = 320
	tablesEndAt = 328

	// Offsets in a function's entry. It ends with two lists of offsets: its pcdata, and then its funcdata.
	nameAt          = 4
	stackSizeAt     = 16
	fileAt          = 20
	pcDataCountAt   = 28
	kindAt          = 40
	funcDataCountAt = 43
	listsAt         = 44

	stackMapIndex = 1 // the only pcdata that a program in WebAssembly needs
	noFuncData    = 1<<32 - 1
	bucketLen     = 20
)

// neededFuncData is true for the garbage collector's three maps and for deferred calls. The rest is for stack traces.
var neededFuncData = []bool{true, true, true, false, true}

// keptNames is all that the runtime looks for in a function's name. The first, which is empty, matches any other.
var keptNames = []string{"", "runtime.", "reflect.makeFuncStub", "reflect.methodValueCall"}

// tables are the parts of a program's memory in which Go describes its functions.
type tables struct {
	count                                              int
	names, files, values, functions, funcData, buckets []byte
}

// stripSymbols rewrites the tables without what only a stack trace needs: names, files, lines, inlined calls and
// arguments. They are a fifth of the module after brotli. Each table stays at its address, and ends in zeros.
func stripSymbols(memory []byte) error {
	t, ok := findTables(memory)
	if !ok {
		return errLayout
	}
	valueStarts, dataStarts := []uint32{0}, []uint32{}
	for i := range t.count {
		pcData, data := lists(t.entry(i))
		valueStarts = append(append(valueStarts, pcData...), numbers(t.entry(i)[stackSizeAt:], 3)...) // and files and lines
		dataStarts = append(dataStarts, data...)
	}
	values, funcData := newPacker(t.values, valueStarts), newPacker(t.funcData, dataStarts)
	values.keep(0) // An offset of zero means no table.

	functions := slices.Clone(t.functions[:number(t.functions, 4)]) // the index, which the entries follow
	for i := range t.count {
		binary.LittleEndian.PutUint32(functions[8*i+4:], uint32(len(functions)))
		functions = t.appendStripped(functions, t.entry(i), values, funcData)
	}
	if len(functions) > len(t.functions) {
		return errLayout
	}
	overwrite(t.names, []byte(strings.Join(keptNames, "\x00")))
	overwrite(t.values, values.packed)
	overwrite(t.functions, functions)
	overwrite(t.funcData, funcData.packed)
	clear(t.files)
	// A bucket says at which function a search starts. Rounded down it compresses well, and the search is still short.
	for at := 0; at+bucketLen <= len(t.buckets); at += bucketLen {
		t.buckets[at] &^= 15
	}
	return nil
}

func findTables(memory []byte) (tables, bool) {
	header := bytes.Index(memory, tablesMagic)
	if bytes.Count(memory, tablesMagic) != 1 || len(memory) < header+functionsAt+8 {
		return tables{}, false
	}
	word := func(at int) int { return int(binary.LittleEndian.Uint64(memory[at:])) }
	part := func(at int) int { return header + word(header+at) }
	// The module's description starts with the addresses of the header and of the names.
	pointers := binary.LittleEndian.AppendUint64(nil, uint64(header))
	module := bytes.Index(memory, binary.LittleEndian.AppendUint64(pointers, uint64(part(namesAt))))
	if module < 0 || len(memory) < module+tablesEndAt+8 {
		return tables{}, false
	}
	at := []int{
		header, part(namesAt), part(unitsAt), part(valuesAt), part(functionsAt),
		word(module + funcDataAt), word(module + bucketsAt), word(module + tablesEndAt), len(memory),
	}
	if !slices.IsSorted(at) {
		return tables{}, false
	}
	table := func(i int) []byte { return memory[at[i]:at[i+1]] }
	return tables{word(header + functionCountAt), table(1), table(2), table(3), table(4), table(5), table(6)}, true
}

func (t tables) entry(i int) []byte { return t.functions[number(t.functions, 8*i+4):] }

func lists(entry []byte) (pcData, funcData []uint32) {
	pcData = numbers(entry[listsAt:], int(number(entry, pcDataCountAt)))
	return pcData, numbers(entry[listsAt+4*len(pcData):], int(entry[funcDataCountAt]))
}

// appendStripped gives nearly every entry the same length, which compresses best.
func (t tables) appendStripped(out, entry []byte, values, funcData *packer) []byte {
	oldPCData, oldData := lists(entry)
	pcData, data := make([]uint32, stackMapIndex+1), slices.Repeat([]uint32{noFuncData}, len(neededFuncData))
	if len(oldPCData) > stackMapIndex {
		pcData[stackMapIndex] = values.keep(oldPCData[stackMapIndex])
	}
	count := 3
	for i, offset := range oldData[:min(len(oldData), len(data))] {
		if neededFuncData[i] && offset != noFuncData {
			data[i], count = funcData.keep(offset), max(count, i+1)
		}
	}
	head := slices.Clone(entry[:listsAt])
	clear(head[fileAt:kindAt])
	binary.LittleEndian.PutUint32(head[nameAt:], keptName(t.names[number(entry, nameAt):]))
	binary.LittleEndian.PutUint32(head[stackSizeAt:], values.keep(number(entry, stackSizeAt)))
	head[pcDataCountAt], head[funcDataCountAt] = byte(len(pcData)), byte(count)
	out = append(out, head...)
	for _, offset := range slices.Concat(pcData, data[:count]) {
		out = binary.LittleEndian.AppendUint32(out, offset)
	}
	return out
}

// keptName is the offset, among keptNames, of the last one with which name starts.
func keptName(name []byte) (offset uint32) {
	at := 0
	for _, kept := range keptNames {
		if bytes.HasPrefix(name, []byte(kept)) {
			offset = uint32(at)
		}
		at += len(kept) + 1
	}
	return offset
}

// A packer copies the items of a table that are still needed, each once. An item ends where the next one starts.
type packer struct {
	table, packed []byte
	starts        []uint32
	moved         map[uint32]uint32
}

func newPacker(table []byte, starts []uint32) *packer {
	return &packer{table: table, starts: slices.Compact(slices.Sorted(slices.Values(starts))), moved: map[uint32]uint32{}}
}

// keep returns the new offset of the item at an offset.
func (p *packer) keep(offset uint32) uint32 {
	if _, done := p.moved[offset]; !done {
		end := len(p.table)
		if next, _ := slices.BinarySearch(p.starts, offset+1); next < len(p.starts) {
			end = min(end, int(p.starts[next]))
		}
		p.moved[offset] = uint32(len(p.packed))
		p.packed = append(p.packed, p.table[offset:end]...)
	}
	return p.moved[offset]
}

func overwrite(table, content []byte) { clear(table[copy(table, content):]) }

func number(table []byte, at int) uint32 { return binary.LittleEndian.Uint32(table[at:]) }

func numbers(table []byte, count int) []uint32 {
	list := make([]uint32, count)
	for i := range list {
		list[i] = number(table, 4*i)
	}
	return list
}
