package syncer

import (
	"strings"
	"unicode/utf8"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxKeptBytes   = 256 << 10
	maxSearchBytes = 8 << 20 // how much of an answer is searched for the server's id
)

// summary adds what names a write in every event.
func (e *Engine) summary(o *jsontext.Object, w *queue.Write) *jsontext.Object {
	return o.Str("id", w.ID.String()).Str("url", w.URL).Str("method", w.Method).OptStr("kind", w.Kind).OptRaw("meta", w.Meta)
}

func (e *Engine) reportDelivery(w *queue.Write, answer *Answer, serverID string) {
	kept := e.kept(answer)
	for _, member := range e.queue.Group(w) {
		event := e.summary(jsontext.Typed("REQUEST_SYNCED"), member).Int("status", int64(answer.Status)).Raw("response", kept)
		e.storeOutcome(w.Owner, event.OptRaw("serverId", exactly(serverID)))
		e.noteTried(member, true)
	}
}

// reportFailure tells of the Reason that w has now.
func (e *Engine) reportFailure(w *queue.Write, answer *Answer, willRetry bool) {
	kept, more := e.kept(answer), w.Details()
	group := queue.List{w}
	if !willRetry {
		group = e.queue.Group(w)
	}
	for _, member := range group {
		event := e.summary(jsontext.Typed("REQUEST_SYNC_FAILED"), member).Str("reason", more.Reason).Str("error", more.Error).
			Bool("willRetry", willRetry).Bool("maybeApplied", w.MaybeApplied)
		if kept != "" {
			event.Int("status", int64(answer.Status)).Raw("response", kept)
		}
		switch json := event.JSON(); {
		case e.status.eventsOnly: // of a sign-out, which the next user is not to see
			e.announceOnceStored(queue.Nobody, json)
		case willRetry:
			e.announceOnceStored(w.Owner, json)
		default:
			e.storeOutcome(w.Owner, event)
		}
		if more.Reason != discarded {
			e.noteTried(member, false)
		}
	}
	if w.Owner == e.session.Owner && more.Reason != discarded {
		e.status.lastError = more.Error
	}
}

// kept is an answer as the app sees it later, or empty if none came.
func (e *Engine) kept(answer *Answer) string {
	if answer == nil || answer.Failure != "" && answer.Failure != AfterSendHook {
		return ""
	}
	body := firstBytes(answer.Body, maxKeptBytes+1)
	truncated := len(body) > maxKeptBytes
	if truncated {
		end := maxKeptBytes
		for end > maxKeptBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
			end--
		}
		body = body[:end]
	}
	o := new(jsontext.Object).Int("status", int64(answer.Status)).Raw("headers", queue.Headers(answer.redact(string(answer.Headers))).JSON())
	o.Str("body", answer.redact(strings.TrimPrefix(string(body), "\ufeff")))
	if truncated {
		o.Bool("truncated", true)
	}
	return o.JSON()
}

// redact takes out the token, which some servers quote in their answers. A very short one would match
// ordinary text, and is no secret.
func (a *Answer) redact(text string) string {
	if len(a.secret) < 8 {
		return text
	}
	return strings.ReplaceAll(text, a.secret, "[token]")
}

// serverID is the id that the server gave, as JSON, or empty.
func (a *attempt) serverID(answer *Answer) string {
	location := answer.Location
	if a.upload != nil {
		location = a.write.Details().UploadURL
	} else {
		root := jsontext.Parse(firstBytes(answer.Body, maxSearchBytes))
		id := root.Pointer(a.route.ServerID)
		if id.Text() == "" {
			if items := root.Items(); len(items) == 1 {
				id = items[0].Pointer(a.route.ServerID)
			}
		}
		if id.Kind == jsontext.String && id.Text() != "" {
			return jsontext.Quote(id.Text())
		} else if id.Kind == jsontext.Number && jsontext.Valid(string(id.Raw)) {
			return string(id.Raw)
		}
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

// announceFor tells the pages of an event, unless another account has signed in.
func (e *Engine) announceFor(owner int64, event string) {
	if owner == e.session.Owner {
		e.status.events = append(e.status.events, event)
	}
}

func (e *Engine) announceOnceStored(owner int64, event string) {
	e.journal.onceFreed(func() { e.announceFor(owner, event) })
}
