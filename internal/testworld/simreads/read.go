package simreads

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// A read is the app's GET, with the glue's part in it.
type read struct {
	call
	sim     *sim
	record  *record // nil for the list
	url     string
	account string
	then    func(shown *note, etag string)

	fetched  *host.Answer
	answered bool

	// As it began:
	began, signIns, losses int
	fresh, floors          []int
	inDoubt                []bool
	mustAnswer             bool
}

func (s *sim) headers() queue.Headers {
	return queue.Headers("").With("authorization", "Bearer token-of-"+s.account)
}

// read gets a record, or with nil the list. It always calls then, with a note only if a record has been shown.
func (s *sim) read(r *record, then func(shown *note, etag string)) {
	q := &read{sim: s, record: r, url: listURL, account: s.account, signIns: s.signIns, then: then}
	if r != nil {
		q.url += "/" + r.appID
	}
	headers := s.headers()
	q.lost = func() {
		if !q.answered {
			s.clock.After(0, func() { then(nil, "") })
		}
	}
	q.deliver = func(bool) { q.run(headers) }
	s.submit(&q.call)
}

func (q *read) run(headers queue.Headers) {
	s, worker := q.sim, q.sim.worker
	s.trace("the app reads %s", q.url)
	q.began, q.losses, q.fresh, q.mustAnswer = s.now(), s.losses, s.versions(), s.keptList && q.record == nil
	for _, r := range s.records {
		floor := r.floor
		if q.record == nil {
			floor = max(floor, r.listFloor)
		}
		r.inDoubt = r.inDoubt && (r.writes[0].id == "" || s.isStored(r.writes[0]))
		q.floors, q.inDoubt = append(q.floors, floor), append(q.inDoubt, r.inDoubt)
	}
	in := host.Read{URL: q.url, Authorization: headers.Get("authorization"), Page: "page", Tick: worker.Tick(), Caller: q}
	submit := func() { worker.Step(func() { worker.Engine.Read(in) }) }
	if worker.Unsent || worker.UnsentChanges == 0 || len(queue.URLMentions(q.url)) > 0 {
		submit()
		return
	}
	changes := worker.UnsentChanges
	s.carry(host.Request{Method: "GET", URL: q.url, Headers: headers}, func(e *host.Answer) {
		if q.fetched, in.Answered = e, e.Status == 200 && changes == worker.UnsentChanges; in.Answered {
			s.counts["reads that did not wait for the engine"]++
			q.show(e.Status, e.Headers, e.Body)
		}
		submit()
	})
}

func (q *read) Fetch(url string, done func(*host.Answer)) {
	worker := q.sim.worker
	if q.fetched != nil {
		worker.Later(0, func() { done(q.fetched) })
		return
	}
	q.sim.carry(host.Request{Method: "GET", URL: url, Headers: queue.Headers("").With("authorization", "Bearer token-of-"+q.account)}, func(e *host.Answer) {
		q.fetched = e
		worker.Step(func() { done(e) })
	})
}

func (q *read) PassOn() {
	switch {
	case q.answered:
		q.sim.settle(&q.call, q.noteKept)
	case q.fetched == nil:
		q.Fetch(q.url, func(*host.Answer) { q.PassOn() })
	default:
		q.Respond(q.fetched.Status, q.fetched.Headers, q.fetched.Body)
	}
}

func (q *read) Respond(status int, headers queue.Headers, body queue.Bytes) {
	q.show(status, headers, body)
	q.sim.settle(&q.call, q.noteKept)
}

func (q *read) isUndisturbed() bool {
	return q.signIns == q.sim.signIns && q.losses == q.sim.losses && !q.sim.quotaFull
}

// noteKept says that later lists may be no older than this one.
func (q *read) noteKept() {
	if q.record == nil && q.fetched != nil && q.fetched.Status == 200 && q.isUndisturbed() {
		q.sim.keptList = !q.sim.overQuota // changes that waited for room may still clear it
		for i, version := range q.fresh {
			if r := q.sim.records[i]; r.owner == q.account {
				r.listFloor = max(r.listFloor, version)
			}
		}
	}
}

// show checks what the app is given.
func (q *read) show(status int, headers queue.Headers, body queue.Bytes) {
	s, text := q.sim, fake.Text(body)
	if s.Shown != nil {
		text = s.Shown(text)
	}
	s.trace("the app is shown %s: %d %q %s", q.url, status, headers, text)
	q.answered = true
	var shown *note
	s.clock.After(0, func() { q.then(shown, headers.Get("etag")) })
	if status != 200 && status != 404 {
		s.counts["reads that failed"]++
		s.require(!q.mustAnswer || !q.isUndisturbed(), ReadsMatch, "the list has been kept, yet reading it fails")
		return
	}
	var notes []*note
	if status == 200 {
		if q.record != nil {
			text = "[" + text + "]"
		}
		s.require(json.Unmarshal([]byte(text), &notes) == nil, ReadsMatch, "the app cannot read %s", text)
	}
	for _, n := range notes {
		s.require(n.Name < len(s.records), ReadsMatch, "nobody has made %+v", *n)
		s.require(s.records[n.Name].owner == q.account, Private, "%s is shown %+v", q.account, *n)
	}
	if q.signIns != s.signIns {
		return
	}
	s.counts["reads checked"]++
	floors := q.floors
	if headers.Get("outbox-kept") != "" {
		s.counts["reads of kept answers"]++
	} else if q.fetched != nil && q.fetched.Status == status {
		floors = q.fresh
	}
	for i, r := range s.records {
		if r.owner != q.account || cmp.Or(q.record, r) != r {
			continue
		}
		floor := 0
		if i < len(floors) && (q.isUndisturbed() || headers.Get("outbox-kept") == "") {
			floor = floors[i]
		}
		copies := slices.DeleteFunc(slices.Clone(notes), func(n *note) bool { return n.Name != r.name })
		if q.check(r, copies, floor) && q.record != nil {
			shown = copies[0]
		}
	}
}

// check reports whether the record is shown, and only once.
func (q *read) check(r *record, copies []*note, floor int) bool {
	s := q.sim
	inDoubt := !s.clientIDs && (r.inDoubt || r.mayLackReceipt || r.name < len(q.inDoubt) && q.inDoubt[r.name])
	s.require(len(copies) <= 1 || inDoubt && len(copies) == 2, ShownOnce, "%v", r)
	if r.repairedAt > q.began || r.mayLackReceipt {
		return false
	}
	fits := len(copies) == 0 && r.mayShow(nil, floor, q.began)
	for _, n := range copies {
		// A create in doubt and the server's record are two records to the outbox, and either may be the one that shows.
		fits = fits || r.mayShow(n, floor, q.began) || inDoubt
	}
	s.require(fits, ReadsMatch, "%s begun at %d shows %s, from version %d on; %v", q.url, q.began, asJSON(copies), floor, r)
	if len(copies) == 1 && !inDoubt && (r.appID == "" || s.chance(0.3)) {
		r.appID = copies[0].ID
	}
	return len(copies) == 1
}
