package account

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// trialEveryMs is how long after one write has tried a refused credential the next may.
const trialEveryMs = 120_000

// A State says whether a write has a credential to go out with.
type State int

const (
	Usable State = iota
	Missing
	// Refused credentials wait for a new token, or a flush.
	Refused
	// Asking is Refused while the app is being asked for a token. If it has none, the write may try the old one.
	Asking
	// Erased is for a write whose token named nobody, after a sign-out. It can never be sent.
	Erased
)

// A Credential is what a request goes out with. The zero Credential is none.
type Credential struct {
	owner         int64
	authorization string
	cookies       bool // it is the browser's cookies, or nothing, that say who is asking
	// serial changes whenever the app gives a token, so that a late refusal does not hold a newer one back.
	serial  int64
	refused bool
	given   int64 // how many tokens the app had given by then
}

// Anonymous reports whether the request has no token, on a route that may want one.
func (c Credential) Anonymous(route *config.Route) bool { return c.cookies && !route.Cookie }

// Doubtful reports whether the credential had been refused before.
func (c Credential) Doubtful() bool { return c.refused }

// resolve finds a write's credential, whether or not that has been refused.
func (a *Accounts) resolve(w *queue.Write, route *config.Route) (Credential, State) {
	s, kept := &a.session, a.kept.find(w.Token)
	c := Credential{owner: w.Owner, given: a.given}
	signedIn, bare := w.Owner == s.owner && w.Owner != queue.Nobody, w.Bare && !s.explicit && !s.given
	switch {
	case route.Cookie || bare && !route.Bearer:
		if c.cookies, c.serial, c.refused = true, s.cookieSerial, s.cookieRefused; kept != nil {
			c.authorization = kept.authorization
		}
	case kept != nil && kept.authorization != "":
		c.authorization, c.serial, c.refused = kept.authorization, kept.serial, kept.refused
		signedIn = signedIn || w.Awaited && !c.refused // another user's write goes out only while its caller waits
	case kept == nil && w.Token != 0 && signedIn:
		return Credential{}, Erased
	case bare || s.authorization == "":
		signedIn = false
	default:
		c.authorization, c.serial, c.refused = s.authorization, s.serial, s.refusedAt != 0
	}
	if !signedIn {
		return Credential{}, Missing
	}
	return c, Usable
}

// StateOf says whether a write may go out. A 401 may have been one write's own fault, as for a wrong old password.
// So once the app has no other token to give, one more write may try the same credential.
func (a *Accounts) StateOf(w *queue.Write, route *config.Route) State {
	c, state := a.resolve(w, route)
	switch {
	case state != Usable:
		return state
	case w.RefusedWith == c.serial:
		return Refused
	case !c.refused || a.trial == w:
		return Usable
	case a.trial != nil || a.isExpired(c) || a.delays.Running(retry.CredentialTrial):
		return Refused
	case a.hasAskedInVain():
		return Usable
	}
	return Asking
}

// An Epoch changes whenever StateOf may have changed for any write.
type Epoch struct {
	changes                  int64
	trial                    *queue.Write
	askedInVain, trialBarred bool
}

func (a *Accounts) Epoch() Epoch {
	return Epoch{a.changes, a.trial, a.hasAskedInVain(), a.delays.Running(retry.CredentialTrial)}
}

// BeginAttempt is called as an attempt at a write begins, and EndAttempt as it ends.
func (a *Accounts) BeginAttempt(w *queue.Write, route *config.Route) {
	if c, _ := a.resolve(w, route); c.refused {
		a.trial = w
	}
}

func (a *Accounts) EndAttempt(w *queue.Write) {
	if a.trial == w {
		a.trial = nil
	}
}

// StandIn stands in for a write, for a request that the outbox itself makes for an account.
func (a *Accounts) StandIn(owner int64, url string) *queue.Write {
	return &queue.Write{Owner: owner, URL: url, Bare: a.session.authorization == ""}
}

// IsRefused is for a request that gets no trial.
func (a *Accounts) IsRefused(w *queue.Write, route *config.Route) bool {
	c, _ := a.resolve(w, route)
	return c.refused
}

// Sign adds a write's token and its account's headers. Those replace only the values that are older than they are.
// A CSRF header would break the CORS rules of a bearer API, so where there are cookie routes, only they get them.
func (a *Accounts) Sign(w *queue.Write, route *config.Route, headers queue.Headers) (queue.Headers, Credential) {
	s := &a.session
	c, _ := a.resolve(w, route)
	if w.Owner == s.owner && s.headers != "" && (route.Cookie || !a.config.HasCookieRoute()) {
		if w.Awaited || w.Seq > s.headersAt {
			headers = s.headers.Overlaid(headers)
		} else {
			headers = headers.Overlaid(s.headers)
		}
	}
	if c.authorization != "" {
		headers = headers.With("authorization", c.authorization)
	}
	return headers, c
}

