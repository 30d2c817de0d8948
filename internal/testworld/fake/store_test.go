package fake

import (
	"errors"
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		disk, clock, poison := new(Disk), new(Clock), queue.Put(queue.Notes, "poison", "")
		open := func() queue.Store {
			disk.CutPower(0)
			return &Store{Disk: disk, Clock: clock, Step: func(answer func()) { answer() }, CommitFate: func(ops []queue.Op) Fate {
				if slices.Contains(ops, poison) {
					return Fate{Err: errors.New("poisoned")}
				}
				return Fate{}
			}}
		}
		return storetest.Subject{
			Store: open(), Reopen: open, Poison: poison,
			Chunk: func(text string) queue.Chunk { return Chunk(text) },
			Blob:  func(text string) queue.Bytes { return Blob{text, func(done func(error)) { done(nil) }} },
			Do: func(calls func(), ended <-chan struct{}) {
				calls()
				clock.Run(1000)
				select {
				case <-ended:
				default:
					t.Fatal("a call is never answered")
				}
			},
		}
	})
}

func TestPowerCutLosesOnlyWhatIsUnsynced(t *testing.T) {
	var disk Disk
	for i, durable := range []bool{false, true, false, false} {
		disk.Apply([]queue.Op{queue.Put(queue.Notes, queue.Key(int64(i)), "")}, durable)
	}
	disk.CutPower(1)
	if rows := disk.Rows(queue.Notes); len(rows) != 3 || rows[2].Key != queue.Key(2) {
		t.Errorf("the disk holds %v", rows)
	}
}
