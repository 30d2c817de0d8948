package sim

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// heal ends the faults.
func (s *sim) heal() {
	s.trace("THE FAULTS STOP")
	s.faults, s.offline, s.diskFull, s.diskBroken = faults{}, false, false, false
	s.healed, s.healedAt = true, s.tick
	s.boot()
}

// finish visits each account. All that can be sent must be, with no flush, and the rest must be stuck
// for a cause. Once that is discarded and the outcomes are read, nothing may be left on the disk.
func (s *sim) finish() {
	s.runUntil(func() bool { return !s.changing })
	s.ask("SET_SETTINGS", `{"paused":false}`, nil)
	first := slices.Index(s.accounts, s.last)
	for _, a := range slices.Concat(s.accounts[first:], s.accounts[:first]) {
		s.hasRefresh = true
		s.signIn(a)
		s.rest()
		s.checkListing(a)
		s.require(s.config.PullIntervalMs == 0 || a.pulled == changesEach, Progress, "%v has pulled %d changes", a, a.pulled)
		for _, w := range slices.Backward(s.writes) {
			if w.author == a && w.row != "" && w.into == nil {
				s.repairBy("DISCARD_REQUEST", w, false)
			}
		}
		s.rest()
		s.consumeUpTo(10_000)
		s.rest()
	}
	s.signIn(nil) // what was made and discarded while signed out has its outcome there
	s.rest()
	s.consumeUpTo(10_000)
	s.rest()
	for _, table := range []queue.Table{queue.Writes, queue.Bodies, queue.Responses, queue.Outcomes, queue.Notes} {
		for _, row := range s.disk.Rows(table) {
			lasting := table == queue.Notes && (!strings.Contains(row.Key, "/") || strings.HasPrefix(row.Key, "feed/") || row.Key > queue.LastKey)
			s.require(lasting, Progress, "%s %s is left behind: %s", queue.TableNames[table], row.Key, row.Text)
		}
	}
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
