// Package gate says what keeps a request from being sent now. It owns the settings, which can pause the
// outbox, and otherwise only reads: the accounts, the delays and the state of the journal.
package gate

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const settingsNote = "settings"

// An Obstacle is what a request waits for. The zero Obstacle is none.
type Obstacle struct {
	Stands     bool
	Reason     string // for a caller's 202; empty if the caller should go on waiting
	WaitingFor string // for the status
	Until      int64  // if that is known
}

// WantsToken reports whether a new token would remove the obstacle.
func (o Obstacle) WantsToken() bool { return o.WaitingFor == protocol.ForToken && o.Until == 0 }

type Gate struct {
	loop     *loop.Loop
	journal  *journal.Journal
	settings *config.Settings
	accounts *account.Accounts
	delays   *retry.Delays
}

func New(l *loop.Loop, j *journal.Journal, settings *config.Settings, accounts *account.Accounts, delays *retry.Delays) *Gate {
	return &Gate{l, j, settings, accounts, delays}
}

func (g *Gate) Restore(notes *journal.Notes) {
	if text, found := notes.Get(settingsNote); found {
		_ = notes.Check(settingsNote, g.settings.Change(text))
	}
}

// ChangeSettings carries out a SET_SETTINGS.
func (g *Gate) ChangeSettings(json string) error {
	wasPaused := g.Paused()
	if err := g.settings.Change(json); err != nil {
		return err
	}
	if wasPaused && !g.Paused() {
		g.delays.Online()
	}
	g.SaveSettings()
	return nil
}

func (g *Gate) SaveSettings() { g.journal.SaveNote(settingsNote, g.settings.JSON()) }

func (g *Gate) Paused() bool { return g.settings.Paused }

// ForWrite is what keeps a write from being sent. Its route may be nil.
func (g *Gate) ForWrite(w *queue.Write, route *config.Route) Obstacle {
	if o := g.forRequest(w, route); o.Stands || route == nil {
		return o
	}
	if w.Failures > 0 {
		if delay, running := g.delays.Get(retry.Write(w)); running && w.Details().Reason == protocol.NetworkError {
			return Obstacle{true, protocol.Offline, protocol.ForNetwork, delay.Until}
		} else if running {
			return Obstacle{true, protocol.ServerError, protocol.ForServer, delay.Until}
		}
	}
	if delay, running := g.delays.Get(retry.Route(route)); running && w.State != queue.Running {
		return Obstacle{Stands: true, Until: delay.Until}
	}
	return Obstacle{}
}

// ForAccount is what keeps a request that the outbox itself makes for an account from a route, which may be nil.
func (g *Gate) ForAccount(owner int64, route *config.Route) Obstacle {
	w := g.accounts.StandIn(owner, "")
	if route != nil && !g.Paused() && g.accounts.IsRefused(w, route) {
		return Obstacle{true, protocol.AuthFailed, protocol.ForToken, 0}
	}
	return g.forRequest(w, route)
}

func (g *Gate) forRequest(w *queue.Write, route *config.Route) Obstacle {
	state := account.Missing
	if route != nil {
		state = g.accounts.StateOf(w, route)
	}
	signedIn := w.Owner == g.accounts.Owner() && w.Owner != queue.Nobody
	switch {
	case g.Paused():
		return Obstacle{true, protocol.Offline, protocol.ForResume, 0}
	case !signedIn && state != account.Usable:
		return Obstacle{true, protocol.NoToken, protocol.ForToken, 0}
	case g.journal.Broken():
		return Obstacle{true, protocol.Waiting, "", g.loop.Now() + journal.RetryMs}
	case g.accounts.HandoverPending():
		return Obstacle{Stands: true}
	case route == nil:
		return Obstacle{}
	}
	switch state {
	case account.Missing:
		return Obstacle{true, protocol.NoToken, protocol.ForToken, 0}
	case account.Refused:
		return Obstacle{true, protocol.AuthFailed, protocol.ForToken, 0}
	case account.Asking:
		return Obstacle{true, "", protocol.ForToken, 0}
	}
	if delay, running := g.delays.Get(retry.Origin(route.Prefix, w.Owner)); running {
		return Obstacle{true, protocol.ServerError, protocol.ForServer, delay.Until}
	}
	if delay, running := g.delays.Get(retry.AccountCheck); running && delay.Network {
		return Obstacle{true, protocol.Offline, protocol.ForNetwork, delay.Until}
	} else if running {
		return Obstacle{true, protocol.AuthFailed, protocol.ForToken, delay.Until}
	}
	return Obstacle{}
}

// NextTry is when the engine will next try to get past an obstacle by itself, or 0.
func (g *Gate) NextTry(o Obstacle) int64 {
	if delay, running := g.delays.Get(retry.TokenRefresh); running && o.WantsToken() {
		return delay.Until
	}
	return o.Until
}
