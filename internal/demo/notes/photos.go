package notes

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"path/filepath"

	"github.com/tus/tusd/v2/pkg/filestore"
	tusd "github.com/tus/tusd/v2/pkg/handler"
	"github.com/tus/tusd/v2/pkg/memorylocker"
	"golang.org/x/exp/slog"
)

const (
	photosPath    = "/api/photos"
	maxPhotoBytes = 1 << 30
)

// A photoStore is a folder. Each account has its own folder in it, so that an upload's id is of no use to the other.
type photoStore string

func (p photoStore) of(account string) filestore.FileStore {
	return filestore.New(filepath.Join(string(p), account))
}

// handler is tusd.
func (p photoStore) handler() (http.Handler, error) {
	handlers := map[string]http.Handler{}
	for _, account := range Accounts {
		composer := tusd.NewStoreComposer()
		p.of(account).UseIn(composer)
		memorylocker.New().UseIn(composer)
		handler, err := tusd.NewHandler(tusd.Config{
			BasePath:             photosPath,
			StoreComposer:        composer,
			MaxSize:              maxPhotoBytes,
			DisableConcatenation: true,
			Cors:                 &tusd.CorsConfig{Disable: true},
			Logger:               slog.New(slog.NewTextHandler(io.Discard, nil)),
		})
		if err != nil {
			return nil, err
		}
		handlers[account] = http.StripPrefix(photosPath, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// tusd joins the decoded path to its folder, where "..%2F" would lead out of it.
		if !filepath.IsLocal("." + r.URL.Path[len(photosPath):]) {
			http.NotFound(w, r)
			return
		}
		handlers[accountOf(r)].ServeHTTP(w, r)
	}), nil
}

// removingUnused wraps a change to a note, and removes the photo that the note had if no note has it afterwards.
func (p photoStore) removingUnused(change operation) operation {
	return func(c call) (answer, error) {
		before, err := c.target()
		if err != nil {
			return answer{}, err
		}
		result, err := change(c)
		if err != nil || before.Photo == "" {
			return result, err
		}
		return result, p.removeIfUnused(c, before.Photo)
	}
}

// release is for the photo of a note that was given up. Its author cannot always know whether the note arrived.
func (p photoStore) release(c call) (answer, error) {
	return answer{Status: http.StatusNoContent}, p.removeIfUnused(c, c.PathValue("id"))
}

func (p photoStore) removeIfUnused(c call, id string) error {
	if used, err := c.usesPhoto(id); used || err != nil {
		return err
	}
	// The file goes after the commit, so a crash never leaves a note without its photo.
	c.account.Tx().OnCommit(func() {
		if err := p.remove(accountOf(c.Request), id); err != nil && !errors.Is(err, tusd.ErrNotFound) {
			log.Print(err)
		}
	})
	return nil
}

func (c call) usesPhoto(id string) (used bool, err error) {
	err = c.account.Bucket(notesBucket).ForEach(func(_, stored []byte) error {
		var n note
		err := json.Unmarshal(stored, &n)
		used = used || n.Photo == id
		return err
	})
	return used, err
}

func (p photoStore) remove(account, id string) error {
	// The id is whatever the note's author sent, and a path would lead out of the account's folder.
	if filepath.Base(id) != id || !filepath.IsLocal(id) {
		return tusd.ErrNotFound
	}
	store := p.of(account)
	upload, err := store.GetUpload(context.Background(), id)
	if err != nil {
		return err
	}
	return store.AsTerminatableUpload(upload).Terminate(context.Background())
}
