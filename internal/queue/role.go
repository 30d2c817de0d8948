package queue

import "strings"

// A Role is what a write does to a collection. It follows from the config, so it is not stored.
type Role uint8

const (
	Plain Role = iota // it is to no collection
	Creates
	Edits
	Deletes
)

// ChangesRecords reports whether the write may change what a read of a collection gives.
func (w *Write) ChangesRecords() bool { return w.Role != Plain || w.Described }

// CreatesByClientID reports whether the write makes one record, under an id that the server will keep.
func (w *Write) CreatesByClientID() bool {
	return w.Role == Creates && w.HasClientIDs && w.ClientID != "" && !strings.Contains(w.ClientID, IDSeparator)
}

// IsMergePatch reports whether the write only sets members of a record, so that twice is the same as once.
func (w *Write) IsMergePatch() bool { return w.Role == Edits && w.Method == "PATCH" && w.SetsMembers }

// resource is what a write is to. A record is the same whatever the query.
func (w *Write) resource() string {
	if w.Role != Plain {
		return Path(w.URL)
	}
	return resource(w.URL)
}

// ToRecord lists the edits and deletes of a record. The list is good until the queue changes.
func (a *Account) ToRecord(url string) List { return a.byRecord[Unescape(url)] }

// CreatesOf lists the POSTs that hold an id which the app chose.
func (a *Account) CreatesOf(id string) List { return a.byClientID[id] }

func (q *Queue) indexRole(a *Account, w *Write, member bool) {
	if !w.ChangesRecords() || w.State == Merged {
		return
	}
	if q.RecordVersion++; member {
		q.RecordWrites++
	} else {
		q.RecordWrites--
	}
	if w.Role > Creates {
		a.byRecord.set(Unescape(w.resource()), w, member)
	}
}

func (q *Queue) touch(w *Write) {
	if w.ChangesRecords() {
		q.RecordVersion++
	}
}

const enqueuedSuffix = "/enqueued"

// SetEnqueuedBy names the page whose message made a record's write, so that it is not based on another page's write.
func (w *Write) SetEnqueuedBy(page string) { w.Page = page + enqueuedSuffix }

// WasCaught reports whether w is a request that a page made, rather than a message.
func (w *Write) WasCaught() bool { return w.Page != "" && !strings.HasSuffix(w.Page, enqueuedSuffix) }
