// Package protocol is what pages and the worker say to each other: typed messages, replies and events, and all
// their JSON. It has no state. web/protocol has the same types for TypeScript, and typescript_test.go checks
// that the two agree. After a change, run `go test ./internal/engine/protocol -update`.
package protocol

import (
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Why a caller gets 202.
const (
	Offline     = "offline"
	NoToken     = "no-token"
	AuthFailed  = "auth-failed"
	ServerError = "server-error"
	Waiting     = "waiting"
)

// Why a write failed, besides AuthFailed and ServerError.
const (
	NetworkError     = "network-error"
	MaxRetries       = "max-retries"
	Rejected         = "rejected"
	Conflict         = "conflict"
	DependencyFailed = "dependency-failed"
	Expired          = "expired"
	Discarded        = "discarded"
	Unreadable       = "unreadable"
	Unconfirmed      = "unconfirmed"
)

// What the status says that writes are waiting for.
const (
	ForNetwork = "network"
	ForToken   = "token"
	ForServer  = "server"
	ForResume  = "resume"
)

// A Refusal is why a write or a message is turned down, with nothing changed.
type Refusal struct{ Code, Message string }

var (
	QueueFull = &Refusal{"queue-full", "The outbox is full: it holds 100,000 writes."}
	KeyReused = &Refusal{"key-reused", "A waiting write has this idempotency key and another body. Give each write its own key."}
)

func BadMessage(message string) *Refusal    { return &Refusal{"bad-message", message} }
func BadHeader(message string) *Refusal     { return &Refusal{"bad-header", message} }
func BadDependency(message string) *Refusal { return &Refusal{"bad-dependency", message} }
func TooLarge(message string) *Refusal      { return &Refusal{"too-large", message} }

func NoRoute(url string) *Refusal {
	return &Refusal{"no-route", url + " is on none of the outbox's routes, or is excluded."}
}

// WrongState completes a sentence about the write.
func WrongState(w *queue.Write, predicate string) *Refusal {
	return &Refusal{"wrong-state", "The write " + w.ID.String() + " " + predicate + "."}
}

// NotFound says the same of another account's write as of one that never was.
func NotFound(id queue.ID) *Refusal {
	return &Refusal{"not-found", "The outbox holds no write " + id.String() + " for this account."}
}

func StorageFailed(err error) *Refusal {
	return &Refusal{"storage-failed", "The outbox's storage failed: " + err.Error()}
}

func UnreadableBody(err error) *Refusal {
	return &Refusal{"storage-failed", "Its body could not be read: " + err.Error()}
}
