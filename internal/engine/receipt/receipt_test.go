package receipt_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestReceiptsAreFoundUntilTheyAreOldAndUnused(t *testing.T) {
	disk := new(fake.Disk)
	start := func() (*fake.Rig, *receipt.Receipts) {
		r := fake.NewRig(disk, "{}")
		receipts := receipt.New(r.Loop, r.Journal)
		receipts.Restore(r.Open())
		r.EndStep = receipts.SendLookups
		return r, receipts
	}
	ids := []queue.ID{receipt.Tag(queue.ID{1}), receipt.Tag(queue.ID{2}), receipt.Tag(queue.ID{3})}
	var found receipt.Found
	keep := func(f receipt.Found, _ error) { found = f }

	r, receipts := start()
	r.Do(func() {
		for i, age := range []int64{0, receipt.KeepMs + 1, receipt.KeepMs + 1} {
			w := queue.Write{Seq: 1, ID: ids[i], Method: "POST", URL: "https://api.test/"}
			receipts.Save(w.Receipt(queue.Done, "42", fake.Epoch-age))
		}
		if receipts.LookUp(ids, keep); len(found) != 3 {
			t.Errorf("%d are found before they are stored", len(found))
		}
	})

	r, receipts = start()
	if receipts.MayExist(queue.ID{9}) {
		t.Error("an app's own UUID is looked up")
	}
	receipts.Pin(ids[1])
	r.Do(receipts.Prune)
	r.Do(func() { receipts.LookUp(ids, keep) })
	if len(found) != 2 || found[ids[2]] != nil || found[ids[0]].Details().ServerID != "42" {
		t.Errorf("found %v, want the new one and the pinned one", found)
	}

	disk.Apply([]queue.Op{queue.Put(queue.Receipts, ids[0].String(), "{")}, true)
	if r.Do(func() { receipts.LookUp(ids, keep) }); found[ids[0]].State != queue.Discarded {
		t.Error("a damaged receipt does not read as discarded")
	}
}
