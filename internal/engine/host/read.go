package host

import (
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Read is a GET of a collection, as it was caught.
type Read struct {
	URL           string
	Route         int
	Authorization string
	Page          string
	Tick          int64 // as it began
	AgeMs         int64
	// Answered says that the page has had the server's answer already, so that is only to be kept.
	Answered bool
	Caller   ReadCaller
}

// A ReadCaller waits for the answer to a Read. Exactly one of PassOn and Respond is called.
type ReadCaller interface {
	// Fetch makes the app's request, to its own URL or another. Only a JSON answer with status 200 has its Body.
	Fetch(url string, done func(*Answer))
	// PassOn gives the server's answer as it came, or a network error.
	PassOn()
	Respond(status int, headers queue.Headers, body queue.Bytes)
}
