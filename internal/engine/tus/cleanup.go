package tus

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	droppedNote = "dropped/"
	// maxCleanupTries bounds the asking. Uploads that the server does not hear of are left to expire.
	maxCleanupTries = 20
)

// Needs are the parts of the engine that Cleanup uses.
type Needs struct {
	Router   config.Router
	Loop     *loop.Loop
	Journal  *journal.Journal
	Delays   *retry.Delays
	Prober   *retry.Prober
	Accounts *account.Accounts
	Gate     *gate.Gate
}

// Cleanup keeps the unfinished uploads that the server is yet to be asked to delete. They are stored, because
// an upload can be discarded only while it is not being sent, which mostly means offline.
type Cleanup struct {
	needs   Needs
	dropped []*queue.Write // copies, which are not in the queue
	asking  bool
}

func NewCleanup(needs Needs) *Cleanup { return &Cleanup{needs: needs} }

func (c *Cleanup) Restore(notes *journal.Notes) {
	notes.Each(droppedNote, func(_, record string) error {
		w, err := queue.ParseRecord(record)
		if err == nil {
			c.dropped = append(c.dropped, w)
		}
		return err
	})
}

// Drop has a write's upload deleted, if it has one.
func (c *Cleanup) Drop(w *queue.Write) {
	if w.Details().UploadURL == "" {
		return
	}
	dropped := &queue.Write{Seq: c.needs.Journal.NextSeq(), ID: w.ID, Owner: w.Owner, Method: w.Method, URL: w.URL, Headers: w.Headers, Options: w.Options}
	dropped.EditDetails().UploadURL = w.Details().UploadURL
	c.dropped = append(c.dropped, dropped)
	c.save(dropped)
}

func (c *Cleanup) save(w *queue.Write) {
	c.needs.Journal.SaveNote(droppedNote+queue.Key(w.Seq), w.Record())
}

func (c *Cleanup) forget(w *queue.Write) {
	c.dropped = slices.DeleteFunc(c.dropped, func(other *queue.Write) bool { return other == w })
	c.needs.Journal.DeleteNote(droppedNote + queue.Key(w.Seq))
}

// AskIfDue sends the next DELETE that can go.
func (c *Cleanup) AskIfDue() {
	n := &c.needs
	if c.asking || len(c.dropped) == 0 || n.Delays.Running(retry.UploadCleanup) {
		return
	}
	for _, w := range c.dropped {
		route := n.Router.Of(w)
		if n.Gate.ForAccount(w.Owner, route).Stands || route != nil && !n.Accounts.Verified() {
			continue
		} else if route == nil {
			c.forget(w)
		} else {
			c.ask(w, route)
		}
		return
	}
}

func (c *Cleanup) ask(w *queue.Write, route *config.Route) {
	n := &c.needs
	request := host.Request{Method: "DELETE", URL: w.Details().UploadURL, Headers: headersFor(w, route), TimeoutMs: route.TimeoutMs}
	if isOwnOrigin(w) {
		request.Headers, _ = n.Accounts.Sign(n.Accounts.StandIn(w.Owner, w.URL), route, request.Headers)
	}
	c.asking = true
	n.Prober.OptionsFor(w, route, func(options string) {
		request.Options = options
		n.Loop.Send(request, func(answer *host.Answer) {
			c.asking = false
			v := retry.Judge(route, answer, n.Loop.Now())
			if w.Failures++; v.Outcome == host.Done || v.Outcome == host.Reject && answer.Status != 423 || w.Failures == maxCleanupTries {
				c.forget(w)
				return
			}
			c.save(w)
			n.Delays.ObeyRetryAfter(w, v)
			n.Delays.BackOff(retry.UploadCleanup, w.Failures, v.Network)
		})
	})
}
