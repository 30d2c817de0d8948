package collection

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// versionNames are the members that servers change with every edit, in lower case and without punctuation.
var versionNames = []string{"rev", "revision", "version", "v", "etag", "lockversion", "updated", "updatedat", "modified", "modifiedat", "lastmodified"}

func isVersion(name string) bool { return parameter{name: name}.isOneOf(versionNames) }

// differing visits the members of a record that another lacks, or has with another value. Versions are left out.
func differing(record, other []byte, visit func(name string, v jsontext.Value)) {
	root := jsontext.Root(other)
	_ = jsontext.Root(record).Fields(func(name string, v jsontext.Value) {
		if !isVersion(name) && !jsontext.Equal(v, root.Get(name)) {
			visit(name, v)
		}
	})
}

// Agrees reports whether two copies of a record have the same values in the members that both have.
func Agrees(record, other []byte) bool {
	agrees := true
	differing(record, other, func(name string, _ jsontext.Value) {
		agrees = agrees && jsontext.Root(other).Get(name).Kind == jsontext.Missing
	})
	return agrees
}

// Merged is their record with my changes, or nil if both have changed one member, each in their own way. A member
// that mine lacks is not a change, since a PUT often leaves out those that the server sets.
func Merged(base, mine, theirs []byte) []byte {
	if base == nil || mine == nil || theirs == nil {
		return nil
	}
	merged, clash := theirs, false
	differing(mine, base, func(name string, v jsontext.Value) {
		their := jsontext.Root(theirs).Get(name)
		clash = clash || !jsontext.Equal(their, jsontext.Root(base).Get(name)) && !jsontext.Equal(their, v)
		merged = jsontext.SetMember(merged, name, v.Raw)
	})
	if clash {
		return nil
	}
	return merged
}

// BodyFor is the body of a PUT or a PATCH that turns their record into the wanted one. It has their version.
func BodyFor(method string, wanted, theirs []byte) []byte {
	body := wanted
	if method == "PATCH" {
		body = []byte("{}")
		differing(wanted, theirs, func(name string, v jsontext.Value) { body = jsontext.SetMember(body, name, v.Raw) })
	}
	_ = jsontext.Root(theirs).Fields(func(name string, v jsontext.Value) {
		if isVersion(name) && jsontext.Root(wanted).Get(name).Kind != jsontext.Missing {
			body = jsontext.SetMember(body, name, v.Raw)
		}
	})
	return body
}

// WithoutID is for a record that is to be created under an id that the server chooses.
func WithoutID(def *config.Collection, record []byte) []byte {
	slash := strings.LastIndexByte(def.ID, '/')
	parent := jsontext.Root(record).Pointer(def.ID[:slash])
	return jsontext.Set(record, def.ID[:slash], jsontext.Without(parent.Raw, jsontext.PointerName(def.ID[slash+1:])))
}
