package queue

import (
	"errors"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// An Edit replaces a span of the stored body when it is sent. So a body is written once, however
// large it is, and a rewrite costs one small record.
type Edit struct {
	At, Len int64
	Text    string
}

// AddEdit keeps the edits in order, and drops one that overlaps another.
func (w *Write) AddEdit(edit Edit) {
	edits := w.EditDetails().Edits
	i := len(edits)
	for i > 0 && edits[i-1].At >= edit.At {
		i--
	}
	if i > 0 && edits[i-1].At+edits[i-1].Len > edit.At || i < len(edits) && edit.At+edit.Len > edits[i].At {
		return
	}
	edits = append(edits, Edit{})
	copy(edits[i+1:], edits[i:])
	edits[i] = edit
	w.details.Edits, w.Dirty = edits, true
}

func (w *Write) mentionsInURL() bool { return len(w.Mentions) > 0 && w.Mentions[0].In == InURL }

// KeepMentions drops the mentions that keep refuses.
func (w *Write) KeepMentions(keep func(ID) bool) {
	var kept []Mention
	for _, m := range w.Mentions {
		if keep(m.ID) {
			kept = append(kept, m)
		}
	}
	w.Mentions = kept
}

func (w *Write) addParent(id ID) {
	if !slices.Contains(w.Parents, id) {
		w.Parents = append(w.Parents, id)
	}
}

// Named returns the write in the queue that w may refer to by an id, or nil. It ignores a later write that is
// still being stored, which may be a repeated ENQUEUE of a write that has already left the queue.
func (q *Queue) Named(id ID, w *Write) *Write {
	if other := q.byID[id]; other != nil && (other.State != Storing || other.Seq <= w.Seq) {
		return other
	}
	return nil
}

// FindParents makes a parent of each earlier POST in the queue that w mentions, and drops the mentions of
// other writes in the queue. Any other mention is an ordinary UUID, or the id of a write that has left the queue.
func (q *Queue) FindParents(w *Write) {
	w.KeepMentions(func(id ID) bool {
		other := q.Named(id, w)
		if other != nil && other.Method == "POST" && other.Seq < w.Seq {
			w.addParent(id)
			return true
		}
		return other == nil || slices.Contains(w.Parents, id)
	})
	q.FindCreates(w)
	for _, id := range w.Parents {
		if parent := q.byID[id]; parent != nil {
			parent.NeedsReceipt = true
		}
	}
}

// FindCreates makes a parent of each earlier POST that creates, under an id that the app chose, a record which w's URL
// names: /notes/a1 and /notes?id=eq.a1 both need the POST to /notes of {"id": "a1"}.
func (q *Queue) FindCreates(w *Write) {
	creates := q.Account(w.Owner).byClientID
	if len(creates) == 0 {
		return
	}
	for _, word := range strings.FieldsFunc(w.URL[len(Origin(w.URL)):], func(r rune) bool { return strings.ContainsRune("/?&=", r) }) {
		filter := strings.TrimPrefix(Unescape(word), "eq.")
		ids := []string{filter}
		if list, ok := strings.CutPrefix(filter, "in.("); ok {
			ids = strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(`,")`, r) })
		}
		for _, id := range ids {
			for _, create := range creates[id].Before(w.Seq) {
				if path := Path(create.URL); Under(Path(w.URL), path) && strings.Contains(w.URL[len(path):], word) && create.State != Storing {
					w.addParent(create.ID)
					create.NeedsReceipt = true
				}
			}
		}
	}
}

// ForeignTo reports whether other is another account's. That is not yet known for a write made while
// signed out.
func (w *Write) ForeignTo(other *Write) bool { return w.Owner != Nobody && w.Owner != other.Owner }

// Link ties w to its parents in the queue. It returns the ids that must be looked up in the receipts.
func (q *Queue) Link(w *Write) (unknown []ID, err error) {
	q.FindParents(w)
	seen := map[ID]bool{}
	note := func(id ID) {
		if q.Named(id, w) == nil && !seen[id] {
			seen[id] = true
			unknown = append(unknown, id)
		}
	}
	for _, m := range w.Mentions {
		note(m.ID)
	}
	for _, id := range w.Parents {
		note(id)
		if parent := q.Named(id, w); parent != nil && w.ForeignTo(parent) {
			err = needs(id, "is another account's")
		} else if parent != nil {
			q.children[id] = q.children[id].With(w)
		}
	}
	return unknown, err
}

func (q *Queue) unlink(w *Write, parent ID) {
	if line := q.children[parent].Without(w); len(line) > 0 {
		q.children[parent] = line
	} else {
		delete(q.children, parent)
	}
}

// Unlink forgets w's mentions, and the parents that were found only through them.
func (q *Queue) Unlink(w *Write) {
	for _, m := range w.Mentions {
		q.dropParent(w, m.ID)
	}
	w.Mentions = nil
}

func (q *Queue) dropParent(w *Write, id ID) {
	if i := slices.Index(w.Parents, id); i >= 0 {
		w.Parents = append(w.Parents[:i], w.Parents[i+1:]...)
		q.unlink(w, id)
	}
}

