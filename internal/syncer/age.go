package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	dayMs      = 24 * 60 * 60 * 1000
	rememberMs = 30 * dayMs // receipts, and the unread outcomes of writes
	// expirySweepMs bounds how often the whole queue is looked through for old writes.
	expirySweepMs = 250
)

func (e *Engine) expiresAt(w *queue.Write) int64 {
	// A write made while signed out expires once it has an account to tell.
	if route := e.route(w); route != nil && route.MaxAgeMs > 0 && w.Owner != queue.Nobody {
		return max(w.Created, w.Details().Requeued) + route.MaxAgeMs
	}
	return never
}

func (e *Engine) noteExpiry(w *queue.Write) {
	e.backlog.nextExpiry = min(e.backlog.nextExpiry, max(e.expiresAt(w), e.now+expirySweepMs))
}

// expire fails a write that is older than its route allows, and reports whether it did.
func (e *Engine) expire(w *queue.Write) bool {
	old := w.State.Waiting() && e.expiresAt(w) <= e.now
	if old {
		e.fail(w, expired, "It is older than its route's maxAgeMs.", nil)
	}
	return old
}

func (e *Engine) expireOldWrites() {
	if e.backlog.nextExpiry > e.now {
		return
	}
	e.backlog.nextExpiry = never
	for i := range e.config.Routes {
		if e.config.Routes[i].MaxAgeMs == 0 {
			continue
		}
		for _, w := range e.queue.Account(e.session.Owner).All.Copy() {
			if !w.State.Stuck() && !e.expire(w) {
				e.noteExpiry(w)
			}
		}
		return
	}
}

// pruneIfDue drops old receipts and outcomes, once a day, when there is nothing else to do.
func (e *Engine) pruneIfDue() (started bool) {
	if since := e.now - e.head.PrunedAt; since >= 0 && since < dayMs {
		return false
	}
	e.head.PrunedAt, e.journal.wanted = e.now, true
	e.pruneTable(queue.Outcomes, "", func(row queue.Row) bool {
		outcome := jsontext.Parse([]byte(row.Text))
		return outcome.Get("type").Text() != "CHANGES_PULLED" && number(outcome.Get("at").Text()) < e.now-rememberMs
	})
	// The record of a write that still waits may hold a temporary id, however old.
	e.pruneTable(queue.Receipts, "", func(row queue.Row) bool {
		return !e.receipts.inUse[receiptID(row)] && parseReceipt(row).Details().Finished < e.now-rememberMs
	})
	return true
}

func (e *Engine) pruneTable(table queue.Table, from string, old func(queue.Row) bool) {
	query := queue.Query{Table: table, From: from, Through: queue.LastKey, Limit: outcomePage}
	e.read([]queue.Query{query}, func(results [][]queue.Row) {
		rows := results[0]
		for _, row := range rows {
			if old(row) {
				e.drop(table, row.Key)
			}
		}
		if len(rows) == query.Limit {
			e.pruneTable(table, rows[len(rows)-1].Key+"+", old)
		}
	})
}
