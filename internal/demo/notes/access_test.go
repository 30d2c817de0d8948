package notes

import (
	"strings"
	"testing"
	"time"
)

func TestTokensExpire(t *testing.T) {
	startIn(t, t.TempDir(), time.Nanosecond).want(401, "POST /api/notes", milk)
}

func TestTheExpiredSwitchEndsTokensAndRefusesNewOnes(t *testing.T) {
	c := start(t)
	c.want(200, "PUT /demo/faults", `{"expired":true}`)
	c.want(401, "POST /api/auth/token", `{"account":"home"}`)
	c.want(200, "PUT /demo/faults", `{}`)
	c.want(401, "POST /api/notes", milk, key)
	c.as("home").want(201, "POST /api/notes", milk, key)
}

func TestOnlyKnownAccountsGetIn(t *testing.T) {
	c := start(t)
	c.want(400, "POST /api/auth/token", `{"account":"tokens"}`)
	c.token = ""
	for _, line := range []string{"GET /api/notes", "GET /api/changes", "POST /api/notes", "POST /api/photos"} {
		c.want(401, line, "")
	}
}

func TestOnlyLoopbackPagesMayCall(t *testing.T) {
	c := start(t)
	for _, origin := range []string{"https://notes.invalid", "http://localhost.invalid", "null"} {
		c.want(403, "POST /api/auth/token", `{"account":"home"}`, "Origin: "+origin)
	}
	c.token = ""
	const page = "http://localhost:5173"
	preflight := c.want(204, "OPTIONS /api/notes", "", "Origin: "+page, "Access-Control-Request-Method: POST")
	if !strings.Contains(preflight.header.Get("Access-Control-Allow-Headers"), "Idempotency-Key") {
		t.Errorf("the preflight got %v", preflight.header)
	}
	if got := c.want(401, "POST /api/notes", milk, "Origin: "+page); got.header.Get("Access-Control-Allow-Origin") != page {
		t.Errorf("the page cannot read the 401: %v", got.header)
	}
}

func TestPhotosResumeAndBelongToTheirAccount(t *testing.T) {
	const tus, chunk = "Tus-Resumable: 1.0.0", "Content-Type: application/offset+octet-stream"
	home := start(t)
	path := strings.TrimPrefix(home.want(201, "POST /api/photos", "", tus, "Upload-Length: 6").header.Get("Location"), home.url)
	home.want(204, "PATCH "+path, "abc", tus, chunk, "Upload-Offset: 0")
	if offset := home.want(200, "HEAD "+path, "", tus).header.Get("Upload-Offset"); offset != "3" {
		t.Errorf("the offset is %s", offset)
	}
	home.want(204, "PATCH "+path, "def", tus, chunk, "Upload-Offset: 3")

	work := home.as("work")
	work.want(404, "GET "+path, "")
	work.want(404, "DELETE "+path, "", tus)
	work.want(404, "GET "+strings.Replace(path, "photos/", "photos/..%2Fhome%2F", 1), "")

	if got := home.want(200, "GET "+path, "").body; got != "abcdef" {
		t.Errorf("the photo is %q", got)
	}
	home.want(204, "DELETE "+path, "", tus)
	home.want(404, "HEAD "+path, "", tus)
}
