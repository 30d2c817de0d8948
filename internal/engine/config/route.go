package config

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// slowBytesPerSecond is the slowest connection that a large body's timeout allows for.
const slowBytesPerSecond = 32 << 10

type Route struct {
	Index           int // in the config
	Prefix          string
	SameOrigin      bool // as the worker
	Cookie, Bearer  bool // auth, if it is stated
	LoginURL        string
	KeyHeader       string // lower case; empty for none
	NamesKey        bool   // the app has stated KeyHeader, so the server honours it
	QuoteKey        bool
	RespondWithinMs int64
	TimeoutMs       int64
	// Where these are not stated, a slow answer is waited for as long as the server is seen to be up.
	StatesRespondWithin, StatesTimeout bool
	Ordered                            bool // it states a lane, so even direct writes go one at a time
	MinIntervalMs                      int64
	MaxAgeMs                           int64
	Priority                           float64
	ServerID                           string
	Coalesce                           bool
	ChainETag                          bool
	ChainFrom                          string
	ChainTo                            string
	Upload                             bool
	ChunkBytes                         int64 // 0 to fit them to the connection
	SendHooks                          bool  // it has a hook that each attempt calls
	QueuedHook                         bool
	ChangesHook, RepeatableHook        bool
	Collections                        []Collection
}

func (r *Route) read(f *jsontext.Form) {
	*r = Route{QuoteKey: true, RespondWithinMs: 10_000, TimeoutMs: 30_000, ServerID: "/id"}
	f.Str("prefix", &r.Prefix)
	f.Bool("sameOrigin", &r.SameOrigin)
	r.Cookie, r.Bearer = f.Value("auth").Text() == "cookie", f.Value("auth").Text() == "bearer"
	r.LoginURL = f.Value("loginUrl").Text()
	if header := f.Value("idempotencyHeader"); !header.IsAbsent() {
		r.KeyHeader, r.NamesKey = strings.ToLower(header.Text()), header.Text() != ""
	} else if r.SameOrigin { // another origin's CORS rules may not allow it
		r.KeyHeader = "idempotency-key"
	}
	f.Bool("quoteKey", &r.QuoteKey)
	r.StatesRespondWithin, r.StatesTimeout = !f.Value("respondWithinMs").IsAbsent(), !f.Value("timeoutMs").IsAbsent()
	r.Ordered = !f.Value("lane").IsAbsent()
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
	f.Bool("send", &r.SendHooks)
	f.Bool("changes", &r.SendHooks)
	f.Bool("changes", &r.ChangesHook)
	f.Bool("repeatable", &r.RepeatableHook)
	f.Bool("queuedResponse", &r.QueuedHook)
	jsontext.Objects(f, "collections", &r.Collections, (*Collection).read)
}

func (r *Route) Origin() string { return queue.Origin(r.Prefix) }

// DefaultLane is for a write whose route names no lane.
func (r *Route) DefaultLane() string {
	if r.Upload {
		return "upload " + r.Prefix
	}
	return r.Origin()
}

// Uploads reports whether the write is sent by tus.
func (r *Route) Uploads(w *queue.Write) bool {
	return r.Upload && (w.Method == "POST" || w.Method == "PUT")
}

// TimeoutFor is the time allowed for a request with this body, which may be nil.
func (r *Route) TimeoutFor(body queue.Bytes) int64 {
	if body == nil {
		return r.TimeoutMs
	}
	return r.TimeoutMs + body.Size()/slowBytesPerSecond*1000
}

// WithKey adds the write's idempotency key, if the route sends one.
func (r *Route) WithKey(headers queue.Headers, w *queue.Write) queue.Headers {
	if r.KeyHeader == "" {
		return headers
	}
	if r.QuoteKey || w.AppKey {
		return headers.With(r.KeyHeader, w.IdempotencyKey())
	}
	return headers.With(r.KeyHeader, strings.Trim(w.IdempotencyKey(), `"`))
}

// ReadOptions are the fetch options of a GET that the outbox itself makes.
func (r *Route) ReadOptions() string {
	if r.Cookie {
		return `{"cache":"no-store","credentials":"include"}`
	}
	return `{"cache":"no-store"}`
}

// LastName is the member that a JSON Pointer ends in.
func LastName(pointer string) string {
	return jsontext.PointerName(pointer[strings.LastIndexByte(pointer, '/')+1:])
}

// A Router finds routes. Match is the glue's: it gives a route's index, or -1.
type Router struct {
	Routes []Route
	Match  func(url, method string) int
}

// Of is the route that covers a write under today's config, or nil.
func (r Router) Of(w *queue.Write) *Route {
	if w.Route == 0 {
		w.Route = 1 + r.Match(w.URL, w.Method)
	}
	return r.at(w.Route - 1)
}

// OfRead is the route whose prefix covers a URL, whatever it excludes, or nil.
func (r Router) OfRead(url string) *Route { return r.at(r.Match(url, "")) }

func (r Router) at(index int) *Route {
	if index < 0 {
		return nil
	}
	return &r.Routes[index]
}
