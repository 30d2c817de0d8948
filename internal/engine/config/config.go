// Package config is the app's config as the engine sees it, with its defaults, and the settings that a page
// may lay over it. The glue has checked the values already. The package touches nothing else.
package config

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// Config has absolute URLs, and flags in place of the app's functions.
type Config struct {
	Routes            []Route
	Retry             RetryPolicy
	Concurrency       int64
	StatesConcurrency bool
	ChecksAccount     bool   // there is a currentAccount hook
	PullIntervalMs    int64  // 0 without pull
	PullCollection    string // the URL of the list that takes in the pulled changes, if one does
	Debug             bool
}

type RetryPolicy struct {
	MaxRetries, BaseDelayMs, MaxDelayMs int64
	Jitter                              float64
}

// Parse lays the config, as the glue writes it, over the defaults.
func Parse(json string) (Config, error) {
	c := Config{Concurrency: 6, Retry: RetryPolicy{MaxRetries: 5, BaseDelayMs: 1000, MaxDelayMs: 60_000, Jitter: 0.2}}
	err := jsontext.Decode(json, func(f *jsontext.Form) {
		jsontext.Objects(f, "routes", &c.Routes, (*Route).read)
		f.Nested("retry", c.Retry.read)
		f.Int("concurrency", &c.Concurrency)
		c.StatesConcurrency = !f.Value("concurrency").IsAbsent()
		f.Bool("currentAccount", &c.ChecksAccount)
		f.Bool("debug", &c.Debug)
		f.Nested("pull", func(f *jsontext.Form) {
			c.PullIntervalMs = 10_000
			f.Int("intervalMs", &c.PullIntervalMs)
			f.Str("collection", &c.PullCollection)
		})
	})
	for i := range c.Routes {
		c.Routes[i].Index = i
	}
	return c, err
}

func (p *RetryPolicy) read(f *jsontext.Form) {
	f.Int("maxRetries", &p.MaxRetries)
	f.Int("baseDelayMs", &p.BaseDelayMs)
	f.Int("maxDelayMs", &p.MaxDelayMs)
	f.Float("jitter", &p.Jitter)
}

// AnyRoute reports whether some route passes the test.
func (c *Config) AnyRoute(test func(*Route) bool) bool {
	for i := range c.Routes {
		if test(&c.Routes[i]) {
			return true
		}
	}
	return false
}

func (c *Config) HasCookieRoute() bool { return c.AnyRoute(func(r *Route) bool { return r.Cookie }) }

// HookTimeoutMs is for the hooks that belong to no one route.
func (c *Config) HookTimeoutMs() (longest int64) {
	for i := range c.Routes {
		longest = max(longest, c.Routes[i].TimeoutMs)
	}
	return longest
}
