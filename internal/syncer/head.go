package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// The names of the rows in queue.Notes. Those that end in a slash are prefixes.
const (
	headNote    = "head"
	sessionNote = "session"
	// At a full quota a row can be deleted, but not changed. These rows say something by their absence.
	upToDateNote    = "upToDate"    // writes may have been sent that the head does not list as armed
	signedInNote    = "signedIn"    // the session's account has signed out
	credentialsNote = "credentials" // its token has been replaced
	tokensNote      = "tokens"      // the writes' own tokens have been erased
	settingsNote    = "settings"
	holdNote        = "hold/"
	feedNote        = "feed/"
	pageNote        = "page/"
	droppedNote     = "dropped/"
	stagingNote     = "staging/"
)

// The head goes into every commit. It holds what a new worker needs in order to store a write before
// it has read the backlog.
type head struct {
	LastSeq     int64
	LastOutcome int64
	Count       int64
	PrunedAt    int64
	Reserve     int64 // how many pieces of it are stored
	// ReceiptsLostAt is when a worker last found that writes may have left without their receipts.
	ReceiptsLostAt int64
	// Marked says that upToDateNote was stored with this head, so that its absence means something.
	Marked bool

	// Whether there has ever been a receipt for an id that is queue.Marked, and for one that an app chose.
	MarkedReceipts, OtherReceipts bool

	// Armed writes may go out with no further commit, so after a kill they are MaybeApplied.
	Armed spans
	// Unanswered writes had a caller waiting. After a kill, Chromium dispatches their fetch again.
	Unanswered spans
	// Gone writes have left, though their rows are still there.
	Gone spans
	// Damaged records have been reported.
	Damaged spans

	Tallies []tally
}

func (h *head) bind(f *jsontext.Form) {
	f.Int("lastSeq", &h.LastSeq)
	f.Int("lastOutcome", &h.LastOutcome)
	f.Int("count", &h.Count)
	f.Bool("markedReceipts", &h.MarkedReceipts)
	f.Bool("otherReceipts", &h.OtherReceipts)
	f.Int("prunedAt", &h.PrunedAt)
	f.Int("reserve", &h.Reserve)
	f.Int("receiptsLostAt", &h.ReceiptsLostAt)
	f.Bool("marked", &h.Marked)
	h.Armed.bind(f, "armed")
	h.Unanswered.bind(f, "unanswered")
	h.Gone.bind(f, "gone")
	h.Damaged.bind(f, "damaged")
	jsontext.Objects(f, "tallies", &h.Tallies, (*tally).bind)
}

// receiptsLike says whether an id is worth looking up.
func (h *head) receiptsLike(id queue.ID) *bool {
	if queue.IsMarked(id) {
		return &h.MarkedReceipts
	}
	return &h.OtherReceipts
}

func (e *Engine) headRecord() string {
	h := &e.head
	if e.backlog.loaded { // until then, the last worker's marks have yet to reach their writes
		h.Armed = h.Armed[:0].with(e.lanes.armed)
	}
	h.Count, h.Marked = e.count(), true
	h.Unanswered = h.Unanswered[:0].with(e.orphans.unclaimed).with(e.callers.answering).with(e.callers.waiting)
	return jsontext.Encode(h.bind)
}

func (e *Engine) nextSeq() int64 {
	e.head.LastSeq++
	return e.head.LastSeq
}

// spans are a set of positions. Those that come together take the room of one.
type spans []span

type span struct{ From, To int64 }

func (s *spans) bind(f *jsontext.Form, name string) {
	jsontext.Objects(f, name, (*[]span)(s), func(s *span, f *jsontext.Form) {
		f.Int("from", &s.From)
		f.Int("to", &s.To)
	})
}

func (s spans) with(writes queue.List) spans {
	for _, w := range writes {
		if last := len(s) - 1; last >= 0 && s[last].To+1 == w.Seq {
			s[last].To++
		} else {
			s = append(s, span{w.Seq, w.Seq})
		}
	}
	return s
}

func (s spans) has(seq int64) bool {
	for _, span := range s {
		if span.From <= seq && seq <= span.To {
			return true
		}
	}
	return false
}
