package report

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
)

// Stats are each account's totals. They are kept in the checkpoint.
type Stats struct{ accounts []totals }

type totals struct {
	owner int64
	protocol.Stats
}

func NewStats(j *journal.Journal) *Stats {
	s := new(Stats)
	j.AddToCheckpoint(func(f *jsontext.Form) { jsontext.Objects(f, "tallies", &s.accounts, (*totals).bind) })
	return s
}

func (t *totals) bind(f *jsontext.Form) {
	f.Int("owner", &t.owner)
	f.Int("delivered", &t.Delivered)
	f.Int("totalMs", &t.TotalMs)
	f.Int("slowestMs", &t.SlowestMs)
	jsontext.Objects(f, "routes", &t.Routes, func(r *protocol.RouteStats, f *jsontext.Form) {
		f.Str("prefix", &r.Prefix)
		for i, outcome := range host.Outcomes {
			f.Int(string(outcome), &r.Counts[i])
		}
	})
}

func (s *Stats) of(owner int64) *protocol.Stats {
	i := slices.IndexFunc(s.accounts, func(t totals) bool { return t.owner == owner })
	if i < 0 {
		i, s.accounts = len(s.accounts), append(s.accounts, totals{owner: owner})
	}
	return &s.accounts[i].Stats
}

func (s *Stats) Of(owner int64) protocol.Stats { return *s.of(owner) }

func (s *Stats) Reset(owner int64) { *s.of(owner) = protocol.Stats{} }

func (s *Stats) CountAttempt(owner int64, prefix string, outcome host.Outcome) {
	t := s.of(owner)
	i := slices.IndexFunc(t.Routes, func(r protocol.RouteStats) bool { return r.Prefix == prefix })
	if i < 0 {
		i, t.Routes = len(t.Routes), append(t.Routes, protocol.RouteStats{Prefix: prefix})
	}
	t.Routes[i].Counts[slices.Index(host.Outcomes[:], outcome)]++
}

// CountDelivery takes the time from when the write was caught.
func (s *Stats) CountDelivery(owner, tookMs int64) {
	t := s.of(owner)
	t.Delivered, t.TotalMs, t.SlowestMs = t.Delivered+1, t.TotalMs+tookMs, max(t.SlowestMs, tookMs)
}

// DeliveredRoutes lists the prefixes on which any account has had a delivery. Format 1 recorded that nowhere else.
func (s *Stats) DeliveredRoutes() (prefixes []string) {
	for _, t := range s.accounts {
		for _, route := range t.Routes {
			if route.Counts[slices.Index(host.Outcomes[:], host.Done)] > 0 {
				prefixes = append(prefixes, route.Prefix)
			}
		}
	}
	return prefixes
}
