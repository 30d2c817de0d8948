package collection

import (
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// WithHeaders is the list for a later answer with the same body.
func (l *List) WithHeaders(headers queue.Headers) *List {
	same := *l
	same.headers = headers
	return &same
}
