package chain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/chain"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestOnlyAVersionThatOwnWritesReplacedIsUpdated(t *testing.T) {
	route := &config.Route{ChainETag: true}
	for named, want := range map[string]string{"v1 v1 v1": "v1 v2 v3", "v1 v2 v1": "v1 v2 v3", "v1 theirs v1": "v1 theirs v1", "v1 * v1": "v1 * v3"} {
		var sent []string
		var last *queue.Write
		for i, version := range strings.Fields(named) {
			w := &queue.Write{Headers: queue.Headers("").With("if-match", version)}
			if last != nil {
				chain.PassOn(last, w, chain.VersionAfter(last, route, &host.Answer{Headers: queue.Headers(fmt.Sprintf("etag:v%d\n", i+1))}))
			}
			chain.CatchUp(w, route, nil, func() { sent = append(sent, w.Headers.Get("if-match")) })
			last = w
		}
		if got := strings.Join(sent, " "); got != want {
			t.Errorf("%s go out as %s, want %s", named, got, want)
		}
	}
}

func TestAVersionInTheBodyIsReplacedOrAdded(t *testing.T) {
	route := &config.Route{ChainFrom: "/file/sha", ChainTo: "/sha"}
	for text, want := range map[string]string{`{"sha":"old"}`: `{"sha":"new"}`, `{"a":1}`: `{"sha":"new","a":1}`, `{}`: `{"sha":"new"}`, `[]`: `[]`} {
		first, next := new(queue.Write), new(queue.Write)
		chain.CatchUp(first, route, fake.Chunk(text), func() {})
		chain.PassOn(first, next, chain.VersionAfter(first, route, &host.Answer{Body: fake.Chunk(`{"file":{"sha":"new"}}`)}))
		chain.CatchUp(next, route, fake.Chunk(text), func() {})
		if got := fake.Text(body.NewStore(nil, new(fake.Rig)).Edited(fake.Chunk(text), next.Details().Edits)); got != want {
			t.Errorf("%s goes out as %s, want %s", text, got, want)
		}
	}
}
