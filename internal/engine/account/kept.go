package account

import (
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// unusedTokenMs is how long a token that no write needs is kept, so that a run of writes stores it only once.
const unusedTokenMs = 1000

// keptTokens are the tokens that particular writes go out with: a write's own Authorization header, or the token
// that the unnamed account had when it was made. They are stored apart from the writes, so that a sign-out can
// erase them all at once. A write has the number of its own.
type keptTokens struct {
	all     []*keptToken
	users   map[int64]int // how many writes have each number
	erasing bool          // a timer is set
}

type keptToken struct {
	number, owner int64
	// authorization is empty for one that has given way to its owner's current token.
	authorization string
	cookieRoute   bool // it goes out as it is, and is never replaced
	serial        int64
	refused       bool
	stored        bool // it is not until a write that has it is, since that may prove to be a sign-in
}

func (k *keptTokens) bind(f *jsontext.Form) {
	stored := slices.DeleteFunc(slices.Clone(k.all), func(t *keptToken) bool { return !t.stored })
	jsontext.Objects(f, "tokens", &stored, func(p **keptToken, f *jsontext.Form) {
		t := cmp.Or(*p, &keptToken{stored: true})
		*p = t
		f.Int("number", &t.number)
		f.Int("owner", &t.owner)
		f.Str("authorization", &t.authorization)
		f.Bool("cookieRoute", &t.cookieRoute)
		f.Int("serial", &t.serial)
		f.Bool("refused", &t.refused)
	})
	if f.Reading() {
		k.all = stored
	}
}

func (k *keptTokens) find(number int64) *keptToken {
	for _, t := range k.all {
		if t.number == number {
			return t
		}
	}
	return nil
}

// keep gives a write the number of a token.
func (a *Accounts) keep(w *queue.Write, authorization string, cookieRoute bool) {
	s := &a.session
	for _, t := range a.kept.all {
		if t.authorization == authorization && t.owner == w.Owner && t.cookieRoute == cookieRoute {
			w.Token = t.number
			return
		}
	}
	t := &keptToken{number: s.nextSerial(), owner: w.Owner, authorization: authorization, cookieRoute: cookieRoute}
	if t.serial = t.number; s.isToken(authorization) {
		t.serial, t.refused = s.serial, s.refusedAt != 0
	} else if seen := s.seenToken(authorization); seen != nil {
		t.refused = seen.refused
	}
	a.kept.all, w.Token = append(a.kept.all, t), t.number
}

// renewKept gives the session's new token to the writes of its account that may take it: those whose token is an
// older one of the same author, and, if the app gave it, those that have none or a refused one.
func (a *Accounts) renewKept(from source) {
	s := &a.session
	for _, t := range a.kept.all {
		needsOne := t.refused || t.authorization == ""
		switch {
		case t.owner != s.owner || t.cookieRoute:
			continue
		case s.isToken(t.authorization):
		case s.refusedAt != 0 && !needsOne: // its own may still be good
			continue
		case s.isSameAuthor(t.authorization), needsOne && from != learnt:
			if from == refreshed && t.authorization != "" { // the app may go on sending the old one
				s.rememberAlias(digest(t.authorization))
			}
			t.authorization = s.authorization
		default:
			continue
		}
		t.serial, t.refused = s.serial, s.refusedAt != 0
	}
}

// eraseKept is for a sign-out. A write whose token is known to be its named account's takes that account's next
// token. The others are left with none, and fail.
func (a *Accounts) eraseKept() {
	a.kept.all = slices.DeleteFunc(a.kept.all, func(t *keptToken) bool {
		owner, known := a.session.authorOf(t.authorization)
		return !t.cookieRoute && t.authorization != "" && (!known || owner != t.owner)
	})
	for _, t := range a.kept.all {
		t.authorization, t.refused = "", false
	}
}

// Retain says that the outbox holds a write, so that its token is kept.
func (a *Accounts) Retain(w *queue.Write) { a.kept.users[w.Token]++ }

// Release is the reverse of Retain.
func (a *Accounts) Release(w *queue.Write) {
	if a.kept.users[w.Token]--; w.Token != 0 && a.kept.users[w.Token] == 0 {
		delete(a.kept.users, w.Token)
		a.eraseUnusedSoon()
	}
}

// BacklogLoaded says that every stored write has been retained.
func (a *Accounts) BacklogLoaded() {
	if a.backlogLoaded = true; len(a.kept.all) > 0 {
		a.eraseUnusedSoon()
	}
}

func (a *Accounts) eraseUnusedSoon() {
	k := &a.kept
	if k.erasing || !a.backlogLoaded {
		return
	}
	k.erasing = true
	a.loop.After(unusedTokenMs, func() {
		unused := func(t *keptToken) bool { return k.users[t.number] <= 0 }
		changed := slices.ContainsFunc(k.all, func(t *keptToken) bool { return t.stored && unused(t) })
		if k.all, k.erasing = slices.DeleteFunc(k.all, unused), false; changed {
			a.saveKept()
		}
	})
}

func (a *Accounts) saveKept() {
	if slices.ContainsFunc(a.kept.all, func(t *keptToken) bool { return t.stored }) {
		a.journal.SaveNote(tokensNote, jsontext.Encode(a.kept.bind))
	} else {
		a.journal.FreeNote(tokensNote)
	}
}
