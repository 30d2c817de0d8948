// Package account knows who is signed in, who made a write, and which credentials it goes out with. It owns the
// session, every token, and asking the app for a new one. No token leaves it but in the headers of a request.
// It does not touch the queue: it lists handovers for the engine to carry out.
package account

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// At a full quota a row can be deleted, but not changed. So all but the first say something by their absence.
const (
	sessionNote     = "session"
	signedInNote    = "signedIn"    // without it, the session's account has signed out
	credentialsNote = "credentials" // without it, the token has been replaced
	tokensNote      = "tokens"      // without it, the writes' own tokens have been erased
)

const (
	// sameTokenAgainMs is how long a refused token stays refused when the app sets it again.
	sameTokenAgainMs = 60_000
	// unknownOwner stands for an account whose sign-in could not be stored. It is no account's number.
	unknownOwner = 1 << 52
)

// Events tell the engine what it must act on.
type Events struct {
	Switched func()       // another account is signed in, or none
	Changed  func()       // a write may have gained or lost an obstacle
	Problem  func(string) // for the status
}

type Accounts struct {
	config  *config.Config
	loop    *loop.Loop
	journal *journal.Journal
	delays  *retry.Delays
	events  Events

	session  session
	kept     keptTokens
	refresh  refresh
	check    accountCheck
	switches int64
	version  int64 // counts every change of credentials
}

func New(c *config.Config, l *loop.Loop, j *journal.Journal, delays *retry.Delays, events Events) *Accounts {
	return &Accounts{
		config: c, loop: l, journal: j, delays: delays, events: events,
		session: newSession(), kept: keptTokens{users: map[int64]int{}, mayHaveUnused: true},
	}
}

// Restore also finishes a change of account for which the last worker had no room.
func (a *Accounts) Restore(notes *journal.Notes) {
	s := &a.session
	if _, err := notes.Decode(sessionNote, s.bind); err != nil {
		*s = session{lastOwner: a.loop.Now()} // owner numbers from the clock, so that nobody is given another's writes
	}
	_, _ = notes.Decode(tokensNote, a.kept.bind)
	switch _, signedIn := notes.Get(signedInNote); {
	case !s.split && (s.explicit || s.authorization != ""):
		a.save()
	case !s.split:
	case !signedIn:
		s.explicit = true
		a.SignOut()
		s.previous = unknownOwner
		a.save()
	default:
		_, _ = notes.Decode(credentialsNote, s.bindCredentials)
	}
}

func (a *Accounts) save() {
	a.session.split = true
	a.journal.SaveNote(sessionNote, jsontext.Encode(a.session.bind))
	a.journal.SaveNote(signedInNote, "{}")
	a.journal.SaveNote(credentialsNote, jsontext.Encode(a.session.bindCredentials))
	a.events.Changed()
}

// SaveAll is for a database that has been wiped.
func (a *Accounts) SaveAll() {
	a.save()
	a.saveKept()
}

// EnsureSaved is for a write that needs no token. At a full quota, only a stored session can be signed out.
func (a *Accounts) EnsureSaved() {
	if !a.session.split {
		a.save()
	}
}

// Owner is the number of the signed-in account, or queue.Nobody.
func (a *Accounts) Owner() int64 { return a.session.owner }

// Owners lists every account that there has been, and queue.Nobody.
func (a *Accounts) Owners() []int64 {
	owners := []int64{queue.Nobody}
	for _, account := range a.session.accounts {
		owners = append(owners, account.owner)
	}
	return owners
}

// NameJSON is the signed-in account's name, or null.
func (a *Accounts) NameJSON() string {
	if account := a.session.current(); account != nil {
		return jsontext.Quote(account.name)
	}
	return "null"
}

// Watch returns a function that reports whether the account has changed since.
func (a *Accounts) Watch() (switched func() bool) {
	then := a.switches
	return func() bool { return a.switches != then }
}

// SetToken signs in.
func (a *Accounts) SetToken(in protocol.SetToken) error {
	t, err := tokenOf(in)
	if err != nil {
		return err
	}
	a.signIn(in, t)
	a.session.explicit = true
	a.save()
	return nil
}

func tokenOf(in protocol.SetToken) (token, error) {
	if !in.HasToken {
		return token{}, nil
	}
	return parseToken(in.Token, true)
}

