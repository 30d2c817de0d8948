package syncer

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Config is the app's config, checked, with absolute URLs and without its functions.
type Config struct {
	Routes         []Route
	Retry          RetryPolicy
	Concurrency    int64
	ChecksAccount  bool  // there is a currentAccount hook
	PullIntervalMs int64 // 0 without pull
	Debug          bool
}

type RetryPolicy struct {
	MaxRetries, BaseDelayMs, MaxDelayMs int64
	Jitter                              float64
}

type Route struct {
	Prefix          string
	SameOrigin      bool // as the worker
	Cookie          bool
	LoginURL        string
	NoLogin         bool   // loginUrl is false
	KeyHeader       string // lower case; empty for none
	RespondWithinMs int64
	TimeoutMs       int64
	MinIntervalMs   int64
	MaxAgeMs        int64
	Priority        float64
	ServerID        string
	Coalesce        bool
	ChainETag       bool
	ChainFrom       string
	ChainTo         string
	Upload          bool
	ChunkBytes      int64 // 0 to fit them to the connection
	SendHooks       bool  // it has beforeSend or classify
	QueuedHook      bool
}

// ParseConfig lays the config, as the glue writes it, over the defaults.
func ParseConfig(json string) (Config, error) {
	c := Config{Concurrency: 6, Retry: RetryPolicy{MaxRetries: 5, BaseDelayMs: 1000, MaxDelayMs: 60_000, Jitter: 0.2}}
	err := jsontext.Decode(json, func(f *jsontext.Form) {
		jsontext.Objects(f, "routes", &c.Routes, (*Route).read)
		f.Nested("retry", c.Retry.read)
		f.Int("concurrency", &c.Concurrency)
		f.Bool("currentAccount", &c.ChecksAccount)
		f.Bool("debug", &c.Debug)
		f.Nested("pull", func(f *jsontext.Form) {
			c.PullIntervalMs = 10_000
			f.Int("intervalMs", &c.PullIntervalMs)
		})
	})
	return c, err
}

func (p *RetryPolicy) read(f *jsontext.Form) {
	f.Only("maxRetries", "baseDelayMs", "maxDelayMs", "jitter")
	f.Int("maxRetries", &p.MaxRetries)
	f.Int("baseDelayMs", &p.BaseDelayMs)
	f.Int("maxDelayMs", &p.MaxDelayMs)
	f.Float("jitter", &p.Jitter)
	f.Check(p.BaseDelayMs > 0, "baseDelayMs", "1 or more")
	f.Check(p.MaxDelayMs > 0, "maxDelayMs", "1 or more")
	f.Check(p.Jitter >= 0 && p.Jitter <= 1, "jitter", "from 0 to 1")
}

func (r *Route) read(f *jsontext.Form) {
	*r = Route{KeyHeader: "idempotency-key", RespondWithinMs: 10_000, TimeoutMs: 30_000, ServerID: "/id"}
	f.Str("prefix", &r.Prefix)
	f.Bool("sameOrigin", &r.SameOrigin)
	r.Cookie = f.Value("auth").Text() == "cookie"
	r.LoginURL, r.NoLogin = f.Value("loginUrl").Text(), f.Value("loginUrl").Kind == jsontext.Bool
	if header := f.Value("idempotencyHeader"); header.Kind != jsontext.Missing {
		r.KeyHeader = strings.ToLower(header.Text())
	}
	f.Int("respondWithinMs", &r.RespondWithinMs)
	f.Int("timeoutMs", &r.TimeoutMs)
	f.Int("minIntervalMs", &r.MinIntervalMs)
	f.Int("maxAgeMs", &r.MaxAgeMs)
	f.Float("priority", &r.Priority)
	f.Str("serverId", &r.ServerID)
	f.Bool("coalesce", &r.Coalesce)
	chain := f.Value("chain")
	r.ChainETag, r.ChainFrom, r.ChainTo = chain.Text() == "etag", chain.Get("from").Text(), chain.Get("to").Text()
	f.Nested("upload", func(f *jsontext.Form) {
		r.Upload = true
		f.Int("chunkBytes", &r.ChunkBytes)
	})
	f.Bool("beforeSend", &r.SendHooks)
	f.Bool("classify", &r.SendHooks)
	f.Bool("queuedResponse", &r.QueuedHook)
}

func (r *Route) defaultLane() string {
	if r.Upload {
		return "upload " + r.Prefix
	}
	return queue.Origin(r.Prefix)
}

func (r *Route) uploads(w *queue.Write) bool {
	return r.Upload && (w.Method == "POST" || w.Method == "PUT")
}

// route is the route that covers a write under today's config, or nil.
func (e *Engine) route(w *queue.Write) *Route {
	if w.Route == 0 {
		w.Route = 1 + e.host.RouteOf(w.URL, w.Method)
	}
	if w.Route == 0 {
		return nil
	}
	return &e.config.Routes[w.Route-1]
}

func (c *Config) hasCookieRoute() bool {
	for i := range c.Routes {
		if c.Routes[i].Cookie {
			return true
		}
	}
	return false
}

// hookTimeoutMs is for the hooks that belong to no one route.
func (c *Config) hookTimeoutMs() (longest int64) {
	for i := range c.Routes {
		longest = max(longest, c.Routes[i].TimeoutMs)
	}
	return longest
}
