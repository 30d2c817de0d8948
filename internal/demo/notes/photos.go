package notes

import (
	"io"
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

// photoHandler is tusd, with a folder for each account, so that an upload's id is of no use to the other.
func photoHandler(dir string) (http.Handler, error) {
	handlers := map[string]http.Handler{}
	for _, account := range Accounts {
		composer := tusd.NewStoreComposer()
		filestore.New(filepath.Join(dir, account)).UseIn(composer)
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
