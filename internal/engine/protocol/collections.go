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
	Data             string // as JSON; empty if there is none
	KeptAt           int64
	Error            string
	Records, Deleted []CollectionRecord
}

type CollectionRecord struct {
	ID, TemporaryID, ETag string
	JSON                  string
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

func recordsJSON(records []CollectionRecord) string {
	items := make([]string, len(records))
	for i, r := range records {
		items[i] = new(jsontext.Object).Str("id", r.ID).OptStr("temporaryId", r.TemporaryID).OptStr("etag", r.ETag).
			Raw("record", r.JSON).Str("state", r.state()).Raw("writes", jsontext.List(r.Listed)).JSON()
	}
	return jsontext.List(items)
}

func ReplyCollection(r host.Reply, c Collection) {
	r.Send(jsontext.Typed("COLLECTION").Raw("data", c.Data).Raw("records", recordsJSON(c.Records)).Raw("deleted", recordsJSON(c.Deleted)).
		IntOrNull("keptAt", c.KeptAt).StrOrNull("error", c.Error).JSON(), "")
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
