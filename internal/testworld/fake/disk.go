package fake

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Disk outlasts workers. The zero Disk is empty.
type Disk struct {
	// Synced, if set, hears of each commit when a power cut can no longer undo it.
	Synced func(ops []queue.Op)

	tables   tables
	unsynced [][]queue.Op
	safe     tables // as before the unsynced commits
}

type tables [len(queue.TableNames)][]queue.Row

// Apply makes a commit visible.
func (d *Disk) Apply(ops []queue.Op, durable bool) {
	d.tables.apply(ops)
	d.unsynced = append(d.unsynced, ops)
	if durable {
		d.sync(len(d.unsynced))
	}
}

func (d *Disk) sync(commits int) {
	synced := d.unsynced[:commits]
	d.unsynced = nil
	for _, ops := range synced {
		if d.safe.apply(ops); d.Synced != nil {
			d.Synced(ops)
		}
	}
}

// Unsynced counts the commits that a power cut could undo.
func (d *Disk) Unsynced() int { return len(d.unsynced) }

// CutPower loses all of those commits but the first few.
func (d *Disk) CutPower(keep int) {
	d.sync(keep)
	for table, rows := range d.safe {
		d.tables[table] = slices.Clone(rows)
	}
}

// Rows is a whole table.
func (d *Disk) Rows(table queue.Table) []queue.Row { return slices.Clone(d.tables[table]) }

func (d *Disk) Query(q queue.Query) []queue.Row {
	rows := d.tables[q.Table]
	from, to := span(rows, q.From, q.Through)
	if q.Limit > 0 {
		to = min(to, from+q.Limit)
	}
	return slices.Clone(rows[from:to])
}

func (t *tables) apply(ops []queue.Op) {
	for _, op := range ops {
		rows := t[op.Table]
		if op.Through == "" {
			from, to := span(rows, op.Key, op.Key)
			t[op.Table] = slices.Replace(rows, from, to, op.Row)
		} else {
			from, to := span(rows, op.Key, op.Through)
			t[op.Table] = slices.Delete(rows, from, to)
		}
	}
}

func span(rows []queue.Row, first, last string) (from, to int) {
	compare := func(row queue.Row, key string) int { return strings.Compare(row.Key, key) }
	from, _ = slices.BinarySearchFunc(rows, first, compare)
	to, found := slices.BinarySearchFunc(rows, last, compare)
	if found {
		to++
	}
	return from, max(from, to)
}
