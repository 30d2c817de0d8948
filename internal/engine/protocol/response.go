package protocol

import (
	"strings"
	"unicode/utf8"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const maxKeptBytes = 256 << 10

// A Response is a server's answer as the app sees it later. The zero Response is none.
type Response struct {
	Status int
	JSON   string
}

// Keep makes a Response of an answer, which may be nil. All its text goes through redact.
func Keep(answer *host.Answer, redact func(string) string) Response {
	if answer == nil || answer.Failure != "" && answer.Failure != host.AfterSendHook {
		return Response{}
	}
	body := queue.FirstBytes(answer.Body, maxKeptBytes+1)
	truncated := len(body) > maxKeptBytes
	if truncated {
		end := maxKeptBytes
		for end > maxKeptBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
			end--
		}
		body = body[:end]
	}
	o := new(jsontext.Object).Int("status", int64(answer.Status)).Raw("headers", queue.Headers(redact(string(answer.Headers))).JSON())
	o.Str("body", redact(strings.TrimPrefix(string(body), "\ufeff")))
	if truncated || answer.Cut {
		o.Bool("truncated", true)
	}
	if answer.Cut {
		o.Bool("cut", true)
	}
	return Response{answer.Status, o.JSON()}
}

// ServerID is the id that a server gave, as JSON, or empty. It is at the pointer in the answer's body, or in
// the only element of an array. Otherwise it is the last segment of the location.
func ServerID(body queue.Chunk, pointer, location string) string {
	root := jsontext.Parse(queue.FirstBytes(body, host.MaxAnswerBytes))
	if before, after, found := strings.Cut(pointer, "/*/"); found {
		root, pointer = firstMember(root.Pointer(before)), "/"+after
	}
	id := root.Pointer(pointer)
	if id.Text() == "" {
		if items := root.Items(); len(items) == 1 {
			id = items[0].Pointer(pointer)
		}
	}
	if id.Kind == jsontext.String && id.Text() != "" {
		return jsontext.Quote(id.Text())
	} else if id.Kind == jsontext.Number && jsontext.Valid(string(id.Raw)) {
		return string(id.Raw)
	}
	path := queue.Path(location)[len(queue.Origin(queue.Path(location))):]
	if segment := queue.Unescape(path[strings.LastIndexByte(path, '/')+1:]); segment != "" {
		return jsontext.Quote(segment)
	}
	return ""
}

// exactly quotes a number that JavaScript would round.
func exactly(serverID string) string {
	if n, ok := jsontext.Parse([]byte(serverID)).Float(); ok && (n >= 1<<53 || n <= -(1<<53)) {
		return jsontext.Quote(serverID)
	}
	return serverID
}

// NoResponse stands in for the answer to a write that the app has confirmed.
var NoResponse = Response{JSON: `{"status":0,"headers":{},"body":""}`}

// firstMember is what the step * of a serverId pointer stands for.
func firstMember(object jsontext.Value) (first jsontext.Value) {
	if err := object.Fields(func(_ string, member jsontext.Value) {
		if first.Kind == jsontext.Missing {
			first = member
		}
	}); err != nil {
		return jsontext.Value{}
	}
	return first
}
