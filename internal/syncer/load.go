package syncer

import (
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	firstPage = 32  // read before the first write can be stored, so kept short
	loadPage  = 500 // nothing preempts Go here, so this bounds how long a fetch event waits
)

// The backlog is what earlier workers left. It loads while new writes are already being stored.
type backlog struct {
	opened bool // the head has been read
	loaded bool

	end     int64      // the last position that an earlier worker may have used
	gone    spans      // rows that it left to be deleted
	early   queue.List // caught while loading; they join the queue behind it
	merged  queue.List
	damaged queue.List
	stored  int64 // how many writes the head said there were
	waiting []func()
	// repeats were still being stored when their id turned up in the backlog. They stay repeats if that write leaves.
	repeats map[*queue.Write]bool

	nextExpiry int64
}

// Start opens the outbox. Other inputs may follow once ready has been called with nil.
func (e *Engine) Start(ready func(error)) {
	e.store.Read([]queue.Query{
		{Table: queue.Notes, Through: queue.LastKey},
		{Table: queue.Writes, Through: queue.LastKey, Limit: firstPage},
	}, func(rows [][]queue.Row, err error) {
		if err != nil {
			ready(err)
			return
		}
		e.readNotes(rows[0], len(rows[1]) > 0)
		if e.backlog.gone, e.head.Gone = e.head.Gone, nil; e.backlog.gone != nil {
			e.journal.free(deletions(e.backlog.gone)...)
			e.journal.worthRoom = true
		}
		e.findOrphans(func(err error) {
			if err == nil {
				b := &e.backlog
				b.opened, b.end, b.stored, b.nextExpiry = true, e.head.LastSeq, e.head.Count, never
				e.loadOrphanBodies(func() { e.loadPage(rows[1], firstPage) })
			}
			ready(err)
		})
	})
}

func (e *Engine) readNotes(notes []queue.Row, hasWrites bool) {
	e.session = newSession()
	e.settings.policy = e.config.Retry
	e.head.PrunedAt = e.now
	headLost, signedIn, credentials := hasWrites, false, ""
	for _, note := range notes {
		kind, name, _ := strings.Cut(note.Key, "/")
		var err error
		switch kind {
		case headNote:
			err = jsontext.Decode(note.Text, e.head.bind)
			headLost = err != nil
		case sessionNote:
			if err = jsontext.Decode(note.Text, e.session.bind); err != nil {
				// Owner numbers from the clock, so that nobody is given another's writes.
				e.session = session{LastOwner: e.now}
			}
		case upToDateNote:
			e.journal.marked = true
		case signedInNote:
			signedIn = true
		case credentialsNote:
			credentials = note.Text
		case tokensNote:
			err = jsontext.Decode(note.Text, e.ownTokens.bind)
		case settingsNote:
			err = e.settings.read(note.Text, e.config.Retry)
		default:
			err = e.readListedNote(kind+"/", name, note.Text)
		}
		if err != nil {
			e.status.lastError = "The outbox's stored " + kind + " could not be read, and starts afresh: " + err.Error()
		}
	}
	if headLost {
		// Numbers from the clock lie beyond all that were counted out, so nothing is overwritten.
		last := e.now * 1000
		e.head = head{LastSeq: last, LastOutcome: last, MarkedReceipts: true, OtherReceipts: true, PrunedAt: e.now, Armed: spans{{1, last}}}
	} else if e.head.Marked && !e.journal.marked {
		e.head.Armed = spans{{1, e.head.LastSeq}}
		e.head.ReceiptsLostAt, e.head.MarkedReceipts = e.now, true
	}
	e.restoreSession(signedIn, credentials)
}

func (e *Engine) readListedNote(kind, name, text string) error {
	switch kind {
	case holdNote:
		return e.restoreHold(name, text)
	case feedNote:
		return jsontext.Decode(text, e.feed(number(name)).bind)
	case pageNote:
		owner, seq, _ := strings.Cut(name, "/")
		feed := e.feed(number(owner))
		feed.unread = append(feed.unread, number(seq))
	case droppedNote:
		return e.restoreDropped(text)
	case stagingNote:
		e.dropStaged(number(name))
	}
	return nil
}

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

