package account

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A token is an Authorization header, and what can be read from it.
type token struct {
	authorization string
	name          string // a JWT's issuer and subject, which name its account unless the app does
	identity      string // the same, with the issuer's origin alone
	expiresAt     int64  // a JWT's exp
}

// parseToken takes a token as people paste it: with white space around it, with a scheme or without.
// Unless bare, one without a scheme is meant as the whole header.
func parseToken(text string, bare bool) (token, error) {
	words := strings.Fields(strings.TrimPrefix(text, "\ufeff"))
	scheme := ""
	if bare {
		scheme = "Bearer "
	}
	for len(words) > 1 && isScheme(words[0]) && (bare || scheme == "" || strings.EqualFold(words[0], "bearer")) {
		scheme, words = words[0]+" ", words[1:]
	}
	secret := strings.Join(words, " ")
	switch {
	case secret == "" || secret == "null" || secret == "undefined" || strings.EqualFold(secret, "bearer"):
		return token{}, errors.New("token is empty; to sign out, send null")
	case strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' }):
		return token{}, errors.New("token holds a character that a header cannot")
	case bare && (len(words) > 1 || strings.ContainsAny(strings.TrimSpace(text), "\r\n")):
		return token{}, errors.New("token has white space or a line break inside it")
	}
	if bare && strings.EqualFold(scheme, "bearer ") {
		scheme = "Bearer "
	}
	t := token{authorization: scheme + secret}
	t.name, t.expiresAt = jwtClaims(secret)
	t.identity = identityOf(t.name)
	return t, nil
}

func isScheme(word string) bool {
	return len(word) <= 16 && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-") == ""
}

// jwtClaims does not check the signature: the claims only sort writes, and the server does the judging.
func jwtClaims(secret string) (name string, expiresAt int64) {
	parts := strings.Split(secret, ".")
	if len(parts) != 3 {
		return "", 0
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil {
		return "", 0
	}
	claims := jsontext.Parse(payload)
	if exp, ok := claims.Get("exp").Float(); ok && exp > 0 && exp < 1e12 {
		expiresAt = int64(exp * 1000)
	}
	for _, claim := range subjectClaims {
		name = cmp.Or(name, claims.Pointer(claim).Text())
	}
	if issuer := claims.Get("iss").Text(); name != "" && issuer != "" {
		name = issuer + "#" + name
	}
	return name, expiresAt
}

// subjectClaims are where servers say whose a token is. The first that is there counts.
var subjectClaims = []string{"/sub", "/user_id", "/userId", "/uid", "/id", "/_id", "/nameid", "/user/id", "/data/user/id", "/username", "/email"}

// identityOf leaves out the path of a name's issuer. Some servers put in the URL that was asked for the token.
func identityOf(name string) string {
	if issuer, subject, ok := strings.Cut(name, "#"); ok && strings.HasPrefix(issuer, "http") {
		return queue.Origin(issuer) + "#" + subject
	}
	return name
}

func expiryOf(authorization string) int64 {
	_, expiresAt := jwtClaims(secret(authorization))
	return expiresAt
}

// secret is the token without its scheme.
func secret(authorization string) string {
	return authorization[strings.IndexByte(authorization, ' ')+1:]
}

// digest lets an old token be recognised without being kept.
func digest(authorization string) string {
	sum := sha256.Sum256([]byte(secret(authorization)))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
