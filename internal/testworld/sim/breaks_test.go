package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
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
	host.Host
	change func(*host.Request)
	hear   func(*host.Answer)
}

func (h brokenHost) Send(r host.Request, done func(*host.Answer)) (abort func()) {
	h.change(&r)
	return h.Host.Send(r, func(a *host.Answer) {
		heard := *a
		h.hear(&heard)
		done(&heard)
	})
}

// requests makes a new change for each worker.
func requests(newChange func(host.Host) func(*host.Request)) Options {
	return Options{Host: func(h host.Host) host.Host { return brokenHost{h, newChange(h), func(*host.Answer) {}} }}
}

func answers(hear func(*host.Answer)) Options {
	return Options{Host: func(h host.Host) host.Host { return brokenHost{h, func(*host.Request) {}, hear} }}
}

// A blindHost makes every probe look like an outage.
type blindHost struct{ host.Host }

func (h blindHost) Send(r host.Request, done func(*host.Answer)) (abort func()) {
	return h.Host.Send(r, func(a *host.Answer) {
		if r.Method == "HEAD" && r.Headers == "" {
			a = &host.Answer{Failure: host.NetworkFailure}
		}
		done(a)
	})
}

type deafHost struct{ host.Host }

func (deafHost) WakeIn(int64) {}

// confuses makes the engine take a write for an earlier one with the same likeness, by giving it that one's
// headers and body. A write whose likeness is empty is left alone.
func confuses(likeness func(in *host.Incoming, body string) string) Options {
	type original struct {
		headers queue.Headers
		body    queue.Bytes
	}
	originals := map[string]original{}
	return Options{Catch: func(in *host.Incoming) {
		// The headers are needed before the body has been read.
		w := in.Caller.(*caller).write
		body := w.body(temporary, 0, "0")
		name := likeness(in, body)
		if first, ok := originals[name]; ok && name != "" && w.model != nil {
			in.Headers, in.Read = first.headers, func(done func(queue.Bytes, error)) { done(first.body, nil) }
		} else if w.model == nil {
			originals[name] = original{in.Headers, fake.Body(body)}
		}
	}}
}

// byStart is the likeness of long bodies to an engine that compares only their length and their first 16 KiB.
func byStart(keyed bool) func(*host.Incoming, string) string {
	return func(in *host.Incoming, body string) string {
		if len(body) < longBytes || keyed != (in.Headers.Get("idempotency-key") != "") {
			return ""
		}
		return fmt.Sprint(in.Headers, len(body), body[:16<<10])
	}
}

// A trustingStore makes the engine believe that each chunk has the length that it was stored with.
type trustingStore struct {
	queue.Store
	sizes  map[string]int64
	trusts func(size int64) bool
}

type misreadChunk struct {
	queue.Bytes
	size int64
}

func (c misreadChunk) Size() int64                  { return c.size }
func (c misreadChunk) Slice(_, _ int64) queue.Bytes { return c.Bytes }

func trustsLength(trusts func(size int64) bool) Options {
	sizes := map[string]int64{}
	return Options{Store: func(s queue.Store) queue.Store { return trustingStore{s, sizes, trusts} }}
}

func (s trustingStore) Commit(ops []queue.Op, durable bool, done func(error)) {
	for _, op := range ops {
		if op.Table == queue.Bodies && op.Bytes != nil {
			s.sizes[op.Key] = op.Bytes.Size()
		}
	}
	s.Store.Commit(ops, durable, done)
}

func (s trustingStore) Read(queries []queue.Query, done func([][]queue.Row, error)) {
	s.Store.Read(queries, func(results [][]queue.Row, err error) {
		for _, rows := range results {
			for i, row := range rows {
				if row.Bytes != nil && row.Bytes.Size() != s.sizes[row.Key] && s.trusts(row.Bytes.Size()) {
					rows[i].Bytes = misreadChunk{row.Bytes, s.sizes[row.Key]}
				}
			}
		}
		done(results, err)
	})
}

// deletions changes the commits that only delete.
func deletions(change func([]queue.Op) []queue.Op) Options {
	return commits(func(ops []queue.Op, durable bool) ([]queue.Op, bool) {
		if onlyDeletes(ops) {
			ops = change(ops)
		}
		return ops, durable
	})
}

// unstored changes the requests that go out unstored.
func unstored(change func(*host.Request)) Options {
	return requests(func(host.Host) func(*host.Request) {
		return func(r *host.Request) {
			if r.Unstored {
				change(r)
			}
		}
	})
}

type repeatingHost struct{ host.Host }

func (h repeatingHost) Send(r host.Request, done func(*host.Answer)) (abort func()) {
	return h.Host.Send(r, func(a *host.Answer) {
		if r.Unstored && a.Failure == host.NetworkFailure {
			h.Host.Send(r, done)
		} else {
			done(a)
		}
	})
}

type certainCaller struct{ host.Caller }

func (c certainCaller) Refuse(code, message string, _ bool) { c.Caller.Refuse(code, message, false) }

// requireCaught runs seeds until the checker reports a violation of that promise, with those words in it.
func requireCaught(t *testing.T, options Options, breaks Promise, words string) {
	const most = 2000
	for seed := uint64(1); seed <= most; seed++ {
		if v := Run(seed, options, Counts{}); v != nil && v.Promise == breaks && strings.Contains(v.Detail, words) {
			t.Logf("seed %d: %.150v", seed, v)
			return
		}
	}
	t.Errorf("in %d seeds, the checker never says that this breaks %q", most, breaks)
}

