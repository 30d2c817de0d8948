package notes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	bolt "go.etcd.io/bbolt"
)

const maxBodyBytes = 1 << 20

// An answer is a response in a form that can be stored and sent again.
type answer struct {
	Status int
	Header map[string]string `json:",omitempty"`
	Body   json.RawMessage   `json:",omitempty"`
}

// Error lets a refusal travel as an error, which rolls its transaction back.
func (a answer) Error() string { return fmt.Sprintf("%d %s", a.Status, a.Body) }

// A call is a request, inside its transaction.
type call struct {
	*http.Request
	body    []byte
	account *bolt.Bucket
}

type operation func(call) (answer, error)

func jsonAnswer(status int, value any) answer {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // Every value is one of this package's plain types.
	}
	return answer{Status: status, Header: map[string]string{"Content-Type": "application/json"}, Body: body}
}

func refusal(status int, format string, args ...any) answer {
	return jsonAnswer(status, map[string]string{"error": fmt.Sprintf(format, args...)})
}

// respond sends the answer, unless there is an error to send in its place.
func respond(w http.ResponseWriter, a answer, err error) {
	if err != nil && !errors.As(err, &a) {
		log.Print(err)
		a = refusal(http.StatusInternalServerError, "the server failed")
	}
	a.send(w)
}

func (a answer) send(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	for name, value := range a.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(a.Status)
	_, _ = w.Write(a.Body) // A client that has gone will ask again.
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBodyBytes)
	}
	if err != nil {
		// Not 400: the write is sound, and the outbox should send it again.
		return nil, refusal(http.StatusRequestTimeout, "the body was cut off")
	}
	return body, nil
}

func parse(body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return refusal(http.StatusBadRequest, "the body is not the JSON expected: %v", err)
	}
	return nil
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	return parse(body, into)
}

// reading runs an operation that changes nothing.
func (s *Server) reading(read operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result answer
		err := s.db.View(func(tx *bolt.Tx) (err error) {
			result, err = read(call{Request: r, account: tx.Bucket([]byte(accountOf(r)))})
			return err
		})
		respond(w, result, err)
	}
}
