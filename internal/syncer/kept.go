package syncer

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// keptTokens are the Authorization headers that writes on cookie routes came with. They are stored apart
// from the writes, so that a sign-out can erase them all at once.
type keptTokens struct {
	all     []keptToken
	users   map[int64]int // how many writes have each number
	changed bool          // one may have lost its last user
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

func (k *keptTokens) use(number int64) {
	k.users[number]++
}

func (k *keptTokens) release(number int64) {
	k.users[number]--
	k.changed = k.changed || number != 0
}

// signed adds the token with this number, unless it has been erased.
func (k *keptTokens) signed(headers queue.Headers, number int64) queue.Headers {
	if i := slices.IndexFunc(k.all, func(t keptToken) bool { return t.number == number }); i >= 0 {
		return headers.With("authorization", k.all[i].authorization)
	}
	return headers
}

// takeTokenOut removes the Authorization header from a write. On a bearer route it has named the author,
// whose token takes its place.
func (e *Engine) takeTokenOut(w *queue.Write) {
	k, header := &e.ownTokens, w.Headers.Get("authorization")
	w.Headers = w.Headers.Without("authorization")
	if route := e.route(w); header == "" || route != nil && !route.Cookie {
		return
	}
	i := slices.IndexFunc(k.all, func(t keptToken) bool { return t.authorization == header })
	if i < 0 {
		i, k.all, k.changed = len(k.all), append(k.all, keptToken{e.nextSeq(), header}), true
		e.saveKeptTokens()
	}
	w.Token = k.all[i].number
}

func (e *Engine) saveKeptTokens() {
	if len(e.ownTokens.all) == 0 {
		e.freeNote(tokensNote)
	} else {
		e.saveNote(tokensNote, jsontext.Encode(e.ownTokens.bind))
	}
}

func (e *Engine) eraseUnusedTokens() {
	k := &e.ownTokens
	if !k.changed {
		return
	}
	had := len(k.all)
	k.all, k.changed = slices.DeleteFunc(k.all, func(t keptToken) bool { return k.users[t.number] <= 0 }), false
	if len(k.all) < had {
		e.saveKeptTokens()
	}
}
