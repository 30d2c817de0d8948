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
	if c.KeptAt = res.keptAt; res.status == 200 && res.body != nil && jsontext.Valid(string(jsontext.Root(res.body).Raw)) {
		c.Data = string(jsontext.Root(res.body).Raw)
	}
	if res.records == nil {
		return c
	}
	// An answer that is newer than a create has its record, and no change that would give the temporary id.
	temporaryIDs := map[string]string{}
	for _, made := range r.kept.Since(q.owner, 0, func(c *collection.Change) bool { return c.TemporaryID != "" && c.List == q.at.List }) {
		temporaryIDs[made.ID] = made.TemporaryID
	}
	describe := func(records []*collection.Record) (all []protocol.CollectionRecord) {
		for _, record := range records {
			json := record.JSON
			if json == nil {
				json = record.Last
			}
			if json == nil || (c.Data == "" || record.Deleted) && !jsontext.Valid(string(json)) || record.Deleted && len(record.Unsent()) == 0 {
				continue
			}
			described := protocol.CollectionRecord{ID: record.ID, JSON: string(json), TemporaryID: cmp.Or(record.TemporaryID(), temporaryIDs[record.ID]), ETag: record.ETag(), Unsent: record.Unsent()}
			if described.ETag == "" && q.at.ID != "" {
				described.ETag = res.headers.Get("etag")
			}
			for _, w := range described.Unsent {
				described.Listed = append(described.Listed, listed(w).JSON())
			}
			all = append(all, described)
		}
		return all
	}
	shown, deleted := res.records()
	c.Records, c.Deleted = describe(shown), describe(deleted)
	return c
}
