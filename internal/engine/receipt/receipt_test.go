package receipt_test

import (
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func start(disk *fake.Disk) (*fake.Rig, *receipt.Receipts) {
	r := fake.NewRig(disk, "{}")
	receipts := receipt.New(r.Loop, r.Journal)
	receipts.Restore(r.Open())
	r.EndStep = receipts.SendLookups
	return r, receipts
}

func TestReceiptsAreFoundUntilTheyAreOldAndUnused(t *testing.T) {
	disk := new(fake.Disk)
	ids := []queue.ID{receipt.Tag(queue.ID{1}), receipt.Tag(queue.ID{2}), receipt.Tag(queue.ID{3})}
	var found receipt.Found
	keep := func(f receipt.Found, _ error) { found = f }

	r, receipts := start(disk)
	r.Do(func() {
		for i, age := range []int64{0, receipt.KeepMs + 1, receipt.KeepMs + 1} {
			w := queue.Write{Seq: 1, ID: ids[i], Method: "POST", URL: "https://api.test/"}
			receipts.Save(w.Receipt(queue.Done, "42", fake.Epoch-age))
		}
		if receipts.LookUp(ids, keep); len(found) != 3 {
			t.Errorf("%d are found before they are stored", len(found))
		}
	})

	r, receipts = start(disk)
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

func TestAnAppsOwnIDsAreReadOnlyUntilTheTableIsKnown(t *testing.T) {
	disk := new(fake.Disk)
	r, receipts := start(disk)
	save := func(id queue.ID) {
		w := queue.Write{Seq: 1, ID: id, Method: "POST", URL: "https://api.test/"}
		receipts.Save(w.Receipt(queue.Done, "42", fake.Epoch))
	}
	has := func(id queue.ID) (found bool) {
		r.Do(func() { receipts.LookUp([]queue.ID{id}, func(f receipt.Found, _ error) { found = f[id] != nil }) })
		return found
	}
	const count = 120
	r.Do(func() {
		for i := range byte(count) {
			save(queue.ID{i, 1})
		}
	})

	r, receipts = start(disk)
	fresh := queue.ID{200, 2}
	if has(fresh) || !receipts.MayExist(fresh) {
		t.Error("an id is ruled out before its page has been read")
	}
	for i := range byte(count) {
		if !has(queue.ID{count - 1 - i, 1}) {
			t.Fatalf("receipt %d is not found", i)
		}
	}
	if receipts.MayExist(fresh) {
		t.Error("a new id is still looked up")
	}
	var order []int
	r.Do(func() {
		for i, id := range []queue.ID{{0, 1}, fresh} {
			receipts.LookUp([]queue.ID{id}, func(receipt.Found, error) { order = append(order, i) })
		}
	})
	if !slices.Equal(order, []int{0, 1}) {
		t.Errorf("lookups end in the order %v", order)
	}
	if r.Do(func() { save(fresh) }); !has(fresh) {
		t.Error("a receipt that was saved since is not found")
	}
}
