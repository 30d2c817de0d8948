// Package pull fetches the server's changes, one page at a time, beside the writes and never in their way. It
// owns each account's cursor, and the count of its unread pages. It stores each page as an outcome, unless a
// collection takes it in.
package pull

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/report"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxUnreadPages = 20
	feedNote       = "feed/"
	pageNote       = "page/"
)

// Needs are the parts of the engine that pulling uses.
type Needs struct {
	Config   *config.Config
	Router   config.Router
	Loop     *loop.Loop
	Journal  *journal.Journal
	Delays   *retry.Delays
	Prober   *retry.Prober
	Accounts *account.Accounts
	Gate     *gate.Gate
	Outcomes *report.Outcomes
	Reporter *report.Reporter
	Reader   *reader.Reader
}

type Puller struct {
	needs Needs
	feeds map[int64]*feed // by owner
	route *config.Route   // of the last URL
	held  held

	running   bool
	wanted    bool // for a better reason than that time has passed
	noPage    bool // none was open when last asked
	attempts  int  // of writes, since the last pull
	failures  int64
	lastError string
}

// A feed is how far one account has pulled.
type feed struct {
	cursor   string // as JSON
	pulledAt int64
	unread   []int64 // the outcomes that are pages
}

func (f *feed) bind(form *jsontext.Form) {
	form.Raw("cursor", &f.cursor)
	form.Int("pulledAt", &f.pulledAt)
}

func New(needs Needs) *Puller { return &Puller{needs: needs, feeds: map[int64]*feed{}} }

func (p *Puller) Restore(notes *journal.Notes) {
	notes.Each(feedNote, func(owner, text string) error { return jsontext.Decode(text, p.feed(queue.Number(owner)).bind) })
	notes.Each(pageNote, func(key, _ string) error {
		owner, seq, _ := strings.Cut(key, "/")
		feed := p.feed(queue.Number(owner))
		feed.unread = append(feed.unread, queue.Number(seq))
		return nil
	})
}

func (p *Puller) feed(owner int64) *feed {
	if p.feeds[owner] == nil {
		p.feeds[owner] = new(feed)
	}
	return p.feeds[owner]
}

// Want asks for a pull as soon as the writes allow.
func (p *Puller) Want() { p.wanted = true }

// SawPage says that a page is open, so that pulling on a timer is worth while.
func (p *Puller) SawPage() { p.noPage = false }

// SawAttempt counts an attempt at a write. A long run of them does not hold pulling back for ever.
func (p *Puller) SawAttempt() { p.attempts++ }

func (p *Puller) AccountSwitched() {
	p.wanted, p.failures, p.lastError, p.held = true, 0, "", held{}
	p.needs.Delays.End(retry.FailedPull, retry.NextPull)
}

// Acknowledged says that the app has read an account's outcomes up to and including one.
func (p *Puller) Acknowledged(owner, upTo int64) {
	if feed := p.feed(owner); len(feed.unread) > 0 || upTo == loop.Never {
		p.needs.Journal.Free(queue.Delete(queue.Notes, pageNote+queue.OutcomeKey(owner, 0), pageNote+queue.OutcomeKey(owner, upTo)))
		feed.unread = slices.DeleteFunc(feed.unread, func(seq int64) bool { return seq <= upTo })
	}
}

// Forget drops an account's cursor and its unread pages.
func (p *Puller) Forget(owner int64) {
	p.Acknowledged(owner, loop.Never)
	p.needs.Journal.FreeNote(feedNote + queue.Digits(owner))
	delete(p.feeds, owner)
}

// Wiped says that the database has been deleted.
func (p *Puller) Wiped() { clear(p.feeds) }

// PullIfDue is told whether writes are being sent. It reports whether it is waiting for a token.
func (p *Puller) PullIfDue(pushing bool) (wantsToken bool) {
	n := &p.needs
	owner := n.Accounts.Owner()
	if n.Config.PullIntervalMs == 0 || p.running || len(p.feed(owner).unread) >= maxUnreadPages {
		return false
	}
	due := p.wanted || !n.Delays.Running(retry.NextPull) && !p.noPage
	if !due || n.Delays.Running(retry.FailedPull) || pushing && p.attempts < account.PassSize {
		return false
	}
	if o := n.Gate.ForAccount(owner, p.route); o.Stands || !n.Accounts.Verified() {
		return o.WantsToken()
	}
	if p.running = true; p.wanted {
		p.askForURL()
		return false
	}
	n.Loop.AnyPage(func(open bool) {
		if p.noPage, p.running = !open, open; open {
			p.askForURL()
		}
	})
	return false
}

func (p *Puller) askForURL() {
	n := &p.needs
	switched, owner := n.Accounts.Watch(), n.Accounts.Owner()
	n.Loop.Ask(host.PullURL, cmp.Or(p.held.cursor, p.feed(owner).cursor, "null"), n.Config.HookTimeoutMs(), func(result string, err error) {
		if err != nil {
			p.fail(retry.Verdict{Problem: err.Error()})
			return
		}
		url := jsontext.Parse([]byte(result)).Text()
		route := n.Router.OfRead(url)
		if route == nil {
			p.fail(retry.Verdict{Problem: "pull.url gave " + url + ", which is on none of the outbox's routes."})
			return
		}
		p.route = route
		standIn := n.Accounts.StandIn(n.Accounts.Owner(), url)
		if _, credential := n.Accounts.Sign(standIn, route, ""); !credential.Doubtful() && n.Accounts.Expired(credential) {
			n.Accounts.Refuse(standIn, credential)
		}
		if switched() || n.Gate.ForAccount(owner, route).Stands {
			p.running = false
		} else {
			p.fetch(url)
		}
	})
}

