package queue

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// maxMergeDistance bounds how many writes are looked at between two that might merge.
const maxMergeDistance = 1000

// Replaceable is the unsent write that w can stand in for, or nil. If both are PATCHes, their bodies
// must still be merged. onRoute says whether a write is on w's route.
func (q *Queue) Replaceable(w *Write, onRoute func(*Write) bool) *Write {
	a := q.Account(w.Owner)
	earlier := a.blockers[resource(w.URL)].Before(w.Seq)
	if len(earlier) == 0 || w.Method == "POST" || !w.State.Waiting() || w.Attempted {
		return nil
	}
	old := earlier[len(earlier)-1]
	replaces := old.Method != "DELETE" && (old.Method == w.Method || w.Method == "DELETE")
	if !replaces || !old.State.Waiting() || old.Attempted || old.Locked || old.Lane != w.Lane || old.URL != w.URL ||
		!sameConditions(old, w) || !q.mayDrop(old, w) {
		return nil
	}
	between := a.All.After(old.Seq).Before(w.Seq)
	if len(between) > maxMergeDistance {
		return nil
	}
	for _, line := range []List{between, a.storing.After(old.Seq).Before(w.Seq)} {
		for _, other := range line {
			if orderMatters(other, w, onRoute) {
				return nil
			}
		}
	}
	return old
}

func sameConditions(old, w *Write) bool {
	for _, name := range []string{"if-match", "if-none-match", "if-unmodified-since", "content-range"} {
		if old.Headers.Get(name) != w.Headers.Get(name) {
			return false
		}
	}
	return w.Method != "PATCH" || old.Headers.Get("content-type") == w.Headers.Get("content-type")
}

// mayDrop reports whether nothing needs old, and w waits for all that old does.
func (q *Queue) mayDrop(old, w *Write) bool {
	if old.NeedsReceipt {
		return false
	}
	for _, id := range old.Parents {
		if !q.children[id].Contains(w) {
			return false
		}
	}
	return true
}

// orderMatters reports whether a merge must not move an earlier write to w's URL behind other. A POST, or
// a write on another route, may depend on anything. Across lanes, only writes to one resource keep their order.
func orderMatters(other, w *Write, onRoute func(*Write) bool) bool {
	if other.mayShareResource(w) {
		return true
	}
	path, otherPath := Path(w.URL), Path(other.URL)
	sibling := path == otherPath && w.URL != other.URL && len(w.URL) > len(path)+1 && len(other.URL) > len(path)+1
	if !sibling && (Under(path, otherPath) || Under(otherPath, path)) {
		return true
	}
	return other.Lane == w.Lane && (other.Method == "POST" || !onRoute(other))
}

// Merge merges old into survivor. It stays in the queue, with no body, to get the survivor's outcome.
func (q *Queue) Merge(old, survivor *Write) {
	for _, id := range old.Parents {
		q.unlink(old, id)
	}
	q.Change(old, func() {
		old.State, old.EditDetails().Into = Merged, survivor.ID
		old.BodyID, old.BodySize, old.details.Edits, old.Mentions, old.Parents = 0, 0, nil, nil, nil
	})
	group := q.merged[old].With(old)
	delete(q.merged, old)
	for _, member := range q.merged[survivor] {
		group = group.With(member)
	}
	q.merged[survivor] = group
}

// Regroup links loaded Merged writes to their survivors, and returns those whose survivor is missing.
func (q *Queue) Regroup(merged List) (lost List) {
	for _, w := range merged {
		if survivor := q.Survivor(w); survivor != nil {
			q.merged[survivor] = q.merged[survivor].With(w)
		} else {
			lost = append(lost, w)
		}
	}
	return lost
}

// Survivor is the write that stands for w: w itself unless it is Merged.
func (q *Queue) Survivor(w *Write) *Write {
	end := w
	for steps := 0; end != nil && end.State == Merged; steps++ {
		if end = q.byID[end.Details().Into]; steps > len(q.byID) {
			return nil // a damaged record has made a cycle
		}
	}
	for end != nil && w != end { // so that the next walk is short
		next := q.byID[w.details.Into]
		w.details.Into, w = end.ID, next
	}
	return end
}

// Group is w and the writes merged into it, oldest first.
func (q *Queue) Group(w *Write) List { return q.merged[w].Copy().With(w) }

// IsOperator reports whether a member of a PATCH says how to change a value, and not what it is: "stock+", "+tags", "$inc".
func IsOperator(name string) bool {
	return name != "" && (strings.ContainsAny(name[:1], "+-$") || strings.ContainsAny(name[len(name)-1:], "+-"))
}

// MergePatches lays one flat JSON object over another, and keeps each value's bytes.
func MergePatches(older, newer []byte) (merged string, ok bool) {
	var names []string
	values := map[string]string{}
	flat := true
	for _, patch := range [][]byte{older, newer} {
		err := jsontext.Parse(patch).Fields(func(name string, v jsontext.Value) {
			flat = flat && v.Kind != jsontext.Map && v.Kind != jsontext.Array && !IsOperator(name)
			if values[name] == "" {
				names = append(names, name)
			}
			values[name] = string(v.Raw)
		})
		flat = flat && err == nil && jsontext.Valid(strings.TrimPrefix(string(patch), "\ufeff"))
	}
	var o jsontext.Object
	for _, name := range names {
		o.Raw(name, values[name])
	}
	return o.JSON(), flat
}