func (e *Engine) loadPage(rows []queue.Row, limit int) {
	for _, row := range rows {
		if !e.backlog.gone.has(number(row.Key)) {
			e.loadWrite(row)
		}
	}
	if len(rows) < limit {
		e.finishLoading()
		return
	}
	next := queue.Query{Table: queue.Writes, From: rows[len(rows)-1].Key + "+", Through: queue.Key(e.backlog.end), Limit: loadPage}
	if next.From > next.Through {
		e.finishLoading()
		return
	}
	e.read([]queue.Query{next}, func(rows [][]queue.Row) { e.loadPage(rows[0], loadPage) })
}

func (e *Engine) loadWrite(row queue.Row) {
	w, err := queue.ParseRecord(row.Text)
	if err != nil || queue.Key(w.Seq) != row.Key {
		e.setAside(number(row.Key))
		return
	}
	if w.Headers.Get("authorization") != "" { // format 1 kept it in the record on a cookie route
		e.takeTokenOut(w)
		e.save(w)
	}
	e.ownTokens.use(w.Token)
	e.intern(w)
	if e.head.Armed.has(w.Seq) && w.State == queue.Queued && !w.MaybeApplied {
		w.Attempted, w.MaybeApplied = true, true
		e.save(w)
	}
	e.admitStored(w)
}

// admitStored puts a stored write into the queue. Those that were stored while a backlog was loading
// may prove to be repeats of one in it.
func (e *Engine) admitStored(w *queue.Write) {
	if e.queue.Get(w.ID) != nil || e.backlog.repeats[w] {
		e.dropRows(w)
		e.release(w, waiting)
		return
	}
	e.queue.Add(w)
	if w.State == queue.Merged {
		e.backlog.merged = append(e.backlog.merged, w)
	} else {
		e.link(w)
	}
}

// setAside lists a record that cannot be read as a failed write. The record itself is left as it is,
// until the app discards it.
func (e *Engine) setAside(seq int64) {
	id := uuid.UUID{6: 0x80, 8: 0x80}
	for i := range 7 {
		id[15-i] = byte(seq >> (8 * i))
	}
	w := &queue.Write{Seq: seq, ID: id, Owner: e.session.Owner, Method: "POST", State: queue.Failed, BodyID: seq}
	w.EditDetails().Reason, w.EditDetails().Error = unreadable, "Its stored record is damaged, so it has been set aside."
	e.queue.Add(w)
	e.backlog.damaged = append(e.backlog.damaged, w)
	if !e.head.Damaged.has(seq) {
		e.reportFailure(w, nil, false)
	}
}

func (e *Engine) finishLoading() {
	b := &e.backlog
	for _, w := range e.queue.Regroup(b.merged) {
		e.queue.Change(w, func() { w.State = queue.Queued })
		e.fail(w, unreadable, "The write that it was merged into is damaged.", nil)
	}
	e.head.Damaged = spans(nil).with(b.damaged)
	b.loaded, b.nextExpiry, b.repeats = true, 0, map[*queue.Write]bool{}
	for _, w := range b.early {
		if w.State != queue.Storing {
			e.admitStored(w)
		} else if e.queue.Get(w.ID) == nil {
			e.queue.Add(w)
		} else {
			b.repeats[w] = true
		}
	}
	waiting := b.waiting
	b.early, b.merged, b.damaged, b.waiting = nil, nil, nil, nil
	e.callers.recheck = true
	for _, run := range waiting {
		run()
	}
}

func (e *Engine) whenLoaded(run func()) {
	if e.backlog.loaded {
		run()
	} else {
		e.backlog.waiting = append(e.backlog.waiting, run)
	}
}

// count is how many writes are stored, or about to be.
func (e *Engine) count() int64 {
	if e.backlog.loaded {
		return int64(e.queue.Len())
	}
	return e.backlog.stored + int64(len(e.backlog.early))
}
