package config

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// A Collection is a path under a route's prefix: GET lists, POST creates, and path/<id> is a record.
type Collection struct {
	Route, Index int
	Path         string // without slashes at its ends. A segment that starts with a colon stands for any.
	// JSON Pointers. All but ID are empty unless the app states them.
	ID, List, Total, Record string
	ClientIDs               bool
	HasMatches              bool
}

func (c *Collection) read(f *jsontext.Form) {
	c.ID = "/id"
	f.Str("path", &c.Path)
	f.Str("id", &c.ID)
	f.Str("list", &c.List)
	f.Str("total", &c.Total)
	f.Str("record", &c.Record)
	c.ClientIDs = f.Value("ids").Text() == "client"
	f.Bool("matches", &c.HasMatches)
}

func (c *Config) HasCollections() bool {
	return c.AnyRoute(func(r *Route) bool { return len(r.Collections) > 0 })
}
