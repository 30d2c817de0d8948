//go:build js && wasm

package bridge

import (
	"strconv"
	"strings"
	"syscall/js"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Incoming reads a CaughtWrite.
func Incoming(call js.Value, description string, body js.Value) host.Incoming {
	parts := strings.SplitN(description, "\x00", 7)
	for i := range parts {
		parts[i] = strings.Clone(parts[i]) // or the write would keep all of the description, and the token in it
	}
	route, _ := strconv.Atoi(parts[0])
	in := host.Incoming{
		Route: route, Method: parts[1], URL: parts[2], Headers: queue.Headers(parts[3]), Options: parts[4],
		Page: parts[5], Lane: parts[6], Caller: caller{call},
	}
	in.Read = func(done func(queue.Bytes, error)) {
		read := func(body js.Value, err error) { done(jsbytes.Of(body), err) }
		if body.IsUndefined() {
			jsloop.Await(call.Get("body"), read)
		} else {
			read(body, nil)
		}
	}
	return in
}

// Message reads a PageMessage.
func Message(call js.Value, description string) host.Message {
	m := host.Message{Reply: reply{call}, Body: jsbytes.Of(call.Get("body"))}
	// The glue wrote it, and has the types right. Text that is not well formed reads as empty.
	_ = jsontext.Decode(description, func(f *jsontext.Form) {
		route, _ := f.Value("route").Float()
		m.Route = int(route)
		f.Str("type", &m.Type)
		f.Raw("fields", &m.Fields)
		f.Str("bodyType", &m.BodyType)
		f.Str("url", &m.URL)
		f.Str("lane", &m.Lane)
		f.Str("page", &m.Page)
	})
	return m
}

type caller struct{ call js.Value }

func (c caller) Present(done func(bool)) { awaitBool(c.call.Call("present"), done) }

func (c caller) Answer(answer *host.Answer) {
	c.call.Call("answer", answer.Response, answer.Shared)
}

func (c caller) Queued(id queue.ID, reason, hookInput string, made *host.Made) {
	if made == nil {
		c.call.Call("queued", id.String(), reason, hookInput)
		return
	}
	records := ""
	if hookInput != "" {
		records = jsontext.List(made.Records)
	}
	c.call.Call("queued", id.String(), reason, hookInput, []any{made.Status, made.Headers.JSON(), jsbytes.Value(made.Body)}, records)
}

func (c caller) Heard(done func()) {
	jsloop.Await(c.call.Get("response"), func(js.Value, error) { done() })
}

func (c caller) Refuse(code, message string, maybeApplied bool) {
	c.call.Call("refuse", code, message, maybeApplied)
}

func (c caller) Stored(id queue.ID) { c.call.Call("stored", id.String()) }

type reply struct{ call js.Value }

func (r reply) Items(items []string, bodies []host.Body) {
	values := make([]any, len(bodies))
	for i, body := range bodies {
		values[i] = []any{jsbytes.Value(body.Bytes), body.Type, body.AsText}
	}
	r.call.Call("items", jsontext.List(items), values)
}

func (r reply) Send(json, listName string) { r.call.Call("send", json, listName) }
