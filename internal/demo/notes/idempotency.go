package notes

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	bolt "go.etcd.io/bbolt"
)

const maxKeyBytes = 255

// A receipt is what the server remembers of a key.
type receipt struct {
	Fingerprint []byte
	Answer      answer
}

// echoKey repeats a request's key in its answer. That tells the outbox that keys are honoured here, so it may
// repeat a write whose answer was lost.
func echoKey(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Idempotency-Key"); key != "" {
			w.Header().Set("Idempotency-Key", key)
		}
		next.ServeHTTP(w, r)
	})
}

// once makes a write safe to repeat. The key, the effect and the answer are committed in one
// transaction, so a crash leaves all three or none, and the answer is sent only after the commit.
//
// bbolt runs one writer at a time, so a repeat that overlaps the first attempt waits for it. In SQL,
// insert the key first, under a unique index on (account, key), to the same end.
func (s *Server) once(effect operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r)
		var result answer
		if err == nil {
			err = s.db.Update(func(tx *bolt.Tx) (err error) {
				result, err = applyOnce(effect, call{r, body, tx.Bucket([]byte(accountOf(r)))})
				return err
			})
		}
		respond(w, result, err)
	}
}

func applyOnce(effect operation, c call) (answer, error) {
	key := []byte(strings.Trim(c.Header.Get("Idempotency-Key"), `"`))
	if len(key) == 0 {
		return effect(c)
	}
	if len(key) > maxKeyBytes {
		return answer{}, refusal(http.StatusBadRequest, "the Idempotency-Key is over %d bytes", maxKeyBytes)
	}
	// Keys belong to the account: nobody can get another's answer by sending their key.
	keys := c.account.Bucket(keysBucket)
	// The fingerprint leaves the headers out, because the token changes between attempts.
	fingerprint := sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", c.Method, c.URL.RequestURI(), c.body))

	if stored := keys.Get(key); stored != nil {
		var first receipt
		if err := json.Unmarshal(stored, &first); err != nil {
			return answer{}, err
		}
		if !bytes.Equal(first.Fingerprint, fingerprint[:]) {
			return answer{}, refusal(http.StatusUnprocessableEntity, "this Idempotency-Key was used for another request")
		}
		return first.Answer, nil
	}

	result, err := effect(c)
	if err != nil {
		// A refusal has no effect and leaves the key unused, so the write can be tried again.
		return answer{}, err
	}
	return result, putJSON(keys, key, receipt{fingerprint[:], result})
}

func putJSON(bucket *bolt.Bucket, key []byte, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, encoded)
}
