package sim

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// heal ends the faults.
func (s *sim) heal() {
	s.trace("THE FAULTS STOP")
	s.faults, s.damages, s.offline, s.diskFull, s.diskBroken, s.quotaFilled = faults{}, 0, false, false, false, false
	s.portal, s.refusing, s.hangsOffline = false, false, false
	s.healed, s.healedAt = true, s.tick
	s.boot()
}

// finish visits each account. All that can be sent must be, with no flush, and the rest must be stuck
// for a cause. Once that is discarded and the outcomes are read, nothing may be left on the disk.
func (s *sim) finish() {
	s.runUntil(func() bool { return !s.changing })
	s.ask("SET_SETTINGS", `{"paused":false}`, nil)
	first := max(0, slices.Index(s.accounts, s.last))
	if s.sharesQuota && s.chance(0.5) {
		s.liveAtFullQuota(s.accounts[first])
	}
	for _, a := range slices.Concat(s.accounts[first:], s.accounts[:first]) {
		s.hasRefresh = true
		s.signIn(a)
		s.rest()
		s.checkListing(a)
		s.require(s.config.PullIntervalMs == 0 || a.pulled == changesEach, Progress, "%v has pulled %d changes", a, a.pulled)
		// The last in the queue goes first, so that no discard lets another write start.
		for _, w := range slices.Backward(slices.SortedFunc(slices.Values(s.writes), byRow)) {
			if w.author == a && w.row != "" && w.into == nil {
				s.repairBy("DISCARD_REQUEST", w, false)
			}
		}
		s.readAllOutcomes()
	}
	s.tokensAreSet, s.depends = true, 0
	if s.chance(0.3) {
		s.liveOnline()
	}
	if s.chance(0.15) {
		s.liveWithRefusedEndpoint()
	}
	s.signIn(nil) // what was made and discarded while signed out has its outcome there
	s.readAllOutcomes()
	for _, table := range []queue.Table{queue.Writes, queue.Bodies, queue.Responses, queue.Outcomes, queue.Notes} {
		for _, row := range s.disk.Rows(table) {
			lasting := table == queue.Notes && (!strings.Contains(row.Key, "/") || strings.HasPrefix(row.Key, "feed/") || row.Key > queue.LastKey)
			s.require(lasting, Progress, "%s %s is left behind: %s", queue.TableNames[table], row.Key, row.Text)
		}
	}
}

func byRow(a, b *write) int { return strings.Compare(a.row, b.row) }

func (s *sim) readAllOutcomes() {
	s.rest()
	s.consumeUpTo(10_000)
	s.rest()
}

// liveOnline makes a burst of writes while nothing is queued and the server answers, however slowly. Each caller
// must get the server's answer to its one attempt, without waiting for the others.
func (s *sim) liveOnline() {
	route := &s.config.Routes[0]
	if route.StatesRespondWithin || route.MinIntervalMs > 0 || route.MaxAgeMs > 0 {
		return
	}
	s.trace("ALL IS WELL")
	if s.enqueues = 0; !route.StatesTimeout && !s.dropsHEAD {
		s.slowAnswers = 0.3
	}
	var burst []*write
	for range 2 + s.IntN(7) {
		burst = append(burst, s.drawPost("notes"))
		s.make(burst[len(burst)-1])
	}
	s.rest()
	for _, w := range burst {
		s.counts["writes of a healthy app"]++
		s.require(w.told == toldAnswer && w.may(host.Done) && w.effects == 1, Invisible, "%v is queued, cut off or repeated, though all is well", w)
		s.require(route.Ordered || w.sentMs-w.caughtMs <= s.promptMs(), Invisible, "%v waits %d ms to be sent, though all is well", w, w.sentMs-w.caughtMs)
	}
	s.slowAnswers = 0
}

