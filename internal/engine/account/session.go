package account

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxSeen is how many tokens are recognised.
const maxSeen = 64

// The session is who is signed in. Records name their account by an owner number, so an account that gets its
// name late keeps its writes, outcomes and cursor with no rewriting.
type session struct {
	owner     int64 // queue.Nobody while signed out
	previous  int64 // who signed out last, if anyone
	lastOwner int64
	explicit  bool // the app has sent SET_TOKEN
	split     bool // signedInNote and credentialsNote were stored with it, which format 1 did not do

	credentials
	cookieRefused bool
	refreshed     bool // the credentials came from a refresh, and have yet to be accepted

	accounts  []alias // by name; the unnamed account's is empty
	seen      []alias // by a token's digest, or a JWT's identity
	handovers []Handover
}

type credentials struct {
	authorization string
	headers       queue.Headers
	expiresAt     int64 // 0 unless the token was still good, by this clock, when it was set
	refusedAt     int64
}

// An alias is something by which an account is known.
type alias struct {
	name    string
	owner   int64
	refused bool // for a token
}

func newSession() session { return session{owner: 1, lastOwner: 1, accounts: []alias{{owner: 1}}} }

func (s *session) bind(f *jsontext.Form) {
	if f.Reading() {
		*s = session{}
		s.bindCredentials(f) // format 1 kept them here
	}
	f.Int("owner", &s.owner)
	f.Int("previous", &s.previous)
	f.Int("lastOwner", &s.lastOwner)
	f.Check(!f.Reading() || s.lastOwner > 0, "lastOwner", "there")
	f.Bool("explicit", &s.explicit)
	f.Bool("split", &s.split)
	f.Bool("cookieRefused", &s.cookieRefused)
	f.Bool("refreshed", &s.refreshed)
	jsontext.Objects(f, "accounts", &s.accounts, (*alias).bind)
	jsontext.Objects(f, "seen", &s.seen, (*alias).bind)
	jsontext.Objects(f, "handovers", &s.handovers, (*Handover).bind)
}

func (c *credentials) bindCredentials(f *jsontext.Form) {
	f.Str("authorization", &c.authorization)
	f.Str("headers", (*string)(&c.headers))
	f.Int("expiresAt", &c.expiresAt)
	f.Int("refusedAt", &c.refusedAt)
}

func (a *alias) bind(f *jsontext.Form) {
	f.Str("name", &a.name)
	f.Int("owner", &a.owner)
	f.Bool("refused", &a.refused)
}

func find(aliases []alias, name string) *alias {
	for i := range aliases {
		if aliases[i].name == name {
			return &aliases[i]
		}
	}
	return nil
}

// current is the signed-in account, or nil.
func (s *session) current() *alias {
	for i := range s.accounts {
		if s.accounts[i].owner == s.owner {
			return &s.accounts[i]
		}
	}
	return nil
}

// ownerNamed makes the account if it is new.
func (s *session) ownerNamed(name string) int64 {
	if account := find(s.accounts, name); account != nil {
		return account.owner
	}
	s.lastOwner++
	s.accounts = append(s.accounts, alias{name: name, owner: s.lastOwner})
	return s.lastOwner
}

func (s *session) seenToken(authorization string) *alias { return find(s.seen, digest(authorization)) }

// seenIdentity gives the account under which a JWT's subject last signed in, or nil.
func (s *session) seenIdentity(identity string) *alias { return find(s.seen, "jwt "+identity) }

// remember files a token, and its subject if it has one, under the signed-in account.
func (s *session) remember(t token) {
	s.rememberAlias(digest(t.authorization))
	if t.identity != "" {
		s.rememberAlias("jwt " + t.identity)
	}
}

func (s *session) rememberAlias(name string) {
	kept := s.seen[:0]
	for _, seen := range s.seen[max(0, len(s.seen)+1-maxSeen):] {
		if seen.name != name {
			kept = append(kept, seen)
		}
	}
	s.seen = append(kept, alias{name: name, owner: s.owner})
}
