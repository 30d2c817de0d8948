package sim

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// tokenMark is in every token, and nowhere else.
const tokenMark = "s3cret"

type account struct {
	name     string // empty for the unnamed one
	token    string // the last that the outbox has confirmed
	signOuts int    // of the unnamed account, each of which drops its outcomes and its cursor
	refused  bool   // it has had a 401
	pulled   int    // the last change that is stored
}

func (a *account) String() string {
	if a == nil {
		return "nobody"
	}
	return strconv.Quote(a.name)
}

func (a *account) sawRefusal() {
	if a != nil {
		a.refused = true
	}
}

// The session is who uses the app.
type session struct {
	accounts []*account
	jwts     bool // tokens name their account, and SET_TOKEN does not
	// byHeader apps send no SET_TOKEN while the faults last: their writes carry the token.
	byHeader bool
	// anonymous apps have no token at all while the faults last.
	anonymous bool
	// tokensAreSet is for the end of a run, when no write has a token of its own.
	tokensAreSet bool
	subject      string          // the claim that names a JWT's user
	tokens       int             // made so far
	given        map[string]bool // the tokens that have come by SET_TOKEN or a refresh
	firstSetAt   int             // when a SET_TOKEN was first confirmed, or still

	account  *account   // nil while signed out
	last     *account   // who was signed in last
	signIns  []*account // every value that account has had
	changing bool       // a SET_TOKEN has yet to be confirmed
}

func (s *sim) openApp() {
	names := pick(s.dice, []string{"home", "work"}, []string{"home", "work"}, []string{"", "home"}, []string{""}, []string{pick(s.dice, "", "home")})
	for _, name := range names {
		s.accounts = append(s.accounts, &account{name: name})
	}
	s.jwts, s.byHeader = s.chance(0.3), len(names) == 1 && s.chance(0.6)
	s.jwts = s.jwts || s.byHeader && names[0] != "" // with no page code, nothing else can name an account
	s.anonymous, s.subject, s.given = s.byHeader && names[0] == "" && s.chance(0.3), pick(s.dice, "sub", "user_id"), map[string]bool{}
	// Whoever signs in first is the author of what is written before.
	s.account, s.last = s.accounts[0], s.accounts[0]
	s.signIns, s.firstSetAt = []*account{s.account}, still
	if s.chance(0.85) {
		s.renewToken()
	}
}

func (s *sim) newToken(a *account) string {
	s.tokens++
	secret := fmt.Sprintf("%s_%s_%d", tokenMark, a.name, s.tokens)
	if !s.jwts || a.name == "" {
		return secret
	}
	claims := fmt.Sprintf(`{%q:%q,"exp":%d}`, s.subject, a.name, s.clock.Wall()/1000+pick[int64](s.dice, 2, 600, 1e7))
	if s.healed {
		claims = fmt.Sprintf(`{%q:%q}`, s.subject, a.name)
	}
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + secret
}

func (s *sim) giveToken(a *account) string {
	token := s.newToken(a)
	s.given[token] = true
	return token
}

// readToken is the reverse of newToken.
func readToken(token string) (name string, number int) {
	_, rest, _ := strings.Cut(token, tokenMark+"_")
	name, rest, _ = strings.Cut(rest, "_")
	number, _ = strconv.Atoi(rest)
	return name, number
}

// drawToken may give a write an Authorization header, even that of a tab still on another account.
func (s *sim) drawToken(w *write) {
	a := pick(s.dice, s.accounts...)
	switch w.token = ""; {
	case w.route.Cookie, s.tokensAreSet:
	case s.byHeader, a.name != "" && w.appKey == "" && s.chance(0.15):
		w.token = a.token
	}
}

func (s *sim) authorOf(w *write) *account {
	for _, a := range s.accounts {
		if name, _ := readToken(w.token); w.token != "" && a.name == name && (s.jwts || !slices.Contains(s.lostTokens, w.token)) {
			return a
		}
	}
	return s.account
}

func (s *sim) renewToken() {
	if !s.byHeader {
		s.signIn(s.last)
	} else if !s.anonymous {
		s.account.token = s.newToken(s.account)
	}
}

func (s *sim) changeAccount() {
	switch {
	case s.byHeader:
	case s.accounts[0].token == "":
		s.renewToken()
	case s.account != nil && s.chance(0.5):
		s.signIn(nil)
	default:
		s.signIn(pick(s.dice, s.accounts...))
	}
}

// signIn signs out for nil. The app waits for one change to be confirmed before it makes another.
func (s *sim) signIn(a *account) {
	if s.changing {
		return
	}
	s.changing = true
	fields, token := `{"token":null}`, ""
	if a != nil {
		token = s.giveToken(a)
		fields = fmt.Sprintf(`{"token":%q,"headers":{"x-csrf":"of-%s"}}`, token, a.name)
		if a.name != "" && !s.jwts {
			fields = fmt.Sprintf(`{"account":%q,%s`, a.name, fields[1:])
		}
	}
	m := message{Message: host.Message{Type: "SET_TOKEN", Fields: fields}, handled: func() { s.sawSignIn(a) }}
	m.replied = func(r *reply) {
		switch {
		case r.Type != "OK":
			s.postLater(m, 1000)
			return
		case a != nil:
			if a.token = token; s.behind && !s.knowsToken(token) {
				s.unstoredTokens = append(s.unstoredTokens, token)
			}
		default:
			s.sawSignedOut()
		}
		s.changing, s.firstSetAt = false, min(s.firstSetAt, s.tick)
	}
	s.post(m)
}

// knowsToken reports whether the disk has a token's digest, as it may from the first copy of a repeated SET_TOKEN.
func (s *sim) knowsToken(token string) bool {
	sum := sha256.Sum256([]byte(token))
	digest := base64.RawURLEncoding.EncodeToString(sum[:16])
	return slices.ContainsFunc(s.disk.Rows(queue.Notes), func(row queue.Row) bool { return strings.Contains(row.Text, digest) })
}

func (s *sim) refreshed() string {
	if a := s.account; s.hasRefresh && a != nil && a.token != "" {
		if other := pick(s.dice, s.accounts...); other.name != "" && s.chance(s.badHooks) {
			return fmt.Sprintf(`{"token":%q,"account":%q}`, s.giveToken(other), other.name)
		}
		return strconv.Quote(s.giveToken(a))
	}
	return "null"
}
