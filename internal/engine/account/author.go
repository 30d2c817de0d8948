package account

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Claim gives a new write its author and its token, and takes its Authorization header out. Nothing of that header
// is stored until WillStore is called.
func (a *Accounts) Claim(w *queue.Write, route *config.Route) {
	s, header := &a.session, w.Headers.Get("authorization")
	w.Owner, w.Headers = s.owner, w.Headers.Without("authorization")
	if header != "" && header == s.authorization && !route.Cookie { // the usual case, which needs no parsing
		a.keep(w, header, false)
		return
	}
	t, err := parseToken(header, false)
	switch {
	case route.Cookie:
		if header != "" {
			a.keep(w, header, true)
		}
	case err == nil:
		a.claimByToken(w, t)
	case header != "" && !s.explicit && !route.Bearer: // such as "Bearer null", which the server would have seen
		a.keep(w, header, false)
	case !s.explicit:
		w.Bare = true
		a.keep(w, "", false)
	case s.isUnnamed() || s.owner == queue.Nobody: // the token after the next may be another user's
		a.keep(w, s.authorization, false)
	}
}

func (a *Accounts) claimByToken(w *queue.Write, t token) {
	owner, authorization := a.authorFor(t)
	w.Owner = owner
	a.keep(w, authorization, false)
}

// authorFor says whose a request with a token is, and which token it should have.
func (a *Accounts) authorFor(t token) (owner int64, authorization string) {
	s := &a.session
	owner, known := s.authorOf(t.authorization)
	seen := s.seenToken(t.authorization)
	switch {
	case s.isToken(t.authorization):
	case t.identity != "" && !s.explicit && (!known || owner != s.owner): // with no page code, the last user to be seen is the one signed in
		if author := a.ownerOf(protocol.SetToken{}, t); author != s.owner {
			a.switchTo(author)
		}
		a.save()
	case known && owner == s.owner && seen != nil && s.authorization != "" && (s.given || seen.refused):
		return owner, s.authorization // the app's own header is out of date
	case known || seen != nil:
		return owner, t.authorization
	case t.identity != "":
		owner = s.ownerNamed(t.name)
		a.save()
		return owner, t.authorization
	}
	return s.owner, t.authorization
}

// LearnFrom takes a write's JWT for the account's, if it is a newer one of the same author. It is called once the
// write is known to be no sign-in, whose token may be good for that one step alone.
func (a *Accounts) LearnFrom(w *queue.Write) {
	if kept := a.kept.find(w.Token); kept != nil && !kept.cookieRoute {
		a.learn(kept.authorization)
	}
}

func (a *Accounts) learn(authorization string) {
	s := &a.session
	if s.isToken(authorization) {
		return
	}
	t, _ := parseToken(authorization, false)
	newer := s.seenToken(t.authorization) == nil && t.expiresAt >= expiryOf(s.authorization) || !s.explicit && s.authorization == ""
	if t.identity != "" && newer && s.isSameAuthor(t.authorization) {
		a.signIn(protocol.SetToken{}, t, learnt)
		a.save()
	}
}

// WillStore is called before a write is stored, and stores what it relies on.
func (a *Accounts) WillStore(w *queue.Write) {
	s := &a.session
	a.LearnFrom(w)
	if t := a.kept.find(w.Token); t != nil && !t.stored {
		t.stored = true
		// With no page code, a pull has no token but the last that a write has carried.
		if !s.explicit && !s.given && s.isUnnamed() && !t.cookieRoute && !t.refused && t.authorization != "" {
			a.journal.FreeNote(credentialsNote)
			s.credentials = credentials{authorization: t.authorization, serial: t.serial}
			s.lineage = s.nextSerial()
		}
		a.save()
	} else if !s.split { // at a full quota, only a stored session can be signed out
		a.save()
	}
}

// TakeTokenOut is for a stored write that has been given an Authorization header: by a correction, or by format 1,
// which kept it in the record on a cookie route. The route may be nil.
func (a *Accounts) TakeTokenOut(w *queue.Write, route *config.Route) {
	header := w.Headers.Get("authorization")
	if w.Headers = w.Headers.Without("authorization"); header != "" {
		w.Bare = false
		a.keep(w, header, route == nil || route.Cookie)
		a.WillStore(w)
	}
}

// Retry is for a write that the app retries. If its token has been erased, it takes the account's.
func (a *Accounts) Retry(w *queue.Write) {
	if w.RefusedWith = 0; a.kept.find(w.Token) == nil {
		w.Token = 0
	}
}

// AwaitToken is for a write that has failed, but may do better with the account's next token.
func (a *Accounts) AwaitToken(w *queue.Write) { w.RefusedWith = a.session.serial }

// TakeNewToken gives such a write the account's token, if that has changed since, and reports whether it has.
func (a *Accounts) TakeNewToken(w *queue.Write) bool {
	s := &a.session
	if s.authorization == "" || s.serial == w.RefusedWith {
		return false
	}
	// A token that was only seen in another write's header goes to none but its own author's.
	if kept := a.kept.find(w.Token); !s.given && (kept == nil || !s.isSameAuthor(kept.authorization)) {
		return false
	}
	a.Release(w)
	a.keep(w, s.authorization, false)
	a.WillStore(w)
	a.Retain(w)
	return true
}
