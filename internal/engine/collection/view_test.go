package collection_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const notes = "https://app.test/api/notes"

var plain = config.Collection{Path: "notes", ID: "/id"}

// change reads "METHOD id body", or "POST body". MERGE is a merge patch. It may end in " was <record>", and then in " failed".
func change(def *config.Collection, line string) *collection.Change {
	line, failed := strings.CutSuffix(line, " failed")
	line, before, _ := strings.Cut(line, " was ")
	method, body, _ := strings.Cut(line, " ")
	w, at := &queue.Write{Method: method, Seq: 5, State: queue.Queued}, collection.Address{Def: def, List: notes}
	if method != "POST" {
		at.ID, body, _ = strings.Cut(body, " ")
	}
	if method == "MERGE" {
		w.Method, w.Headers = "PATCH", "content-type:application/merge-patch+json\n"
	}
	if failed {
		w.State = queue.Failed
	}
	c, ok := collection.OfWrite(w, at, []byte(body))
	if !ok {
		return nil
	} else if before != "" {
		c.Before = []byte(before)
	}
	return &c
}

// view takes one write to a line. The last page was kept before them. A temporary id is shown as NEW.
func view(t *testing.T, def *config.Collection, query string, headers queue.Headers, answer, writes string) (string, queue.Headers) {
	t.Helper()
	list, err := collection.ParseList(def, headers, []byte(answer))
	if err != nil {
		t.Fatal(err)
	}
	var changes []*collection.Change
	for line := range strings.SplitSeq(writes, "\n") {
		changes = append(changes, change(def, line))
	}
	v := list.View(collection.Question{URL: notes + query, FirstPage: 1}, changes)
	return strings.ReplaceAll(string(v.Body), queue.ID{}.String(), "NEW"), v.Headers
}

