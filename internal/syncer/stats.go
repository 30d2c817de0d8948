package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A tally is one account's totals.
type tally struct {
	Owner                         int64
	Delivered, TotalMs, SlowestMs int64
	Routes                        []routeTally
}

type routeTally struct {
	Prefix string
	Counts counts
}

type counts [len(outcomes)]int64

func (t *tally) bind(f *jsontext.Form) {
	f.Int("owner", &t.Owner)
	f.Int("delivered", &t.Delivered)
	f.Int("totalMs", &t.TotalMs)
	f.Int("slowestMs", &t.SlowestMs)
	jsontext.Objects(f, "routes", &t.Routes, func(r *routeTally, f *jsontext.Form) {
		f.Str("prefix", &r.Prefix)
		for i, outcome := range outcomes {
			f.Int(string(outcome), &r.Counts[i])
		}
	})
}

func (e *Engine) tally(owner int64) *tally {
	h := &e.head
	for i := range h.Tallies {
		if h.Tallies[i].Owner == owner {
			return &h.Tallies[i]
		}
	}
	h.Tallies = append(h.Tallies, tally{Owner: owner})
	return &h.Tallies[len(h.Tallies)-1]
}

func (t *tally) of(route *Route) *counts {
	for i := range t.Routes {
		if t.Routes[i].Prefix == route.Prefix {
			return &t.Routes[i].Counts
		}
	}
	t.Routes = append(t.Routes, routeTally{Prefix: route.Prefix})
	return &t.Routes[len(t.Routes)-1].Counts
}

func (e *Engine) countAttempt(w *queue.Write, route *Route, outcome Outcome) {
	for i, other := range outcomes {
		if other == outcome {
			e.tally(w.Owner).of(route)[i]++
		}
	}
}

func (e *Engine) countDelivery(w *queue.Write) {
	t, took := e.tally(w.Owner), max(0, e.now-w.Created)
	t.Delivered, t.TotalMs, t.SlowestMs = t.Delivered+1, t.TotalMs+took, max(t.SlowestMs, took)
}

// hasDelivered reports whether any account has ever got a write through on a route.
func (e *Engine) hasDelivered(route *Route) bool {
	for i := range e.head.Tallies {
		if e.head.Tallies[i].of(route)[0] > 0 {
			return true
		}
	}
	return false
}

func (c *counts) json() string {
	var o jsontext.Object
	for i, outcome := range outcomes {
		o.Int(string(outcome), c[i])
	}
	return o.JSON()
}

func (e *Engine) getStats(m Message) *refusal {
	t := e.tally(e.session.Owner)
	var routes jsontext.Object
	var all counts
	attempts := int64(0)
	for _, route := range t.Routes {
		routes.Raw(route.Prefix, route.Counts.json())
		for i, n := range route.Counts {
			all[i], attempts = all[i]+n, attempts+n
		}
	}
	delivery := new(jsontext.Object).Int("count", t.Delivered).Int("meanMs", t.TotalMs/max(t.Delivered, 1)).Int("maxMs", t.SlowestMs)
	m.Reply.Send(jsontext.Typed("STATS").Int("attempts", attempts).Raw("outcomes", all.json()).Raw("routes", routes.JSON()).
		Raw("timeToDelivery", delivery.JSON()).Int("bytesHeld", e.queue.Account(e.session.Owner).Bytes).JSON(), "")
	return nil
}