// These faults lose or damage writes on rare paths. Each must be caught by the rule that was made for it.
func TestCheckerCatchesLossAndDamage(t *testing.T) {
	for _, row := range []struct {
		fault   string
		breaks  Promise
		words   string
		options Options
	}{
		{"long bodies under one key are compared by their start", Identity, "is taken for", confuses(byStart(true))},
		{"a second dispatch is known by the start of its body", Identity, "is taken for", confuses(byStart(false))},
		{"equal bodies under different keys are one write", Identity, "is taken for", confuses(func(in *host.Incoming, body string) string {
			if in.Headers.Get("idempotency-key") == "" {
				return ""
			}
			return in.URL + body
		})},
		{"every commit needs room", Progress, "does not drain", deletions(func(ops []queue.Op) []queue.Op {
			return append(ops, queue.Put(queue.Notes, "progress", "{}"))
		})},
		{"a change of account is forgotten at a full quota", AsAuthor, "", deletions(func(ops []queue.Op) []queue.Op {
			return slices.DeleteFunc(ops, func(op queue.Op) bool { return op.Key == "signedIn" || op.Key == "credentials" })
		})},
		{"waiting writes are deleted to make room", Stored, "deleted undelivered at a full quota", deletions(func(ops []queue.Op) []queue.Op {
			return append(ops, queue.Delete(queue.Writes, queue.Key(0), queue.LastKey))
		})},
		{"a chunk of the wrong length is sent", Identity, "other bytes", trustsLength(func(size int64) bool { return size < queue.ChunkSize })},
		{"a whole body is sent for each of its chunks", Identity, "other bytes", trustsLength(func(size int64) bool { return size > queue.ChunkSize })},
		{"an unstored write is tried again", OneOwner, "unstored twice", Options{Host: func(h host.Host) host.Host { return repeatingHost{h} }}},
		{"an unstored write gets another account's token", AsAuthor, "sent unstored", unstored(func(r *host.Request) {
			r.Headers = r.Headers.With("authorization", "Bearer "+tokenMark+"_work_1")
		})},
		{"a refused endpoint is taken for a server that is down", Progress, "holds the rest", Options{Host: func(h host.Host) host.Host { return blindHost{h} }}},
		{"a refusal hides that the write was sent", OneOwner, "untrue", Options{Catch: func(in *host.Incoming) { in.Caller = certainCaller{in.Caller} }}},
	} {
		t.Run(row.fault, func(t *testing.T) { requireCaught(t, row.options, row.breaks, row.words) })
	}
}

// Each row makes the engine behave as it would with one fault. The checker must say which promise that breaks.
func TestCheckerCatchesBrokenPromises(t *testing.T) {
	for _, row := range []struct {
		fault   string
		breaks  Promise
		options Options
	}{
		{"commits are not durable", Stored, commits(func(ops []queue.Op, _ bool) ([]queue.Op, bool) { return ops, false })},
		{"a 503 is taken for a delivery", Stored, answers(func(a *host.Answer) {
			if a.Status == 503 {
				a.Status = 200
			}
		})},
		{"outcomes are not stored", OneOwner, commits(func(ops []queue.Op, durable bool) ([]queue.Op, bool) {
			return slices.DeleteFunc(ops, func(op queue.Op) bool { return op.Table == queue.Outcomes }), durable
		})},
		{"keys do not outlast a worker", Identity, requests(func(h host.Host) func(*host.Request) {
			life := h.NewID().String()
			return func(r *host.Request) {
				if key := r.Headers.Get("idempotency-key"); key != "" && key[0] == '"' {
					r.Headers = r.Headers.With("idempotency-key", key+life)
				}
			}
		})},
		{"a second dispatch is taken for a new write", Identity, Options{Catch: func(in *host.Incoming) { in.Page = "" }}},
		{"bodies lose a byte", Identity, requests(func(host.Host) func(*host.Request) {
			return func(r *host.Request) {
				if r.Body != nil && r.Method == "PUT" {
					r.Body = fake.Chunk(fake.Text(r.Body)[1:])
				}
			}
		})},
		{"each method has its own lane", InOrder, Options{Catch: func(in *host.Incoming) { in.Lane += in.Method }}},
		{"the token outlasts a change of account", AsAuthor, requests(func(host.Host) func(*host.Request) {
			tokens := map[string]string{}
			return func(r *host.Request) {
				token := r.Headers.Get("authorization")
				if name, _ := readToken(token); token != "" && !r.Pull {
					tokens[name] = token
					if name == "work" && tokens["home"] != "" {
						r.Headers = r.Headers.With("authorization", tokens["home"])
					}
				}
			}
		})},
		{"the token is stored with the write", AsAuthor, Options{Catch: func(in *host.Incoming) {
			in.Headers = in.Headers.With("x-copy", in.Headers.Get("authorization"))
		}}},
		{"a slow answer is taken for an outage", Invisible, requests(func(host.Host) func(*host.Request) {
			return func(r *host.Request) { r.Patient = false }
		})},
		{"a web page is taken for a delivery", Evidence, answers(func(a *host.Answer) { a.Headers = a.Headers.Without("content-type") })},
		{"a lost answer is taken for an outage", NoBlindRepeat, Options{Host: func(h host.Host) host.Host { return blindHost{h} }}},
		{"a sign-in is taken for an ordinary write", NoSecret, Options{Catch: func(in *host.Incoming) { in.Headers = in.Headers.With("outbox", "store") }}},
		{"timers never fire", Progress, Options{Host: func(h host.Host) host.Host { return deafHost{h} }}},
	} {
		t.Run(row.fault, func(t *testing.T) { requireCaught(t, row.options, row.breaks, "") })
	}
}
