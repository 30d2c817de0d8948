package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const outcomePage = 100

// numbered makes an event an outcome.
func (e *Engine) numbered(event *jsontext.Object) (seq int64, json string) {
	e.head.LastOutcome++
	return e.head.LastOutcome, event.Int("seq", e.head.LastOutcome).Int("at", e.now).JSON()
}

// storeOutcome puts a final event into the commit that makes it true.
func (e *Engine) storeOutcome(owner int64, event *jsontext.Object) {
	seq, json := e.numbered(event)
	e.journal.add(queue.Put(queue.Outcomes, queue.OutcomeKey(owner, seq), json))
	e.announceOnceStored(owner, json)
}

func (e *Engine) getOutcomes(m Message) *refusal {
	left := int64(never)
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) { f.Int("limit", &left) }); err != nil {
		return badMessage(err.Error())
	}
	e.whenHandedOver(func() {
		owner := e.session.Owner
		var page func(from string)
		page = func(from string) {
			query := queue.Query{Table: queue.Outcomes, From: from, Through: queue.OutcomeKey(owner, never), Limit: int(max(1, min(left, outcomePage)))}
			e.readFor(m.Reply, []queue.Query{query}, func(results [][]queue.Row) {
				rows := results[0]
				var items []string
				for _, row := range rows {
					if left > 0 && isObject(row.Text) {
						items, left = append(items, row.Text), left-1
					}
				}
				m.Reply.Items(items, nil)
				if left > 0 && len(rows) == query.Limit {
					page(rows[len(rows)-1].Key + "+")
				} else {
					m.Reply.Send(jsontext.Typed("OUTCOMES").JSON(), "outcomes")
				}
			})
		}
		page(queue.OutcomeKey(owner, 0))
	})
	return nil
}

// isObject keeps a damaged row from making a whole reply unreadable.
func isObject(text string) bool { return jsontext.Valid(text) && text[0] == '{' }

// whenHandedOver keeps the next user of the unnamed account from outcomes that are about to be dropped.
func (e *Engine) whenHandedOver(run func()) {
	if len(e.session.Handovers) == 0 {
		e.journal.wait(waiter{commit: e.tokens.handedOverBy, lenient: true, done: func(error) { run() }})
	} else {
		e.tokens.signOuts = append(e.tokens.signOuts, signOut{queue.Nobody, func() { e.whenHandedOver(run) }})
	}
}

// ackOutcomes prunes the account that the outcome belongs to, which need not be the one now signed in.
func (e *Engine) ackOutcomes(m Message) *refusal {
	var upTo int64
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) {
		f.Int("upTo", &upTo)
		f.Check(upTo > 0 && upTo <= e.head.LastOutcome, "upTo", "the seq of an outcome")
	}); err != nil {
		return badMessage(err.Error())
	}
	owners := []int64{queue.Nobody}
	for _, account := range e.session.Accounts {
		owners = append(owners, account.Owner)
	}
	var queries []queue.Query
	for _, owner := range owners {
		queries = append(queries, queue.One(queue.Outcomes, queue.OutcomeKey(owner, upTo)))
	}
	e.readFor(m.Reply, queries, func(results [][]queue.Row) {
		for i, rows := range results {
			if len(rows) > 0 {
				e.pruneOutcomes(owners[i], upTo)
			}
		}
		e.replyOnceFreed(m.Reply)
	})
	return nil
}

func (e *Engine) pruneOutcomes(owner, upTo int64) {
	from, through := queue.OutcomeKey(owner, 0), queue.OutcomeKey(owner, upTo)
	e.journal.free(queue.Delete(queue.Outcomes, from, through))
	if feed := e.feed(owner); len(feed.unread) > 0 || upTo == never {
		e.journal.free(queue.Delete(queue.Notes, pageNote+from, pageNote+through))
		for len(feed.unread) > 0 && feed.unread[0] <= upTo {
			feed.unread = feed.unread[1:]
		}
	}
}

// dropOutcomes forgets all that was kept for an account but its writes.
func (e *Engine) dropOutcomes(owner int64) {
	e.pruneOutcomes(owner, never)
	e.freeNote(feedNote + itoa(owner))
	delete(e.pull.feeds, owner)
	*e.tally(owner) = tally{Owner: owner}
}
