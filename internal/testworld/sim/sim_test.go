package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds = flag.Uint64("seeds", 2000, "how many seeds TestSeeds runs")
	from  = flag.Uint64("from", 1, "the first of them")
	seed  = flag.Uint64("seed", 0, "the seed that TestReplay traces")
)

const replay = "go test ./internal/testworld/sim -run TestReplay -seed "

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	counts, began := Counts{}, time.Now()
	// Failures that differ only in their numbers are shown in full once.
	numbers, failures := regexp.MustCompile(`\d+`), map[string]int{}
	for seed := *from; seed < *from+*seeds; seed++ {
		watchdog := time.AfterFunc(time.Minute, func() { panic(fmt.Sprint("a step never ends: ", replay, seed)) })
		v := Run(seed, Options{}, counts)
		if watchdog.Stop(); v != nil {
			kind := fmt.Sprintf("%.70s", numbers.ReplaceAllString(v.Error(), "N"))
			if failures[kind]++; failures[kind] == 1 {
				t.Errorf("seed %d: %v\n%s%d", seed, v, replay, seed)
			} else {
				t.Errorf("seed %d: %s", seed, kind)
			}
		}
	}
	t.Logf("%d seeds in %v\n%s", *seeds, time.Since(began).Round(time.Second), table(counts))
	if t.Failed() {
		t.Logf("failures:\n%s", table(failures))
	}
}

// These seeds reach cases that the first 2,000 do not. A change to what a seed draws can make them miss.
func TestRareCases(t *testing.T) {
	for seed, name := range map[uint64]string{
		18989: "a write that awaits the next token, at the unnamed account's sign-out",
		29278: "a write with a good token of its own, while the account's is refused",
		38301: "a comparing GET whose 200 classify calls an error",
		42921: "a repeat under the app's key, while a handover is pending",
		43668: "a retry with the same file, which cannot be read",
		57303: "an upload that is retried after a 412",
		77145: "an unstored write, past one whose merge and discard are not stored yet",
		92859: "two slow bodies under one key of the app's",
		93259: "a write that is retried after a 412, and fails before it is sent",
	} {
		if v := Run(seed, Options{}, Counts{}); v != nil {
			t.Errorf("%s: %v\n%s%d", name, v, replay, seed)
		}
	}
}

func table(counts map[string]int) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&out, "%10d  %s\n", counts[name], name)
	}
	return out.String()
}

// With -seed, TestReplay prints that seed's trace. Without, it checks that a seed always gives the same one.
func TestReplay(t *testing.T) {
	if *seed != 0 {
		if v := Run(*seed, Options{Trace: os.Stdout}, Counts{}); v != nil {
			t.Fatal(v)
		}
		return
	}
	for seed := uint64(1); seed <= 40; seed++ {
		var first, second strings.Builder
		_ = Run(seed, Options{Trace: &first}, Counts{})
		_ = Run(seed, Options{Trace: &second}, Counts{})
		if first.Len() == 0 || first.String() != second.String() {
			t.Fatalf("seed %d runs differently the second time", seed)
		}
	}
}
