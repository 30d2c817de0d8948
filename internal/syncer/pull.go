package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const maxUnreadPages = 20

// The puller fetches the server's changes, one page at a time, beside the lanes and never in their way.
type puller struct {
	feeds map[int64]*feed // by owner
	route *Route          // of the last URL

	running   bool
	wanted    bool  // for a better reason than that time has passed
	noPage    bool  // none was open when last asked
	sinceLast int   // attempts
	uploads   int64 // running; they take too long to wait for
	epoch     int64 // counts changes of account
	failures  int64
	lastError string
}

// A feed is how far one account has pulled.
type feed struct {
	Cursor   string // as JSON
	PulledAt int64
	unread   []int64 // the outcomes that are pages
}

func (f *feed) bind(form *jsontext.Form) {
	form.Raw("cursor", &f.Cursor)
	form.Int("pulledAt", &f.PulledAt)
}

func (e *Engine) feed(owner int64) *feed {
	if e.pull.feeds[owner] == nil {
		e.pull.feeds[owner] = new(feed)
	}
	return e.pull.feeds[owner]
}

func (p *puller) accountChanged() {
	p.epoch++
	p.wanted, p.failures, p.lastError = true, 0, ""
}

func (e *Engine) pullIfDue() {
	p := &e.pull
	if e.config.PullIntervalMs == 0 || p.running || len(e.feed(e.session.Owner).unread) >= maxUnreadPages {
		return
	}
	_, backingOff := e.held(holdName{kind: holdPull})
	_, recent := e.held(holdName{kind: holdPoll})
	pushing := e.lanes.running > p.uploads && p.sinceLast < passSize
	if backingOff || pushing || !p.wanted && (recent || p.noPage) || !e.mayPull() {
		return
	}
	p.running = true
	e.jobs++
	if p.wanted {
		e.pullPage()
		return
	}
	e.host.AnyPage(func(open bool) {
		if p.noPage = !open; open {
			e.pullPage()
		} else {
			e.endPull()
		}
	})
}

func (e *Engine) mayPull() bool {
	o := e.obstacleOn(e.pull.route, e.session.Owner)
	e.tokens.wanted = e.tokens.wanted || o.wantsToken()
	return !o.stands && e.accountVerified()
}

func (e *Engine) endPull() {
	e.pull.running = false
	e.jobs--
}

func (e *Engine) pullPage() {
	p := &e.pull
	epoch, owner := p.epoch, e.session.Owner
	cursor := e.feed(owner).Cursor
	if cursor == "" {
		cursor = "null"
	}
	e.host.Ask(PullURL, cursor, e.config.hookTimeoutMs(), func(result string, err error) {
		if err != nil {
			e.pullFailed(verdict{problem: err.Error()})
			return
		}
		url := jsontext.Parse([]byte(result)).Text()
		index := e.host.RouteOf(url, "")
		if index < 0 {
			e.pullFailed(verdict{problem: "pull.url gave " + url + ", which is on none of the outbox's routes."})
			return
		}
		p.route = &e.config.Routes[index]
		if e.tokenHasExpired(p.route) {
			e.credentialRefused(e.credential(p.route))
		}
		if epoch != p.epoch || e.obstacleOn(p.route, owner).stands {
			e.endPull()
			return
		}
		p.wanted, p.sinceLast = false, 0
		sentWith := e.credential(p.route)
		request := Request{Method: "GET", URL: url, Headers: e.signed(p.route, ""), Options: p.route.readOptions(), TimeoutMs: p.route.TimeoutMs, Pull: true}
		e.host.Send(request, func(answer *Answer) {
			if epoch == p.epoch {
				e.pulled(answer, sentWith)
			} else {
				e.endPull()
			}
		})
	})
}

func (r *Route) readOptions() string {
	if r.Cookie {
		return `{"cache":"no-store","credentials":"include"}`
	}
	return `{"cache":"no-store"}`
}

