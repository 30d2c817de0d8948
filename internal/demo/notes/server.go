// Package notes is the demo's server: a notes API that does what docs/guides/your-server.md asks of a
// server. The part to copy is idempotency.go.
package notes

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Accounts are the demo's two users.
var Accounts = []string{"home", "work"}

// Each account has a bucket under its name, which holds the last three of these.
var (
	tokensBucket  = []byte("tokens")
	notesBucket   = []byte("notes")
	changesBucket = []byte("changes")
	keysBucket    = []byte("keys")
)

// Server answers /api/, and /demo/ for the switches.
type Server struct {
	http.Handler
	db            *bolt.DB
	tokenLifetime time.Duration
	faults        injector
}

// Open starts a server on the data in dir, which it makes if need be.
func Open(dir string, tokenLifetime time.Duration) (*Server, error) {
	photos := photoStore(filepath.Join(dir, "photos"))
	uploads, err := photos.handler()
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{db: db, tokenLifetime: tokenLifetime}

	private := http.NewServeMux()
	private.Handle("GET /api/notes", s.reading(listNotes))
	private.Handle("GET /api/notes/{id}", s.reading(getNote))
	private.Handle("GET /api/changes", s.reading(listChanges))
	private.Handle("POST /api/notes", s.once(createNote))
	private.Handle("PUT /api/notes/{id}", s.once(photos.removingUnused(replaceNote)))
	private.Handle("DELETE /api/notes/{id}", s.once(photos.removingUnused(deleteNote)))
	private.Handle("DELETE /api/unused-photos/{id}", s.once(photos.release))
	private.Handle(photosPath, uploads)
	private.Handle(photosPath+"/", uploads)

	api := http.NewServeMux()
	api.HandleFunc("POST /api/auth/token", s.issueToken)
	api.Handle("/", s.faults.spoilWrites(s.authenticate(private)))

	all := http.NewServeMux()
	all.Handle("/api/", s.faults.dropWhileOffline(api))
	all.HandleFunc("GET /demo/faults", s.showFaults)
	all.HandleFunc("PUT /demo/faults", s.setFaults)
	all.HandleFunc("PATCH /demo/faults", s.flipFaults)

	s.Handler = echoKey(allowLoopbackOrigins(all))
	return s, nil
}

// Close releases the database.
func (s *Server) Close() error { return s.db.Close() }

func openDatabase(dir string) (*bolt.DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	db, err := bolt.Open(filepath.Join(dir, "notes.db"), 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using %s", dir)
	}
	if err != nil {
		return nil, err
	}
	if err := db.Update(createBuckets); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func createBuckets(tx *bolt.Tx) error {
	for _, name := range Accounts {
		account, err := tx.CreateBucketIfNotExists([]byte(name))
		if err != nil {
			return err
		}
		for _, bucket := range [][]byte{notesBucket, changesBucket, keysBucket} {
			if _, err := account.CreateBucketIfNotExists(bucket); err != nil {
				return err
			}
		}
	}
	_, err := tx.CreateBucketIfNotExists(tokensBucket)
	return err
}
