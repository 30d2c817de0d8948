// Package host is the world around the engine, but for the disk: the clock, the network, the pages and the app's
// hooks. It holds only the types that cross that line. The browser and the test world each implement them.
package host

import (
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Host calls every done once, later, and inside the engine's Step.
type Host interface {
	// Now gives milliseconds since the epoch, which can jump, and since some fixed moment, which cannot.
	Now() (wall, steady int64)
	// WakeIn asks for a Step after that long, in place of any asked for before.
	WakeIn(ms int64)
	// Random is from 0 up to 1.
	Random() float64
	// Tick counts up with each call, and with each read that the worker catches.
	Tick() int64
	NewID() queue.ID

	Text(text string) queue.Chunk
	Bytes(bytes []byte) queue.Chunk
	Join(parts []queue.Bytes) queue.Bytes

	// RouteOf is the index of the route that covers a request, or -1. With no method, nothing is excluded.
	RouteOf(url, method string) int
	// Matches asks a collection's own hook whether a record, as JSON, belongs in the list at a URL.
	Matches(route, collection int, record, url string) bool
	// Send returns a function that ends the wait for an answer, as a Timeout.
	Send(request Request, done func(*Answer)) (abort func())

	// Announce posts events to every page.
	Announce(events []string)
	// AnyPage says whether a page is open.
	AnyPage(done func(bool))
	// SetBusy says whether the worker should be kept alive.
	SetBusy(busy bool)
	// SetUnsent says whether any write to a collection is stored. While none is, reads need not wait for the engine.
	SetUnsent(unsent bool)
	// RequestSync registers for Background Sync, where there is such a thing.
	RequestSync()
	// Ask calls one of the app's hooks. The argument and the result are JSON.
	Ask(hook Hook, argument string, timeoutMs int64, done func(result string, err error))
	// AskAbout calls one of a route's hooks with a write. The result is JSON, and null if the hook has failed.
	AskAbout(hook Hook, route int, hookInput string, body queue.Bytes, done func(result string))
	Log(line string)
	// Warn tells the developer something, whether or not debug is on.
	Warn(line string)
}

// A Hook is a question that only the app can answer.
type Hook string

const (
	RefreshToken   Hook = "refreshToken" // a page answers, or else the config's hook
	CurrentAccount Hook = "currentAccount"
	PullURL        Hook = "pullUrl"

	// These are a route's, for AskAbout.
	Changes    Hook = "changes"
	Repeatable Hook = "repeatable"
)

// A Request is one exchange with a server.
type Request struct {
	Method, URL string
	Headers     queue.Headers
	Options     string // fetch options, as JSON
	Body        queue.Bytes
	// TimeoutMs is allowed for each hook, for the answer to begin, and for reading it.
	TimeoutMs int64
	Patient   bool  // the answer may take any time to begin
	ReadBytes int64 // how much of the answer to read, if not MaxAnswerBytes

	Route     int
	HookInput string // from protocol.HookInput, if the route's hooks are to run
	ForCaller bool   // the answer may be handed to a Caller, so its body is left unread
	Unstored  bool   // it is a write that the outbox could not take on
	// BodyOf is the caller whose body this is, unchanged. WebKit can send a slice of a file only from the
	// caller's own request.
	BodyOf Caller
	Pull   bool // a 2xx goes to the app's pull.read
}

// A Failure is why an exchange has no usable answer.
type Failure string

const (
	NetworkFailure Failure = "network"
	Timeout        Failure = "timeout"
	BeforeSendHook Failure = "beforeSend" // nothing was sent
	AfterSendHook  Failure = "afterSend"  // classify or pull.read; the rest of the Answer is filled in
)

// An Answer is how an exchange ended.
type Answer struct {
	Failure Failure
	Error   string

	Status       int // 0 if the browser hides it
	Headers      queue.Headers
	Body         queue.Chunk // as far as it has been read
	Cut          bool        // the body broke off
	Multiplexed  bool        // its origin is known to speak HTTP/2 or later
	RedirectedTo string      // the final URL, or the request's own if the browser hides that
	Location     string      // the header, made absolute

	Classified Outcome // by the route's classify
	Page       string  // from pull.read, as JSON
	Changes    string  // from the route's changes, as JSON
	Response   any     // for Caller.Answer
	Shared     bool    // another caller is to get it after this one
	Request    Request // that it answers

	// Reader is set while the body is unread. It reads at least that many bytes, or to the end. Unless it is told to
	// keep the answer, no caller can be given that afterwards.
	Reader func(bytes int64, keep bool, done func(body queue.Chunk, cut bool))
	peeked int64
}

// MaxAnswerBytes is how much of an answer is read, to search it for an id or a version.
const MaxAnswerBytes = 8 << 20

// IsGone reports whether the server says that it has no such resource.
func (a *Answer) IsGone() bool { return a.Status == 404 || a.Status == 410 }

// HasRead reports whether Body holds that many bytes, or all that there are.
func (a *Answer) HasRead(bytes int64) bool { return a.Reader == nil || a.peeked >= bytes }

// Peek reads the start of the body, and leaves the answer fit for a caller.
func (a *Answer) Peek(bytes int64, done func()) {
	if a.HasRead(bytes) {
		done()
		return
	}
	a.Reader(bytes, true, func(body queue.Chunk, cut bool) {
		a.Body, a.Cut, a.peeked = body, cut, bytes
		done()
	})
}

// Consume reads the body of an answer, which may be nil, that no caller will get.
func (a *Answer) Consume(done func()) {
	if a == nil || a.Reader == nil {
		done()
		return
	}
	a.Reader(MaxAnswerBytes, false, func(body queue.Chunk, cut bool) {
		a.Body, a.Cut, a.Reader = body, cut, nil
		done()
	})
}

// A Caller waits to hear what became of its write. Exactly one of Answer, Queued and Refuse is called.
type Caller interface {
	// Present says whether an answer would still reach the app.
	Present(done func(bool))
	// Answer passes on the server's answer, or else a network error.
	Answer(answer *Answer)
	// Queued gets a protocol.HookInput if the route has a queuedResponse hook. Without one, the caller gets the
	// answer that has been made for it, or 202 if there is none.
	Queued(id queue.ID, reason, hookInput string, made *Made)
	// Refuse means that nothing was stored. Nothing was sent either, unless maybeApplied.
	Refuse(code, message string, maybeApplied bool)
	// Stored says that the write can no longer be refused, even if the engine dies.
	Stored(id queue.ID)
	// Heard says when the answer that Queued began has gone out. A hook may make that take a while.
	Heard(done func())
}

// A Made is the answer that a collection's API would give to a write.
type Made struct {
	Status  int // 0 if the write is not one record's, so that only a hook can answer it
	Headers queue.Headers
	Body    queue.Bytes
	Records []string // that the write changes, as JSON, for the route's queuedResponse
}

// An Incoming is a write as it was caught.
type Incoming struct {
	Method, URL string
	Headers     queue.Headers
	Options     string
	Route       int
	Lane        string // from the route; empty for the default
	Page        string
	// Read gives nil for no body. It calls done at once if the body is at hand.
	Read   func(done func(queue.Bytes, error))
	Caller Caller
}

// A Message is from a page.
type Message struct {
	Type   string
	Fields string // as JSON, without the body
	Body   queue.Bytes
	// BodyType is the Content-Type that fetch would give Body.
	BodyType string
	// URL, Route and Lane are an ENQUEUE's, as for an Incoming. A RETRY_REQUEST may have a URL. Route is -1 for none.
	URL   string
	Route int
	Lane  string
	Page  string // that sent an ENQUEUE
	Reply Reply
}

// A Reply answers a Message. A long list goes out in parts, so that it is never whole in Go's memory.
type Reply interface {
	// Items adds to the reply's list. A body, where there is one, goes into its item.
	Items(items []string, bodies []Body)
	// Send ends the reply. The items go under listName.
	Send(json, listName string)
}

// A Body is for the app to look at. Bytes is nil for none.
type Body struct {
	Bytes  queue.Bytes
	Type   string
	AsText bool
}

// An Outcome is what an attempt came to.
type Outcome string

const (
	Done     Outcome = "done"
	Wait     Outcome = "wait"  // back off for as long as it takes
	Retry    Outcome = "retry" // back off, and spend a retry
	Auth     Outcome = "auth"  // wait for another token
	Conflict Outcome = "conflict"
	Reject   Outcome = "reject"
)

var Outcomes = [...]Outcome{Done, Wait, Retry, Auth, Conflict, Reject}
