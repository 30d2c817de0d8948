package report

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const statusEveryMs = 50

// A Reporter tells the pages of the signed-in account, and no other, what becomes of its writes.
type Reporter struct {
	loop     *loop.Loop
	journal  *journal.Journal
	outcomes *Outcomes
	announce func(events []string)

	owner     int64
	events    []string // yet to go out
	sentAt    int64    // steady: when events last went out
	statusAt  int64    // steady: when the status is next looked at
	status    string   // as last announced
	lastError string

	// Since the last SYNC_COMPLETE.
	successes int
	failed    map[int64]bool // by position
	flushes   []host.Reply
}

func NewReporter(l *loop.Loop, j *journal.Journal, outcomes *Outcomes, announce func([]string)) *Reporter {
	return &Reporter{loop: l, journal: j, outcomes: outcomes, announce: announce, statusAt: loop.Never, failed: map[int64]bool{}}
}

// SwitchTo says who is signed in, and forgets what the last account was yet to be told.
func (r *Reporter) SwitchTo(owner int64) {
	r.owner, r.events, r.lastError, r.successes = owner, nil, "", 0
	clear(r.failed)
}

func (r *Reporter) LastError() string           { return r.lastError }
func (r *Reporter) SetLastError(problem string) { r.lastError = problem }

// Announce tells the pages of an event, unless another account has signed in.
func (r *Reporter) Announce(owner int64, event string) {
	if owner == r.owner {
		r.events = append(r.events, event)
	}
}

func (r *Reporter) announceOnceStored(owner int64, event string) {
	r.journal.AfterFreed(func() { r.Announce(owner, event) })
}

func (r *Reporter) storeOutcome(owner int64, event *jsontext.Object) {
	_, row := r.outcomes.Number(owner, event)
	r.journal.Add(row)
	r.announceOnceStored(owner, row.Text)
}

// Delivered stores an outcome for a queued write, and for each that was merged into it.
func (r *Reporter) Delivered(sent *queue.Write, group queue.List, response protocol.Response, serverID string) {
	for _, w := range group {
		r.storeOutcome(w.Owner, protocol.Synced(w, sent, response, serverID))
		if w.Owner == r.owner {
			r.successes++
			delete(r.failed, w.Seq)
		}
	}
}

// WillRetry announces a failed attempt.
func (r *Reporter) WillRetry(w *queue.Write, response protocol.Response) {
	r.announceOnceStored(w.Owner, protocol.Failed(w, w, response, true).JSON())
	r.noteFailure(w, w)
}

// Failed stores an outcome, with the reason that w has now, for each write of its group.
func (r *Reporter) Failed(w *queue.Write, group queue.List, response protocol.Response) {
	for _, member := range group {
		r.storeOutcome(w.Owner, protocol.Failed(member, w, response, false))
		r.noteFailure(member, w)
	}
}

// FailedAtSignOut is Failed for the unnamed account. It stores nothing, since the next user would be shown it.
func (r *Reporter) FailedAtSignOut(w *queue.Write, group queue.List) {
	for _, member := range group {
		r.announceOnceStored(queue.Nobody, protocol.Failed(member, w, protocol.Response{}, false).JSON())
		r.noteFailure(member, w)
	}
}

func (r *Reporter) noteFailure(member, sent *queue.Write) {
	if sent.Owner == r.owner && sent.Details().Reason != protocol.Discarded {
		r.failed[member.Seq], r.lastError = true, sent.Details().Error
	}
}

// AwaitComplete has a flush answered by the next SYNC_COMPLETE.
func (r *Reporter) AwaitComplete(reply host.Reply) { r.flushes = append(r.flushes, reply) }

// Complete is called while nothing more can be sent. It is told how many writes remain.
func (r *Reporter) Complete(remaining int) {
	if r.successes == 0 && len(r.failed) == 0 && len(r.flushes) == 0 {
		return
	}
	event := protocol.SyncComplete(r.successes, len(r.failed), remaining)
	r.Announce(r.owner, event)
	r.send()
	for _, reply := range r.flushes {
		reply.Send(event, "")
	}
	r.successes, r.flushes = 0, nil
	clear(r.failed)
}

// StatusAt is the steady time at which EndStep must next be called.
func (r *Reporter) StatusAt() int64 { return r.statusAt }

// EndStep sends the events. A moment after any step it looks at the status, and announces it if it has changed.
// While the engine is busy, events are sent in batches, since finding the pages costs as much as telling them.
// The status is nil until there is one.
func (r *Reporter) EndStep(busy bool, status func() string) {
	now := r.loop.Steady()
	batching := busy && now-r.sentAt < statusEveryMs
	if r.statusAt == loop.Never && status != nil {
		r.statusAt = now + statusEveryMs
	} else if r.statusAt <= now {
		r.statusAt, batching = loop.Never, false
		if json := status(); json != r.status {
			r.status, r.events = json, append(r.events, json)
		}
	}
	if !batching {
		r.send()
	}
}

func (r *Reporter) send() {
	if len(r.events) > 0 {
		r.announce(r.events)
		r.events, r.sentAt = nil, r.loop.Steady()
	}
}
