package syncer

import (
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// ownSyncMs is how soon after registering a sync event is taken for the browser's mere echo.
const ownSyncMs = 2000

// status sums the queue up for the pages, and for the browser's Background Sync.
type status struct {
	*parts
	syncs        []func(workRemains bool)
	registered   bool  // for Background Sync
	registeredAt int64 // steady

	toldUnsent, unsent bool // as the host was last told
	collectionsVersion int64
}

// waitingFor is what holds up the oldest lane that is held up, and when any is next tried.
func (s *status) waitingFor() (what string, next int64) {
	oldest := int64(loop.Never)
	for _, lane := range s.writes().Lanes() {
		w := lane.Waiting.First()
		if len(lane.Running) > 0 || w.State != queue.Queued {
			continue
		}
		o := s.obstacleTo(w)
		if passing := s.sender.outOfTurn(lane); passing != nil && o.WantsToken() && s.obstacleTo(passing).Until != 0 {
			o = s.obstacleTo(passing)
		}
		if o.WaitingFor != "" && w.Seq < oldest {
			what, oldest = o.WaitingFor, w.Seq
		}
		if at := s.gate.NextTry(o); at != 0 && (next == 0 || at < next) {
			next = at
		}
	}
	if s.gate.Paused() {
		what = protocol.ForResume
	}
	return what, next
}

// oldestUpload looks only at the front of each lane, which is where an upload that has begun is.
func (s *status) oldestUpload() (oldest *queue.Write) {
	for _, lane := range s.writes().Lanes() {
		w := cmp.Or(lane.Running.First(), lane.Waiting.First())
		if d := w.Details(); (d.UploadURL != "" || d.Restarts > 0) && (oldest == nil || w.Seq < oldest.Seq) {
			oldest = w
		}
	}
	return oldest
}

// needsUser is false while a token is being refreshed.
func (s *status) needsUser() bool {
	return s.accounts.NeedsUser() || s.delays.Running(retry.AccountCheck)
}

func (s *status) json() string {
	waitingFor, next := s.waitingFor()
	return protocol.Status{
		Account: s.accounts.NameJSON(), Writes: s.writes(), Pacing: s.sender.isPacing(), WaitingFor: waitingFor, NextAttemptAt: next,
		Upload: s.oldestUpload(), NeedsSignIn: waitingFor == protocol.ForToken && s.needsUser(),
		LastError: s.reporter.LastError(), Paused: s.gate.Paused(), Pull: s.puller.Status(),
	}.JSON()
}

func (s *status) endStep(busy bool) {
	if !s.backlog.loaded {
		s.reporter.EndStep(busy, nil)
		return
	}
	if unsent := s.queue.RecordWrites > 0; !s.toldUnsent || unsent != s.unsent {
		s.toldUnsent, s.unsent = true, unsent
		s.host.SetUnsent(unsent)
	}
	if !busy {
		s.announceCollections()
	}
	s.reporter.EndStep(busy, func() string {
		s.announceCollections()
		if !s.registered && s.hasSendableWork() {
			s.registered, s.registeredAt = true, s.loop.Steady()
			s.host.RequestSync()
		}
		return s.json()
	})
}

// announceCollections is called when the engine comes to rest, and with each status until then.
func (s *status) announceCollections() {
	if version := s.queue.RecordVersion + s.reader.Kept().Version(); version != s.collectionsVersion && s.config.HasCollections() {
		s.collectionsVersion = version
		s.reporter.Announce(s.accounts.Owner(), protocol.CollectionsChanged)
	}
}

// hasSendableWork reports whether a queued write needs only time or a network.
func (s *status) hasSendableWork() bool {
	_, next := s.waitingFor()
	return next != 0 || slices.ContainsFunc(s.writes().ByState[queue.Running], func(w *queue.Write) bool { return !s.callers.Waits(w) })
}

func (s *status) backgroundSync(lastChance bool, done func(workRemains bool)) {
	if !s.registered || s.loop.Steady()-s.registeredAt > ownSyncMs {
		s.delays.Online()
	}
	s.registered, s.registeredAt = true, -ownSyncMs
	s.syncs = append(s.syncs, func(workRemains bool) {
		// After a failure the browser tries again by itself, and registering from here would be a hot loop.
		s.registered = workRemains
		if lastChance && workRemains {
			s.loop.After(s.settings.Retry.MaxDelayMs, func() { s.registered = false })
		}
		done(workRemains)
	})
}

// syncComplete is called while nothing more can be sent.
func (s *status) syncComplete() {
	s.reporter.Complete(len(s.writes().All))
	for _, done := range s.syncs {
		done(s.hasSendableWork())
	}
	s.syncs = nil
}
