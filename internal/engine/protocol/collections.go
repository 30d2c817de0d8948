package protocol

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// CollectionsChanged tells the pages that watch a collection to read it again.
const CollectionsChanged = `{"type":"COLLECTIONS_CHANGED"}`

type ReadCollection struct{ Fresh bool }

func (m *ReadCollection) Read(f *jsontext.Form) { f.Bool("fresh", &m.Fresh) }

// A Resolution is the rest of a RESOLVE_CONFLICT. With neither field set, it keeps mine.
type Resolution struct {
	KeepTheirs bool
	Record     []byte
}

func (m *Resolution) Read(f *jsontext.Form) {
	choice := f.Value("choice")
	name := strings.ToLower(strings.TrimSpace(choice.Text()))
	f.Check(choice.Kind == jsontext.Map || name == "mine" || name == "theirs", "choice", "'mine', 'theirs' or a record")
	if m.KeepTheirs = name == "theirs"; choice.Kind == jsontext.Map {
		m.Record = choice.Raw
	}
}

// A Collection is the answer of a list or of a record, as a page that watches it is told.
type Collection struct {
	Data             queue.Bytes // nil if there is none
	ListAt           string      // the pointer to a list's records in the data
	KeptAt           int64
	Error            string
	Records, Deleted CollectionRecords
}

type CollectionRecord struct {
	ID, TemporaryID, ETag string
	JSON                  string // empty if the data has it, at the same index
	Unsent                queue.List
	Listed                []string // the same writes, as JSON
}

// state is that of the write that most needs the user's attention.
func (r CollectionRecord) state() string {
	for _, state := range []queue.State{queue.Conflict, queue.Failed, queue.Running, queue.Queued, queue.Blocked} {
		if slices.ContainsFunc(r.Unsent, func(w *queue.Write) bool { return w.State == state }) {
			return strings.Replace(state.String(), "blocked", "queued", 1)
		}
	}
	return "synced"
}

// CollectionRecords are written as they are added, since a list may be long.
type CollectionRecords struct{ items []string }

// Add writes only the id of a record that is in the data, and has nothing else to say. The glue fills in the rest.
func (rs *CollectionRecords) Add(r CollectionRecord) {
	if r.JSON == "" && r.TemporaryID == "" && r.ETag == "" && r.Unsent == nil {
		rs.items = append(rs.items, jsontext.Quote(r.ID))
		return
	}
	rs.items = append(rs.items, new(jsontext.Object).Str("id", r.ID).OptStr("temporaryId", r.TemporaryID).OptStr("etag", r.ETag).
		Raw("record", r.JSON).Str("state", r.state()).Raw("writes", jsontext.List(r.Listed)).JSON())
}

// ReplyCollection hands the data over as bytes, which web/worker/views.ts parses and so checks.
func ReplyCollection(r host.Reply, c Collection) {
	r.Items([]string{new(jsontext.Object).Str("listAt", c.ListAt).JSON()}, []host.Body{{Bytes: c.Data, AsText: true}})
	r.Send(jsontext.Typed("COLLECTION").Raw("records", jsontext.List(c.Records.items)).Raw("deleted", jsontext.List(c.Deleted.items)).
		IntOrNull("keptAt", c.KeptAt).StrOrNull("error", c.Error).JSON(), "data")
}

// Versions are those of a record in conflict, as JSON. Nil is null, but for Merged, which is then left out.
type Versions struct {
	Base, Mine, Theirs, Merged []byte
	Fresh                      bool
}

func ReplyConflict(r host.Reply, v Versions) {
	r.Send(jsontext.Typed("CONFLICT").Raw("base", string(v.Base)).Raw("mine", string(v.Mine)).Raw("theirs", string(v.Theirs)).
		OptRaw("merged", string(v.Merged)).Bool("fresh", v.Fresh).JSON(), "")
}

func NoCollection(url string) *Refusal {
	return &Refusal{"no-route", url + " is neither a list nor a record of any route's collections."}
}
