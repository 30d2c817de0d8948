package body_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func open(disk *fake.Disk) (*fake.Rig, *body.Store) {
	r := fake.NewRig(disk, "{}")
	s, stored := body.NewStore(r.Journal, r), r.Open()
	r.Do(func() { s.ClearStaged(&stored.Notes) })
	return r, s
}

func load(r *fake.Rig, s *body.Store, w *queue.Write) (text string, err error) {
	r.Do(func() { s.Load(w, func(bytes queue.Bytes, e error) { text, err = fake.Text(bytes), e }) })
	return text, err
}

func TestStagedChunksOutlastACrashOnlyIfTheirWriteWasStored(t *testing.T) {
	text := strings.Repeat("x", queue.ChunkSize) + "end"
	for _, finished := range []bool{true, false} {
		r, s := open(new(fake.Disk))
		draft, w := s.NewDraft(1, fake.Chunk(text), "image/png"), &queue.Write{Seq: 1}
		r.Do(func() { draft.StageAllButLast(func(*protocol.Refusal) {}) })
		if staged := len(r.Disk.Rows(queue.Bodies)); staged != 1 {
			t.Fatalf("%d chunks are staged, want 1", staged)
		}
		if draft.AttachTo(w); finished {
			r.Do(func() { r.Journal.Insert(draft.FinalOps, func(error) {}) })
		}
		r, s = open(r.Disk)
		got, err := load(r, s, w)
		if chunks := len(r.Disk.Rows(queue.Bodies)); finished && got != text || !finished && chunks != 0 {
			t.Errorf("finished %t: %d chunks give %d bytes (%v)", finished, chunks, len(got), err)
		}
	}
}

func TestADraftThatDoesNotFitLeavesNothing(t *testing.T) {
	r, s := open(new(fake.Disk))
	r.Refuse = func(ops []queue.Op) error {
		if slices.ContainsFunc(ops, func(op queue.Op) bool { return op.Key == queue.ChunkKey(1, 1) }) {
			return queue.ErrFull
		}
		return nil
	}
	var refusal *protocol.Refusal
	draft := s.NewDraft(1, fake.Chunk(strings.Repeat("x", queue.ChunkSize+1)), "image/png")
	r.Do(func() { draft.StageAll(func(problem *protocol.Refusal) { refusal = problem }) })
	if chunks := len(r.Disk.Rows(queue.Bodies)); refusal == nil || chunks != 0 {
		t.Errorf("refusal %v, with %d chunks left", refusal, chunks)
	}
}

func TestLoadChecksTheLengthAndAppliesEdits(t *testing.T) {
	for name, c := range map[string]struct {
		id, size int64
		edits    []queue.Edit
		want     string // empty for an error
	}{
		"whole":     {1, 6, nil, "abcdef"},
		"edited":    {1, 6, []queue.Edit{{At: 4, Len: 2}, {At: 1, Len: 1, Text: "XY"}}, "aXYcd"},
		"too short": {1, 7, nil, ""},
		"too long":  {1, 5, nil, ""},
		"missing":   {2, 6, nil, ""},
	} {
		r, s := open(new(fake.Disk))
		r.Do(func() { s.NewDraft(1, fake.Chunk("abcdef"), "").StageAll(func(*protocol.Refusal) {}) })
		w := &queue.Write{BodyID: c.id, BodySize: c.size}
		for _, edit := range c.edits {
			w.AddEdit(edit)
		}
		if got, err := load(r, s, w); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
