// Package reader answers reads of collections. It gathers what a view needs (a fresh or kept answer, the changes
// since, and the account's undelivered writes), and leaves the view itself to package collection. It owns the rows
// of queue.Bases. It reads the queue, and never changes it.
package reader

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/kept"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// silenceMs is how long a read waits for the server before a kept answer is given.
	silenceMs = 3000
	// maxViewBytes is the largest answer that writes are applied to.
	maxViewBytes = 64 << 20
)

// Needs are the parts of the engine that reading uses.
type Needs struct {
	Host     host.Host
	Router   config.Router
	Loop     *loop.Loop
	Journal  *journal.Journal
	Queue    *queue.Queue
	Bodies   *body.Store
	Receipts *receipt.Receipts
	Accounts *account.Accounts
	Gate     *gate.Gate
	Prober   *retry.Prober
	// HookInput is what a route's hook is told of a write.
	HookInput func(*queue.Write, *config.Route) string
}

type Reader struct {
	needs Needs
	kept  *kept.Store

	texts      map[*queue.Write]*writeText
	textBytes  int
	waiting    loop.Waiters
	pages      []pageView
	switchedAt int64 // the tick at which the account last changed
}

func New(needs Needs) *Reader {
	r := &Reader{needs: needs, texts: map[*queue.Write]*writeText{}}
	r.kept = kept.New(kept.Needs{Loop: needs.Loop, Journal: needs.Journal, Tick: needs.Host.Tick, Misshapen: r.warn})
	needs.Journal.AddToCheckpoint(r.bindPages)
	return r
}

// Kept is the store of answers and changes.
func (r *Reader) Kept() *kept.Store { return r.kept }

// AccountSwitched keeps an answer that is on its way from being taken for the next user's.
func (r *Reader) AccountSwitched() { r.switchedAt = r.needs.Host.Tick() }

func (r *Reader) warn(url string, why error) {
	request := "GET " + queue.Path(url)
	r.needs.Loop.WarnOnce(request, "The answer to "+request+" is passed on untouched and is not kept, because "+why.Error()+".")
}

// Resume goes on with the reads that were waiting for writes.
func (r *Reader) Resume() { r.waiting.Resume() }

// A read is one question about a list or a record.
type read struct {
	url        string
	at         collection.Address
	route      *config.Route
	owner      int64
	authorized bool // it may be given what was read with a token
	withToken  bool // its own request has one
	stamp      int64
	ageMs      int64
	// fetch is nil if the server is not to be asked.
	fetch func(url string, done func(*host.Answer))
}

// A result is an answer for the app. A nil result means the server's own answer, or its lack of one.
type result struct {
	status  int
	headers queue.Headers
	body    []byte
	changed bool               // it is not the server's fresh answer as it came
	keptAt  int64              // 0 for a fresh answer
	view    *collection.View   // of a list
	record  *collection.Record // otherwise, if it is known
}

// Read answers a GET that the glue has caught. Of one that is no collection's, it only learns the token.
func (r *Reader) Read(in host.Read) {
	route := &r.needs.Router.Routes[in.Route]
	at, late := collection.Locate(route, in.URL), in.Tick < r.switchedAt
	if at.Def == nil && inspect.Request(in.URL, "") != "" { // its token may be good for signing in alone
		in.Caller.PassOn()
		return
	}
	switched := r.needs.Accounts.Watch()
	owner, mark, byToken := r.needs.Accounts.ReaderOf(route, in.Authorization, late)
	if switched() {
		r.switchedAt = in.Tick
	}
	q := &read{
		url: in.URL, at: at, route: route, owner: owner, authorized: in.Authorization != "",
		withToken: in.Authorization != "", stamp: r.kept.Stamp(in.Tick), ageMs: in.AgeMs, fetch: in.Caller.Fetch,
	}
	if q.at.Def == nil || owner == queue.Nobody || !byToken && late {
		in.Caller.PassOn()
		return
	}
	r.kept.CheckReader(owner, mark)
	if in.Answered {
		q.fetch(q.url, func(answer *host.Answer) {
			r.keep(q, answer)
			in.Caller.PassOn()
		})
		return
	}
	r.answer(q, func(res *result) {
		if res == nil || !res.changed {
			in.Caller.PassOn()
			return
		}
		r.sawWrites(in.Page)
		if res.keptAt != 0 {
			res.headers = res.headers.Without("content-encoding").With("outbox-kept", httpDate(res.keptAt))
		}
		in.Caller.Respond(res.status, res.headers, r.needs.Host.Bytes(res.body))
	})
}

