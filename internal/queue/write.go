// Package queue is the outbox as data: a write, its states, what may go next, temporary ids, and the
// Store that keeps them. It does no I/O and reads no clock.
package queue

// Nobody owns the writes that are made while signed out.
const Nobody int64 = 0

// IDSeparator is in no id.
const IDSeparator = "\n"

// State is where a write stands.
type State uint8

const (
	// Queued writes go out in their lane's turn.
	Queued State = iota
	// Blocked writes wait for an earlier write, and become Queued when it is out of the way. Blocked is
	// never stored: loading works it out again.
	Blocked
	// Running writes have an attempt under way. After a kill they are Queued again, and MaybeApplied.
	Running
	// Failed writes stay until the app retries or discards them, or a later write supersedes them.
	Failed
	// Conflict is like Failed, but later writes to the same resource stay behind it.
	Conflict
	// Storing writes keep their position while their body is read and committed. They are lost if the worker
	// is killed, which is safe because no caller has been told that they are stored.
	Storing
	// Merged writes have been merged into another, and leave with it.
	Merged
	// Done is the state of a delivered write's receipt.
	Done
	// Discarded is the state of the receipt of a write that left undelivered.
	Discarded
)

// ListedStates is how many states, from Queued on, the app can list.
const ListedStates = int(Conflict) + 1

var stateNames = [...]string{"queued", "blocked", "running", "failed", "conflict", "storing", "merged", "done", "discarded"}

func (s State) String() string { return stateNames[s] }

// ParseState is the reverse of String.
func ParseState(name string) (State, bool) {
	for s, other := range stateNames {
		if other == name {
			return State(s), true
		}
	}
	return 0, false
}

// Waiting reports whether a write will be sent with no help from the app.
func (s State) Waiting() bool { return s == Queued || s == Blocked }

// Stuck reports whether a write waits for the app to retry or discard it.
func (s State) Stuck() bool { return s == Failed || s == Conflict }

// A Write is one request that the outbox has taken on. Its body is not here: see Bytes.
type Write struct {
	Seq   int64 // its position in the queue; order never comes from a clock
	ID    ID
	Owner int64 // its author's account

	Method      string
	URL         string
	Headers     Headers
	Options     string // fetch options, as JSON
	Lane        string
	Priority    float64
	Created     int64  // milliseconds since the epoch
	Page        string // the client that made it, if a fetch did
	Fingerprint int64  // a hash of the request, for recognising a repeat of it

	BodyID   int64 // 0 for no body
	BodySize int64 // as stored, before Edits

	Token       int64  // the number under which its token is kept, or 0 for its account's
	RefusedWith int64  // the serial of the credential that the server last refused it with
	Aside       int64  // how many times it has stepped aside, each time into another lane
	ClientID    string // the ids that the app gave the records that it creates, joined by IDSeparator

	Key      string // the idempotency key as sent, unless that is the quoted ID
	Retries  int64  // how many of its retries it has used
	Failures int64  // attempts since the last progress; sets the backoff

	Kind string // the app's label for it
	Meta string // the app's data, as JSON

	Parents  []ID      // undelivered writes that it needs
	Mentions []Mention // UUIDs in it that may be temporary ids, in the order of the body

	details *Details

	State        State
	AppKey       bool // the app chose Key, and may repeat it
	OwnID        bool // the request contains its own ID, so that ID is permanent and is never rewritten
	Attempted    bool // once set, the bytes and the key stay as they are
	MaybeApplied bool // implies Attempted
	Reached      bool // an attempt has probably reached the server; implies MaybeApplied
	Bare         bool // it came with no token, before the app had ever set one
	JSON         bool // its body is JSON, whatever its type says
	SetsMembers  bool // it is a PATCH whose body is a JSON object with no operator

	// The rest is not stored.

	Awaited         bool  // its caller waits for the real answer; see Queue.SetQueued
	Dirty           bool  // rewritten since it was stored, so it must be stored before it is sent
	Locked          bool  // a lookup or a merge is under way, and its lane waits
	NeedsReceipt    bool  // a later write refers to it, so it leaves a receipt
	SavedBy         int64 // the commit that stored its last rewrite
	Route           int   // 1 + the index of its route, once that is known
	Role            Role
	HasClientIDs    bool // its collection has
	Described       bool // its route has a hook that says which records it changes
	Repeatable      bool // its route's hook has said that a second attempt does no harm
	WaitsForDeletes bool // it was refused when it went ahead of one
	IsNew           bool // it is known to have no row in Bases

	urgency float64 // Priority, or more if something more urgent waits for it
	blocker *Write  // the earlier write to its resource that it last waited for
}

