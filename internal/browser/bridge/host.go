//go:build js && wasm

// Package bridge joins the engine to the worker's glue. Its names are those of web/worker/bridge.ts.
package bridge

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"syscall/js"
	"time"

	"github.com/google/uuid"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsbytes"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Host is the host.Host in a Service Worker.
type Host struct {
	glue    js.Value
	tickets int
	sent    map[int]func(*host.Answer) // by ticket
}

// started is not a field of Host, because the linker would then keep all of time.Time's formatting.
var started = time.Now()

func NewHost(glue js.Value) *Host {
	uuid.EnableRandPool() // one call to JavaScript gets the random bytes for sixteen ids
	return &Host{glue: glue, sent: map[int]func(*host.Answer){}}
}

func (h *Host) Now() (wall, steady int64) {
	now := time.Now()
	return now.UnixMilli(), now.Sub(started).Milliseconds()
}

func (h *Host) WakeIn(ms int64)                      { h.glue.Call("wakeIn", ms) }
func (h *Host) Random() float64                      { return rand.Float64() }
func (h *Host) Tick() int64                          { return int64(h.glue.Call("tick").Float()) }
func (h *Host) Bytes(bytes []byte) queue.Chunk       { return jsbytes.Copy(bytes) }
func (h *Host) SetUnsent(unsent bool)                { h.glue.Call("setUnsent", unsent) }
func (h *Host) NewID() queue.ID                      { return uuid.New() }
func (h *Host) Text(text string) queue.Chunk         { return jsbytes.OfText(text) }
func (h *Host) Join(parts []queue.Bytes) queue.Bytes { return jsbytes.Join(parts) }
func (h *Host) RouteOf(url, method string) int       { return h.glue.Call("routeOf", url, method).Int() }
func (h *Host) Announce(events []string)             { h.glue.Call("announce", jsontext.List(events)) }
func (h *Host) SetBusy(busy bool)                    { h.glue.Call("setBusy", busy) }
func (h *Host) RequestSync()                         { h.glue.Call("requestSync") }
func (h *Host) Warn(line string)                     { h.glue.Call("warn", line) }
func (h *Host) Log(line string)                      { h.glue.Call("log", line) }

func (h *Host) Matches(route, collection int, record, url string) bool {
	return h.glue.Call("matches", route, collection, record, url).Bool()
}

func (h *Host) AnyPage(done func(bool)) { awaitBool(h.glue.Call("anyPage"), done) }

func awaitBool(promise js.Value, done func(bool)) {
	jsloop.Await(promise, func(value js.Value, _ error) { done(value.Truthy()) })
}

func (h *Host) Ask(hook host.Hook, argument string, timeoutMs int64, done func(string, error)) {
	jsloop.Await(h.glue.Call("ask", string(hook), argument, timeoutMs), func(result js.Value, err error) {
		if err != nil {
			done("", errors.New("The "+string(hook)+" hook failed: "+err.Error()))
		} else {
			done(result.String(), nil)
		}
	})
}

func (h *Host) AskAbout(hook host.Hook, route int, hookInput string, body queue.Bytes, done func(string)) {
	jsloop.Await(h.glue.Call("askAbout", string(hook), route, hookInput, jsbytes.Value(body)), func(result js.Value, _ error) {
		done(result.String())
	})
}

// Send passes all of a request's text as one string, since each string copied between Go and JavaScript is slow.
func (h *Host) Send(r host.Request, done func(*host.Answer)) (abort func()) {
	request := new(jsontext.Object).Str("method", r.Method).Str("url", r.URL).Raw("headers", r.Headers.JSON()).
		OptRaw("options", r.Options).Int("timeoutMs", r.TimeoutMs).Int("route", int64(r.Route)).OptRaw("hookInput", r.HookInput).
		Bool("forCaller", r.ForCaller).Bool("unstored", r.Unstored).Bool("pull", r.Pull).Bool("patient", r.Patient).Int("readBytes", cmp.Or(r.ReadBytes, host.MaxAnswerBytes))
	h.tickets++
	h.sent[h.tickets] = done
	bodyOf, _ := r.BodyOf.(caller)
	h.glue.Call("send", h.tickets, request.JSON(), jsbytes.Value(r.Body), bodyOf.call)
	ticket := h.tickets
	return func() { h.glue.Call("abort", ticket) }
}

// Answer completes the Send that was given this ticket number.
func (h *Host) Answer(ticket int, answer string, body, unread js.Value) {
	a := readAnswer(answer, body)
	if a.Response = unread; unread.Truthy() {
		a.Reader = func(bytes int64, keep bool, done func(queue.Chunk, bool)) {
			jsloop.Await(unread.Call("read", bytes, keep), func(read js.Value, err error) {
				if err != nil {
					done(nil, true)
				} else {
					done(jsbytes.OfBuffer(read.Index(0)), read.Index(1).Bool())
				}
			})
		}
	}
	done := h.sent[ticket]
	delete(h.sent, ticket)
	done(a)
}

func readAnswer(answer string, body js.Value) *host.Answer {
	a := &host.Answer{Body: jsbytes.OfBuffer(body)}
	if err := jsontext.Decode(answer, func(f *jsontext.Form) {
		var status int64
		f.Str("failure", (*string)(&a.Failure))
		f.Str("error", &a.Error)
		f.Int("status", &status)
		f.Str("headers", (*string)(&a.Headers))
		f.Str("redirectedTo", &a.RedirectedTo)
		f.Str("location", &a.Location)
		f.Str("classified", (*string)(&a.Classified))
		f.Bool("cut", &a.Cut)
		f.Bool("multiplexed", &a.Multiplexed)
		f.Raw("page", &a.Page)
		f.Raw("changes", &a.Changes)
		a.Status = int(status)
	}); err != nil {
		a.Failure, a.Error = host.AfterSendHook, err.Error()
	}
	return a
}
