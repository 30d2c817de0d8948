// Package receipt remembers the writes that have left, with the ids that the server gave them, so that a temporary
// id goes on working. It owns the rows of queue.Receipts. They are looked up when needed and never loaded, so
// thirty days of them cost a new worker nothing.
package receipt

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// KeepMs is how long a receipt is kept.
const KeepMs = 30 * 24 * 60 * 60 * 1000

// Tag makes a random UUID one of the outbox's own: its last group begins with 0b0c, and 106 random bits
// remain. So most of the UUIDs in an app's data are known to be no temporary ids, with no lookup.
func Tag(id queue.ID) queue.ID {
	id[10], id[11] = 0x0b, 0x0c
	return id
}

// IsTagged is true of every id that the outbox made, and of a few others by chance.
func IsTagged(id queue.ID) bool { return id == Tag(id) }

// Found are receipts by id.
type Found map[queue.ID]*queue.Write

type Receipts struct {
	loop    *loop.Loop
	journal *journal.Journal

	// Whether there has ever been a receipt for a tagged id, and for one that an app chose.
	anyTagged, anyOther bool
	lostAt              int64 // when a worker last found that writes may have left without their receipts

	unsaved Found             // until their commit is durable
	inUse   map[queue.ID]bool // those that a waiting write needs
	lookups []lookup          // those of one step share a read
	open    int               // lookups that have yet to be answered
	filter  filter
}

type lookup struct {
	ids   []queue.ID
	found Found
	done  func(Found, error)
}

func New(l *loop.Loop, j *journal.Journal) *Receipts {
	r := &Receipts{loop: l, journal: j, unsaved: Found{}, inUse: map[queue.ID]bool{}}
	j.AddToCheckpoint(func(f *jsontext.Form) {
		f.Bool("markedReceipts", &r.anyTagged)
		f.Bool("otherReceipts", &r.anyOther)
		f.Int("receiptsLostAt", &r.lostAt)
	})
	return r
}

func (r *Receipts) Restore(stored *journal.Stored) {
	if stored.Lost {
		r.anyTagged, r.anyOther = true, true
	} else if stored.Outdated {
		r.anyTagged, r.lostAt = true, r.loop.Now()
	}
}

// MayExist reports whether an id is worth looking up.
func (r *Receipts) MayExist(id queue.ID) bool { return *r.anyLike(id) && !r.filter.rulesOut(id) }

func (r *Receipts) anyLike(id queue.ID) *bool {
	if IsTagged(id) {
		return &r.anyTagged
	}
	return &r.anyOther
}

// MayBeLost reports whether an id that has no receipt may have had one that found no room on the disk.
func (r *Receipts) MayBeLost(id queue.ID) bool {
	return IsTagged(id) && r.lostAt != 0 && r.loop.Now()-r.lostAt < KeepMs
}

func (r *Receipts) Save(receipt *queue.Write) {
	*r.anyLike(receipt.ID), r.unsaved[receipt.ID] = true, receipt
	r.filter.add(receipt.ID)
	r.journal.Add(queue.Put(queue.Receipts, receipt.ID.String(), receipt.Record()))
	r.journal.AfterStored(func() { delete(r.unsaved, receipt.ID) })
}

// LookUp finds the receipts of writes that are not in the queue. It calls done at once if it can.
func (r *Receipts) LookUp(ids []queue.ID, done func(Found, error)) {
	l := lookup{found: Found{}, done: done}
	for _, id := range ids {
		if receipt := r.unsaved[id]; receipt != nil {
			l.found[id] = receipt
		} else if r.MayExist(id) || r.open > 0 && *r.anyLike(id) { // or a burst of writes could be stored out of order
			l.ids = append(l.ids, id)
		}
	}
	if l.ids == nil {
		done(l.found, nil)
	} else {
		r.lookups, r.open = append(r.lookups, l), r.open+1
	}
}

// SendLookups starts one read for all that LookUp has been asked. It is called at the end of every step.
func (r *Receipts) SendLookups() {
	lookups := r.lookups
	if lookups == nil {
		return
	}
	r.lookups = nil
	var queries []queue.Query
	asked, learns := map[queue.ID]bool{}, false
	for _, l := range lookups {
		for _, id := range l.ids {
			if !asked[id] {
				asked[id], queries = true, append(queries, queue.One(queue.Receipts, id.String()))
				learns = learns || !IsTagged(id) && !r.filter.isWhole()
			}
		}
	}
	if learns {
		queries = append(queries, r.filter.nextPage())
	}
	r.journal.TryRead(queries, func(results [][]queue.Row, err error) {
		if learns && err == nil {
			r.filter.addPage(results[len(asked)])
			results = results[:len(asked)]
		}
		found := Found{}
		for _, row := range slices.Concat(results...) {
			found[idOf(row)] = parse(row)
		}
		for _, l := range lookups {
			for _, id := range l.ids {
				if receipt := found[id]; receipt != nil {
					l.found[id] = receipt
				}
			}
			r.open--
			l.done(l.found, err)
		}
	})
}

// Pin keeps a receipt from being pruned by this worker. The record of a write that still waits may hold a
// temporary id, however old.
func (r *Receipts) Pin(id queue.ID) { r.inUse[id] = true }

// Prune deletes the old receipts.
func (r *Receipts) Prune() {
	r.journal.Prune(queue.Receipts, func(row queue.Row) bool {
		return !r.inUse[idOf(row)] && parse(row).Details().Finished < r.loop.Now()-KeepMs
	})
}

func idOf(row queue.Row) queue.ID {
	id, _ := queue.ParseID(row.Key)
	return id
}

// parse reads a damaged receipt as that of a discarded POST, so that its id is not sent as it is.
func parse(row queue.Row) *queue.Write {
	receipt, err := queue.ParseRecord(row.Text)
	if err != nil {
		return &queue.Write{ID: idOf(row), Method: "POST", State: queue.Discarded}
	}
	return receipt
}
