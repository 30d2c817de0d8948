package collection_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
)

func TestTheLastAnswerChangesNothingThatIsParsed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	answer := func() []byte {
		var records []string
		for id := range 40 {
			if random.IntN(5) > 0 {
				records = append(records, fmt.Sprintf(`{"id":%d,"n":"%s"}`, id+random.IntN(9)/8, strings.Repeat("},", random.IntN(5)/4)))
			}
		}
		return []byte("[" + strings.Join(records, []string{",", ",\n ", " ,"}[random.IntN(3)]) + "]")
	}
	var before *collection.List
	for range 200 {
		text := answer()
		want, _ := collection.ParseList(&plain, "", text)
		got, err := collection.ParseListAfter(before, &plain, "", text)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s is read differently (%v)", text, err)
		}
		before = got
	}
}
