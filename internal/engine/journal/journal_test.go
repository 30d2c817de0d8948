package journal_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func open(disk *fake.Disk) (*fake.Rig, *journal.Stored) {
	r := fake.NewRig(disk, "{}")
	stored := r.Open()
	r.Journal.BacklogLoaded()
	return r, stored
}

// withWrites stores that many writes, and with them the reserve.
func withWrites(n int) (*fake.Rig, queue.List) {
	r, _ := open(new(fake.Disk))
	var writes queue.List
	r.Load.Writes = int64(n)
	r.Do(func() {
		for range n {
			w := &queue.Write{Seq: r.Journal.NextSeq()}
			writes = append(writes, w)
			r.Journal.Insert(func() []queue.Op { return []queue.Op{queue.Put(queue.Writes, queue.Key(w.Seq), w.Record())} }, func(error) {})
		}
	})
	return r, writes
}

func onlyDeletes(ops []queue.Op) error {
	if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Through == "" }) {
		return queue.ErrFull
	}
	return nil
}

func TestChangesCloseInTimeShareADurableCommit(t *testing.T) {
	r, _ := open(new(fake.Disk))
	r.Step(func() { r.Journal.SaveNote("a", "1") })
	r.Pass(2)
	r.Do(func() { r.Journal.SaveNote("b", "2") })
	r.Disk.CutPower(0)
	if r.Commits != 1 || !r.Has(queue.Notes, "a") || !r.Has(queue.Notes, "b") {
		t.Errorf("%d commits stored %v", r.Commits, r.Disk.Rows(queue.Notes))
	}
	if r.Step(func() { r.Journal.Flush(func(error) {}) }); r.Commits != 2 {
		t.Error("a commit that someone waits for is put off")
	}
}

func TestAnInsertThatDoesNotFitIsRefusedAlone(t *testing.T) {
	r, _ := open(new(fake.Disk))
	r.Refuse = func(ops []queue.Op) error {
		if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Key == "large" }) {
			return queue.ErrFull
		}
		return nil
	}
	got := map[string]error{}
	r.Do(func() {
		r.Journal.SaveNote("change", "{}")
		for _, key := range []string{"first", "large", "last"} {
			r.Journal.Insert(func() []queue.Op { return []queue.Op{queue.Put(queue.Notes, key, "{}")} }, func(err error) { got[key] = err })
		}
	})
	for key, want := range map[string]error{"change": nil, "first": nil, "large": queue.ErrFull, "last": nil} {
		if stored := r.Has(queue.Notes, key); !errors.Is(got[key], want) || stored != (want == nil) {
			t.Errorf("%s: error %v, stored %t", key, got[key], stored)
		}
	}
}

func TestTheReserveIsSpentOnlyOnProgress(t *testing.T) {
	for _, progress := range []bool{true, false} {
		r, _ := withWrites(1)
		hasReserve := func() bool {
			return slices.ContainsFunc(r.Disk.Rows(queue.Notes), func(row queue.Row) bool { return row.Bytes != nil })
		}
		r.Refuse = func(ops []queue.Op) error {
			if hasReserve() {
				return onlyDeletes(ops)
			}
			return nil
		}
		r.Do(func() {
			if r.Journal.SaveNote("change", "{}"); progress {
				r.Journal.MarkProgress()
			}
		})
		if r.Has(queue.Notes, "change") != progress || hasReserve() == progress || r.Journal.Full() == progress {
			t.Errorf("progress %t: reserve kept %t, full %t", progress, hasReserve(), r.Journal.Full())
		}
	}
}

func TestAtAFullQuotaDeletionsGoAheadAndOutdateTheCheckpoint(t *testing.T) {
	r, writes := withWrites(2)
	r.Refuse = onlyDeletes
	var flushed error
	freed := false
	r.Do(func() {
		r.Journal.Remove(writes[0])
		r.Journal.Flush(func(err error) { flushed = err })
		r.Journal.FlushFrees(func(err error) { freed = err == nil })
	})
	if rows := len(r.Disk.Rows(queue.Writes)); !errors.Is(flushed, queue.ErrFull) || !freed || rows != 1 {
		t.Errorf("Flush gave %v, FlushFrees succeeded: %t, rows: %d", flushed, freed, rows)
	}
	if next, stored := open(r.Disk); !stored.Outdated || !next.Journal.MayHaveSent(2) {
		t.Error("the next worker trusts the checkpoint")
	}
}

func TestChangesAreStoredOnceABrokenDiskRecovers(t *testing.T) {
	r, _ := open(new(fake.Disk))
	r.Refuse = func([]queue.Op) error { return errors.New("broken") }
	if r.Do(func() { r.Journal.SaveNote("a", "1") }); !r.Journal.Broken() {
		t.Error("the failure is not reported")
	}
	r.Refuse = func([]queue.Op) error { return nil }
	if r.Pass(journal.RetryMs); r.Journal.Broken() || !r.Has(queue.Notes, "a") {
		t.Error("the change is not stored")
	}
}

func TestCountersAndIntentsOutlastAPowerCut(t *testing.T) {
	r, writes := withWrites(3)
	var next *fake.Rig
	var stored *journal.Stored
	r.Do(func() {
		r.Journal.Intend(writes[0])
		r.Journal.CancelIntent(writes[0])
		r.Journal.BeforeSending(writes[1], func(error) {
			r.Disk.CutPower(0)
			next, stored = open(r.Disk)
		})
	})
	if stored.Lost || stored.Outdated || stored.WriteCount != 3 || next.Journal.NextSeq() != 4 {
		t.Errorf("the next worker finds %+v", stored)
	}
	for seq, want := range map[int64]bool{1: false, 2: true, 3: false} {
		if next.Journal.MayHaveSent(seq) != want {
			t.Errorf("MayHaveSent(%d) is not %t", seq, want)
		}
	}
}

func TestADamagedCheckpointReusesNoNumber(t *testing.T) {
	r, _ := withWrites(2)
	r.Disk.Apply([]queue.Op{queue.Put(queue.Notes, "head", "{")}, true)
	if next, stored := open(r.Disk); !stored.Lost || next.Journal.NextSeq() <= 2 || !next.Journal.MayHaveSent(1) {
		t.Errorf("lost: %t, last number: %d", stored.Lost, next.Journal.LastSeq())
	}
}
