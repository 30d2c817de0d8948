package kept

import (
	"bytes"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxChangeBytes = 16 << 20
	// A change that no kept answer lacks is still of use: its record can be read by its id, and a read that is under
	// way may lack it. So the latest ones stay, and all that are recent.
	spareChanges = 500
	recentMs     = 60_000
)

type change struct {
	collection.Change
	owner, stamp int64
	wrapper      string // the pointer at which the server's answer had the record

	key     string
	size    int64
	addedAt int64 // steady
}

func (c *change) bind(f *jsontext.Form) {
	body, before := string(c.Body), string(c.Before)
	f.Int("owner", &c.owner)
	f.Int("stamp", &c.stamp)
	f.Int("kind", (*int64)(&c.Kind))
	f.Str("list", &c.List)
	f.Str("id", &c.ID)
	f.Str("where", &c.Where)
	f.Raw("body", &body)
	f.Raw("before", &before)
	f.Str("etag", &c.ETag)
	f.Int("seq", &c.Seq)
	f.Str("temporaryId", &c.TemporaryID)
	f.Bool("late", &c.Late)
	f.Str("wrapper", &c.wrapper)
	if f.Reading() && body != "" {
		c.Body = []byte(body)
	}
	if f.Reading() && before != "" {
		c.Before = []byte(before)
	}
}

// Add notes a change on the server, in the commit of whatever has shown it. The wrapper may be empty.
func (s *Store) Add(owner, stamp int64, made collection.Change, wrapper string) {
	if stamp-s.base < s.floor {
		return
	}
	made.Body, made.Before, made.Write = bytes.Clone(made.Body), bytes.Clone(made.Before), nil
	c := &change{Change: made, owner: owner, stamp: stamp, wrapper: wrapper, addedAt: s.needs.Loop.Steady()}
	s.version++
	text := jsontext.Encode(c.bind)
	c.key, c.size = changePrefix+queue.Key(stamp)+"/"+queue.Key(s.version), int64(len(text))
	i := len(s.changes)
	for i > 0 && s.changes[i-1].stamp > stamp {
		i--
	}
	s.changes, s.changeBytes = slices.Insert(s.changes, i, c), s.changeBytes+c.size
	s.needs.Journal.Add(queue.Put(queue.Kept, c.key, text))
	if len(s.changes)%spareChanges == 0 || s.changeBytes > maxChangeBytes {
		s.dropOldChanges()
	}
	if s.changeBytes > maxChangeBytes { // without them the answers would be out of date
		s.Erase()
	}
}

// Since lists an account's changes that an answer with this stamp may lack, and that pass a test.
func (s *Store) Since(owner, stamp int64, test func(*collection.Change) bool) (found []*collection.Change) {
	s.forgetCleared()
	for _, c := range s.cleared {
		if stamp > 0 && c.stamp > stamp && c.owner == owner && test(&c.Change) {
			found = append(found, &c.Change)
		}
	}
	first := len(s.changes)
	for first > 0 && s.changes[first-1].stamp > stamp {
		first--
	}
	for _, c := range s.changes[first:] {
		if c.owner == owner && test(&c.Change) {
			found = append(found, &c.Change)
		}
	}
	return found
}

// Wrapper is the pointer at which the server has been seen to put a record of the list in its answers.
func (s *Store) Wrapper(owner int64, at collection.Address) string {
	for _, c := range slices.Backward(s.changes) {
		if c.owner == owner && c.List == at.List && c.wrapper != "" {
			return c.wrapper
		}
	}
	for _, e := range s.Find(owner, func(e *Entry) bool { return e.Def == at.Def.Path && e.ID != "" }) {
		return e.Wrapper
	}
	return at.Def.Record
}

func (s *Store) dropOldChanges() {
	if len(s.changes) <= spareChanges && s.changeBytes <= maxChangeBytes/2 || s.saving.job != nil {
		return
	}
	type list struct {
		owner int64
		url   string
	}
	oldest := map[list]int64{}
	for _, e := range s.entries {
		if stamp, found := oldest[list{e.owner, e.List}]; !found || e.Stamp < stamp {
			oldest[list{e.owner, e.List}] = e.Stamp
		}
	}
	left := len(s.changes)
	s.changes = slices.DeleteFunc(s.changes, func(c *change) bool {
		stamp, hasAnswers := oldest[list{c.owner, c.List}]
		spare := left <= spareChanges && s.changeBytes <= maxChangeBytes/2
		if left--; spare || hasAnswers && stamp < c.stamp || s.needs.Loop.Steady()-c.addedAt < recentMs {
			return false
		}
		s.changeBytes, s.floor = s.changeBytes-c.size, max(s.floor, c.stamp-s.base)
		s.needs.Journal.Free(queue.DeleteOne(queue.Kept, c.key))
		return true
	})
}
