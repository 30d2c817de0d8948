package config_test

import (
	"reflect"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
)

func TestParseLaysTheConfigOverTheDefaults(t *testing.T) {
	c, err := config.Parse(`{"retry":{"maxRetries":0},"routes":[{"prefix":"/a","sameOrigin":true},{"auth":"cookie","idempotencyHeader":false,"timeoutMs":5,"chain":"etag","upload":{}},
{"prefix":"/b"},{"auth":"bearer","idempotencyHeader":"X-Key","quoteKey":false,"respondWithinMs":1,"lane":"one"}]}`)
	want := config.Config{
		Concurrency: 6, Retry: config.RetryPolicy{BaseDelayMs: 1000, MaxDelayMs: 60_000, Jitter: 0.2},
		Routes: []config.Route{
			{Prefix: "/a", SameOrigin: true, QuoteKey: true, KeyHeader: "idempotency-key", RespondWithinMs: 10_000, TimeoutMs: 30_000, ServerID: "/id"},
			{Index: 1, Cookie: true, QuoteKey: true, StatesTimeout: true, RespondWithinMs: 10_000, TimeoutMs: 5, ServerID: "/id", ChainETag: true, Upload: true},
			{Index: 2, Prefix: "/b", QuoteKey: true, RespondWithinMs: 10_000, TimeoutMs: 30_000, ServerID: "/id"},
			{Index: 3, Bearer: true, KeyHeader: "x-key", NamesKey: true, RespondWithinMs: 1, StatesRespondWithin: true, Ordered: true, TimeoutMs: 30_000, ServerID: "/id"},
		},
	}
	if err != nil || !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v and %v", c, err)
	}
}

func TestSettingsAddUpAndAreReadBack(t *testing.T) {
	configured := config.RetryPolicy{MaxRetries: 5, BaseDelayMs: 10}
	s := config.NewSettings(configured)
	for _, c := range []struct {
		change        string
		valid, paused bool
		want          config.RetryPolicy
	}{
		{`{"retry":{"maxRetries":1}}`, true, false, config.RetryPolicy{MaxRetries: 1, BaseDelayMs: 10}},
		{`{"paused":true,"retry":{"baseDelayMs":2}}`, true, true, config.RetryPolicy{MaxRetries: 1, BaseDelayMs: 2}},
		{`{"paused":false,"retry":{"maxRetries":"x"}}`, false, true, config.RetryPolicy{MaxRetries: 1, BaseDelayMs: 2}},
		{`{"retry":null}`, true, true, configured},
	} {
		err, restored := s.Change(c.change), config.NewSettings(configured)
		if (err == nil) != c.valid || restored.Change(s.JSON()) != nil || s.Retry != c.want || restored.Retry != c.want || restored.Paused != c.paused {
			t.Errorf("%s gives %+v and %v, stored as %s", c.change, s.Retry, err, s.JSON())
		}
	}
}