func (p *Puller) fetch(url string) {
	n := &p.needs
	p.wanted, p.attempts = false, 0
	switched, standIn := n.Accounts.Watch(), n.Accounts.StandIn(n.Accounts.Owner(), url)
	headers, credential := n.Accounts.Sign(standIn, p.route, "")
	request := host.Request{Method: "GET", URL: url, Headers: headers, Options: p.route.ReadOptions(), TimeoutMs: p.route.TimeoutMs, Pull: true}
	if n.Config.PullCollection != "" {
		p.held.stamp = n.Reader.Kept().Now()
	}
	n.Loop.Send(request, func(answer *host.Answer) {
		if n.Prober.SawAnswer(p.route, answer); switched() {
			p.running = false
			return
		}
		if retry.LeadsToLogin(p.route, answer) {
			answer.Failure = "" // the app's read has choked on the sign-in page
		}
		switch v := retry.Judge(p.route, answer, n.Loop.Now()); v.Outcome {
		case host.Done:
			n.Accounts.Answered(credential, v.Outcome)
			p.store(jsontext.Parse([]byte(answer.Page)))
		case host.Auth:
			n.Accounts.Refuse(standIn, credential)
			p.wanted, p.lastError, p.running = true, v.Problem, false
		default:
			n.Delays.ObeyRetryAfter(standIn, v)
			p.fail(v)
		}
	})
}

func (p *Puller) fail(v retry.Verdict) {
	p.failures++
	p.wanted, p.lastError, p.running = false, v.Problem, false
	p.needs.Delays.End(retry.NextPull)
	p.needs.Delays.BackOff(retry.FailedPull, p.failures, v.Network)
}

// store moves the cursor in the commit that stores the page.
func (p *Puller) store(page jsontext.Value) {
	n := &p.needs
	switched, owner := n.Accounts.Watch(), n.Accounts.Owner()
	old, changes := p.feed(owner), page.Get("changes")
	if changes.Kind != jsontext.Array {
		p.fail(retry.Verdict{Problem: "pull.read must give {changes, cursor, hasMore}, with an array of changes."})
		return
	}
	from := cmp.Or(p.held.cursor, old.cursor)
	next := feed{cursor: from, pulledAt: n.Loop.Now()}
	if cursor := page.Get("cursor"); !cursor.IsAbsent() {
		next.cursor = string(cursor.Raw)
	}
	// With the cursor where it was, the next page would be this one again.
	hasMore := string(page.Get("hasMore").Raw) == "true" && next.cursor != from
	if n.Config.PullCollection != "" {
		p.absorb(changes, next, hasMore)
		return
	}

	var seq int64
	var outcome queue.Op
	n.Journal.Insert(func() []queue.Op {
		if seq = 0; switched() { // an earlier try may have numbered it
			return nil
		}
		ops := []queue.Op{queue.Put(queue.Notes, feedNote+queue.Digits(owner), jsontext.Encode(next.bind))}
		if string(changes.Raw) == "[]" {
			return ops
		}
		seq, outcome = n.Outcomes.Number(owner, protocol.ChangesPulled(string(changes.Raw), next.cursor, hasMore))
		return append(ops, outcome, queue.Put(queue.Notes, pageNote+outcome.Key, "{}"))
	}, func(err error) {
		if err != nil {
			p.fail(retry.Verdict{Problem: protocol.StorageFailed(err).Message})
			return
		}
		if p.running = false; !switched() || seq != 0 {
			old.cursor, old.pulledAt = next.cursor, next.pulledAt
		}
		if seq != 0 {
			old.unread = append(old.unread, seq)
			n.Reporter.Announce(owner, outcome.Text)
		}
		if !switched() {
			p.succeed(hasMore)
		}
	})
}

func (p *Puller) succeed(hasMore bool) {
	p.wanted, p.failures, p.lastError = p.wanted || hasMore, 0, ""
	p.needs.Delays.Start(retry.NextPull, p.needs.Config.PullIntervalMs, false)
}

// Status is nil unless the config has pull.
func (p *Puller) Status() *protocol.PullStatus {
	n := &p.needs
	if n.Config.PullIntervalMs == 0 {
		return nil
	}
	feed := p.feed(n.Accounts.Owner())
	status := &protocol.PullStatus{Cursor: feed.cursor, LastPulledAt: feed.pulledAt, Unread: len(feed.unread), Error: p.lastError}
	for _, subject := range []retry.Subject{retry.NextPull, retry.FailedPull} {
		if delay, running := n.Delays.Get(subject); running {
			status.NextPullAt = delay.Until
		}
	}
	if o := n.Gate.ForAccount(n.Accounts.Owner(), p.route); o.Stands {
		status.NextPullAt = n.Gate.NextTry(o)
	}
	return status
}