// liveWithRefusedEndpoint queues a write that the server keeps refusing among others that it takes. The others must
// be delivered, and so must that one once its endpoint is back, unless it has failed for a cause.
func (s *sim) liveWithRefusedEndpoint() {
	if s.config.Routes[0].MaxAgeMs > 0 || s.dropsHEAD {
		return
	}
	s.trace("ONE ENDPOINT IS REFUSED")
	s.refusal, s.refusing, s.hasRefresh = pick(s.dice, &unauthorized, &unavailable), true, s.chance(0.5)
	s.ask("SET_SETTINGS", `{"paused":true}`, nil)
	refused := s.drawPost("notes/a" + refusedEndpoint)
	s.make(refused)
	s.rest()
	for range 1 + s.IntN(3) {
		s.make(s.drawPost("notes"))
	}
	s.rest()
	s.ask("SET_SETTINGS", `{"paused":false}`, nil)
	others := s.writes[refused.number+1:]
	delivered := s.inTime(func() bool { return !slices.ContainsFunc(others, func(w *write) bool { return !w.synced }) })
	s.require(delivered, Progress, "%v holds the rest for ever, with its %d", refused, s.refusal.Status)
	s.counts["lanes that went on past a refused write"]++

	s.refusing, s.hasRefresh = false, true
	s.signIn(s.account)
	s.rest()
	if s.require(refused.synced || refused.state.Stuck(), Progress, "%v is not delivered when its endpoint is back", refused); !refused.synced {
		s.repairBy("DISCARD_REQUEST", refused, false)
	}
	s.readAllOutcomes()
}

// liveAtFullQuota lets others fill the quota when nothing else is wrong. The account's backlog must drain
// all the same, and a change of account must be confirmed and outlast a kill.
func (s *sim) liveAtFullQuota(a *account) {
	confirmed := func() bool { return len(s.calls) == 0 }
	s.offline, s.hasRefresh = true, true
	s.signIn(a)
	for range s.IntN(6) {
		s.newWrite()
	}
	s.require(s.inTime(confirmed), Progress, "calls are never answered")

	s.trace("OTHERS FILL THE QUOTA")
	s.offline, s.quotaFilled = false, true
	if s.chance(0.3) {
		s.kill()
	}
	var stalled *write
	drained := s.inTime(func() bool {
		i := slices.IndexFunc(s.writes, func(w *write) bool {
			return w.author == a && w.row != "" && w.into == nil && !w.state.Stuck() && !s.mayHaveFailed(w) && s.blockedUntil(w) != still
		})
		if i >= 0 {
			stalled = s.writes[i]
		}
		return i < 0
	})
	s.require(drained, Progress, "%v does not drain at a full quota", stalled)

	s.signIn(pick(s.dice, nil, pick(s.dice, s.accounts...)))
	s.require(s.inTime(confirmed), Progress, "a change of account is not confirmed at a full quota")
	s.counts["backlogs drained and accounts set at a full quota"]++
	s.kill()
	s.quotaFilled = s.chance(0.5)
	s.newWrite()
	s.require(s.inTime(confirmed), Progress, "a write is not answered at a full quota")
	s.quotaFilled = false
}

// patienceMs is longer than any backoff or other delay of a run.
const patienceMs = 10 * 60_000

// inTime runs until done, and reports whether that came in time. At a full quota the engine never rests.
func (s *sim) inTime(done func() bool) bool {
	end := s.clock.Steady + patienceMs
	s.runUntil(func() bool { return done() || s.clock.Steady > end })
	return done()
}

// rest runs until nothing at all is left to happen.
func (s *sim) rest() {
	s.runUntil(func() bool { return false })
	s.require(len(s.calls) == 0, Progress, "%d calls are never answered", len(s.calls))
	s.require(!s.worker.Busy, Progress, "the engine stays busy")
}

func (s *sim) checkListing(a *account) {
	listed := map[*write]*reply{}
	s.ask("GET_QUEUED_REQUESTS", "{}", func(r *reply) {
		for _, item := range r.Requests {
			listed[s.byID[item.ID]] = item
		}
	})
	s.rest()
	for _, w := range s.writes {
		item := listed[w]
		switch {
		case w.author != a || w.into != nil:
		case w.row == "":
			s.require(item == nil, OneOwner, "%v is listed, and is not stored", w)
		case item == nil:
			s.require(false, Stored, "%v is stored, and is not listed", w)
		case item.State == "blocked":
			s.counts["blocked at the end"]++
			s.require(s.blockedUntil(w) == still, Progress, "%v is blocked by nothing", w)
		default:
			s.require(w.state.Stuck() && item.State == w.state.String() && item.Reason != "", Progress, "%v stays %s", w, item.State)
		}
	}
}