func TestViews(t *testing.T) {
	strapi := config.Collection{ID: "/documentId", Record: "/data"}
	nested := config.Collection{ID: "/key/a~1b", List: "/page/rows", Total: "/page/n"}
	for _, c := range []struct {
		name                        string
		def                         config.Collection
		query, answer, writes, want string // with no want, nothing changes
	}{
		{"big integers", plain, "", `[{"id":9007199254740992,"n":1.50},{"id":9007199254740993,"n":1e400}]`, `PATCH 9007199254740993 {"a":1}`,
			`[{"id":9007199254740992,"n":1.50},{"id":9007199254740993,"n":1e400,"a":1}]`},
		{"escaped names and ids", plain, "", `[{"\u0069d":"a\/b","\u00e9":1}]`, `PATCH a/b {"é":2}`, `[{"\u0069d":"a\/b","\u00e9":2}]`},
		{"an inner id comes first", plain, "", `[{"by":{"id":2},"to":[{"id":2}],"id":1},{"id":2}]`, `DELETE 2`, `[{"by":{"id":2},"to":[{"id":2}],"id":1}]`},
		{"indented", plain, "", "\ufeff[\n  {\n    \"id\": 1\n  },\n  {\n    \"id\": 2\n  }\n]\n", "DELETE 1\nPOST {}",
			"\ufeff[\n  {\n    \"id\": 2\n  },\n  {\"id\":\"NEW\"}\n]\n"},
		{"a PUT keeps the id's type", plain, "", `[{"id":"1"},{"id":2}]`, "PUT 1 {}\nPUT 2 {}", ""},
		{"an empty id", plain, "", `[]`, `POST {"id":null,"a":1}`, `[{"id":"NEW","a":1}]`},
		{"a create that has arrived", plain, "", `[{"id":"x"}]`, `POST {"id":"x"}`, ""},
		{"operators", plain, "", `[{"id":1,"n":1}]`, "PATCH 1 {\"n+\":1,\"$inc\":{\"n\":1}}\nPATCH 1 {\"n\":{\"__op\":\"Increment\"}}\nMERGE 1 {\"n\":{\"$inc\":1}}", ""},
		{"a merge patch", plain, "", `[{"a":0,"id":1,"o":{"x":1,"y":2}}]`, `MERGE 1 {"a":null,"o":{"y":null,"z":{"q":null}}}`, `[{"id":1,"o":{"x":1,"z":{}}}]`},
		{"failures", plain, "", `[{"id":1}]`, "DELETE 1 failed\nPATCH 2 {\"a\":1} was {\"id\":2} failed", `[{"id":1},{"id":2,"a":1}]`},
		{"stated pointers", nested, "", `{"page":{"n":9,"rows":[]}}`, `DELETE 1`, `{"page":{"n":8,"rows":[]}}`},
		{"a nested id", nested, "", `{"page":{"rows":[],"n":0}}`, `POST {}`, `{"page":{"rows":[{"key":{"a/b":"NEW"}}],"n":1}}`},

		{"json-server 1", plain, "?_page=2&_per_page=1", `{"next":null,"items":2,"data":[{"id":"b"}]}`, `POST {}`,
			`{"next":null,"items":3,"data":[{"id":"b"},{"id":"NEW"}]}`},
		{"Django, first page", plain, "", `{"count":9,"next":"?page=2","results":[{"id":1}]}`, `POST {}`, `{"count":10,"next":"?page=2","results":[{"id":1}]}`},
		{"Django, last page", plain, "?page=2", `{"count":9,"next":null,"results":[{"id":9}]}`, `POST {}`, `{"count":10,"next":null,"results":[{"id":9},{"id":"NEW"}]}`},
		{"Laravel, last page", plain, "?page=2", `{"data":[{"id":9}],"links":{"next":null},"meta":{"total":9}}`, `POST {}`,
			`{"data":[{"id":9},{"id":"NEW"}],"links":{"next":null},"meta":{"total":10}}`},
		{"Laravel, no total", plain, "", `{"data":[{"id":1}],"next_page_url":"?page=2"}`, `PATCH 7 {"a":1} was {"id":7}`, ""},
		{"PocketBase", plain, "?page=1&perPage=1&sort=-created", `{"totalItems":2,"items":[{"id":"b"}]}`, "POST {\"id\":\"c\"}\nPOST {\"id\":\"d\"}",
			`{"totalItems":4,"items":[{"id":"d"},{"id":"c"},{"id":"b"}]}`},
		{"Strapi", strapi, "?pagination[page]=2&pagination[pageSize]=1", `{"data":[{"documentId":"b"}],"meta":{"pagination":{"total":2}}}`, `POST {"data":{"a":1}}`,
			`{"data":[{"documentId":"b"},{"a":1,"documentId":"NEW"}],"meta":{"pagination":{"total":3}}}`},
		{"Rails", plain, "", `[{"id":1,"a":0}]`, `PATCH 1 {"note":{"a":1}}`, `[{"id":1,"a":1}]`},
		{"a member named like its collection", plain, "", `[{"id":1}]`, `PATCH 1 {"note":{},"a":1}`, `[{"id":1,"note":{},"a":1}]`},

		{"falling ids", plain, "", `[{"id":10},{"id":9}]`, `POST {}`, `[{"id":"NEW"},{"id":10},{"id":9}]`},
		{"a range of dates is no page", plain, "?start=2020-01-01&end=2020-02-01", `[]`, `POST {}`, `[{"id":"NEW"}]`},
		{"past the last page", plain, "?page=3", `{"total":2,"data":[ ]}`, `POST {}`, `{"total":3,"data":[ ]}`},
		{"a failed delete on another page", plain, "?page=1", `{"total":2,"data":[{"id":1}]}`, `DELETE 2 was {"id":2} failed`, ""},
		{"an edit leaves a filter", plain, "?done=false", `[{"id":1,"done":false}]`, `PATCH 1 {"done":true}`, `[]`},
		{"an edit enters a filter", plain, "?done=true", `[]`, `PATCH 1 {"done":true} was {"id":1,"done":false}`, `[{"id":1,"done":true}]`},
		{"an edit enters no search", plain, "?q=milk", `[]`, `PATCH 1 {"a":1} was {"id":1}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := view(t, &c.def, c.query, "", c.answer, c.writes); got != cmp.Or(c.want, c.answer) {
				t.Errorf("got  %s\nwant %s", got, cmp.Or(c.want, c.answer))
			}
		})
	}
}

func TestFilters(t *testing.T) {
	for _, c := range []struct{ query, answer, passes, fails string }{
		{"?done=True", `[]`, `{"done":true}`, `{"done":false}`},
		{"?done=0", `[{"id":1,"done":false}]`, `{"done":false}`, `{}`},
		{"?site=5", `[{"id":1,"site":{"id":5}}]`, `{"site":"5"}`, `{"site":50}`},
		{"?tag=a+b&tag=%C3%A9", `[]`, `{"tag":["x","\u00e9"]}`, `{"tag":["a"]}`},
		{"?tag[]=a", `[]`, `{"tag":"a"}`, `{"tag":"b"}`},
		{"?filter[a]=1", `[]`, `{"a":1}`, `{"a":2}`},
		{"?filters%5Ba%5D%5B%24eq%5D=1", `[]`, `{"a":1}`, `{"a":2}`},
		{"?order=asc&page=1&a=1&b=", `[]`, `{"order":3,"page":7,"a":1,"b":1}`, `{"a":2}`},
		{"?size=L", `[{"id":1,"size":"L"}]`, `{"size":"L"}`, `{"size":"M"}`},
	} {
		for body, want := range map[string]bool{c.passes: true, c.fails: false} {
			if got, _ := view(t, &plain, c.query, "", c.answer, "POST "+body); strings.Contains(got, "NEW") != want {
				t.Errorf("%s with %s gives %s", c.query, body, got)
			}
		}
	}
}

func TestCreateShowsOnTheLastPageAndCountsOnAll(t *testing.T) {
	for _, c := range []struct {
		query string
		link  queue.Headers
		last  bool
	}{
		{"?_page=1&_limit=1", "", false}, {"?_page=2&_limit=1", "", true},
		{"?_start=0&_end=1", "", false}, {"?_start=1&_end=2", "", true},
		{"?page=1", "link:<2>; rel=\"next\"\n", false}, {"?page=2", "link:<1>; rel=\"prev\"\n", true},
	} {
		got, headers := view(t, &plain, c.query, "etag:1\nx-total-count:2\n"+c.link, `[{"id":1}]`, "POST {}")
		if strings.Contains(got, "NEW") != c.last || headers.Get("x-total-count") != "3" || headers.Get("etag") != "" {
			t.Errorf("%s gives %s and %q", c.query, got, headers)
		}
	}
}

func TestUncountedListStaysUncountedAndSaysWhatTheServerGave(t *testing.T) {
	got, headers := view(t, &plain, "", "", `{"totalItems":-1,"items":[{"id":1},{"id":2}]}`, "POST {}")
	if got != `{"totalItems":-1,"items":[{"id":1},{"id":2},{"id":"NEW"}]}` || headers.Get("outbox-server-items") != "2" {
		t.Errorf("got %s and %q", got, headers)
	}
}

func TestMisshapenListsAreRefused(t *testing.T) {
	for _, text := range []string{``, `<html>`, `null`, `{}`, `{"data":{"id":1}}`, `[1]`, `[{"id":null}]`, `[oops]`, `[{"id":1},{"id":2,"a":[]`} {
		if _, err := collection.ParseList(&plain, "", []byte(text)); err == nil {
			t.Errorf("%s passes for a list", text)
		}
	}
}

func TestEmptyListHasTheShapeOfAnotherButNotItsPages(t *testing.T) {
	like, _ := collection.ParseList(&plain, "link:<2>\n", []byte(`{"count":12,"next":"?page=2","results":[{"id":1}]}`))
	v := collection.EmptyList(&plain, like).View(collection.Question{URL: notes}, nil)
	if string(v.Body) != `{"count":0,"next":null,"results":[]}` || v.Headers != "" {
		t.Errorf("got %s and %q", v.Body, v.Headers)
	}
}

func TestLocate(t *testing.T) {
	route := &config.Route{Prefix: "https://app.test/api/", Collections: []config.Collection{{Path: "notes"}, {Path: "notes/old"}, {Path: "sites/:site/visits"}}}
	for path, want := range map[string]string{
		"notes/?a=b/c": "notes ", "notes/a%2Fb/": "notes a/b", "notes/old": "notes/old ", "sites/1/visits/2": "sites/1/visits 2",
		"notes/1/likes": " ", "notesy": " ", "sites//visits": " ", "": " ",
	} {
		at := collection.Locate(route, route.Prefix+path)
		if got := strings.TrimPrefix(at.List, route.Prefix) + " " + at.ID; got != want {
			t.Errorf("%s is at %q, want %q", path, got, want)
		}
	}
}

func TestHangsOn(t *testing.T) {
	create := &collection.Change{Kind: collection.Create, List: "/pages", ID: "5"}
	for url, want := range map[string]bool{
		"/pages/5/notes": true, "/notes?pageId=5": true, "/notes?filter[page_id]=5": true,
		"/notes?page_id=eq.5": true, "/pages?id=eq.5": true, "/notes?id=eq.5": false,
		"/pages/50/notes": false, "/notes?userId=5": false, "/notes?page=5": false,
	} {
		if collection.HangsOn(url, create) != want {
			t.Errorf("%s: want %v", url, want)
		}
	}
}

func TestMerged(t *testing.T) {
	const base = `{"a":1.0,"b":1,"rev":1}`
	for _, c := range []struct{ mine, theirs, want string }{
		{`{"a":1,"b":2,"rev":1}`, `{"a":3.0,"b":1,"rev":2}`, `{"a":3.0,"b":2,"rev":2}`},
		{`{"b":2,"rev":5}`, `{"a":1.0,"b":2,"rev":2}`, `{"a":1.0,"b":2,"rev":2}`},
		{`{"b":2}`, `{"b":3}`, ``},
		{`{"b":2}`, `{"a":1.0}`, ``},
	} {
		if got := collection.Merged([]byte(base), []byte(c.mine), []byte(c.theirs)); string(got) != c.want {
			t.Errorf("%s and %s give %s, want %s", c.mine, c.theirs, got, c.want)
		}
	}
}
