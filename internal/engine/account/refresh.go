package account

import (
	"errors"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// refresh is the state of asking the app for a new token.
type refresh struct {
	running  bool
	inVain   bool  // the app has been asked since the last refusal, and had no token that helped
	untried  bool  // the last refresh gave a token, and no request has been answered since
	failures int64 // in a row
	errors   int64 // how many asks in a row have ended in an error, as they do with no network
	noToken  bool  // the last ask that had a result gave no token that helped
}

// patientErrors is how many asks may end in an error before the user is thought to be needed.
const patientErrors = 2

// NeedsUser reports whether a token that is wanted can only come from the user signing in. A new worker that finds
// the asking backed off takes it that the last worker got none.
func (a *Accounts) NeedsUser() bool {
	r := &a.refresh
	return a.session.owner == queue.Nobody || r.noToken || r.errors > patientErrors || r.errors == 0 && a.delays.Running(retry.TokenRefresh)
}

func (a *Accounts) refreshLater(network bool) {
	a.refresh.noToken = a.refresh.errors == 0
	a.refresh.failures++
	a.refresh.inVain, a.refresh.untried = true, false
	a.events.Changed()
	a.delays.BackOff(retry.TokenRefresh, a.refresh.failures, network)
}

func (a *Accounts) hasAskedInVain() bool {
	return a.refresh.inVain || a.delays.Running(retry.TokenRefresh)
}

// Refreshing reports whether the app is being asked for a token.
func (a *Accounts) Refreshing() bool { return a.refresh.running }

// Refresh asks a page, or the app's hook, for a new token, unless that is under way or backing off.
func (a *Accounts) Refresh() {
	if a.refresh.running || a.delays.Running(retry.TokenRefresh) || a.session.owner == queue.Nobody {
		return
	}
	if a.refresh.untried { // the last token freed nothing, and asking again at once would never end
		a.refreshLater(false)
		return
	}
	a.refresh.running = true
	given := a.given
	a.loop.Ask(host.RefreshToken, a.NameJSON(), a.config.HookTimeoutMs(), func(result string, err error) {
		a.refresh.running = false
		if given != a.given { // the app has sent SET_TOKEN meanwhile
			return
		}
		if a.refresh.errors++; err == nil {
			a.refresh.errors = 0
		}
		if err == nil && result != "null" {
			if err = a.useRefreshed(result); err == nil {
				return
			}
		}
		if err != nil {
			a.events.Problem("No new token could be had: " + err.Error())
		}
		a.refreshLater(true)
	})
}

func (a *Accounts) useRefreshed(result string) error {
	s := &a.session
	if jsontext.Parse([]byte(result)).Kind != jsontext.Map {
		result = new(jsontext.Object).Raw("token", result).JSON()
	}
	var in protocol.SetToken
	var t token
	err := jsontext.Decode(result, in.Read)
	if err == nil {
		t, err = tokenOf(in)
	}
	if err != nil || in.SignOut {
		return errors.Join(errors.New("the answer holds none"), err)
	}
	current := s.current()
	if first := current.name == "" && !s.explicit && !s.given; !first {
		if in.HasAccount && in.Account != current.name || !in.HasAccount && a.isAnothers(t) {
			return errors.New("it is for another account")
		}
		in.Account, in.HasAccount = current.name, true
	}
	a.signIn(in, t, refreshed)
	s.refreshed, a.refresh.untried = true, true
	if s.refusedAt != 0 || s.authorization == "" && !a.config.HasCookieRoute() || s.expiresAt != 0 && s.expiresAt <= a.loop.Now() {
		a.refreshLater(false) // it was no help, and asking again at once would not be either
	}
	a.save()
	return nil
}

// isAnothers reports whether a token is known not to be the current account's.
func (a *Accounts) isAnothers(t token) bool {
	s := &a.session
	if seen := s.seenToken(t.authorization); seen != nil {
		return seen.owner != s.owner
	}
	current, _ := parseToken(s.authorization, false)
	if owner, known := s.ownerOfIdentity(t.identity); known && current.identity == "" {
		return owner != s.owner
	}
	return t.identity != "" && current.identity != "" && t.identity != current.identity
}
