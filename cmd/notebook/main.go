// Command notebook serves the demo: the Notebook app, the built outbox and the notes API.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"time"

	"github.com/wasm-outbox/wasm-outbox/internal/demo/notes"
)

var (
	addr          = flag.String("addr", "127.0.0.1:8080", "loopback `address` to listen on; port 0 takes a free one")
	dataDir       = flag.String("data", ".data", "`folder` for the notes and photos")
	webDir        = flag.String("web", "web", "`folder` served at /")
	distDir       = flag.String("dist", "dist", "`folder` served at /outbox/")
	tokenLifetime = flag.Duration("token-lifetime", 15*time.Minute, "how long a token lasts")
	open          = flag.Bool("open", false, "open the app in the desktop's browser")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("notebook: ")
	log.Fatal(serve())
}

func serve() error {
	listener, err := listen(*addr)
	if err != nil {
		return err
	}
	api, err := notes.Open(*dataDir, *tokenLifetime)
	if err != nil {
		return err
	}
	defer api.Close()

	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/demo/", api)
	mux.Handle("/outbox/", http.StripPrefix("/outbox", files(*distDir)))
	mux.Handle("/", files(*webDir))

	url := "http://" + listener.Addr().String()
	fmt.Println("Notebook is at", url)
	if *open {
		go openInBrowser(url)
	}
	return (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

func listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("-addr must look like 127.0.0.1:8080: %w", err)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	if !notes.IsLoopback(host) {
		return nil, fmt.Errorf("-addr %s is not on loopback, and the demo has no passwords", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w (-addr chooses another port)", err)
	}
	return listener, nil
}

// files makes the browser ask each time, so a rebuilt module never meets an older script.
func files(dir string) http.Handler {
	server := http.FileServer(http.Dir(dir))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		server.ServeHTTP(w, r)
	})
}

func openInBrowser(url string) {
	opener := "xdg-open"
	switch runtime.GOOS {
	case "darwin":
		opener = "open"
	case "windows":
		opener = "explorer"
	}
	_ = exec.Command(opener, url).Run() // With no desktop, the printed URL serves.
}
