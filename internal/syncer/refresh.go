package syncer

import (
	"errors"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// tokens is the state of getting and checking credentials.
type tokens struct {
	epoch      int64 // counts every change of credentials
	wanted     bool  // something waits for a token
	refreshing bool
	failures   int64 // of refreshes, in a row

	verifying      bool
	verifiedFor    int // how many more attempts currentAccount's last answer is good for
	verifyFailures int64

	signOuts     []signOut
	handedOverBy int64 // the commit of the last handover
}

func (t *tokens) accountChanged() {
	t.epoch++
	t.failures, t.verifiedFor, t.verifyFailures = 0, 0, 0
}

// A credential is what a request went out with, so that a late refusal does not hold a newer one.
type credential struct {
	owner         int64
	authorization string // for a bearer route
	epoch         int64  // for a cookie route
}

func (e *Engine) credential(route *Route) credential {
	if route.Cookie {
		return credential{owner: e.session.Owner, epoch: e.tokens.epoch}
	}
	return credential{owner: e.session.Owner, authorization: e.session.Authorization}
}

func (e *Engine) isCurrent(c credential) bool {
	return c == e.credential(&Route{Cookie: c.authorization == ""})
}

// signed adds the account's credentials. A CSRF header would break the CORS rules of a bearer API, so
// where there are cookie routes, only they get the session's headers.
func (e *Engine) signed(route *Route, headers queue.Headers) queue.Headers {
	if route.Cookie || !e.config.hasCookieRoute() {
		headers = headers.Overlaid(e.session.Headers)
	}
	if !route.Cookie && e.session.Authorization != "" {
		headers = headers.With("authorization", e.session.Authorization)
	}
	return headers
}

// tokenHasExpired spares the server a token that many answer with 400 or 404 and not 401.
func (e *Engine) tokenHasExpired(route *Route) bool {
	s := &e.session
	hasExpired := !route.Cookie && s.ExpiresAt != 0 && s.ExpiresAt <= e.now
	if hasExpired {
		s.Refreshed = false
	}
	return hasExpired
}

func (e *Engine) credentialWorks(c credential) {
	if s := &e.session; s.Refreshed && e.isCurrent(c) {
		s.Refreshed, e.tokens.failures = false, 0
		e.saveSession()
	}
}

// credentialRefused holds what needs the credential. It reports whether that had just been refreshed.
func (e *Engine) credentialRefused(c credential) (justRefreshed bool) {
	s := &e.session
	if !e.isCurrent(c) {
		return false
	}
	if c.authorization == "" {
		s.CookieRefused = true
	} else {
		s.RefusedAt = e.now
		if seen := find(s.Seen, digest(c.authorization)); seen != nil {
			seen.Refused = true
		}
	}
	e.saveSession()
	if s.Refreshed {
		e.refreshLater(false)
	}
	return s.Refreshed
}

func (e *Engine) refreshLater(network bool) {
	e.tokens.failures++
	e.hold(holdName{kind: holdRefresh}, e.backoff(e.tokens.failures), network)
}

func (e *Engine) refreshIfWanted() {
	t := &e.tokens
	if _, held := e.held(holdName{kind: holdRefresh}); held || !t.wanted || t.refreshing || e.session.Owner == queue.Nobody {
		return
	}
	t.refreshing = true
	e.jobs++
	epoch := t.epoch
	e.host.Ask(RefreshToken, e.session.accountJSON(), e.config.hookTimeoutMs(), func(result string, err error) {
		t.refreshing = false
		e.jobs--
		if epoch != t.epoch { // the app has spoken meanwhile
			return
		}
		if err == nil && result != "null" {
			if err = e.useRefreshed(result); err == nil {
				return
			}
		}
		if err != nil {
			e.status.lastError = "No new token could be had: " + err.Error()
		}
		e.refreshLater(true)
	})
}

func (e *Engine) useRefreshed(result string) error {
	s := &e.session
	if jsontext.Parse([]byte(result)).Kind != jsontext.Map {
		result = new(jsontext.Object).Raw("token", result).JSON()
	}
	in, signOut, err := parseSignIn(result)
	if err != nil || signOut {
		return errors.Join(errors.New("the answer holds none"), err)
	}
	current := s.current()
	if first := current.Name == "" && !s.Explicit && s.Authorization == ""; !first {
		if in.named && in.name != current.Name || !in.named && e.isAnothers(in.token) {
			return errors.New("it is for another account")
		}
		in.name, in.named = current.Name, true
	}
	e.signIn(in)
	if in.token.authorization != "" {
		s.RefusedAt = 0
	}
	s.Refreshed = true
	if s.RefusedAt != 0 || s.Authorization == "" && !e.config.hasCookieRoute() || s.ExpiresAt != 0 && s.ExpiresAt <= e.now {
		e.refreshLater(false) // it was no help, and asking again at once would not be either
	}
	e.saveSession()
	return nil
}

// isAnothers reports whether a token is known not to be the current account's.
func (e *Engine) isAnothers(t token) bool {
	s := &e.session
	if seen := find(s.Seen, digest(t.authorization)); seen != nil {
		return seen.Owner != s.Owner
	}
	identity, _ := jwtClaims(secret(s.Authorization))
	if seen := find(s.Seen, "jwt "+t.identity); seen != nil && identity == "" {
		return seen.Owner != s.Owner
	}
	return t.identity != "" && identity != "" && t.identity != identity
}

// accountVerified asks currentAccount before each pass, and reports whether one more request may go.
func (e *Engine) accountVerified() bool {
	t := &e.tokens
	if !e.config.ChecksAccount {
		return true
	}
	if t.verifiedFor > 0 {
		t.verifiedFor--
		return true
	}
	if t.verifying {
		return false
	}
	t.verifying = true
	e.jobs++
	epoch := t.epoch
	e.host.Ask(CurrentAccount, "null", e.config.hookTimeoutMs(), func(result string, err error) {
		t.verifying = false
		e.jobs--
		switch {
		case epoch != t.epoch:
			return
		case err != nil:
			e.status.lastError = err.Error()
		case jsontext.Parse([]byte(result)).Text() == e.session.current().Name:
			t.verifiedFor, t.verifyFailures = passSize, 0
			return
		default:
			e.status.lastError = "currentAccount() names another account than SET_TOKEN did, so the writes are held."
		}
		t.verifyFailures++
		e.hold(holdName{kind: holdVerify}, e.backoff(t.verifyFailures), err != nil)
	})
	return false
}
