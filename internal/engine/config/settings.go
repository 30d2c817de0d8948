package config

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Settings are what SET_SETTINGS lays over the config.
type Settings struct {
	Paused bool
	Retry  RetryPolicy

	configured RetryPolicy
	overrides  string // the members of Retry that a page has set, as JSON
}

func NewSettings(configured RetryPolicy) *Settings {
	return &Settings{Retry: configured, configured: configured}
}

// Change sets what a JSON object names. After an error nothing has changed.
func (s *Settings) Change(json string) error {
	next := *s
	err := jsontext.Decode(json, func(f *jsontext.Form) {
		f.Bool("paused", &next.Paused)
		if retry := f.Value("retry"); retry.Kind == jsontext.Null {
			next.overrides, next.Retry = "", s.configured
		} else if retry.Kind != jsontext.Missing {
			f.Nested("retry", next.Retry.read)
			next.overrides, _ = queue.MergePatches([]byte(next.overrides), retry.Raw, false)
		}
	})
	if err == nil {
		*s = next
	}
	return err
}

// JSON is the stored form, which Change reads back.
func (s *Settings) JSON() string {
	return new(jsontext.Object).Bool("paused", s.Paused).OptRaw("retry", s.overrides).JSON()
}
