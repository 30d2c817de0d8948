package receipt

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const (
	filterBits = 1 << 18
	filterPage = 50
)

// A filter saves an app that chooses its own ids a read for each write. It is a Bloom filter of the ids that have
// receipts. Each read for such an id also brings one page of the table, so no write waits for all of it.
type filter struct {
	bits []byte
	next string // the filter has every stored key below this one
}

func bitOf(id queue.ID) (index uint32, mask byte) {
	var hash uint32
	for _, b := range id {
		hash = (hash ^ uint32(b)) * 16777619
	}
	hash %= filterBits
	return hash / 8, 1 << (hash % 8)
}

func (f *filter) add(id queue.ID) {
	if IsTagged(id) {
		return
	} else if f.bits == nil {
		f.bits = make([]byte, filterBits/8)
	}
	index, mask := bitOf(id)
	f.bits[index] |= mask
}

// rulesOut reports whether an id is sure to have no receipt.
func (f *filter) rulesOut(id queue.ID) bool {
	index, mask := bitOf(id)
	return !IsTagged(id) && id.String() < f.next && (f.bits == nil || f.bits[index]&mask == 0)
}

func (f *filter) isWhole() bool { return f.next == queue.LastKey }

func (f *filter) nextPage() queue.Query {
	return queue.Query{Table: queue.Receipts, From: f.next, Through: queue.LastKey, Limit: filterPage}
}

func (f *filter) addPage(rows []queue.Row) {
	for _, row := range rows {
		f.add(idOf(row))
	}
	if len(rows) < filterPage {
		f.next = queue.LastKey
	} else {
		f.next = max(f.next, queue.KeyAfter(rows))
	}
}
