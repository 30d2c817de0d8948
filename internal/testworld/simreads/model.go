package simreads

import (
	"fmt"
	"math"
	"slices"
)

// A note is a record as JSON has it. Each value is the moment of the write that set it, so none comes twice.
type note struct {
	ID      string `json:"id,omitempty"`
	Name    int    `json:"name"` // the record's index, whatever its id
	Title   int    `json:"title"`
	Text    int    `json:"text"`
	Last    int    `json:"last"`   // the app's latest write
	Remark  int    `json:"remark"` // only the other device changes it
	Rev     int    `json:"rev"`
	Deleted bool   `json:"deleted,omitempty"`
}

// A record is all that has happened to one note.
type record struct {
	name     int
	owner    string
	versions []note // on the server; the first is from before it was there
	writes   []*write

	appID, serverID string
	creates         int  // how many more the server may get
	inDoubt         bool // the server has it, and the outbox may not know under which id
	mayLackReceipt  bool // at a full quota, so that its temporary id may lead nowhere
	rivalDeleted    bool
	busy            bool // the app is changing it
	repairedAt      int
	// The oldest versions that this worker may still show: in any read, and in the list.
	floor, listFloor int
	// overtaken is the version in a write's answer that came after a newer one was made. The outbox cannot order
	// it against a read that was under way, so it may be shown.
	overtaken int
}

const never = math.MaxInt

type write struct {
	method string
	note   note // a PATCH leaves out what is zero
	id     string
	// seenRemark is that of the version which the user has seen.
	seenRemark int

	answeredAt, droppedAt int
	optional              bool // the app cannot know whether it counts
}

func (r *record) current() note { return r.versions[len(r.versions)-1] }

func (r *record) String() string {
	text := fmt.Sprintf("record %d has the versions %+v and the writes", r.name, r.versions)
	for _, w := range r.writes {
		text += fmt.Sprintf("\n\t%+v", *w)
	}
	return text
}

// A view is what the app's own writes make of a record. A negative value stands for any.
type view struct {
	there       bool
	title, text int
}

func viewOf(n *note) view {
	if n == nil || n.Deleted {
		return view{}
	}
	return view{true, n.Title, n.Text}
}

func (v view) fits(got view) bool {
	return v.there == got.there && (v.title < 0 || v.title == got.title) && (v.text < 0 || v.text == got.text)
}

func (w *write) apply(v view) view {
	switch {
	case w.method == "DELETE":
		return view{}
	case w.method != "PATCH":
		return viewOf(&w.note)
	case !v.there:
		v = view{true, -1, -1}
	}
	if w.note.Title != 0 {
		v.title = w.note.Title
	} else {
		v.text = w.note.Text
	}
	return v
}

// leadsTo reports whether the writes can make one view of another, for a read that began at a moment. Those up to
// the one called last are in the view already, so the first few of them may have left the queue.
func leadsTo(from view, writes []*write, last, began int, got view) bool {
	if len(writes) == 0 {
		return from.fits(got)
	}
	w, rest := writes[0], writes[1:]
	if w.droppedAt > began && leadsTo(w.apply(from), rest, 0, began, got) {
		return true
	}
	// An edit of a record that is gone has nothing to show if no answer was kept.
	maySkip := w.note.Last <= last || w.optional || w.droppedAt != never || w.answeredAt > began || w.method == "PATCH" && !from.there
	return maySkip && leadsTo(from, rest, last, began, got)
}

// mayShow reports whether a read may give this note, or none, if it is based on no version before the floor.
func (r *record) mayShow(got *note, floor, began int) bool {
	if r.overtaken > 0 {
		floor = min(floor, r.overtaken)
	}
	versions := r.versions[floor:]
	// An edit that follows an undelivered delete is shown on the record as its user saw it.
	deleting, onItsBase := false, false
	for _, w := range r.writes {
		onItsBase = onItsBase || deleting && got != nil && w.method == "PATCH" && w.seenRemark == got.Remark && w.droppedAt > began
		deleting = deleting || w.method == "DELETE" && w.droppedAt > began
	}
	remarkFits := got == nil || onItsBase || slices.ContainsFunc(versions, func(v note) bool { return v.Remark == got.Remark || v.Deleted }) ||
		slices.ContainsFunc(r.writes, func(w *write) bool {
			return w.method != "PATCH" && w.note.Remark == got.Remark && w.note.Last >= versions[0].Last && w.droppedAt > began
		})
	return remarkFits && slices.ContainsFunc(versions, func(v note) bool { return leadsTo(viewOf(&v), r.writes, v.Last, began, viewOf(got)) })
}

func (r *record) endsAsWritten() bool {
	end := r.current()
	return end.Deleted && r.rivalDeleted || r.mayLackReceipt || leadsTo(view{}, r.writes, 0, never-1, viewOf(&end))
}
