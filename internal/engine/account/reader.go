package account

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// ReaderOf says whose a read with an Authorization header is, which may be empty, and whether its token shows that.
// Tokens that name nobody may be several users' under one account. So each has a mark, which is shared only by
// those that are known to have one author. A read with no token has the mark of the app's last, if there is one.
// A late read began before the account last changed, so it says nothing of who is signed in now.
func (a *Accounts) ReaderOf(route *config.Route, header string, late bool) (owner int64, mark string, byToken bool) {
	s := &a.session
	t, err := parseToken(header, false)
	if route.Cookie || err != nil {
		if s.given && !route.Cookie {
			mark = s.markOf(s.authorization)
		}
		return s.owner, mark, false
	}
	if !late {
		a.authorFor(t)
		a.learn(t.authorization)
	}
	if owner, byToken = s.authorOf(t.authorization); byToken {
		return owner, s.markOf(t.authorization), true
	} else if a.hasSubject() { // the user's own tokens name them, so this is a guest's, such as a public key
		return queue.Nobody, "", false
	}
	return s.owner, s.markOf(t.authorization), false
}

func (s *session) markOf(authorization string) string {
	switch owner, known := s.authorOf(authorization); {
	case !known:
		return digest(authorization)
	case owner == s.owner && s.isUnnamed():
		return "lineage " + queue.Digits(s.lineage)
	}
	return "named"
}

// hasSubject reports whether the signed-in account is known by a JWT's subject.
func (a *Accounts) hasSubject() bool {
	s := &a.session
	t, _ := parseToken(s.authorization, false)
	return t.identity != "" || !s.explicit && !s.isUnnamed()
}

// IsUnnamed reports whether another user could sign in without the outbox being able to tell.
func (a *Accounts) IsUnnamed() bool { return a.session.isUnnamed() }

// CanSign reports whether there is a credential for a request, be it good or refused.
func (a *Accounts) CanSign(w *queue.Write, route *config.Route) bool {
	_, state := a.resolve(w, route)
	return state == Usable
}
