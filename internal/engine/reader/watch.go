package reader

import (
	"cmp"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Watch answers READ_COLLECTION. The outbox asks the server itself, with the account's token, if the page wants a
// fresh answer. It is given the function that lists a write.
func (r *Reader) Watch(url string, fresh bool, listed func(*queue.Write) *jsontext.Object, reply host.Reply) *protocol.Refusal {
	route, accounts := r.needs.Router.OfRead(url), r.needs.Accounts
	q := &read{url: url, at: collection.Locate(route, url), route: route, owner: accounts.Owner(), authorized: true, stamp: r.kept.Now()}
	if q.at.Def == nil {
		return protocol.NoCollection(url)
	}
	_, mark, _ := accounts.ReaderOf(route, "", false)
	r.kept.CheckReader(q.owner, mark)
	switched, problem := accounts.Watch(), "It has not been fetched yet."
	if fresh {
		q.fetch = func(url string, done func(*host.Answer)) {
			r.fetchAs(accounts.StandIn(q.owner, url), route, url, func(answer *host.Answer) {
				if switched() {
					answer = &host.Answer{Failure: host.NetworkFailure}
				}
				q.withToken = answer.Request.Headers.Get("authorization") != ""
				problem = retry.Judge(route, answer, r.needs.Loop.Now()).Problem
				done(answer)
			})
		}
	}
	send := func(res *result, problem string) {
		if switched() {
			r.Watch(url, fresh, listed, reply)
		} else {
			protocol.ReplyCollection(reply, r.collectionOf(q, res, problem, listed))
		}
	}
	r.answer(q, func(res *result) {
		if res != nil {
			send(res, "")
			return
		}
		// The page is still shown what is known, with the reason that it is no more.
		r.fromKept(q, func(res *result) {
			if res != nil || q.at.ID != "" {
				send(res, problem)
			} else {
				r.viewEmpty(q, func(res *result) {
					res.body = nil
					send(res, problem)
				})
			}
		})
	})
	return nil
}

// fetchAs makes a GET with the credential of a write, or of a stand-in for one. If that is dead, it asks the app for
// a new token, and tries once more.
func (r *Reader) fetchAs(w *queue.Write, route *config.Route, url string, done func(*host.Answer)) {
	n, switched := &r.needs, r.needs.Accounts.Watch()
	r.fetchOnce(w, route, url, func(answer *host.Answer) {
		if switched() || !n.Gate.ForAccount(w.Owner, route).WantsToken() {
			done(answer)
			return
		}
		n.Accounts.Refresh()
		r.waiting.When(func() bool { return !n.Accounts.Refreshing() }, func() {
			if switched() || !n.Accounts.CanSign(w, route) {
				done(answer)
			} else {
				r.fetchOnce(w, route, url, done)
			}
		})
	})
}

func (r *Reader) fetchOnce(w *queue.Write, route *config.Route, url string, done func(*host.Answer)) {
	n := &r.needs
	if o := n.Gate.ForAccount(w.Owner, nil); o.Stands && o.Reason != "" || !n.Accounts.CanSign(w, route) {
		done(&host.Answer{Failure: host.NetworkFailure})
		return
	}
	headers, credential := n.Accounts.Sign(w, route, "accept:application/json\n")
	request := host.Request{Method: "GET", URL: url, Headers: headers, Options: route.ReadOptions(), TimeoutMs: route.TimeoutMs, ReadBytes: maxViewBytes}
	n.Loop.Send(request, func(answer *host.Answer) {
		if answer.Status == 401 && !credential.Doubtful() {
			n.Accounts.Refuse(n.Accounts.StandIn(w.Owner, url), credential)
		} else if answer.Status == 200 && answer.RedirectedTo == "" {
			n.Accounts.Answered(credential, host.Done)
		}
		done(answer)
	})
}

func (r *Reader) collectionOf(q *read, res *result, problem string, listed func(*queue.Write) *jsontext.Object) protocol.Collection {
	c := protocol.Collection{Error: problem}
	if res == nil {
		return c
	}
	if data := jsontext.Root(res.body).Raw; res.status == 200 && data != nil {
		c.Data = r.needs.Host.Bytes(data)
	}
	c.KeptAt = res.keptAt
	// An answer that is newer than a create has its record, and no change that would give the temporary id.
	temporaryIDs := map[string]string{}
	for _, made := range r.kept.Since(q.owner, 0, func(c *collection.Change) bool { return c.TemporaryID != "" && c.List == q.at.List }) {
		temporaryIDs[made.ID] = made.TemporaryID
	}
	describe := func(id string, record *collection.Record) {
		described := protocol.CollectionRecord{ID: id, TemporaryID: temporaryIDs[id]}
		if record == nil {
			c.Records.Add(described)
			return
		}
		described.TemporaryID, described.ETag, described.Unsent = cmp.Or(record.TemporaryID(), described.TemporaryID), record.ETag(), record.Unsent()
		if described.ETag == "" && q.at.ID != "" {
			described.ETag = res.headers.Get("etag")
		}
		for _, w := range described.Unsent {
			described.Listed = append(described.Listed, listed(w).JSON())
		}
		among, json := &c.Records, record.JSON
		if record.Deleted {
			among, json = &c.Deleted, record.Last
		}
		if res.view == nil || c.Data == nil || record.Deleted {
			if described.JSON = string(json); !jsontext.Valid(described.JSON) || record.Deleted && described.Unsent == nil {
				return
			}
		}
		among.Add(described)
	}
	if res.view != nil {
		c.ListAt = res.view.ListAt
		res.view.Each(describe)
		for _, record := range res.view.Deleted {
			describe(record.ID, record)
		}
	} else if res.record != nil {
		describe(res.record.ID, res.record)
	}
	return c
}
