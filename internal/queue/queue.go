package queue

import (
	"slices"
	"strings"
)

// A Queue indexes the stored writes in memory.
type Queue struct {
	SmallBytes int64 // of the listed bodies of up to SmallBody
	// RecordWrites counts the writes to collections, and RecordVersion grows whenever one of them changes.
	RecordWrites, RecordVersion int64

	byID        map[ID]*Write
	accounts    map[int64]*Account
	accountList []*Account
	last        *Account        // nearly every call is for the same one
	children    map[ID]List     // by parent
	waiters     map[*Write]List // by the earlier write to their resource
	merged      map[*Write]List // by the write that they were merged into

	lastTexts [6]string // see Intern
}

// An Account is the writes of one author. Writes of different accounts never wait for each other.
type Account struct {
	All     List // every listed write
	ByState [ListedStates]List
	Bytes   int64 // of the bodies in All

	owner      int64
	lanes      map[laneKey]*Lane
	laneList   []*Lane
	blockers   lists // by resource: the writes that later ones must wait for
	failed     lists // by resource
	byKey      lists // by the idempotency key that the app chose
	byClientID lists // the POSTs that hold an id which the app chose
	byRecord   lists // the edits and deletes of collections
	batches    lists // by the records that they change
	storing    List  // writes that are still being stored, which the app cannot list yet
	unlinked   List  // blockers whose URL may still be rewritten with a server's id
}

func New() *Queue {
	return &Queue{
		byID:     map[ID]*Write{},
		accounts: map[int64]*Account{},
		children: map[ID]List{},
		waiters:  map[*Write]List{},
		merged:   map[*Write]List{},
	}
}

// Len counts every write of every account.
func (q *Queue) Len() int { return len(q.byID) }

// Get is the write with that ID, or nil.
func (q *Queue) Get(id ID) *Write { return q.byID[id] }

// Contains reports whether the write is still in the queue.
func (q *Queue) Contains(w *Write) bool { return q.byID[w.ID] == w }

func (q *Queue) Account(owner int64) *Account {
	if q.last != nil && q.last.owner == owner {
		return q.last
	}
	a := q.accounts[owner]
	if a == nil {
		a = &Account{owner: owner, lanes: map[laneKey]*Lane{}, blockers: lists{}, failed: lists{}, byKey: lists{}, byClientID: lists{}, byRecord: lists{}, batches: lists{}}
		q.accounts[owner], q.accountList = a, append(q.accountList, a)
	}
	q.last = a
	return a
}

// Add puts a write in the queue and its indexes.
func (q *Queue) Add(w *Write) {
	q.byID[w.ID] = w
	w.urgency = w.Priority
	q.index(w, true)
}

// Remove takes a write out, with those merged into it, and unblocks those that waited for it.
// The caller must resolve its Children.
func (q *Queue) Remove(w *Write) {
	for _, member := range q.Group(w) {
		q.index(member, false)
		delete(q.byID, member.ID)
		for _, parent := range member.Parents {
			q.unlink(member, parent)
		}
	}
	delete(q.merged, w)
	q.release(w)
}

// Change lets change set any field of a write, and keeps the indexes up to date.
func (q *Queue) Change(w *Write, change func()) {
	q.index(w, false)
	change()
	q.index(w, true)
	q.release(w)
}

// SetLocked sets Locked, on a write that need not be in the queue any more.
func (q *Queue) SetLocked(w *Write, locked bool) {
	if q.Contains(w) {
		q.Change(w, func() { w.Locked = locked })
	}
}

// Intern lets a run of writes with the same headers, lane or page share one copy of the text.
func (q *Queue) Intern(w *Write) {
	for i, text := range [...]*string{&w.Method, (*string)(&w.Headers), &w.Options, &w.Lane, &w.Page, &w.Kind} {
		if *text == q.lastTexts[i] {
			*text = q.lastTexts[i]
		}
		q.lastTexts[i] = *text
	}
}

// Move changes a write's state.
func (q *Queue) Move(w *Write, state State) {
	switch {
	case w.State == state:
	case w.State <= Running && state <= Running:
		// The common moves, which touch no resource.
		a := q.Account(w.Owner)
		a.indexState(w, false)
		w.State = state
		a.indexState(w, true)
		q.touch(w)
	default:
		q.Change(w, func() { w.State = state })
	}
}

// Requeue makes a write Queued at its old place, or Blocked if it must wait for another.
func (q *Queue) Requeue(w *Write) {
	if w.Locked && w.State == Queued {
		return // its parents may prove to have been delivered, so its lane waits
	}
	blocker := q.Account(w.Owner).blocker(w)
	if blocker == nil && len(w.Parents) == 0 {
		q.Move(w, Queued)
		return
	}
	q.Move(w, Blocked)
	if blocker != nil && blocker != w.blocker {
		w.blocker = blocker
		q.waiters[blocker] = q.waiters[blocker].With(w)
	}
	q.inheritPriority(w)
}