// Details are the fields that few writes need. They are apart so that a queue of 100,000 stays small.
type Details struct {
	Reason        string // the last thing that went wrong
	Error         string // Reason in words
	Status        int64  // of the answer that made it fail
	WaitingSince  int64  // when its run of wait answers began
	InOutage      bool   // its last attempt met one
	Yields        bool   // it has waited so long that the next write may try out of turn
	RetryOnToken  bool   // it has failed, but perhaps only for want of a good token
	MaybeRepeated bool   // it may have been applied twice
	Requeued      int64  // when the app last retried it
	Edits         []Edit // by offset
	// OriginalSize is the size of the body from before a merge, while that body is still stored under Seq.
	OriginalSize int64
	Into         ID     // what a Merged write was merged into
	ServerID     string // in a receipt, as JSON
	Finished     int64  // in a receipt
	UploadURL    string
	Uploaded     int64    // the furthest that the upload has got
	UploadLost   int64    // how much of that the server no longer has
	Halvings     int64    // how many times its chunks have been halved
	Restarts     int64    // how many times it has expired; progress does not give these retries back
	Version      string   // the newest version that this account's own writes gave the resource; in a receipt, the record's ETag
	Outdated     []string // the versions that those writes replaced
	Records      []string // the URLs of the records that it changes, if it is a batch
}

// Confirmed is how many bytes of its upload the server has, as far as is known.
func (w *Write) Confirmed() int64 {
	if d := w.Details(); d.UploadURL != "" {
		return d.Uploaded - d.UploadLost
	}
	return 0
}

var noDetails Details

// Details returns the details for reading only, since all writes that have none share one empty value.
func (w *Write) Details() *Details {
	if w.details == nil {
		return &noDetails
	}
	return w.details
}

// EditDetails gives details that may be changed.
func (w *Write) EditDetails() *Details {
	if w.details == nil {
		w.details = new(Details)
	}
	return w.details
}

// SetProblem records the last thing that went wrong, as a code and in words.
func (w *Write) SetProblem(reason, words string) {
	d := w.EditDetails()
	d.Reason, d.Error = reason, words
}

// IdempotencyKey is the value of the key's header.
func (w *Write) IdempotencyKey() string {
	if w.Key != "" {
		return w.Key
	}
	return `"` + w.ID.String() + `"`
}

// Size is the length of the body as it is sent.
func (w *Write) Size() int64 {
	size := w.BodySize
	for _, edit := range w.Details().Edits {
		size += int64(len(edit.Text)) - edit.Len
	}
	return size
}

// Receipt is what is remembered of a write after it has left.
func (w *Write) Receipt(state State, serverID string, now int64) *Write {
	return &Write{
		Seq: w.Seq, ID: w.ID, Owner: w.Owner, Method: w.Method, URL: w.URL, Lane: w.Lane, Created: w.Created,
		BodySize: w.Size(), Retries: w.Retries, Kind: w.Kind, Meta: w.Meta, ClientID: w.ClientID, OwnID: w.OwnID, State: state,
		details: &Details{ServerID: serverID, Finished: now},
	}
}

// OriginalBody is the body to compare with a request that may be this write again.
func (w *Write) OriginalBody() (id, size int64) {
	if size := w.Details().OriginalSize; size > 0 {
		return w.Seq, size
	}
	return w.BodyID, w.BodySize
}
