package journal

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	pieceBytes      = 128 << 10
	reservePerWrite = 2 << 10 // besides a small body
	maxPieces       = 48
)

// Recording a delivery takes room before it frees any. So the outbox keeps a reserve: rows of filler that a
// new write must leave room for, and that are given up one by one when changes do not fit.
//
// Chromium frees a large body at once. A small row it copies as it deletes it, and frees only after some
// 4 MB more have been written. That is why small bodies count towards the reserve.
type reserve struct {
	pieces  int64 // how many are stored
	filler  queue.Chunk
	bytesOf func(string) queue.Chunk
}

// pieceKey sorts after queue.LastKey, so that a new worker does not read the filler.
func pieceKey(piece int64) string { return queue.LastKey + "reserve/" + queue.Key(piece) }

// piecesFor is how many pieces the queued writes need, with some more.
func piecesFor(load Load, more int) int64 {
	queued := max(0, load.Queued+int64(more))
	return min(1+(queued*reservePerWrite+load.SmallBytes)/pieceBytes, maxPieces)
}

// fill gives the rows that bring the reserve up to that many pieces, and counts them as stored.
func (r *reserve) fill(pieces int64) (ops []queue.Op) {
	for ; r.pieces < pieces; r.pieces++ {
		ops = append(ops, queue.Op{Table: queue.Notes, Row: queue.Row{Key: pieceKey(r.pieces), Bytes: r.piece()}})
	}
	return ops
}

// piece is random, because browsers compress what they store.
func (r *reserve) piece() queue.Chunk {
	if r.filler == nil {
		noise, source := make([]byte, 0, pieceBytes), rand.NewPCG(1, 2)
		for len(noise) < pieceBytes {
			noise = binary.LittleEndian.AppendUint64(noise, source.Uint64())
		}
		r.filler = r.bytesOf(string(noise))
	}
	return r.filler
}

// spendReserve gives up one piece, in a commit that only deletes, since no other would fit.
func (j *Journal) spendReserve() {
	j.reserve.pieces--
	j.inFlight = true
	j.store.Commit([]queue.Op{queue.DeleteOne(queue.Notes, pieceKey(j.reserve.pieces))}, true, func(error) { j.inFlight = false })
}

// TrimReserve frees what a queue that has drained no longer needs.
func (j *Journal) TrimReserve(load Load) {
	if piecesFor(load, 0) == 1 && j.reserve.pieces > 2 && !j.inFlight {
		j.Add(queue.Delete(queue.Notes, pieceKey(1), pieceKey(maxPieces)))
		j.reserve.pieces = 1
	}
}

// makeRoom gives up what can be fetched again, ahead of the reserve. It reports whether there was any.
func (j *Journal) makeRoom() bool {
	ops := j.events.MakeRoom()
	if ops != nil {
		j.Free(ops...) // the changes that are waiting may add to it
		j.inFlight = true
		j.store.Commit(ops, true, func(error) { j.inFlight = false })
	}
	return ops != nil
}
