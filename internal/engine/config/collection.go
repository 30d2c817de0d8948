package config

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// A Collection is a path under a route's prefix: GET lists, POST creates, and path/<id> is a record.
type Collection struct {
	Path string // without slashes at its ends. A segment that starts with a colon stands for any.
	// JSON Pointers. All but ID are empty unless the app states them.
	ID, List, Total, Record string
	ClientIDs               bool
	// Matches is the app's own test of whether a record, as JSON, belongs in the list at a URL. It may be nil.
	Matches    func(record []byte, url string) bool
	hasMatches bool
}

func (c *Collection) read(f *jsontext.Form) {
	c.ID = "/id"
	f.Str("path", &c.Path)
	f.Str("id", &c.ID)
	f.Str("list", &c.List)
	f.Str("total", &c.Total)
	f.Str("record", &c.Record)
	c.ClientIDs = f.Value("ids").Text() == "client"
	f.Bool("matches", &c.hasMatches)
}

func (c *Config) HasCollections() bool {
	return c.AnyRoute(func(r *Route) bool { return len(r.Collections) > 0 })
}

// BindMatches gives each collection that has a matches hook the way to call it.
func (c *Config) BindMatches(call func(route, collection int, record, url string) bool) {
	for i := range c.Routes {
		for j := range c.Routes[i].Collections {
			if def := &c.Routes[i].Collections[j]; def.hasMatches {
				def.Matches = func(record []byte, url string) bool { return call(i, j, string(record), url) }
			}
		}
	}
}
