package journal

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	checkpointNote = "head"
	// At a full quota a row can be deleted, but not changed. Without this one, the checkpoint is out of date.
	upToDateNote = "upToDate"
)

// The checkpoint is one row that goes into every commit. It holds what a new worker needs in order to store a
// write before it has read the backlog. Other packages add their own members to it.
type checkpoint struct {
	lastSeq  int64
	count    int64
	intended Spans
	exposed  Spans
	removed  Spans // writes that have left, though their rows are still there
	members  []func(*jsontext.Form)

	expectsNote   bool // upToDateNote was stored with it, which format 1 did not do
	upToDate      bool // that note is on the disk
	backlogLoaded bool
	leftOver      Spans // what the last worker listed as removed
}

func (j *Journal) bindCheckpoint(f *jsontext.Form) {
	c := &j.checkpoint
	f.Int("lastSeq", &c.lastSeq)
	f.Int("count", &c.count)
	f.Int("reserve", &j.reserve.pieces)
	f.Bool("marked", &c.expectsNote)
	c.intended.Bind(f, "armed")
	c.exposed.Bind(f, "exposed")
	c.removed.Bind(f, "gone")
	for _, bind := range c.members {
		bind(f)
	}
}

// AddToCheckpoint has bind called when the checkpoint is read, and each time that it is written.
func (j *Journal) AddToCheckpoint(bind func(*jsontext.Form)) {
	j.checkpoint.members = append(j.checkpoint.members, bind)
}

// RefreshCheckpoint asks for a commit, which need not be durable.
func (j *Journal) RefreshCheckpoint(urgent bool) { j.wanted, j.urgent = true, j.urgent || urgent }

func (j *Journal) checkpointOps(load Load) []queue.Op {
	c := &j.checkpoint
	if c.count, c.expectsNote = load.Writes, true; c.backlogLoaded {
		c.intended, c.exposed = c.intended[:0].With(j.intents.writes), c.exposed[:0].With(j.intents.exposed)
	}
	ops := []queue.Op{queue.Put(queue.Notes, checkpointNote, jsontext.Encode(j.bindCheckpoint))}
	if !c.upToDate {
		ops = append(ops, queue.Put(queue.Notes, upToDateNote, "{}"))
	}
	return ops
}

// NextSeq gives a number that has never been given before, for a position, a body or a token.
func (j *Journal) NextSeq() int64 {
	j.checkpoint.lastSeq++
	return j.checkpoint.lastSeq
}

func (j *Journal) LastSeq() int64 { return j.checkpoint.lastSeq }

// Stored is what a new worker finds.
type Stored struct {
	Notes      Notes
	FirstPage  []queue.Row // of queue.Writes
	WriteCount int64       // as the checkpoint has it
	// Lost is set if the checkpoint could not be read. Counters must then go on from LastSeq.
	Lost bool
	// Outdated is set if the last worker went on at a full quota, and some of its changes were never stored.
	Outdated bool
}

// Open reads the notes, the checkpoint among them, and the first few writes.
func (j *Journal) Open(firstPage int, done func(*Stored, error)) {
	j.TryRead([]queue.Query{
		{Table: queue.Notes, Through: queue.LastKey},
		{Table: queue.Writes, Through: queue.LastKey, Limit: firstPage},
	}, func(rows [][]queue.Row, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		s := &Stored{Notes: Notes{rows: rows[0]}, FirstPage: rows[1]}
		j.restore(s)
		done(s, nil)
	})
}

func (j *Journal) restore(s *Stored) {
	c := &j.checkpoint
	found, err := s.Notes.Decode(checkpointNote, j.bindCheckpoint)
	_, c.upToDate = s.Notes.Get(upToDateNote)
	s.Lost = err != nil || !found && len(s.FirstPage) > 0
	s.Outdated = !s.Lost && c.expectsNote && !c.upToDate
	if s.Lost {
		// Numbers from the clock lie beyond all that were counted out, so nothing is overwritten.
		c.lastSeq, c.count, c.removed, j.reserve.pieces = j.loop.Now()*1000, 0, nil, 0
	}
	if s.Lost || s.Outdated {
		c.intended = Spans{{1, c.lastSeq}}
	}
	s.WriteCount = c.count
	if c.leftOver, c.removed = c.removed, nil; c.leftOver != nil {
		j.deleteRows(c.leftOver)
		j.progress = true
	}
}

// HasLeft reports whether a row of queue.Writes is one that the last worker had yet to delete.
func (j *Journal) HasLeft(seq int64) bool { return j.checkpoint.leftOver.Contains(seq) }
