//go:build js && wasm

package bridge

import (
	"strings"
	"syscall/js"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Read reads a CaughtRead.
func Read(call js.Value, description string) host.Read {
	parts := strings.SplitN(description, "\x00", 7)
	return host.Read{
		Route: int(queue.Number(parts[0])), Tick: queue.Number(parts[1]), AgeMs: queue.Number(parts[2]), Answered: parts[3] == "1",
		Page: strings.Clone(parts[4]), URL: strings.Clone(parts[5]), Authorization: parts[6], Caller: readCaller{call},
	}
}

type readCaller struct{ call js.Value }

func (c readCaller) Fetch(url string, done func(*host.Answer)) {
	jsloop.Await(c.call.Call("fetch", url), func(fetched js.Value, err error) {
		if err != nil {
			done(&host.Answer{Failure: host.NetworkFailure})
		} else {
			done(readAnswer(fetched.Index(0).String(), fetched.Index(1)))
		}
	})
}

func (c readCaller) PassOn() { c.call.Call("passOn") }

func (c readCaller) Respond(status int, headers queue.Headers, body queue.Bytes) {
	c.call.Call("respond", status, headers.JSON(), jsbytes.Value(body))
}
