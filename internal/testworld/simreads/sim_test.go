package simreads

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

var (
	seeds = flag.Uint64("seeds", 400, "how many seeds TestSeeds runs")
	from  = flag.Uint64("from", 1, "the first of them")
	seed  = flag.Uint64("seed", 0, "the seed that TestReplay traces")
)

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	counts, failures := map[string]int{}, map[Promise][]uint64{}
	for seed := *from; seed < *from+*seeds; seed++ {
		if v := Run(seed, Options{}, counts); v != nil {
			if failures[v.Promise] = append(failures[v.Promise], seed); len(failures[v.Promise]) == 1 {
				t.Errorf("%v\ngo test ./internal/testworld/simreads -run TestReplay -seed %d", v, seed)
			}
		}
	}
	for promise, seeds := range failures {
		t.Logf("%d seeds break %q, first %v", len(seeds), promise, seeds[:min(len(seeds), 20)])
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d  %s", counts[name], name)
	}
}

// These seeds reach cases that the first 400 do not. A change to what a seed draws can make them miss.
func TestRareCases(t *testing.T) {
	for seed, name := range map[uint64]string{
		2740:  "a create that is confirmed after its record was deleted",
		3844:  "a delete of a newer version, just after a kill",
		19558: "a kept list that is erased while it is being read",
	} {
		if v := Run(seed, Options{}, map[string]int{}); v != nil {
			t.Errorf("%s: %v", name, v)
		}
	}
}

func TestReplay(t *testing.T) {
	if *seed == 0 {
		t.Skip("give -seed to trace one")
	}
	if v := Run(*seed, Options{Trace: func(line string) { fmt.Println(line) }}, map[string]int{}); v != nil {
		t.Fatal(v)
	}
}

func without(drop func(queue.Op) bool) Options {
	return Options{Commit: func(ops []queue.Op) []queue.Op { return slices.DeleteFunc(ops, drop) }}
}

func replacing(pattern, with string) Options {
	compiled := regexp.MustCompile(pattern)
	return Options{Shown: func(body string) string { return compiled.ReplaceAllString(body, with) }}
}

func answering(method string, status int) Options {
	return Options{Served: func(got string) int { return map[string]int{method: status}[got] }}
}

func TestPlantedFaultsAreFound(t *testing.T) {
	for name, fault := range map[string]struct {
		Options
		want Promise
	}{
		"deliveries are not kept": {without(func(op queue.Op) bool { return op.Table == queue.Kept && strings.HasPrefix(op.Key, "c/") }), ReadsMatch},
		"bases are never deleted": {without(func(op queue.Op) bool { return op.Table == queue.Bases && op.Through != "" }), Tidy},
		"a list lacks a record":   {replacing(`^\[\{[^}]*\},`, "["), ReadsMatch},
		"a list repeats a record": {replacing(`^\[(\{[^}]*\})`, "[$1,$1"), ShownOnce},
		"a list has another's":    {replacing(`^\[\]$`, `[{"name":0}]`), Private},
		"a delete has no effect":  {answering("DELETE", 204), NothingLost},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(400) {
				if v := Run(seed, fault.Options, map[string]int{}); v != nil && v.Promise == fault.want && Run(seed, Options{}, map[string]int{}) == nil {
					return
				}
			}
			t.Errorf("no seed breaks %q", fault.want)
		})
	}
}
