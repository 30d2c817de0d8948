package account

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A State says whether there is a credential to send.
type State int

const (
	Usable State = iota
	Missing
	Refused
)

func (a *Accounts) CredentialState(route *config.Route) State {
	switch s := &a.session; {
	case !route.Cookie && s.authorization == "":
		return Missing
	case route.Cookie && s.cookieRefused, !route.Cookie && s.refusedAt != 0:
		return Refused
	}
	return Usable
}

// A Credential is what a request went out with, so that a late refusal does not hold a newer one back. The
// zero Credential is none.
type Credential struct {
	owner         int64
	authorization string // for a bearer route
	version       int64  // for a cookie route
}

// Credential is what a request on the route would go out with now.
func (a *Accounts) Credential(route *config.Route) Credential { return a.credential(route.Cookie) }

func (a *Accounts) credential(cookie bool) Credential {
	if cookie {
		return Credential{owner: a.session.owner, version: a.version}
	}
	return Credential{owner: a.session.owner, authorization: a.session.authorization}
}

func (a *Accounts) isCurrent(c Credential) bool { return c == a.credential(c.authorization == "") }

// Redact takes the token out of a text, since some servers quote it in their answers. A very short one would
// match ordinary words, and is no secret.
func (c Credential) Redact(text string) string {
	if token := secret(c.authorization); len(token) >= 8 {
		return strings.ReplaceAll(text, token, "[token]")
	}
	return text
}

// Sign adds the account's credentials. A CSRF header would break the CORS rules of a bearer API, so where
// there are cookie routes, only they get the session's headers.
func (a *Accounts) Sign(route *config.Route, headers queue.Headers) queue.Headers {
	if route.Cookie || !a.config.HasCookieRoute() {
		headers = headers.Overlaid(a.session.headers)
	}
	if !route.Cookie && a.session.authorization != "" {
		headers = headers.With("authorization", a.session.authorization)
	}
	return headers
}

// Expired reports whether the token has passed its exp. Sending it would be no use, and many servers would
// answer 400 or 404 in place of 401.
func (a *Accounts) Expired(route *config.Route) bool {
	s := &a.session
	expired := !route.Cookie && s.expiresAt != 0 && s.expiresAt <= a.loop.Now()
	if expired {
		s.refreshed = false
	}
	return expired
}

// Accepted says that the server has taken a credential.
func (a *Accounts) Accepted(c Credential) {
	if s := &a.session; s.refreshed && a.isCurrent(c) {
		s.refreshed, a.refresh.failures = false, 0
		a.save()
	}
}

// Refuse holds back what needs the credential. It reports whether that had just been refreshed.
func (a *Accounts) Refuse(c Credential) (justRefreshed bool) {
	s := &a.session
	if !a.isCurrent(c) {
		return false
	}
	if c.authorization == "" {
		s.cookieRefused = true
	} else {
		s.refusedAt = a.loop.Now()
		if seen := s.seenToken(c.authorization); seen != nil {
			seen.refused = true
		}
	}
	a.save()
	if s.refreshed {
		a.refreshLater(false)
	}
	return s.refreshed
}

// Flush lets a cookie that was refused be tried again, since the user may have signed in elsewhere.
func (a *Accounts) Flush() {
	if a.session.cookieRefused {
		a.session.cookieRefused = false
		a.save()
	}
}
