package account

import (
	"slices"
	"strings"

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
	// lineage is shared by the unnamed account's tokens that came from refreshing each other, and so have one author.
	lineage       int64
	lastSerial    int64
	cookieSerial  int64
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
	serial        int64
	given         bool  // by the app, and not just seen in a write's header
	headersAt     int64 // the position of the last write that is older than the headers
}

// An alias is something by which an account is known.
type alias struct {
	name  string
	owner int64
	// For a token.
	refused bool
	lineage int64
}

func newSession() session {
	return session{owner: 1, lastOwner: 1, lastSerial: 1, cookieSerial: 1, accounts: []alias{{owner: 1}}}
}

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
	f.Int("lineage", &s.lineage)
	f.Int("lastSerial", &s.lastSerial)
	f.Int("cookieSerial", &s.cookieSerial)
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
	f.Int("serial", &c.serial)
	f.Bool("given", &c.given)
	f.Int("headersAt", &c.headersAt)
}

func (a *alias) bind(f *jsontext.Form) {
	f.Str("name", &a.name)
	f.Int("owner", &a.owner)
	f.Bool("refused", &a.refused)
	f.Int("lineage", &a.lineage)
}

// upgrade fills in what format 1 did not store. It is told the position of the last write.
func (s *session) upgrade(lastSeq int64) {
	s.cookieSerial, s.serial, s.given, s.headersAt = s.nextSerial(), s.nextSerial(), s.explicit, lastSeq
	for i := range s.seen {
		if name, ok := strings.CutPrefix(s.seen[i].name, "jwt "); ok {
			s.seen[i].name = "jwt " + identityOf(name)
		}
	}
	// It read a JWT's subject from sub alone.
	if t, _ := parseToken(s.authorization, false); t.identity != "" && s.isUnnamed() && find(s.accounts, t.name) == nil {
		s.current().name = t.name
		s.remember(t)
	}
}

func (s *session) nextSerial() int64 {
	s.lastSerial++
	return s.lastSerial
}

// renewCookies is for when the browser may have been given new ones.
func (s *session) renewCookies() { s.cookieSerial, s.cookieRefused = s.nextSerial(), false }

func (s *session) isUnnamed() bool { return s.current() != nil && s.current().name == "" }

// isToken reports whether a header has the session's token, under any scheme.
func (s *session) isToken(authorization string) bool {
	return authorization != "" && secret(authorization) == secret(s.authorization)
}

// authorOf says whose a token is, if that is known: the app has named it, it is a JWT with a subject, or it is the
// unnamed account's present token or one that this was refreshed from.
func (s *session) authorOf(authorization string) (owner int64, known bool) {
	if seen := s.seenToken(authorization); seen != nil {
		unnamed := find(s.accounts, "")
		return seen.owner, unnamed == nil || unnamed.owner != seen.owner || seen.owner == s.owner && seen.lineage == s.lineage
	}
	t, _ := parseToken(authorization, false)
	return s.ownerOfIdentity(t.identity)
}

func (s *session) isSameAuthor(authorization string) bool {
	owner, known := s.authorOf(authorization)
	return known && owner == s.owner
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

// ownerOfIdentity prefers the account under which the app last signed a JWT's subject in.
func (s *session) ownerOfIdentity(identity string) (owner int64, known bool) {
	if identity == "" {
		return 0, false
	} else if seen := find(s.seen, "jwt "+identity); seen != nil {
		return seen.owner, true
	} else if i := slices.IndexFunc(s.accounts, func(account alias) bool { return identityOf(account.name) == identity }); i >= 0 {
		return s.accounts[i].owner, true
	}
	return 0, false
}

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
	s.seen = append(kept, alias{name: name, owner: s.owner, lineage: s.lineage})
}