// answer puts the server's ids in place of temporary ones, and then asks the server if it can know the URL.
func (r *Reader) answer(q *read, done func(*result)) {
	job := r.needs.Loop.Begin()
	finish := func(res *result) {
		job.End()
		done(res)
	}
	r.resolveIDs(q, func(unsent *queue.Write, gone bool) {
		switch {
		case gone: // its create was discarded, but a failed edit stays in view
			r.fromUnsent(q, func(res *result) { finish(cmp.Or(res, notFound())) })
		case unsent != nil:
			r.fromKept(q, func(res *result) {
				if job.End(); r.needs.Queue.Contains(unsent) {
					done(res)
				} else { // it has been delivered meanwhile, and its record has another id
					r.answer(q, done)
				}
			})
		case q.fetch == nil:
			r.fromKept(q, finish)
		default:
			r.fromServer(q, finish)
		}
	})
}

func (r *Reader) resolveIDs(q *read, done func(unsent *queue.Write, gone bool)) {
	var ids []queue.ID
	var unsent *queue.Write
	for _, m := range queue.URLMentions(q.url) {
		if w := r.needs.Queue.Get(m.ID); w == nil {
			ids = append(ids, m.ID)
		} else if w.Method == "POST" && !w.OwnID && w.Owner == q.owner {
			unsent = w
		}
	}
	r.needs.Receipts.LookUp(ids, func(found receipt.Found, _ error) {
		gone := false
		for _, id := range ids {
			switch left := found[id]; {
			case left == nil || left.Method != "POST" || left.OwnID || left.Owner != q.owner:
			case left.State != queue.Done:
				gone = true
			case left.Details().ServerID != "":
				q.url = queue.ReplaceID(q.url, id, jsontext.Parse([]byte(left.Details().ServerID)).Text())
				q.at = collection.Locate(q.route, q.url)
			}
		}
		done(unsent, gone || q.at.Def == nil)
	})
}

// fromServer gives the kept answer if the server gives none, or is silent for long.
func (r *Reader) fromServer(q *read, done func(*result)) {
	arrived, answered := false, false
	once := func(res *result) {
		if !answered {
			answered = true
			done(res)
		}
	}
	r.needs.Loop.After(silenceMs-q.ageMs, func() {
		if !arrived {
			r.fromKept(q, func(res *result) {
				if res != nil && !arrived {
					once(res)
				}
			})
		}
	})
	q.fetch(q.url, func(answer *host.Answer) {
		arrived = true
		r.needs.Prober.SawAnswer(q.route, answer)
		switch entry := r.keep(q, answer); {
		case answered:
		case entry != nil:
			r.viewFresh(q, entry, once)
		case retry.Judge(q.route, answer, r.needs.Loop.Now()).Outcome == host.Wait || answer.Cut:
			r.fromKept(q, once)
		case answer.IsGone():
			r.fromUnsent(q, once)
		default:
			once(nil)
		}
	})
}

// keep notes what a fresh answer shows. It gives nil unless that is JSON.
func (r *Reader) keep(q *read, answer *host.Answer) *kept.Entry {
	switch {
	case answer.IsGone() && q.at.ID != "":
		r.kept.Add(q.owner, q.stamp, collection.Change{Kind: collection.Delete, List: q.at.List, ID: q.at.ID}, "")
	case answer.Status != 200 || answer.Cut:
	case answer.Body == nil || !strings.Contains(strings.ToLower(answer.Headers.Get("content-type")), "json"):
		r.warn(q.url, errors.New("it is not JSON"))
	case answer.Body.Size() <= maxViewBytes:
		return r.kept.Put(q.owner, q.url, q.at, q.stamp, q.withToken, answer)
	}
	return nil
}

// afterCreates waits for the creates that are being sent to the list. The answer may have their records under the
// server's ids, which are not known until they are answered.
func (r *Reader) afterCreates(q *read, run func()) {
	sending := slices.DeleteFunc(r.needs.Queue.Account(q.owner).ByState[queue.Running].Copy(), func(w *queue.Write) bool {
		return w.Role != queue.Creates || w.Awaited || queue.Path(w.URL) != q.at.List
	})
	late := len(sending) == 0
	if !late {
		r.needs.Loop.After(silenceMs, func() { late = true })
	}
	r.waiting.When(func() bool {
		return late || !slices.ContainsFunc(sending, func(w *queue.Write) bool { return w.State == queue.Running && r.needs.Queue.Contains(w) })
	}, run)
}

func notFound() *result {
	return &result{status: 404, headers: jsonHeaders, body: []byte("{}"), changed: true}
}

const jsonHeaders queue.Headers = "content-type:application/json\n"

// httpDate does without time.Format, which would add to the module.
func httpDate(ms int64) string {
	t := time.UnixMilli(ms).UTC()
	two := func(n int) string { return queue.Digits(int64(100 + n))[1:] }
	return t.Weekday().String()[:3] + ", " + two(t.Day()) + " " + t.Month().String()[:3] + " " + queue.Digits(int64(t.Year())) + " " +
		two(t.Hour()) + ":" + two(t.Minute()) + ":" + two(t.Second()) + " GMT"
}
