package redispatch_test

import (
	"slices"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/redispatch"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func caught(seq int64) *queue.Write {
	return &queue.Write{Seq: seq, ID: queue.ID{byte(seq)}, Owner: 1, Method: "POST", URL: "https://api.test/notes", Page: "tab", Fingerprint: 7, BodyID: seq, BodySize: 4}
}

func TestOnlyTheSameRequestClaimsAnUnansweredWriteAndOnlyOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*queue.Write)
		body   string
		after  int64
		want   bool
	}{
		"the same":        {func(*queue.Write) {}, "text", 0, true},
		"another body":    {func(*queue.Write) {}, "next", 0, false},
		"too late":        {func(*queue.Write) {}, "text", 5000, false},
		"another page":    {func(w *queue.Write) { w.Page = "other" }, "text", 0, false},
		"another account": {func(w *queue.Write) { w.Owner = 2 }, "text", 0, false},
		"another header":  {func(w *queue.Write) { w.Headers = "x:1\n" }, "text", 0, false},
	} {
		disk := new(fake.Disk)
		start := func(unanswered ...*queue.Write) (*fake.Rig, *redispatch.Matcher) {
			r := fake.NewRig(disk, "{}")
			m := redispatch.New(r.Loop, r.Journal, body.NewStore(r.Journal, r), func() []queue.List { return []queue.List{unanswered} })
			r.Open()
			r.Do(func() { m.LoadRecords(1, func(error) { m.LoadBodies(func() {}) }) })
			return r, m
		}
		first := caught(1)
		r, _ := start(first)
		r.Do(func() {
			r.Journal.NextSeq()
			r.Journal.Save(first)
			r.Journal.Add(queue.Op{Table: queue.Bodies, Row: queue.Row{Key: queue.ChunkKey(1, 0), Bytes: fake.Chunk("text")}})
		})
		r, m := start()
		r.Pass(c.after)
		var claimed []bool
		for range 2 {
			w := caught(r.Journal.NextSeq())
			c.change(w)
			m.Claim(w, fake.Chunk(c.body), new(config.Route), func(got *queue.Write) { claimed = append(claimed, got != nil && got.ID == first.ID) })
		}
		if !slices.Equal(claimed, []bool{c.want, false}) {
			t.Errorf("%s: claimed %v", name, claimed)
		}
	}
}
