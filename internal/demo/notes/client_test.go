package notes

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A client calls a real server on loopback, as one account.
type client struct {
	t     *testing.T
	url   string
	token string
	stop  func()
}

type reply struct {
	status int // 0 for a dropped connection
	header http.Header
	body   string
}

func start(t *testing.T) client { return startIn(t, t.TempDir(), time.Hour) }

func startIn(t *testing.T, dir string, tokenLifetime time.Duration) client {
	t.Helper()
	api, err := Open(dir, tokenLifetime)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(api)
	stop := func() {
		server.Close()
		api.Close()
	}
	t.Cleanup(stop)
	return client{t: t, url: server.URL, stop: stop}.as("home")
}

func (c client) as(account string) client {
	c.t.Helper()
	c.token = decode[struct{ Token string }](c.t, c.want(200, "POST /api/auth/token", `{"account":"`+account+`"}`)).Token
	return c
}

// send takes "METHOD /path", and headers as "Name: value".
func (c client) send(line, body string, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Close = true // net/http repeats a keyed request when a reused connection dies.
	request.Header.Set("Authorization", "Bearer "+c.token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (c client) want(status int, line, body string, headers ...string) reply {
	c.t.Helper()
	got := c.send(line, body, headers...)
	if got.status != status {
		c.t.Fatalf("%s: got %d %s, want %d", line, got.status, got.body, status)
	}
	return got
}

func (c client) wantNotes(want string) {
	c.t.Helper()
	if got := c.want(200, "GET /api/notes", "").body; got != want {
		c.t.Fatalf("the notes are %s, want %s", got, want)
	}
}

func decode[T any](t *testing.T, r reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		t.Fatalf("%v in %s", err, r.body)
	}
	return value
}