// SignUnstored is Sign for a request that goes out as the app made it. It gets no token that is known to be dead,
// which would make many servers refuse even a sign-in.
func (a *Accounts) SignUnstored(w *queue.Write, route *config.Route, asMade queue.Headers) queue.Headers {
	added, c := a.Sign(w, route, "")
	if c.refused || a.isExpired(c) {
		added = added.Without("authorization")
	}
	return added.Overlaid(asMade)
}

// Redact takes the token out of a text, since some servers quote it in their answers. A very short one would
// match ordinary words, and is no secret.
func (c Credential) Redact(text string) string {
	if token := secret(c.authorization); len(token) >= 8 {
		return strings.ReplaceAll(text, token, "[token]")
	}
	return text
}

func (a *Accounts) isExpired(c Credential) bool {
	s := &a.session
	return !c.cookies && c.serial == s.serial && s.expiresAt != 0 && s.expiresAt <= a.loop.Now()
}

// Expired reports whether the token has passed its exp. Sending it would be no use, and many servers would
// answer 400 or 404 in place of 401.
func (a *Accounts) Expired(c Credential) bool {
	expired := a.isExpired(c)
	if expired {
		a.session.refreshed = false
	}
	return expired
}

// isSessions reports whether a credential is the one that the session has now.
func (a *Accounts) isSessions(c Credential) bool {
	s := &a.session
	return c.owner == s.owner && (c.cookies && c.serial == s.cookieSerial || !c.cookies && c.serial == s.serial)
}

// Answered says that the server has answered a request with anything but a demand to sign in. Only if it took the
// request does that clear a credential that was refused, since some servers treat a dead token as a guest's.
func (a *Accounts) Answered(c Credential, outcome host.Outcome) {
	s := &a.session
	switch a.refresh.untried = false; {
	case c.refused && outcome == host.Done:
		a.setRefused(c, false)
		a.delays.End(retry.CredentialTrial)
	case c.refused && (outcome == host.Reject || outcome == host.Conflict):
		a.delays.Start(retry.CredentialTrial, trialEveryMs, false)
	case !c.refused && s.refreshed && a.isSessions(c):
		s.refreshed, a.refresh.failures = false, 0
		a.save()
	}
}

// Refuse holds back the write, and what else needs the credential. It reports whether that had just been refreshed.
// A write that has stepped aside is known to earn its own 401, so it holds back nothing else.
func (a *Accounts) Refuse(w *queue.Write, c Credential) (justRefreshed bool) {
	s := &a.session
	w.RefusedWith, a.refresh.untried = c.serial, false
	if c.refused {
		a.delays.Start(retry.CredentialTrial, trialEveryMs, false)
		return false
	}
	if w.Aside == 0 || a.isExpired(c) {
		a.setRefused(c, true)
		a.delays.End(retry.CredentialTrial)
	}
	// A late 401 must not leave writes waiting for a token that has come already.
	if kept := a.kept.find(w.Token); kept != nil && c.owner == s.owner && s.authorization != "" && !a.isSessions(c) {
		if c.given != a.given && s.given {
			a.renewKept(given)
		} else {
			a.renewKept(learnt)
		}
		a.save()
	}
	a.refresh.inVain = false
	if justRefreshed = s.refreshed && a.isSessions(c); justRefreshed {
		a.refreshLater(false)
	}
	return justRefreshed
}

func (a *Accounts) setRefused(c Credential, refused bool) {
	s := &a.session
	switch {
	case !a.isSessions(c):
	case c.cookies:
		s.cookieRefused = refused
	case refused:
		s.refusedAt = a.loop.Now()
	default:
		s.refusedAt = 0
	}
	for _, t := range a.kept.all {
		if t.serial == c.serial {
			t.refused = refused
		}
	}
	if seen := s.seenToken(c.authorization); seen != nil && !c.cookies && (a.isSessions(c) || !s.isToken(c.authorization)) {
		seen.refused = refused
	}
	a.save()
}

// Flush lets a cookie that was refused be tried again, since the user may have signed in elsewhere.
func (a *Accounts) Flush() {
	refused := a.session.cookieRefused
	a.session.renewCookies()
	if a.changes++; refused {
		a.save()
	}
}