func (e *Engine) pulled(answer *Answer, sentWith credential) {
	p := &e.pull
	if leadsToLogin(p.route, answer) {
		answer.Failure = "" // read has choked on the sign-in page
	}
	v := judgeAnswer(p.route, answer, e.now)
	switch v.outcome {
	case Done:
		e.credentialWorks(sentWith)
		e.storePage(jsontext.Parse([]byte(answer.Page)))
	case Auth:
		e.credentialRefused(sentWith)
		p.wanted, p.lastError = true, v.problem
		e.endPull()
	default:
		e.obeyRetryAfter(p.route.Prefix, v)
		e.pullFailed(v)
	}
}

func (e *Engine) pullFailed(v verdict) {
	p := &e.pull
	p.failures++
	p.wanted, p.lastError = false, v.problem
	e.endHold(holdName{kind: holdPoll})
	e.hold(holdName{kind: holdPull}, e.backoff(p.failures), v.network)
	e.endPull()
}

// storePage moves the cursor in the commit that stores the page.
func (e *Engine) storePage(page jsontext.Value) {
	p := &e.pull
	epoch, owner := p.epoch, e.session.Owner
	old := e.feed(owner)
	changes, cursor := page.Get("changes"), page.Get("cursor")
	if changes.Kind != jsontext.Array {
		e.pullFailed(verdict{problem: "pull.read must give {changes, cursor, hasMore}, with an array of changes."})
		return
	}
	next := feed{Cursor: old.Cursor, PulledAt: e.now}
	if cursor.Kind != jsontext.Missing && cursor.Kind != jsontext.Null {
		next.Cursor = string(cursor.Raw)
	}
	// With the cursor where it was, the next page would be this one again.
	hasMore := string(page.Get("hasMore").Raw) == "true" && next.Cursor != old.Cursor

	var seq int64
	var event string
	e.journal.offer(func() []queue.Op {
		if seq = 0; epoch != p.epoch { // an earlier try may have numbered it
			return nil
		}
		ops := []queue.Op{queue.Put(queue.Notes, feedNote+itoa(owner), jsontext.Encode(next.bind))}
		if string(changes.Raw) == "[]" {
			return ops
		}
		seq, event = e.numbered(jsontext.Typed("CHANGES_PULLED").Raw("changes", string(changes.Raw)).Raw("cursor", next.Cursor).Bool("hasMore", hasMore))
		key := queue.OutcomeKey(owner, seq)
		return append(ops, queue.Put(queue.Outcomes, key, event), queue.Put(queue.Notes, pageNote+key, "{}"))
	}, func(err error) {
		if err != nil {
			e.pullFailed(verdict{problem: storageFailed(err).message})
			return
		}
		if epoch == p.epoch || seq != 0 {
			old.Cursor, old.PulledAt = next.Cursor, next.PulledAt
		}
		if seq != 0 {
			old.unread = append(old.unread, seq)
			e.announceFor(owner, event)
		}
		if epoch == p.epoch {
			p.wanted, p.failures, p.lastError = p.wanted || hasMore, 0, ""
			e.hold(holdName{kind: holdPoll}, e.config.PullIntervalMs, false)
		}
		e.endPull()
	})
}

func (e *Engine) pullStatus() string {
	if e.config.PullIntervalMs == 0 {
		return ""
	}
	feed := e.feed(e.session.Owner)
	next := int64(0)
	for _, name := range []holdName{{kind: holdPoll}, {kind: holdPull}} {
		if h, ok := e.held(name); ok {
			next = h.Until
		}
	}
	if o := e.obstacleOn(e.pull.route, e.session.Owner); o.stands {
		next = e.endOf(o)
	}
	return new(jsontext.Object).Raw("cursor", feed.Cursor).IntOrNull("lastPulledAt", feed.PulledAt).IntOrNull("nextPullAt", next).
		Int("unread", int64(len(feed.unread))).StrOrNull("error", e.pull.lastError).JSON()
}
