package pull

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const maxHeldBytes = 8 << 20

// held are the pages for a collection, until the last has come. An early page may have a record as it was long ago.
type held struct {
	records []jsontext.Value
	bytes   int
	cursor  string // after them
	stamp   int64  // as the latest was asked for
}

// absorb moves the stored cursor in the commit that gives the collection its changes.
func (p *Puller) absorb(changes jsontext.Value, next feed, hasMore bool) {
	n, h := &p.needs, &p.held
	h.records, h.bytes, h.cursor = append(h.records, changes.Items()...), h.bytes+len(changes.Raw), next.cursor
	if owner := n.Accounts.Owner(); !hasMore || h.bytes > maxHeldBytes {
		n.Reader.Pulled(owner, h.stamp, n.Config.PullCollection, h.records)
		n.Journal.SaveNote(feedNote+queue.Digits(owner), jsontext.Encode(next.bind))
		p.feed(owner).cursor, p.feed(owner).pulledAt, p.held = next.cursor, next.pulledAt, held{}
	}
	p.running = false
	p.succeed(hasMore)
}
