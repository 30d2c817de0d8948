package notes

import (
	"fmt"
	"path"
	"strings"
	"testing"
)

func TestAStaleRevisionGetsTheCurrentNote(t *testing.T) {
	c := start(t)
	c.want(201, "POST /api/notes", milk)
	c.want(200, "PUT /api/notes/1", `{"text":"theirs"}`, `If-Match: "1"`)
	for _, method := range []string{"PUT", "DELETE"} {
		got := c.want(412, method+" /api/notes/1", `{"text":"mine"}`, `If-Match: "1"`)
		if got.body != `{"id":1,"rev":2,"account":"home","text":"theirs"}` || got.header.Get("ETag") != `"2"` {
			t.Errorf("%s: got %v", method, got)
		}
	}
	c.want(200, "DELETE /api/notes/1", "", `If-Match: "2"`)
	c.wantNotes(`[]`)
}

func TestBadWritesAreRefusedAndChangeNothing(t *testing.T) {
	c := start(t)
	c.want(400, "POST /api/notes", `milk`)
	c.want(400, "POST /api/notes", `{"text":"a","links":["a-temporary-id"]}`)
	c.want(422, "POST /api/notes", `{}`)
	c.want(422, "POST /api/notes", `{"text":" \n"}`)
	c.want(413, "POST /api/notes", strings.Repeat(" ", maxBodyBytes+1))
	c.want(404, "PUT /api/notes/1", milk)
	c.want(404, "DELETE /api/notes/a-temporary-id", "")
	c.want(400, "GET /api/changes?cursor=null", "")
	c.want(201, "POST /api/notes", `{"text":"milk","id":9,"rev":9,"deleted":true}`)
	c.wantNotes(onlyMilk)
}

func TestTheFeedGivesEveryChangeOnceInOrder(t *testing.T) {
	c := start(t)
	c.want(201, "POST /api/notes", milk)
	for range changesPerPage {
		c.want(200, "PUT /api/notes/1", milk)
	}
	c.want(200, "DELETE /api/notes/1", "")

	type page struct {
		Changes []note
		Cursor  int
		HasMore bool
	}
	after := func(c client, cursor any) page {
		return decode[page](t, c.want(200, fmt.Sprint("GET /api/changes?cursor=", cursor), ""))
	}
	first := after(c, "")
	second := after(c, first.Cursor)
	all := append(first.Changes, second.Changes...)
	if !first.HasMore || second.HasMore || len(all) != changesPerPage+2 {
		t.Fatalf("%d changes, hasMore %v then %v", len(all), first.HasMore, second.HasMore)
	}
	for i, change := range all {
		if change.Rev != uint64(i+1) || change.Deleted != (i == len(all)-1) {
			t.Errorf("change %d is %+v", i, change)
		}
	}
	if end := after(c, second.Cursor); len(end.Changes) != 0 || end.Cursor != second.Cursor {
		t.Errorf("past the end: %+v", end)
	}
	if again := after(c, second.Cursor+1); again.Cursor != first.Cursor {
		t.Errorf("a cursor that the feed never gave leads to %d, not to the first page", again.Cursor)
	}
	if others := after(c.as("work"), ""); len(others.Changes) != 0 {
		t.Errorf("the other account sees %+v", others)
	}
}

func TestAPhotoGoesWithTheLastNoteThatHasIt(t *testing.T) {
	c := start(t)
	upload := func() string {
		return path.Base(c.want(201, "POST /api/photos", "", "Tus-Resumable: 1.0.0", "Upload-Length: 0").header.Get("Location"))
	}
	shared, replaced := upload(), upload()
	for _, photo := range []string{shared, shared, replaced} {
		c.want(201, "POST /api/notes", `{"photo":"`+photo+`"}`)
	}
	work := c.as("work")
	work.want(201, "POST /api/notes", `{"photo":"../home/`+shared+`"}`)
	work.want(200, "DELETE /api/notes/1", "")

	c.want(200, "DELETE /api/notes/1", "")
	c.want(412, "DELETE /api/notes/2", "", `If-Match: "9"`)
	c.want(200, "PUT /api/notes/2", `{"text":"edited","photo":"`+shared+`"}`)
	c.want(204, "DELETE /api/unused-photos/"+shared, "")
	c.want(200, "GET /api/photos/"+shared, "")
	c.want(200, "DELETE /api/notes/2", "")
	c.want(404, "GET /api/photos/"+shared, "")
	c.want(200, "PUT /api/notes/3", milk)
	c.want(404, "GET /api/photos/"+replaced, "")
}
