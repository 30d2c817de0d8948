package notes

import (
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	milk     = `{"text":"milk"}`
	onlyMilk = `[{"id":1,"rev":1,"account":"home","text":"milk"}]`
	key      = `Idempotency-Key: "k"`
)

func TestARepeatGetsTheFirstAnswerThroughARestart(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir, time.Hour)
	first := c.want(201, "POST /api/notes", milk, key)
	c.want(200, "PUT /api/notes/1", `{"text":"oat milk"}`)
	c.stop()

	c = startIn(t, dir, time.Hour)
	again := c.want(201, "POST /api/notes", milk, "Idempotency-Key: k")
	if again.body != first.body || again.header.Get("ETag") != `"1"` || again.header.Get("Location") != "/api/notes/1" {
		t.Errorf("first %v, then %v", first, again)
	}
	c.wantNotes(`[{"id":1,"rev":2,"account":"home","text":"oat milk"}]`)
}

func TestRepeatsThatOverlapHaveOneEffect(t *testing.T) {
	c := start(t)
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			if got := c.send("POST /api/notes", milk, key); got.status != 201 {
				t.Errorf("got %v", got)
			}
		})
	}
	senders.Wait()
	c.wantNotes(onlyMilk)
}

func TestAKeyWithAnotherRequestIsRefused(t *testing.T) {
	c := start(t)
	c.want(201, "POST /api/notes", milk, key)
	c.want(422, "POST /api/notes", `{"text":"eggs"}`, key)
	c.want(422, "PUT /api/notes/1", milk, key)
	c.want(400, "POST /api/notes", milk, "Idempotency-Key: "+strings.Repeat("k", 256))
	c.wantNotes(onlyMilk)
}

func TestKeysBelongToTheirAccount(t *testing.T) {
	home := start(t)
	work := home.as("work")
	home.want(201, "POST /api/notes", milk, key)
	work.want(404, "GET /api/notes/1", "")
	work.want(201, "POST /api/notes", `{"text":"agenda"}`, key)
	home.wantNotes(onlyMilk)
	work.wantNotes(`[{"id":1,"rev":1,"account":"work","text":"agenda"}]`)
}

func TestARefusalLeavesTheKeyUnused(t *testing.T) {
	c := start(t)
	c.want(201, "POST /api/notes", milk)
	c.want(412, "PUT /api/notes/1", milk, key, `If-Match: "7"`)
	c.want(200, "PUT /api/notes/1", milk, key, `If-Match: "1"`)
	// Its own success has moved the revision on, and the repeat is no conflict.
	c.want(200, "PUT /api/notes/1", milk, key, `If-Match: "1"`)
	c.wantNotes(`[{"id":1,"rev":2,"account":"home","text":"milk"}]`)
}

func TestEveryAnswerEchoesTheKey(t *testing.T) {
	c := start(t)
	for _, got := range []reply{
		c.want(201, "POST /api/notes", milk, key, "Origin: http://localhost:1"),
		c.want(201, "POST /api/notes", milk, key, "Origin: http://localhost:1"),
		c.want(422, "POST /api/notes", `{"text":"eggs"}`, key, "Origin: http://localhost:1"),
		c.want(401, "POST /api/notes", milk, key, "Origin: http://localhost:1", "Authorization: Bearer wrong"),
	} {
		if got.header.Get("Idempotency-Key") != `"k"` || !strings.Contains(got.header.Get("Access-Control-Expose-Headers"), "Idempotency-Key") {
			t.Errorf("a %d has the headers %v", got.status, got.header)
		}
	}
	if got := c.want(201, "POST /api/notes", milk).header.Values("Idempotency-Key"); got != nil {
		t.Errorf("a request with no key gets %q", got)
	}
}
