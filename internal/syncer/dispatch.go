package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

const (
	passSize = 50
	// shortPaceMs is the longest pause between paced sends that a flush, and the worker, stay for.
	shortPaceMs = 10_000
)

// lanes is the state of sending.
//
// A write goes out only once a commit has armed it: see head.Armed. That costs no commit of its own,
// because a write is armed as it is stored, or as the one before it starts. So recording one delivery
// overlaps the next send, and the one after that waits for the record.
type lanes struct {
	running int64
	armed   queue.List
	armedBy map[*queue.Write]int64 // the commit
	forced  map[int64]bool         // by position: a flush has ended its backoff
	pacing  bool                   // a write waits out a short minIntervalMs
}

// An obstacle is what keeps a write from being sent now. The zero obstacle is none.
type obstacle struct {
	stands     bool
	reason     string // for a caller's 202; empty if it is worth waiting
	waitingFor string // for the status
	until      int64  // if that is known
}

func (o obstacle) wantsToken() bool { return o.waitingFor == "token" && o.until == 0 }

// endOf is when the engine will next try to get past an obstacle by itself, or 0.
func (e *Engine) endOf(o obstacle) int64 {
	if h, ok := e.held(holdName{kind: holdRefresh}); ok && o.wantsToken() {
		return h.Until
	}
	return o.until
}

func (e *Engine) dispatch() {
	l := &e.lanes
	l.pacing, e.tokens.wanted = false, false
	for l.running < e.config.Concurrency {
		w := e.queue.Next(e.session.Owner, e.mayGo)
		if w == nil || !e.accountVerified() {
			break
		}
		e.start(w)
	}
	for _, lane := range e.runningLanes() {
		if len(lane.Waiting) > 0 && lane.Waiting[0].State == queue.Queued && !lane.Waiting[0].Locked {
			e.arm(lane.Waiting[0])
		}
	}
	for _, w := range l.armed.Copy() {
		if !e.staysArmed(w) {
			e.disarm(w)
		}
	}
}

func (e *Engine) runningLanes() (running []*queue.Lane) {
	account := e.queue.Account(e.session.Owner)
	for _, w := range account.ByState[queue.Running] {
		running = append(running, account.Lane(w.Lane))
	}
	return running
}

func (e *Engine) mayGo(w *queue.Write) bool {
	o := e.obstacleTo(w)
	e.tokens.wanted = e.tokens.wanted || o.wantsToken()
	e.lanes.pacing = e.lanes.pacing || o.reason == "" && o.until > 0 && o.until-e.now <= shortPaceMs
	return !o.stands && !e.callers.answering.Contains(w)
}

func (e *Engine) obstacleTo(w *queue.Write) obstacle {
	route := e.route(w)
	if o := e.obstacleOn(route, w.Owner); o.stands || route == nil {
		return o
	}
	if w.Failures > 0 {
		if h, ok := e.held(writeHold(w)); ok && h.Network {
			return obstacle{true, offline, "network", h.Until}
		} else if ok {
			return obstacle{true, serverError, "server", h.Until}
		}
	}
	if h, ok := e.held(holdName{holdPace, route.Prefix}); ok && w.State != queue.Running {
		return obstacle{stands: true, until: h.Until}
	}
	return obstacle{}
}

// obstacleOn is what keeps any request of an account from a route.
func (e *Engine) obstacleOn(route *Route, owner int64) obstacle {
	s := &e.session
	switch {
	case e.settings.paused:
		return obstacle{true, offline, "resume", 0}
	case owner != s.Owner || owner == queue.Nobody:
		return obstacle{true, noToken, "token", 0}
	case e.journal.stalled && !e.journal.full:
		return obstacle{true, waiting, "", e.now + storageRetryMs}
	case len(s.Handovers) > 0:
		return obstacle{stands: true}
	case route == nil:
		return obstacle{}
	case !route.Cookie && s.Authorization == "":
		return obstacle{true, noToken, "token", 0}
	case route.Cookie && s.CookieRefused, !route.Cookie && s.RefusedAt != 0:
		return obstacle{true, authFailed, "token", 0}
	}
	if h, ok := e.held(holdName{holdOrigin, queue.Origin(route.Prefix)}); ok {
		return obstacle{true, serverError, "server", h.Until}
	}
	if h, ok := e.held(holdName{kind: holdVerify}); ok && h.Network {
		return obstacle{true, offline, "network", h.Until}
	} else if ok {
		return obstacle{true, authFailed, "token", h.Until}
	}
	return obstacle{}
}

func (e *Engine) arm(w *queue.Write) (commit int64) {
	l := &e.lanes
	if l.armedBy[w] == 0 {
		l.armed, l.armedBy[w] = l.armed.With(w), e.journal.next()
	}
	return l.armedBy[w]
}

func (e *Engine) disarm(w *queue.Write) {
	if l := &e.lanes; l.armedBy[w] != 0 {
		l.armed, e.journal.wanted = l.armed.Without(w), true
		delete(l.armedBy, w)
	}
}

// armIfNear arms a write that is about to be stored, if it is likely to go out right after.
func (e *Engine) armIfNear(w *queue.Write) {
	lane := e.queue.Account(w.Owner).Lane(w.Lane)
	if !e.queue.Contains(w) || len(w.Parents) > 0 || int64(len(e.lanes.armed)) >= 2*e.config.Concurrency {
		return
	}
	if lane.Waiting[0] == w && !e.obstacleTo(w).stands {
		e.arm(w)
	}
}

func (e *Engine) staysArmed(w *queue.Write) bool {
	if !e.queue.Contains(w) || w.State != queue.Queued {
		return e.queue.Contains(w) && (w.State == queue.Running || w.State == queue.Storing)
	}
	lane := e.queue.Account(w.Owner).Lane(w.Lane)
	return lane.Waiting[0] == w && (lane.Running != nil || w.Locked)
}
