package collection

import (
	"errors"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Kind is what a change does to its record. The numbers are stored.
type Kind int64

const (
	Create Kind = iota + 1
	Replace
	Patch      // sets each member that it has
	MergePatch // as RFC 7396 has it: nested objects are merged, and null removes a member
	Delete
)

// A Change is an undelivered write, or something that has happened on the server since an answer was given.
type Change struct {
	Kind     Kind
	List, ID string
	Where    string // in place of an ID: the URL of the list whose records it changes
	Body     []byte // the record, or its members that change
	Before   []byte // the record as its user saw it, if that is known
	ETag     string // of the record after it, if that is known
	Seq      int64  // the position of the write that made it, if one did
	// TemporaryID is that of the create that made the record.
	TemporaryID string
	// Late marks a create that was made at some time before it was known of, so any sight of its record is newer.
	Late bool
	// Write is nil once it has been delivered.
	Write *queue.Write
}

// OfWrite gives the change that a write makes. It is not ok if the body, given as text, is no JSON object.
func OfWrite(w *queue.Write, at Address, body []byte) (c Change, ok bool) {
	return changeOf(w, w.Method, at, recordIn(jsontext.Root(body), at))
}

// Described reads what a route's changes hook has said of a write. It is not ok if the hook has said nothing.
func Described(w *queue.Write, route *config.Route, json string) (changes []Change, ok bool) {
	list := jsontext.Parse([]byte(json))
	for _, item := range list.Items() {
		method, url := item.Get("method").Text(), item.Get("url").Text()
		if at := Locate(route, url); at.Def != nil {
			if c, usable := changeOf(w, method, at, item.Get("record")); usable {
				if c.ID == "" {
					c.Where = url
				}
				changes = append(changes, c)
			}
		}
	}
	return changes, list.Kind == jsontext.Array
}

func changeOf(w *queue.Write, method string, at Address, record jsontext.Value) (c Change, ok bool) {
	c = Change{List: at.List, ID: at.ID, Seq: w.Seq, ETag: TemporaryETag(w.ID), Write: w}
	if method == "DELETE" {
		c.Kind = Delete
		return c, true
	}
	switch c.Body = record.Raw; {
	case method == "POST":
		c.Kind, c.ID, c.TemporaryID = Create, record.Find(at.Def.ID).Text(), w.ID.String()
		if c.ID == "" || c.ID == "0" { // many apps send an empty id for a new record
			c.ID, c.Body = c.TemporaryID, jsontext.Set(c.Body, at.Def.ID, []byte(jsontext.Quote(c.TemporaryID)))
		}
	case method == "PUT":
		c.Kind = Replace
	case strings.Contains(w.Headers.Get("content-type"), "merge-patch"):
		c.Kind = MergePatch
	default:
		c.Kind = Patch
	}
	return c, record.Kind == jsontext.Map && jsontext.Valid(string(record.Raw))
}

// recordIn finds the record in a write's body. Rails apps send {"note": {...}} to notes, and get a bare record back.
func recordIn(body jsontext.Value, at Address) jsontext.Value {
	record, members := body.Pointer(at.Def.Record), 0
	if at.Def.Record == "" {
		plural := at.List[strings.LastIndexByte(at.List, '/')+1:]
		_ = body.Fields(func(name string, v jsontext.Value) {
			if members++; plural == name+"s" || plural == name+"es" || plural == strings.TrimSuffix(name, "y")+"ies" {
				record = v
			}
		})
	}
	if record.Kind != jsontext.Map || members > 1 {
		return body
	}
	return record
}

// MayConcern reports whether the change is to a record, or to all of its list that pass a filter.
func (c *Change) MayConcern(at Address) bool {
	return c.List == at.List && (c.ID == at.ID || c.Where != "")
}

// Apply gives the record after the change. Nil is a record that is not there, or not known.
func (c *Change) Apply(def *config.Collection, record []byte) []byte {
	if c.Kind == Delete {
		return nil
	} else if record == nil && c.Before != nil {
		record = c.withID(def, c.Before, nil)
	}
	switch c.Kind {
	case Create:
		if record != nil { // an upsert, or a create that the answer already shows
			return Overlaid(record, c.Body)
		}
		return c.Body
	case Replace:
		return c.withID(def, c.Body, record)
	}
	if record == nil {
		return nil
	}
	return c.withID(def, patched(record, c.Body, c.Kind == MergePatch), record)
}

// withID makes sure that a record has the change's id. It takes the id's type from the old record, which may be nil.
func (c *Change) withID(def *config.Collection, record, old []byte) []byte {
	if jsontext.Root(record).Find(def.ID).Text() == c.ID {
		return record
	}
	id := jsontext.Root(old).Find(def.ID)
	if id.Text() != c.ID {
		if id = jsontext.Parse([]byte(c.ID)); id.Kind != jsontext.Number || !jsontext.Valid(c.ID) {
			id.Raw = []byte(jsontext.Quote(c.ID))
		}
	}
	return jsontext.Set(record, def.ID, id.Raw)
}

// patched leaves out operators such as "stock+", since only the server knows what they do.
func patched(record, patch []byte, deep bool) []byte {
	_ = jsontext.Root(patch).Fields(func(name string, v jsontext.Value) {
		switch {
		case queue.IsOperator(name) || isOperation(v):
		case deep && v.Kind == jsontext.Null:
			record = jsontext.Without(record, name)
		case deep && v.Kind == jsontext.Map:
			inner := []byte("{}")
			if old := jsontext.Root(record).Get(name); old.Kind == jsontext.Map {
				inner = old.Raw
			}
			record = jsontext.SetMember(record, name, patched(inner, v.Raw, true))
		default:
			record = jsontext.SetMember(record, name, v.Raw)
		}
	})
	return record
}

// isOperation reports whether a member's value is such as {"$inc": 1} or {"__op": "Increment"}.
func isOperation(v jsontext.Value) (found bool) {
	_ = v.Fields(func(name string, _ jsontext.Value) { found = found || name == "__op" || strings.HasPrefix(name, "$") })
	return found
}

// Overlaid gives a record with the members of a newer copy, which may have fewer.
func Overlaid(record, newer []byte) []byte {
	_ = jsontext.Root(newer).Fields(func(name string, v jsontext.Value) { record = jsontext.SetMember(record, name, v.Raw) })
	return record
}

// A Record is one record with the changes to it applied.
type Record struct {
	ID      string
	JSON    []byte // nil if it is deleted, or not known
	Last    []byte // what it was before it was deleted
	Deleted bool
	Changes []*Change
}

// Add applies one more change.
func (r *Record) Add(def *config.Collection, c *Change) {
	if c.Where != "" {
		if r.JSON == nil || def.Matches == nil || !def.Matches(r.JSON, c.Where) {
			return
		}
		own := *c
		own.ID, c = r.ID, &own
	}
	if c.Late && (r.JSON != nil || r.Deleted) {
		r.Changes = append(r.Changes, &Change{Kind: Create, ETag: r.ETag(), Seq: c.Seq, TemporaryID: c.TemporaryID})
		return
	}
	if r.Changes = append(r.Changes, c); c.Kind == Delete && c.Write != nil && c.Write.State.Stuck() {
		return // a delete that has failed is rolled back
	}
	if c.Kind == Delete && r.JSON != nil {
		r.Last = r.JSON
	} else if c.Kind == Delete && r.Last == nil {
		r.Last = c.Before
	}
	r.JSON = c.Apply(def, r.JSON)
	r.Deleted = c.Kind == Delete || r.Deleted && r.JSON == nil
}

// Unsent lists its undelivered writes.
func (r *Record) Unsent() (writes queue.List) {
	for _, c := range r.Changes {
		if c.Write != nil {
			writes = append(writes, c.Write)
		}
	}
	return writes
}

// ETag is that of the record as it is shown, or empty if no change has made it.
func (r *Record) ETag() string {
	for _, c := range slices.Backward(r.Changes) {
		if c.Kind != Delete || c.Write == nil {
			return c.ETag
		}
	}
	return ""
}

// TemporaryID is the id that the record had, or still has, while its create was undelivered.
func (r *Record) TemporaryID() string {
	for _, c := range r.Changes {
		if c.TemporaryID != "" {
			return c.TemporaryID
		}
	}
	return ""
}

// Unwrap finds the record in an answer, and says at which pointer. The error says what is wrong with the answer.
func Unwrap(def *config.Collection, text []byte) (record jsontext.Value, pointer string, err error) {
	root, pointers := jsontext.Root(text), []string{def.Record}
	if def.Record == "" {
		pointers = []string{"", "/data"}
	}
	for _, pointer := range pointers {
		if record = root.Pointer(pointer); record.Kind == jsontext.Map && record.Find(def.ID).Text() != "" {
			return record, pointer, nil
		}
	}
	return jsontext.Value{}, "", errors.New("it has no record with an id at " + def.Record + def.ID + ". State the collection's record or id")
}
