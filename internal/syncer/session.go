package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxSeen = 64
	// sameTokenAgainMs is how long a refused token stays refused when the app sets it again.
	sameTokenAgainMs = 60_000
	// unknownOwner stands for an account whose sign-in could not be stored. It is no account's number.
	unknownOwner = 1 << 52
)

// The session is who is signed in. Records name their account by an owner number, so an account that
// gets its name late keeps its writes, outcomes and cursor with no rewriting.
type session struct {
	Owner     int64 // queue.Nobody while signed out
	Previous  int64 // who signed out last, if anyone
	LastOwner int64
	Explicit  bool // the app has sent SET_TOKEN
	Split     bool // signedInNote and credentialsNote were stored with it

	Authorization string
	Headers       queue.Headers
	ExpiresAt     int64 // 0 unless the token was still good, by this clock, when it was set
	RefusedAt     int64
	CookieRefused bool
	Refreshed     bool // the credentials came from a refresh, and have yet to be accepted

	Accounts  []alias // by name; the unnamed account's is empty
	Seen      []alias // by a token's digest, or a JWT's identity
	Handovers []handover
}

type alias struct {
	Name    string
	Owner   int64
	Refused bool // for a token
}

func newSession() session { return session{Owner: 1, LastOwner: 1, Accounts: []alias{{Owner: 1}}} }

func (s *session) bind(f *jsontext.Form) {
	if f.Reading() {
		*s = session{}
	}
	f.Int("owner", &s.Owner)
	f.Int("previous", &s.Previous)
	f.Int("lastOwner", &s.LastOwner)
	f.Check(!f.Reading() || s.LastOwner > 0, "lastOwner", "there")
	f.Bool("explicit", &s.Explicit)
	f.Bool("split", &s.Split)
	if f.Reading() { // format 1 kept them here
		s.bindCredentials(f)
	}
	f.Bool("cookieRefused", &s.CookieRefused)
	f.Bool("refreshed", &s.Refreshed)
	jsontext.Objects(f, "accounts", &s.Accounts, (*alias).bind)
	jsontext.Objects(f, "seen", &s.Seen, (*alias).bind)
	jsontext.Objects(f, "handovers", &s.Handovers, (*handover).bind)
}

func (s *session) bindCredentials(f *jsontext.Form) {
	f.Str("authorization", &s.Authorization)
	f.Str("headers", (*string)(&s.Headers))
	f.Int("expiresAt", &s.ExpiresAt)
	f.Int("refusedAt", &s.RefusedAt)
}

func (a *alias) bind(f *jsontext.Form) {
	f.Str("name", &a.Name)
	f.Int("owner", &a.Owner)
	f.Bool("refused", &a.Refused)
}

func find(aliases []alias, name string) *alias {
	for i := range aliases {
		if aliases[i].Name == name {
			return &aliases[i]
		}
	}
	return nil
}

// current is the signed-in account, or nil.
func (s *session) current() *alias {
	for i := range s.Accounts {
		if s.Accounts[i].Owner == s.Owner {
			return &s.Accounts[i]
		}
	}
	return nil
}

func (s *session) accountJSON() string {
	if account := s.current(); account != nil {
		return jsontext.Quote(account.Name)
	}
	return "null"
}

func (s *session) ownerNamed(name string) int64 {
	if account := find(s.Accounts, name); account != nil {
		return account.Owner
	}
	s.LastOwner++
	s.Accounts = append(s.Accounts, alias{Name: name, Owner: s.LastOwner})
	return s.LastOwner
}

// ownerOfIdentity prefers the name under which the app last signed that subject in.
func (s *session) ownerOfIdentity(identity string) int64 {
	if seen := find(s.Seen, "jwt "+identity); seen != nil {
		return seen.Owner
	}
	return s.ownerNamed(identity)
}

func (s *session) remember(name string) {
	kept := s.Seen[:0]
	for _, seen := range s.Seen[max(0, len(s.Seen)+1-maxSeen):] {
		if seen.Name != name {
			kept = append(kept, seen)
		}
	}
	s.Seen = append(kept, alias{Name: name, Owner: s.Owner})
}

func (e *Engine) saveSession() {
	e.session.Split = true
	e.saveNote(sessionNote, jsontext.Encode(e.session.bind))
	e.saveNote(signedInNote, "{}")
	e.saveNote(credentialsNote, jsontext.Encode(e.session.bindCredentials))
	e.callers.recheck = true
}

// restoreSession finishes a change of account for which the last worker had no room.
func (e *Engine) restoreSession(signedIn bool, credentials string) {
	switch s := &e.session; {
	case !s.Split && s.Explicit, !s.Split && s.Authorization != "":
		e.saveSession()
	case !s.Split:
	case !signedIn:
		s.Explicit = true
		e.signOut(func() {})
		s.Previous = unknownOwner
		e.saveSession()
	default:
		_ = jsontext.Decode(credentials, s.bindCredentials) // without them, writes wait for a token
	}
}

// A signIn is what the app says of its user. Any part may be missing.
type signIn struct {
	token      token
	name       string
	named      bool
	headers    queue.Headers
	hasHeaders bool
}

func parseSignIn(fields string) (in signIn, signOut bool, err error) {
	var text, headers string
	hasToken := false
	if err := jsontext.Decode(fields, func(f *jsontext.Form) {
		f.Str("token", &text)
		f.Raw("headers", &headers)
		account := f.Value("account")
		in.name, in.named = account.Text(), account.Kind == jsontext.String || account.Kind == jsontext.Number
		f.Check(in.named || account.Kind == jsontext.Missing || account.Kind == jsontext.Null, "account", "a string")
		in.hasHeaders = headers != "" && headers != "null"
		hasToken, signOut = f.Value("token").Kind == jsontext.String, f.Value("token").Kind == jsontext.Null
		f.Check(hasToken || signOut || in.named || in.hasHeaders, "token", "a string, or null to sign out")
	}); err != nil {
		return in, false, err
	}
	if in.headers, err = in.headers.Changed(headers); err == nil && hasToken {
		in.token, err = parseToken(text, true)
	}
	return in, signOut, err
}

