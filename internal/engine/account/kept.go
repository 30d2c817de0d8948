package account

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// keptTokens are the Authorization headers that writes on cookie routes came with. They are stored apart
// from the writes, so that a sign-out can erase them all at once.
type keptTokens struct {
	all           []keptToken
	users         map[int64]int // how many writes have each number
	mayHaveUnused bool
}

type keptToken struct {
	number        int64
	authorization string
}

func (k *keptTokens) bind(f *jsontext.Form) {
	jsontext.Objects(f, "tokens", &k.all, func(t *keptToken, f *jsontext.Form) {
		f.Int("number", &t.number)
		f.Str("authorization", &t.authorization)
	})
}

// TakeTokenOut removes the Authorization header from a write, whose route may be nil. On a bearer route the
// header has named the author, whose token takes its place. Otherwise it is kept while a write retains it.
func (a *Accounts) TakeTokenOut(w *queue.Write, route *config.Route) {
	k, header := &a.kept, w.Headers.Get("authorization")
	w.Headers = w.Headers.Without("authorization")
	if header == "" || route != nil && !route.Cookie {
		return
	}
	i := slices.IndexFunc(k.all, func(t keptToken) bool { return t.authorization == header })
	if i < 0 {
		i, k.all, k.mayHaveUnused = len(k.all), append(k.all, keptToken{a.journal.NextSeq(), header}), true
		a.saveKept()
	}
	w.Token = k.all[i].number
}

// Retain says that the outbox holds a write, so that its token is kept.
func (a *Accounts) Retain(w *queue.Write) { a.kept.users[w.Token]++ }

// Release is the reverse of Retain.
func (a *Accounts) Release(w *queue.Write) {
	a.kept.users[w.Token]--
	a.kept.mayHaveUnused = a.kept.mayHaveUnused || w.Token != 0
}

// WithOwnToken adds the token that a write came with, unless it has been erased.
func (a *Accounts) WithOwnToken(headers queue.Headers, w *queue.Write) queue.Headers {
	if i := slices.IndexFunc(a.kept.all, func(t keptToken) bool { return t.number == w.Token }); i >= 0 {
		return headers.With("authorization", a.kept.all[i].authorization)
	}
	return headers
}

// EraseUnusedTokens may be called once every stored write has been retained.
func (a *Accounts) EraseUnusedTokens() {
	k := &a.kept
	if !k.mayHaveUnused {
		return
	}
	had := len(k.all)
	k.all, k.mayHaveUnused = slices.DeleteFunc(k.all, func(t keptToken) bool { return k.users[t.number] <= 0 }), false
	if len(k.all) < had {
		a.saveKept()
	}
}

func (a *Accounts) saveKept() {
	if len(a.kept.all) == 0 {
		a.journal.FreeNote(tokensNote)
	} else {
		a.journal.SaveNote(tokensNote, jsontext.Encode(a.kept.bind))
	}
}
