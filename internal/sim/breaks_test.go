package sim

import (
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/fake"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/syncer"
)

type brokenStore struct {
	queue.Store
	change func(ops []queue.Op, durable bool) ([]queue.Op, bool)
}

func (s brokenStore) Commit(ops []queue.Op, durable bool, done func(error)) {
	ops, durable = s.change(slices.Clone(ops), durable)
	s.Store.Commit(ops, durable, done)
}

func commits(change func([]queue.Op, bool) ([]queue.Op, bool)) Options {
	return Options{Store: func(s queue.Store) queue.Store { return brokenStore{s, change} }}
}

type brokenHost struct {
	syncer.Host
	change func(*syncer.Request)
	hear   func(*syncer.Answer)
}

func (h brokenHost) Send(r syncer.Request, done func(*syncer.Answer)) {
	h.change(&r)
	h.Host.Send(r, func(a *syncer.Answer) {
		heard := *a
		h.hear(&heard)
		done(&heard)
	})
}

// requests makes a new change for each worker.
func requests(newChange func(syncer.Host) func(*syncer.Request)) Options {
	return Options{Host: func(h syncer.Host) syncer.Host { return brokenHost{h, newChange(h), func(*syncer.Answer) {}} }}
}

type deafHost struct{ syncer.Host }

func (deafHost) WakeIn(int64) {}

// Each row makes the engine behave as it would with one fault. The checker must say which promise that breaks.
func TestCheckerCatchesBrokenPromises(t *testing.T) {
	for _, row := range []struct {
		fault   string
		breaks  Promise
		options Options
	}{
		{"commits are not durable", Stored, commits(func(ops []queue.Op, _ bool) ([]queue.Op, bool) { return ops, false })},
		{"a 503 is taken for a delivery", Stored, Options{Host: func(h syncer.Host) syncer.Host {
			return brokenHost{h, func(*syncer.Request) {}, func(a *syncer.Answer) {
				if a.Status == 503 {
					a.Status = 200
				}
			}}
		}}},
		{"outcomes are not stored", OneOwner, commits(func(ops []queue.Op, durable bool) ([]queue.Op, bool) {
			return slices.DeleteFunc(ops, func(op queue.Op) bool { return op.Table == queue.Outcomes }), durable
		})},
		{"keys do not outlast a worker", Identity, requests(func(h syncer.Host) func(*syncer.Request) {
			life := h.NewID().String()
			return func(r *syncer.Request) {
				if key := r.Headers.Get("idempotency-key"); key != "" && key[0] == '"' {
					r.Headers = r.Headers.With("idempotency-key", key+life)
				}
			}
		})},
		{"a second dispatch is taken for a new write", Identity, Options{Catch: func(in *syncer.Incoming) { in.Page = "" }}},
		{"bodies lose a byte", Identity, requests(func(syncer.Host) func(*syncer.Request) {
			return func(r *syncer.Request) {
				if r.Body != nil && r.Method == "PUT" {
					r.Body = fake.Chunk(fake.Text(r.Body)[1:])
				}
			}
		})},
		{"each method has its own lane", InOrder, Options{Catch: func(in *syncer.Incoming) { in.Lane += in.Method }}},
		{"the token outlasts a change of account", AsAuthor, requests(func(syncer.Host) func(*syncer.Request) {
			tokens := map[string]string{}
			return func(r *syncer.Request) {
				token := r.Headers.Get("authorization")
				if name, _ := readToken(token); token != "" && !r.Pull {
					tokens[name] = token
					if name == "work" && tokens["home"] != "" {
						r.Headers = r.Headers.With("authorization", tokens["home"])
					}
				}
			}
		})},
		{"the token is stored with the write", AsAuthor, Options{Catch: func(in *syncer.Incoming) {
			in.Headers = in.Headers.With("x-copy", in.Headers.Get("authorization"))
		}}},
		{"timers never fire", Progress, Options{Host: func(h syncer.Host) syncer.Host { return deafHost{h} }}},
	} {
		t.Run(row.fault, func(t *testing.T) {
			for seed := uint64(1); seed <= 200; seed++ {
				if v := Run(seed, row.options, Counts{}); v != nil && v.Promise == row.breaks {
					t.Logf("seed %d: %.150v", seed, v)
					return
				}
			}
			t.Errorf("in 200 seeds, the checker never says that this breaks %q", row.breaks)
		})
	}
}