// Blocker is the earlier write to its resource that a Blocked write waits for, if any.
func (w *Write) Blocker() *Write { return w.blocker }

// release requeues the writes that w blocked, unless another write still blocks them.
func (q *Queue) release(w *Write) {
	waiters := q.waiters[w]
	delete(q.waiters, w)
	for _, waiter := range waiters {
		if waiter.blocker != w {
			continue
		}
		waiter.blocker = nil
		if waiter.State == Blocked && q.Contains(waiter) {
			q.Requeue(waiter)
		}
	}
}

func (q *Queue) index(w *Write, member bool) {
	a := q.Account(w.Owner)
	a.indexState(w, member)
	q.indexRole(a, w, member)
	if int(w.State) < ListedStates {
		a.All = a.All.set(w, member)
		size := w.BodySize
		if !member {
			size = -size
		}
		if a.Bytes += size; w.BodySize <= SmallBody {
			q.SmallBytes += size
		}
	}
	if w.State == Storing {
		a.storing = a.storing.set(w, member)
	}
	if w.AppKey {
		a.byKey.set(keyName(w), w, member)
	}
	for id := range strings.SplitSeq(w.ClientID, IDSeparator) {
		if id != "" {
			a.byClientID.set(id, w, member)
		}
	}
	for _, url := range w.Details().Records {
		a.batches.set(url, w, member)
	}
	switch {
	case w.State == Failed && w.Role <= Creates: // a record's failed write holds its later ones
		a.failed.set(w.resource(), w, member)
	case w.State != Merged && w.Method != "POST":
		a.blockers.set(w.resource(), w, member)
	}
	if !member {
		a.unlinked = a.unlinked.Without(w)
	} else if w.Method != "POST" && (w.State == Storing || w.Locked) && w.mentionsInURL() {
		a.unlinked = a.unlinked.With(w)
	}
}

func (a *Account) indexState(w *Write, member bool) {
	if int(w.State) < ListedStates {
		a.ByState[w.State] = a.ByState[w.State].set(w, member)
	}
	a.indexLane(w, member)
}

// resource makes /notes/1/ and /notes/1 the same.
func resource(url string) string { return strings.TrimSuffix(url, "/") }

// blocker is the nearest earlier PUT, PATCH or DELETE whose URL is w's own or a parent path. A batch counts as a
// write to each of its records.
func (a *Account) blocker(w *Write) (nearest *Write) {
	if len(a.blockers)+len(a.batches) == 0 {
		return nil
	}
	consider := func(name string) {
		for _, earlier := range [...]List{a.blockers[name].Before(w.Seq), a.batches[name].Before(w.Seq)} {
			if n := len(earlier); n > 0 && (nearest == nil || earlier[n-1].Seq > nearest.Seq) {
				nearest = earlier[n-1]
			}
		}
	}
	for _, url := range w.Details().Records {
		consider(url)
	}
	consider(w.resource())
	root := len(Origin(w.URL))
	for path := Path(w.URL); len(path) >= root; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
		consider(path)
	}
	return nearest
}

// Superseded lists the earlier Failed writes that a delivered write has made pointless.
func (q *Queue) Superseded(w *Write) List {
	if w.Method != "PUT" && !w.deletesResource() {
		return nil
	}
	return q.Account(w.Owner).failed[w.resource()].Before(w.Seq).Copy()
}

// deletesResource is false of a DELETE with a body, which names the parts that are to go.
func (w *Write) deletesResource() bool { return w.Method == "DELETE" && w.BodySize == 0 }

// NextToResource is the first PUT, PATCH or DELETE after w to the same URL, or nil.
func (q *Queue) NextToResource(w *Write) *Write {
	return q.Account(w.Owner).blockers[w.resource()].After(w.Seq).First()
}

func keyName(w *Write) string { return w.Method + w.URL + " " + w.Key }

// SameKey is a write that the app gave the same key, method and URL as w, or nil. It is a stored one if there
// is any, and otherwise an earlier one that is being stored.
func (q *Queue) SameKey(w *Write) (found *Write) {
	for _, other := range q.Account(w.Owner).byKey[keyName(w)] {
		if other.State != Storing {
			return other
		} else if found == nil && other.Seq < w.Seq {
			found = other
		}
	}
	return found
}

// AnyTo reports whether a listed write to this URL passes the test.
func (a *Account) AnyTo(url string, test func(*Write) bool) bool {
	return slices.ContainsFunc(a.All, func(w *Write) bool { return resource(w.URL) == resource(url) && test(w) })
}
