// Package chain keeps a user's own queued edits from conflicting with each other, though all of them name the
// same old version. Each write tells the next to its URL which versions the account's own writes have replaced,
// and by what, so a long chain costs one record a step. The package has no state, and changes only the writes
// that it is given.
package chain

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxOutdated is how many replaced versions a write remembers.
const maxOutdated = 256

// VersionAfter is the newest version of a resource once w has been delivered, or empty.
func VersionAfter(w *queue.Write, route *config.Route, answer *host.Answer) string {
	switch {
	case route.ChainETag:
		return answer.Headers.Get("etag")
	case route.ChainFrom != "":
		return string(jsontext.Parse(queue.FirstBytes(answer.Body, host.MaxAnswerBytes)).Pointer(route.ChainFrom).Raw)
	}
	return w.Details().Version
}

// PassOn tells the next write to w's URL of a version.
func PassOn(w, next *queue.Write, version string) {
	d := next.EditDetails()
	d.Version, d.Outdated, next.Dirty = version, w.Details().Outdated, true
}

// CatchUp replaces an outdated version in a write that is about to be sent.
func CatchUp(w *queue.Write, route *config.Route, stored queue.Bytes, done func()) {
	if route.ChainETag {
		// No If-Match, or *, asks for no version.
		if old := w.Headers.Get("if-match"); old != "" && old != "*" && isOutdated(w, old) {
			w.Headers, w.Dirty = w.Headers.With("if-match", w.Details().Version), true
		}
	}
	if route.ChainTo == "" || w.BodySize > host.MaxAnswerBytes {
		done()
		return
	}
	queue.Contents(stored, func(text []byte, _ error) {
		if edit, old, ok := versionEdit(jsontext.Parse(text), route.ChainTo, w.Details().Version); ok && isOutdated(w, old) {
			w.AddEdit(edit)
		}
		done()
	})
}

// isOutdated reports whether the version that w names is to be replaced. It also notes the version that w goes
// out with, which w's own success will outdate.
func isOutdated(w *queue.Write, version string) bool {
	d := w.EditDetails()
	outdated := d.Version != "" && d.Version != version && slices.Contains(d.Outdated, version)
	if outdated {
		version = d.Version
	} else if d.Version != "" && d.Version != version {
		d.Version, d.Outdated = "", nil // the app has seen someone else's change
	}
	if !slices.Contains(d.Outdated, version) {
		d.Outdated = append(slices.Clip(d.Outdated), version)
	}
	if len(d.Outdated) > maxOutdated { // the first is the one that a whole offline session names
		d.Outdated = append(d.Outdated[:1], d.Outdated[2:]...)
	}
	return outdated
}

// versionEdit puts a version at a pointer. Where the body names none, as when it makes a new file, old is empty.
func versionEdit(body jsontext.Value, pointer, version string) (edit queue.Edit, old string, ok bool) {
	if at := body.Pointer(pointer); at.Kind != jsontext.Missing {
		return queue.Edit{At: int64(at.At), Len: int64(len(at.Raw)), Text: version}, string(at.Raw), true
	}
	slash := strings.LastIndexByte(pointer, '/')
	parent := body.Pointer(pointer[:slash])
	member := jsontext.Quote(jsontext.PointerName(pointer[slash+1:])) + ":" + version
	if strings.Trim(string(parent.Raw), "{} \t\r\n") != "" {
		member += ","
	}
	return queue.Edit{At: int64(parent.At) + 1, Text: member}, "", parent.Kind == jsontext.Map
}