func (a *Accounts) signIn(in protocol.SetToken, t token) {
	s, now := &a.session, a.loop.Now()
	if owner := a.ownerOf(in, t); owner != s.owner {
		if s.owner == queue.Nobody {
			a.handOver(Handover{From: queue.Nobody, To: owner, Fail: s.previous != queue.Nobody && s.previous != owner})
		}
		a.switchTo(owner)
	}
	if in.HasHeaders {
		s.headers = in.Headers
	}
	if t.authorization != "" {
		if t.authorization != s.authorization {
			a.journal.FreeNote(credentialsNote)
		}
		if t.authorization != s.authorization || s.expiresAt == 0 && now-s.refusedAt > sameTokenAgainMs {
			s.authorization, s.refusedAt, s.expiresAt, s.refreshed = t.authorization, 0, 0, false
			if t.expiresAt > now {
				s.expiresAt = t.expiresAt
			}
		}
		s.remember(t)
	}
	s.cookieRefused = false
	a.version++
	a.delays.End(retry.AccountCheck)
}

// ownerOf finds, makes or names the account that is signing in.
func (a *Accounts) ownerOf(in protocol.SetToken, t token) int64 {
	s := &a.session
	name := in.Account
	switch {
	case in.HasAccount:
	case t.authorization == "":
		return s.owner
	case s.seenIdentity(t.identity) != nil:
		return s.seenIdentity(t.identity).owner
	default:
		name = t.identity
	}
	current := s.current()
	if current == nil || find(s.accounts, name) != nil {
		return s.ownerNamed(name)
	}
	guessed := current.name == "" && !s.explicit // the app has yet to say who its user is
	sameToken := s.authorization != "" && secret(s.authorization) == secret(t.authorization)
	if guessed && s.authorization == "" || current.name == "" && sameToken || current.name != "" && current.name == t.identity {
		current.name = name
		return s.owner
	}
	owner := s.ownerNamed(name)
	if guessed { // it could never sign in again, so its writes would be out of reach
		a.handOver(Handover{From: s.owner, To: owner, Fail: true})
	}
	return owner
}

func (a *Accounts) switchTo(owner int64) {
	s := &a.session
	s.owner, s.credentials, s.cookieRefused, s.refreshed = owner, credentials{}, false, false
	a.switches++
	a.version++
	a.refresh.failures, a.check.goodFor, a.check.failures = 0, 0, 0
	a.journal.MarkProgress()
	a.journal.FreeNote(signedInNote)
	a.journal.FreeNote(credentialsNote)
	a.delays.End(retry.TokenRefresh, retry.AccountCheck)
	a.events.Switched()
}

// SignOut erases every token.
func (a *Accounts) SignOut() {
	s := &a.session
	if current := s.current(); current != nil {
		s.previous = s.owner
		if current.name == "" && !s.explicit && s.authorization == "" && !a.config.HasCookieRoute() {
			s.previous = queue.Nobody // nobody had signed in
			a.handOver(Handover{From: s.owner, To: queue.Nobody})
		} else if current.name == "" {
			a.handOver(Handover{From: s.owner, To: s.owner, Fail: true})
		}
	}
	a.switchTo(queue.Nobody)
	a.kept.all, s.explicit = nil, true
	a.SaveAll()
}

// AuthorOf is the owner of a write that was caught on a route with this Authorization header, or with none.
func (a *Accounts) AuthorOf(route *config.Route, header string) int64 {
	s := &a.session
	if route.Cookie || header == "" || header == s.authorization {
		return s.owner
	}
	t, err := parseToken(header, false)
	if err != nil {
		return s.owner
	}
	switch seen := s.seenToken(t.authorization); {
	case !s.explicit && (seen == nil || !seen.refused || seen.owner != s.owner):
		a.signIn(protocol.SetToken{}, t)
		a.save()
	case seen != nil:
		return seen.owner
	case s.seenIdentity(t.identity) != nil:
		return s.seenIdentity(t.identity).owner
	case t.identity != "":
		known := s.lastOwner
		owner := s.ownerNamed(t.identity)
		if owner > known {
			a.save()
		}
		return owner
	}
	return s.owner
}
