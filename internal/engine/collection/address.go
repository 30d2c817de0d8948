// Package collection works out what an app should see of a REST collection. A view is a pure function of an answer
// from the server and of the changes that the answer does not show yet. It changes no byte that it need not, so
// big integers and unknown members survive. The package has no state, and does no I/O.
package collection

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// An Address is a collection's list, or one of its records.
type Address struct {
	Def  *config.Collection // nil for a URL that is neither
	List string             // the list's URL, without a query or a final slash
	ID   string             // empty for the list
}

// Locate prefers a list, so that notes/archive can be a collection beside notes. The route may be nil.
func Locate(route *config.Route, url string) (found Address) {
	if route == nil || len(route.Collections) == 0 {
		return Address{}
	}
	path := queue.Path(url)
	rest, ok := strings.CutPrefix(path, queue.Path(route.Prefix)+"/")
	slash := strings.LastIndexByte(rest, '/')
	for i := range route.Collections {
		switch def := &route.Collections[i]; {
		case !ok:
		case fits(def.Path, rest):
			return Address{Def: def, List: path}
		case found.Def == nil && slash > 0 && fits(def.Path, rest[:slash]):
			found = Address{def, path[:len(path)-len(rest)+slash], queue.Unescape(rest[slash+1:])}
		}
	}
	return found
}

func fits(pattern, path string) bool {
	for pattern != "" && path != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, path, _ = strings.Cut(path, "/")
		if want != got && (got == "" || !strings.HasPrefix(want, ":")) {
			return false
		}
	}
	return pattern == "" && path == ""
}

// RecordURL is the URL of one of the list's records.
func (a Address) RecordURL(id string) string { return a.List + "/" + queue.Escape(id) }

// RoleOf says what a request with this method does at the address.
func (a Address) RoleOf(method string) queue.Role {
	switch {
	case a.Def == nil || (method == "POST") != (a.ID == ""):
		return queue.Plain
	case method == "POST":
		return queue.Creates
	case method == "DELETE":
		return queue.Deletes
	}
	return queue.Edits
}

const tagPrefix = `"outbox-`

// TemporaryETag stands for the version that an undelivered write will give its record.
func TemporaryETag(id queue.ID) string { return tagPrefix + id.String() + `"` }

// WriteOfETag is the reverse of TemporaryETag.
func WriteOfETag(etag string) (queue.ID, bool) {
	text, ok := strings.CutPrefix(strings.TrimPrefix(etag, "W/"), tagPrefix)
	id, isID := queue.ParseID(strings.TrimSuffix(text, `"`))
	return id, ok && isID
}
