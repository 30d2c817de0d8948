package journal

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Notes are the rows of queue.Notes as a new worker finds them. Each package reads its own.
type Notes struct {
	rows   []queue.Row
	damage string
}

func (n *Notes) Get(name string) (text string, found bool) {
	for _, row := range n.rows {
		if row.Key == name {
			return row.Text, true
		}
	}
	return "", false
}

// Decode reads a note that is a JSON object, if it is there.
func (n *Notes) Decode(name string, bind func(*jsontext.Form)) (found bool, err error) {
	if text, found := n.Get(name); found {
		return true, n.Check(name, jsontext.Decode(text, bind))
	}
	return false, nil
}

// Each reads every note whose name starts with a prefix, such as "feed/". It passes the rest of the name.
func (n *Notes) Each(prefix string, read func(rest, text string) error) {
	for _, row := range n.rows {
		if rest, ok := strings.CutPrefix(row.Key, prefix); ok {
			_ = n.Check(strings.TrimSuffix(prefix, "/"), read(rest, row.Text))
		}
	}
}

// Check remembers an error in reading a note, and returns it.
func (n *Notes) Check(name string, err error) error {
	if err != nil {
		n.damage = "The outbox's stored " + name + " could not be read, and starts afresh: " + err.Error()
	}
	return err
}

// Damage says in words which note could not be read. It is empty if all could.
func (n *Notes) Damage() string { return n.damage }
