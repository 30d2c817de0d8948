package protocol_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestAStarInServerIDStandsForTheFirstMember(t *testing.T) {
	for body, want := range map[string]string{
		`{"data":{"addNote":{"id":"n1"},"addTag":{"id":"t1"}}}`: `"n1"`,
		`{"data":{"addNote":null}}`:                             "",
		`{"data":null}`:                                         "",
	} {
		if got := protocol.ServerID(new(fake.Worker).Text(body), "/data/*/id", ""); got != want {
			t.Errorf("%s gives %s, want %s", body, got, want)
		}
	}
}
