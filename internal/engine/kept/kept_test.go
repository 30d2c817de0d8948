package kept_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/kept"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const owner = 1

var notes = collection.Address{Def: &config.Collection{Path: "notes", ID: "/id"}, List: "/notes"}

type rig struct {
	*fake.Rig
	*kept.Store
}

func open(disk *fake.Disk) rig {
	r, ticks := fake.NewRig(disk, "{}"), int64(0)
	s := kept.New(kept.Needs{Loop: r.Loop, Journal: r.Journal, Tick: func() int64 { ticks++; return ticks }, Misshapen: func(string, error) {}})
	r.Open()
	r.Do(func() { s.Load(func() {}) })
	return rig{r, s}
}

// A claimed body is a short list that claims a size, so that limits cost nothing to reach.
type claimed struct {
	fake.Chunk
	size int64
}

func (c claimed) Size() int64 { return c.size }

func (c claimed) Load(done func(queue.Chunk, error)) { done(c.Chunk, nil) }

func (r rig) put(url string, stamp int64, body queue.Chunk) {
	r.Step(func() { r.Put(owner, url, notes, stamp, false, &host.Answer{Status: 200, Body: body}) })
	r.Pass(1000)
}

func (r rig) urls() string {
	var urls []string
	for _, e := range r.Find(owner, func(*kept.Entry) bool { return true }) {
		urls = append(urls, e.URL())
	}
	return strings.Join(urls, " ")
}

// wantKept also asks the next worker.
func (r rig) wantKept(t *testing.T, want string) {
	t.Helper()
	if got, later := r.urls(), open(r.Disk).urls(); got != want || later != want {
		t.Errorf("it keeps %q, and after a restart %q; want %q", got, later, want)
	}
}

func TestOldestAnswersGoPastTheTotalSize(t *testing.T) {
	r := open(new(fake.Disk))
	for _, url := range []string{"a", "b", "c"} {
		r.put(url, r.Store.Now(), claimed{"[]", kept.MaxAnswerBytes})
	}
	r.wantKept(t, "c b")
}

func TestAnswerThatIsTooLargeTakesTheOlderOneAlong(t *testing.T) {
	r := open(new(fake.Disk))
	r.put("a", r.Store.Now(), fake.Chunk("[]"))
	r.put("a", r.Store.Now(), claimed{"[]", kept.MaxAnswerBytes + 1})
	r.wantKept(t, "")
}

func TestOldestAnswersGoPastTwoThousand(t *testing.T) {
	r := open(new(fake.Disk))
	r.Do(func() {
		for n := range 2001 {
			r.Put(owner, fmt.Sprint(n), notes, r.Store.Now(), false, &host.Answer{Status: 200, Body: fake.Chunk("[]")})
		}
	})
	if urls := strings.Fields(open(r.Disk).urls()); len(urls) != 2000 || urls[1999] != "1" {
		t.Errorf("it keeps %d answers", len(urls))
	}
}

func TestSlowAnswerDoesNotReplaceANewerOne(t *testing.T) {
	r := open(new(fake.Disk))
	began := r.Store.Now()
	r.put("b", r.Store.Now(), fake.Chunk("[]"))
	r.put("a", r.Store.Now(), fake.Chunk("[]"))
	r.put("a", began, fake.Chunk(`[{"id":1}]`))
	r.wantKept(t, "a b")
}

func TestReadThatBeganBeforeASignOutIsNotKept(t *testing.T) {
	r := open(new(fake.Disk))
	r.put("a", r.Store.Now(), fake.Chunk("[]"))
	began := r.Store.Now()
	r.Do(r.Erase)
	r.put("b", began, fake.Chunk("[]"))
	r.put("c", r.Store.Now(), fake.Chunk("[]"))
	r.wantKept(t, "c")
}

func TestOldChangesStayOnlyWhileAnAnswerLacksThem(t *testing.T) {
	r := open(new(fake.Disk))
	r.put("a", r.Store.Now(), fake.Chunk("[]"))
	r.Do(func() {
		for n := range 600 {
			r.Add(owner, r.Store.Now(), collection.Change{Kind: collection.Delete, List: notes.List, ID: fmt.Sprint(n)}, "")
		}
	})
	r.Pass(120_000)
	for _, c := range []struct {
		url  string
		want int
	}{{"b", 600}, {"a", 500}} {
		r.put(c.url, r.Store.Now(), fake.Chunk(`[{"id":1}]`))
		if got := len(open(r.Disk).Since(owner, 0, func(*collection.Change) bool { return true })); got != c.want {
			t.Errorf("%d changes stay after %s is read, want %d", got, c.url, c.want)
		}
	}
}
