package queue

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// maxMergeDistance bounds how many writes are looked at between two that might merge.
const maxMergeDistance = 1000

// maxDeleteDistance is the same for a merge across a delete, which has to look for the merged write.
const maxDeleteDistance = 250

// Replaceable is the unsent write that w can stand in for, or nil. If both are PATCHes, their bodies
// must still be merged. onRoute says whether a write is on w's route.
func (q *Queue) Replaceable(w *Write, onRoute func(*Write) bool) *Write {
	a := q.Account(w.Owner)
	earlier := a.blockers[w.resource()].Before(w.Seq)
	if len(earlier) == 0 || w.Method == "POST" || !w.State.Waiting() || w.Attempted {
		return nil
	}
	old := earlier[len(earlier)-1]
	// A record's delete is rolled back if it fails, and the edits before it must then still be there.
	replaces := old.Method != "DELETE" && (old.Method == w.Method || w.deletesResource() && w.Role == Plain)
	if !replaces || !old.State.Waiting() || old.Attempted || old.Locked || old.Lane != w.Lane || old.URL != w.URL ||
		!sameConditions(old, w) || !q.mayDrop(old, w) {
		return nil
	}
	between := a.All.After(old.Seq).Before(w.Seq)
	if len(between) > maxMergeDistance || !q.mayGoBeforeDeletes(old, w) {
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

// mayGoBeforeDeletes reports whether w could be sent ahead of the deletes that come after old. It must be, since
// old may move its record out of one that is deleted. See MergedAcross.
func (q *Queue) mayGoBeforeDeletes(old, w *Write) bool {
	a := q.Account(w.Owner)
	first := q.Group(old)[0].Seq
	passed := slices.Concat(a.All.After(first).Before(w.Seq), a.storing.After(first).Before(w.Seq))
	if w.Role != Edits || !slices.ContainsFunc(passed, func(other *Write) bool { return other.Role == Deletes }) {
		return true
	}
	// It may need a record that is created meanwhile, or whatever a write outside the collections does.
	return len(passed) <= maxDeleteDistance && len(w.Parents) == len(old.Parents) && !slices.ContainsFunc(passed, func(other *Write) bool {
		return other.Role == Plain || other.Role == Creates && (other.ClientID != "" || other.State == Storing) || other.Lane != w.Lane
	})
}

// MergedAcross lists the later edits that stand for one that was made before a delete.
func (q *Queue) MergedAcross(deletion *Write) (edits List) {
	later := q.Account(deletion.Owner).All.After(deletion.Seq)
	for _, w := range later[:min(len(later), maxDeleteDistance+1)] {
		if group := q.merged[w]; len(group) > 0 && group[0].Seq < deletion.Seq && w.Role == Edits && w.Lane == deletion.Lane {
			edits = append(edits, w)
		}
	}
	return edits
}

func sameConditions(old, w *Write) bool {
	if !sameVersion(old, w) {
		return false
	}
	for _, name := range []string{"if-none-match", "if-unmodified-since", "content-range"} {
		if old.Headers.Get(name) != w.Headers.Get(name) {
			return false
		}
	}
	return w.Method != "PATCH" || old.Headers.Get("content-type") == w.Headers.Get("content-type")
}

// sameVersion reports whether w may go out under old's If-Match. A record's write names old if its user has seen
// that. Two that name one version of the server's conflict, and the server must say so.
func sameVersion(old, w *Write) bool {
	version := w.Headers.Get("if-match")
	if w.Role != Plain && version != "" && version != "*" {
		return strings.Contains(version, old.ID.String())
	}
	return version == old.Headers.Get("if-match")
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
	if w.Role == Edits && (other.Role == Creates || other.Role == Deletes && !Under(path, otherPath)) && !Under(otherPath, path) {
		return false
	}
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
		old.ClientID = ""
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

// HasMerged reports whether any write stands for another.
func (q *Queue) HasMerged() bool { return len(q.merged) > 0 }

// Group is w and the writes merged into it, oldest first.
func (q *Queue) Group(w *Write) List { return q.merged[w].Copy().With(w) }

// IsOperator reports whether a member of a PATCH says how to change a value, and not what it is: "stock+", "+tags",
// "$inc", "__op".
func IsOperator(name string) bool {
	return name == "__op" || name != "" && (strings.ContainsAny(name[:1], "+-$") || strings.ContainsAny(name[len(name)-1:], "+-"))
}

// MergePatches lays one JSON object over another, and keeps each value's bytes. Unless they are known to be merge
// patches, both must be flat. Even then an object is not laid over an older value, since servers differ on how.
func MergePatches(older, newer []byte, areMergePatches bool) (merged string, ok bool) {
	var names []string
	values := map[string]string{}
	ok = true
	for _, patch := range [][]byte{older, newer} {
		err := jsontext.Parse(patch).Fields(func(name string, v jsontext.Value) {
			flat := v.Kind != jsontext.Map && v.Kind != jsontext.Array
			ok = ok && !IsOperator(name) && (flat || areMergePatches && (v.Kind == jsontext.Array || values[name] == ""))
			if values[name] == "" {
				names = append(names, name)
			}
			values[name] = string(v.Raw)
		})
		ok = ok && err == nil && jsontext.Valid(strings.TrimPrefix(string(patch), "\ufeff"))
	}
	var o jsontext.Object
	for _, name := range names {
		o.Raw(name, values[name])
	}
	return o.JSON(), ok
}