// DropParentsAmong is for a write that stands for some that it used to wait for.
func (q *Queue) DropParentsAmong(w *Write, merged List) {
	for _, other := range merged {
		q.dropParent(w, other.ID)
	}
}

// Children lists the writes that need this one.
func (q *Queue) Children(id ID) List { return q.children[id].Copy() }

// Dependants lists the stored writes that cannot be sent without w, however deep.
func (q *Queue) Dependants(w *Write) (all List) {
	for todo := (List{w}); len(todo) > 0; todo = todo[1:] {
		for _, member := range q.Group(todo[0]) {
			for _, child := range q.children[member.ID] {
				if child = q.Survivor(child); child != w && child.State != Storing && !all.Contains(child) {
					all, todo = all.With(child), append(todo, child)
				}
			}
		}
	}
	return all
}

// Resolve tells w what became of a write that it refers to. It puts the server's id in place of the
// temporary one, or says why w can never be sent. A nil receipt means that none is known.
func (q *Queue) Resolve(w *Write, id ID, receipt *Write) error {
	needed := slices.Contains(w.Parents, id)
	isParent := receipt != nil && receipt.Seq < w.Seq && (needed || receipt.Method == "POST")
	mentioned := slices.ContainsFunc(w.Mentions, func(m Mention) bool { return m.ID == id })
	switch {
	// A full quota may have cost a create its receipt. If the app insists, the server says whether the record is there.
	case receipt == nil && needed && w.HasClientIDs && !mentioned && w.Details().Requeued > 0:
		q.dropParent(w, id)
		return nil
	case !isParent && needed:
		return needs(id, "is no longer in the outbox")
	case !isParent:
		return nil
	case w.ForeignTo(receipt):
		w.addParent(id)
		return needs(id, "is another account's")
	// A create may have been refused because its record exists. A caller that still waits gets the server's own
	// answer, and the app may insist by retrying.
	case receipt.State != Done && receipt.ClientID != "" && !mentioned && (w.Awaited || w.Details().Requeued >= receipt.Details().Finished):
	case receipt.State != Done:
		w.addParent(id)
		return needs(id, "was discarded")
	}
	if receipt.Method == "POST" && !receipt.OwnID {
		if err := q.rewrite(w, id, receipt.Details().ServerID); err != nil {
			w.addParent(id)
			return err
		}
	}
	w.KeepMentions(func(other ID) bool { return other != id })
	q.dropParent(w, id)
	return nil
}

func (q *Queue) rewrite(w *Write, id ID, serverID string) error {
	value := jsontext.Parse([]byte(serverID))
	text := value.Text()
	for _, m := range w.Mentions {
		if m.ID != id {
			continue
		}
		// A browser would read "." and ".." as steps along the path.
		if text == "" || m.In == InURL && (text == "." || text == "..") {
			return needs(id, "got an answer with no id in it: check the route's serverId")
		}
		switch m.In {
		case InURL:
			q.Change(w, func() { w.URL, w.Dirty = ReplaceID(w.URL, id, text), true })
		case InJSON:
			w.AddEdit(Edit{m.At - 1, idLen + 2, string(value.Raw)})
		case InJSONKey:
			w.AddEdit(Edit{m.At - 1, idLen + 2, jsontext.Quote(text)})
		case InJSONPath:
			quoted := jsontext.Quote(text)
			w.AddEdit(Edit{m.At, idLen, quoted[1 : len(quoted)-1]})
		case InForm:
			w.AddEdit(Edit{m.At, idLen, Escape(text)})
		case InPart:
			w.AddEdit(Edit{m.At, idLen, text})
		}
	}
	if records := w.Details().Records; len(records) > 0 {
		q.Change(w, func() {
			for i, url := range records {
				records[i] = ReplaceID(url, id, text)
			}
		})
	}
	return nil
}

func needs(id ID, problem string) error {
	return errors.New("It depends on the write " + id.String() + ", which " + problem + ".")
}

// ReplaceID puts the server's id in a URL. It never touches the origin: the token must not follow a server's answer elsewhere.
func ReplaceID(url string, id ID, serverID string) string {
	out := Origin(url)
	rest := url[len(out):]
	for at := nextUUID([]byte(rest), 0); at >= 0; at = nextUUID([]byte(rest), 0) {
		if found := rest[at : at+idLen]; strings.EqualFold(found, id.String()) {
			out += rest[:at] + Escape(serverID)
		} else {
			out += rest[:at] + found
		}
		rest = rest[at+idLen:]
	}
	return out + rest
}

// SetURL gives a write another URL, and so perhaps another route. The caller must link it anew.
func (q *Queue) SetURL(w *Write, url string) {
	inBody := slices.DeleteFunc(slices.Clone(w.Mentions), func(m Mention) bool { return m.In == InURL })
	q.Unlink(w)
	q.Change(w, func() {
		w.URL, w.Route, w.Mentions = url, 0, append(URLMentions(url), inBody...)
		w.EditDetails().UploadURL, w.details.Uploaded = "", 0
	})
}
