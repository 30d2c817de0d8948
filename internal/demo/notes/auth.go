package notes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

type grant struct {
	Account string
	Expires time.Time
}

type accountKey struct{}

func accountOf(r *http.Request) string { return r.Context().Value(accountKey{}).(string) }

// issueToken is both sign-in and refresh. The demo has no passwords, so it keeps to loopback.
func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	token, err := s.newToken(w, r)
	respond(w, jsonAnswer(http.StatusOK, map[string]string{"token": token}), err)
}

func (s *Server) newToken(w http.ResponseWriter, r *http.Request) (string, error) {
	var asked struct{ Account string }
	if err := readJSON(w, r, &asked); err != nil {
		return "", err
	}
	if !slices.Contains(Accounts, asked.Account) {
		return "", refusal(http.StatusBadRequest, "the accounts are %s", strings.Join(Accounts, " and "))
	}
	if s.faults.current().Expired {
		return "", refusal(http.StatusUnauthorized, "no tokens are given while the expired-token switch is on")
	}
	token := rand.Text()
	return token, s.db.Update(func(tx *bolt.Tx) error {
		return putJSON(tx.Bucket(tokensBucket), []byte(token), grant{asked.Account, time.Now().Add(s.tokenLifetime)})
	})
}

func (s *Server) expireTokens() error {
	return s.db.Update(func(tx *bolt.Tx) error {
		if err := tx.DeleteBucket(tokensBucket); err != nil {
			return err
		}
		return createBuckets(tx)
	})
}

// authenticate comes before the idempotency check, so a 401 never uses up a key.
func (s *Server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var granted grant
		err := s.db.View(func(tx *bolt.Tx) error {
			token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			if stored := tx.Bucket(tokensBucket).Get([]byte(token)); stored != nil {
				return json.Unmarshal(stored, &granted)
			}
			return nil
		})
		if err != nil || !time.Now().Before(granted.Expires) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			respond(w, refusal(http.StatusUnauthorized, "the token is missing or has expired"), err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accountKey{}, granted.Account)))
	})
}
