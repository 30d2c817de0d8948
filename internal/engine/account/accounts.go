// Package account knows who is signed in, who made a write, and which credentials it goes out with. It owns the
// session, every token, and asking the app for a new one. No token leaves it but in the headers of a request.
// It does not touch the queue: it lists handovers for the engine to carry out.
package account

import (
	"slices"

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
	Switched  func()       // another account is signed in, or none
	SignedOut func()       // what has been kept of the account's data must go
	Changed   func()       // a write may have gained or lost an obstacle
	NewToken  func()       // the signed-in account has one
	Problem   func(string) // for the status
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
	given    int64 // counts the app's SET_TOKENs and refreshes, and every change of account
	changes  int64
	trial    *queue.Write // that is trying a refused credential

	backlogLoaded bool
}

func New(c *config.Config, l *loop.Loop, j *journal.Journal, delays *retry.Delays, events Events) *Accounts {
	return &Accounts{
		config: c, loop: l, journal: j, delays: delays, events: events,
		session: newSession(), kept: keptTokens{users: map[int64]int{}},
	}
}

// Restore also finishes a change of account for which the last worker had no room.
func (a *Accounts) Restore(notes *journal.Notes) {
	s := &a.session
	if _, err := notes.Decode(sessionNote, s.bind); err != nil {
		*s = session{lastOwner: a.loop.Now(), lastSerial: a.loop.Now()} // owner numbers from the clock, so that nobody is given another's writes
	}
	_, _ = notes.Decode(tokensNote, a.kept.bind)
	switch _, signedIn := notes.Get(signedInNote); {
	case !s.split:
		if s.upgrade(a.journal.LastSeq()); s.explicit || s.authorization != "" {
			a.save()
		}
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
	if len(a.kept.all) > 0 {
		a.saveKept()
	}
	a.changes++
	a.events.Changed()
}

// SaveAll is for a database that has been wiped.
func (a *Accounts) SaveAll() { a.save() }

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

// NameOf is an account's name. It is empty for the unnamed account.
func (a *Accounts) NameOf(owner int64) string {
	for _, account := range a.session.accounts {
		if account.owner == owner {
			return account.name
		}
	}
	return ""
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
	a.signIn(in, t, given)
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

// A source is where a token has come from.
type source int

const (
	given     source = iota // by SET_TOKEN
	refreshed               // in place of the last one
	learnt                  // from the header of a write
)

func (a *Accounts) signIn(in protocol.SetToken, t token, from source) {
	s := &a.session
	if owner := a.ownerOf(in, t); owner != s.owner {
		if s.owner == queue.Nobody {
			a.handOver(Handover{From: queue.Nobody, To: owner, Fail: s.previous != queue.Nobody && s.previous != owner})
		}
		a.switchTo(owner)
	}
	// Format 1 took a user for two if the issuer's path differed between signing in and refreshing.
	for i := range s.accounts {
		if other := &s.accounts[i]; t.identity != "" && other.owner != s.owner && identityOf(other.name) == t.identity && other.name != t.identity {
			a.handOver(Handover{From: other.owner, To: s.owner})
			other.name = "merged " + queue.Digits(other.owner)
		}
	}
	if in.HasHeaders {
		s.headers, s.headersAt = in.Headers, a.journal.LastSeq()
	}
	if from != learnt {
		a.given++
	}
	if t.authorization != "" {
		a.useToken(t, from)
	}
	s.renewCookies()
	a.refresh.noToken, a.refresh.errors = false, 0
	a.delays.End(retry.AccountCheck)
}

func (a *Accounts) useToken(t token, from source) {
	s, now := &a.session, a.loop.Now()
	changed := t.authorization != s.authorization
	if seen := s.seenToken(t.authorization); from == given && seen != nil && seen.owner == s.owner {
		s.lineage = seen.lineage
	} else if from == given && !s.isToken(t.authorization) {
		s.lineage = s.nextSerial()
	}
	if changed {
		a.journal.FreeNote(credentialsNote)
		if s.authorization, s.expiresAt = t.authorization, 0; t.expiresAt > now {
			s.expiresAt = t.expiresAt
		}
	}
	if changed || from == refreshed || s.refusedAt != 0 && s.expiresAt == 0 && now-s.refusedAt > sameTokenAgainMs {
		s.serial, s.refusedAt, s.refreshed = s.nextSerial(), 0, false
	}
	s.given = s.given || from != learnt
	s.remember(t)
	a.renewKept(from)
	a.events.NewToken()
}

// ownerOf finds, makes or names the account that is signing in.
func (a *Accounts) ownerOf(in protocol.SetToken, t token) int64 {
	s := &a.session
	name := in.Account
	if !in.HasAccount {
		if t.authorization == "" {
			return s.owner
		} else if owner, known := s.ownerOfIdentity(t.identity); known {
			return owner
		}
		name = t.name
	}
	current := s.current()
	if current == nil || find(s.accounts, name) != nil {
		return s.ownerNamed(name)
	}
	// Until the app has said who its user is, the writes are taken to be those of the first to sign in. Those that
	// came with a token keep it.
	if current.name == "" && (!s.explicit || s.isToken(t.authorization)) {
		s.seen = slices.DeleteFunc(s.seen, func(seen alias) bool { return seen.owner == s.owner && (!s.explicit || seen.lineage != s.lineage) })
	} else if current.name == "" || t.identity == "" || identityOf(current.name) != t.identity {
		return s.ownerNamed(name)
	}
	current.name = name
	return s.owner
}

func (a *Accounts) switchTo(owner int64) {
	s := &a.session
	s.owner, s.credentials, s.refreshed = owner, credentials{}, false
	s.renewCookies()
	s.lineage = s.nextSerial()
	a.switches++
	a.given++
	a.refresh.untried = false
	a.refresh.failures, a.check.goodFor, a.check.failures = 0, 0, 0
	a.journal.MarkProgress()
	a.journal.FreeNote(signedInNote)
	a.journal.FreeNote(credentialsNote)
	a.delays.End(retry.TokenRefresh, retry.AccountCheck, retry.CredentialTrial)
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
	a.eraseKept()
	a.events.SignedOut()
	a.switchTo(queue.Nobody)
	a.journal.FreeNote(tokensNote)
	s.explicit = true
	a.save()
}
