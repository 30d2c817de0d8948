package kept

import (
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// saveEveryMs lets an app that reads one URL again and again have only the last answer stored.
const saveEveryMs = 100

type entryKey struct {
	owner int64
	url   string
}

func (k entryKey) name() string { return queue.Digits(k.owner) + "/" + k.url }

// An Entry is a kept answer. It never changes: a newer answer takes its place.
type Entry struct {
	entryKey
	List, ID   string // its address
	Def        string // the path of its collection
	Stamp, At  int64
	Headers    queue.Headers
	Authorized bool // it was read with a token, so a request with none is not given it

	Page      collection.Page // of a list
	PageSince int64           // see collection.Question.LastPageSince
	Wrapper   string          // the pointer to a record

	size       int64
	saved      bool
	bodyStored bool               // with an earlier answer that had the same
	body       queue.Bytes        // until it is saved
	examine    *config.Collection // until its shape has been checked
	replaces   *Entry             // until then too
	parsed     *Parsed
}

func (e *Entry) URL() string { return e.url }

func (e *Entry) bind(f *jsontext.Form) {
	f.Int("owner", &e.owner)
	f.Str("url", &e.url)
	f.Str("list", &e.List)
	f.Str("id", &e.ID)
	f.Str("def", &e.Def)
	f.Int("stamp", &e.Stamp)
	f.Int("at", &e.At)
	f.Str("headers", (*string)(&e.Headers))
	f.Bool("authorized", &e.Authorized)
	f.Str("series", &e.Page.Series)
	f.Int("position", &e.Page.Position)
	f.Bool("last", &e.Page.Last)
	f.Int("pageSince", &e.PageSince)
	f.Str("wrapper", &e.Wrapper)
	f.Int("size", &e.size)
}

// saving is the state of storing answers, a few at a time.
type saving struct {
	waiting []*Entry
	job     *loop.Job // nil unless some are being stored, or are about to be
	nextAt  int64     // steady
}

// Put keeps an answer, unless it is too large or a newer one is kept. The entry can be opened in either case.
func (s *Store) Put(owner int64, url string, at collection.Address, stamp int64, authorized bool, answer *host.Answer) *Entry {
	e := &Entry{
		entryKey: entryKey{owner, url}, List: at.List, ID: at.ID, Def: at.Def.Path, Stamp: stamp, At: s.needs.Loop.Now(),
		Headers: answer.Headers, Authorized: authorized, size: answer.Body.Size(), body: answer.Body, examine: at.Def,
	}
	old := s.entries[e.entryKey]
	if stamp-s.base < s.floor || old != nil && old.Stamp > stamp {
		return e
	}
	if e.replaces = old; old != nil && old.examine != nil {
		e.replaces = old.replaces
	}
	if e.size > MaxAnswerBytes {
		s.remove(old)
		return e
	}
	s.forget(old)
	s.entries[e.entryKey], s.bytes = e, s.bytes+e.size
	s.saving.waiting = append(slices.DeleteFunc(s.saving.waiting, func(other *Entry) bool { return other == old }), e)
	s.version++
	s.saveSoon()
	return e
}

func (s *Store) holds(e *Entry) bool { return e != nil && s.entries[e.entryKey] == e }

func (s *Store) forget(e *Entry) {
	if s.holds(e) {
		delete(s.entries, e.entryKey)
		s.bytes -= e.size
	}
}

// remove takes an entry, which may be nil, off the disk too.
func (s *Store) remove(e *Entry) {
	if s.holds(e) {
		s.forget(e)
		s.version++
		s.needs.Journal.Free(queue.DeleteOne(queue.Kept, entryPrefix+e.name()), queue.DeleteOne(queue.Kept, bodyPrefix+e.name()))
	}
}

func (s *Store) saveSoon() {
	v := &s.saving
	if v.job != nil || len(v.waiting) == 0 {
		return
	}
	v.job = s.needs.Loop.Begin()
	s.needs.Loop.After(v.nextAt-s.needs.Loop.Steady(), func() {
		s.examineWaiting()
		s.trim()
		batch := v.waiting
		v.waiting = nil
		s.needs.Journal.InsertIfRoom(func() []queue.Op { return s.rows(batch) }, func(err error) {
			for _, e := range batch {
				if err != nil {
					s.remove(e) // an older answer on the disk may lack changes that are dropped meanwhile
				} else {
					e.saved, e.body = true, nil
				}
			}
			v.job.End()
			v.job, v.nextAt = nil, s.needs.Loop.Steady()+saveEveryMs
			s.dropOldChanges()
			s.saveSoon()
		})
	})
}

func (s *Store) rows(batch []*Entry) (ops []queue.Op) {
	for _, e := range batch {
		if !s.holds(e) {
			continue
		}
		if ops = append(ops, queue.Put(queue.Kept, entryPrefix+e.name(), jsontext.Encode(e.bind))); !e.bodyStored {
			ops = append(ops, queue.Op{Table: queue.Kept, Row: queue.Row{Key: bodyPrefix + e.name(), Bytes: e.body}})
		}
	}
	return ops
}

// examineWaiting checks the shape of the new answers. That is put off, so that a read with nothing unsent costs little.
func (s *Store) examineWaiting() {
	for _, e := range s.saving.waiting {
		if e.examine != nil && s.holds(e) {
			s.Open(e, e.examine, func(*Parsed) {})
		}
	}
}

// trim removes the oldest answers while there are too many.
func (s *Store) trim() {
	for s.bytes > maxTotalBytes || len(s.entries) > maxAnswers {
		var oldest *Entry
		for _, e := range s.entries {
			if oldest == nil || e.Stamp < oldest.Stamp {
				oldest = e
			}
		}
		s.remove(oldest)
	}
}

// Find lists an account's answers that pass a test, newest first.
func (s *Store) Find(owner int64, test func(*Entry) bool) (found []*Entry) {
	s.examineWaiting()
	for _, e := range s.entries {
		if e.owner == owner && test(e) {
			i := slices.IndexFunc(found, func(other *Entry) bool { return other.Stamp < e.Stamp })
			if found = append(found, e); i >= 0 {
				copy(found[i+1:], found[i:])
				found[i] = e
			}
		}
	}
	return found
}