func (e *Engine) setToken(m Message) *refusal {
	in, signOut, err := parseSignIn(m.Fields)
	if err != nil {
		return badMessage(err.Error())
	}
	if signOut {
		e.signOut(func() { e.replyOnceFreed(m.Reply) })
	} else {
		e.signIn(in)
		e.session.Explicit = true
		e.saveSession()
		e.replyOnceFreed(m.Reply)
	}
	if jsontext.Parse([]byte(m.Fields)).Get("repeat").Kind != jsontext.Missing { // it may have passed a second dispatch
		e.orphans.owners = append(e.orphans.owners, e.session.Owner)
	}
	return nil
}

func (e *Engine) signIn(in signIn) {
	s := &e.session
	if owner := e.ownerOf(in); owner != s.Owner {
		if s.Owner == queue.Nobody {
			e.handOver(handover{From: queue.Nobody, To: owner, Fail: s.Previous != queue.Nobody && s.Previous != owner})
		}
		e.switchTo(owner)
	}
	if in.hasHeaders {
		s.Headers = in.headers
	}
	if t := in.token; t.authorization != "" {
		if t.authorization != s.Authorization {
			e.freeNote(credentialsNote)
		}
		if t.authorization != s.Authorization || s.ExpiresAt == 0 && e.now-s.RefusedAt > sameTokenAgainMs {
			s.Authorization, s.RefusedAt, s.ExpiresAt, s.Refreshed = t.authorization, 0, 0, false
			if t.expiresAt > e.now {
				s.ExpiresAt = t.expiresAt
			}
		}
		s.remember(digest(t.authorization))
		if t.identity != "" {
			s.remember("jwt " + t.identity)
		}
	}
	s.CookieRefused = false
	e.tokens.epoch++
	e.endHold(holdName{kind: holdVerify})
}

// ownerOf finds, makes or names the account that is signing in.
func (e *Engine) ownerOf(in signIn) int64 {
	s := &e.session
	name := in.name
	switch {
	case in.named:
	case in.token.authorization == "":
		return s.Owner
	case in.token.identity != "" && find(s.Seen, "jwt "+in.token.identity) != nil:
		return s.ownerOfIdentity(in.token.identity)
	default:
		name = in.token.identity
	}
	current := s.current()
	if current == nil || find(s.Accounts, name) != nil {
		return s.ownerNamed(name)
	}
	guessed := current.Name == "" && !s.Explicit // the app has yet to say who its user is
	sameToken := s.Authorization != "" && secret(s.Authorization) == secret(in.token.authorization)
	sameUser := guessed && s.Authorization == "" || current.Name == "" && sameToken ||
		current.Name != "" && current.Name == in.token.identity
	if sameUser {
		current.Name = name
		return s.Owner
	}
	owner := s.ownerNamed(name)
	if guessed { // it could never sign in again, so its writes would be out of reach
		e.handOver(handover{From: s.Owner, To: owner, Fail: true})
	}
	return owner
}

func (e *Engine) switchTo(owner int64) {
	s := &e.session
	s.Owner, s.Authorization, s.Headers = owner, "", ""
	s.ExpiresAt, s.RefusedAt, s.CookieRefused, s.Refreshed = 0, 0, false, false
	e.journal.worthRoom = true
	e.freeNote(signedInNote)
	e.freeNote(credentialsNote)
	e.tokens.accountChanged()
	e.status.accountChanged()
	e.pull.accountChanged()
	e.backlog.nextExpiry = 0
	for _, kind := range []string{holdRefresh, holdVerify, holdPull, holdPoll} {
		e.endHold(holdName{kind: kind})
	}
}

func (e *Engine) signOut(done func()) {
	s := &e.session
	owner := s.Owner
	if current := s.current(); current != nil {
		s.Previous = owner
		if current.Name == "" && !s.Explicit && s.Authorization == "" && !e.config.hasCookieRoute() {
			s.Previous = queue.Nobody // nobody had signed in
			e.handOver(handover{From: owner, To: queue.Nobody})
		} else if current.Name == "" {
			e.handOver(handover{From: owner, To: owner, Fail: true})
		}
	}
	e.switchTo(queue.Nobody)
	e.ownTokens.all = nil
	e.saveKeptTokens()
	s.Explicit = true
	e.saveSession()
	e.tokens.signOuts = append(e.tokens.signOuts, signOut{owner, done})
}

// authorOf is the owner of a write that was caught on a bearer route with this Authorization header.
func (e *Engine) authorOf(header string) int64 {
	s := &e.session
	if header == "" || header == s.Authorization {
		return s.Owner
	}
	t, err := parseToken(header, false)
	if err != nil {
		return s.Owner
	}
	seen := find(s.Seen, digest(t.authorization))
	switch {
	case !s.Explicit && (seen == nil || !seen.Refused || seen.Owner != s.Owner):
		e.signIn(signIn{token: t})
		e.saveSession()
	case seen != nil:
		return seen.Owner
	case t.identity != "":
		known := s.LastOwner
		owner := s.ownerOfIdentity(t.identity)
		if owner > known {
			e.saveSession()
		}
		return owner
	}
	return s.Owner
}
